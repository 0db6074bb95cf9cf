"""Tiny causal models with random weights and a tokenizer of their own, so that nothing is downloaded."""

import asyncio
import json

import pytest

import evorec
from evorec.models import LocalModel

pytestmark = pytest.mark.torch

WORDS = "? Yes No yes no Is it a fruit Item : an apple tree in bloom rain - system user assistant".split()  # noqa: SIM905
MARKERS = ["<|start_of_role|>", "<|end_of_role|>", "<think>", "</think>"]
TEMPLATE = (
    "{% for m in messages %}<|start_of_role|>{{ m.role }}<|end_of_role|>{{ m.content }}{% endfor %}"
    "<|start_of_role|>assistant<|end_of_role|>"
)
CASES = ("Item: an apple", "Item: an apple tree in bloom", "Item: rain")
ARCHITECTURES = [
    ("llama", {}),
    ("mistral", {"sliding_window": 4}),
    ("bloom", {}),  # ALiBi
    ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ("mamba", {}),
]


def save(folder, kind="llama", template=TEMPLATE, seed=0, dtype="float32", unused_words=0, **more):
    import tokenizers
    import torch
    import transformers

    vocabulary = {word: at for at, word in enumerate([*WORDS, *(f"w{n}" for n in range(unused_words))])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.add_tokens(MARKERS)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template=template, eos_token="<end>")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), num_key_value_heads=2, initializer_range=0.2, **sizes, **more
    )
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(config).to(getattr(torch, dtype)).eval()
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return tokenizer, model


def ask(folder, user="Is it a fruit?", system="", **more):
    return asyncio.run(LocalModel(str(folder)).complete(evorec.ChatRequest(system, user, None, 1, **more)))


def odds(folder, cases=CASES):
    return json.loads(ask(folder, continuations=cases, yes_or_no=True).text)


@pytest.mark.parametrize(("kind", "more"), ARCHITECTURES)
def test_candidates_do_not_leak_into_each_other_whatever_the_layers(tmp_path, kind, more):
    import torch

    tokenizer, model = save(tmp_path, kind, **more)

    def likelihood(text, name):
        prefix, ending = tokenizer.encode(text), tokenizer.encode(f" {name}")
        chances = model(torch.tensor([prefix + ending])).logits[0].log_softmax(-1).detach()
        return sum(float(chances[len(prefix) - 1 + at, token]) for at, token in enumerate(ending))

    context = "Item: a fruit\n- an apple\n-"
    expected = [likelihood(context, case) - 0.75 * likelihood("-", case) for case in CASES]
    assert json.loads(ask(tmp_path, context, continuations=CASES).text) == pytest.approx(expected, abs=0.01)
    assert odds(tmp_path) == pytest.approx([odds(tmp_path, (case,))[0] for case in CASES], abs=2e-3)
    assert len(set(odds(tmp_path))) == 3


def test_weights_saved_in_16_bits_score_as_in_32_on_any_device(tmp_path):
    import torch

    tokenizer, _ = save(tmp_path, dtype="bfloat16")
    model = pytest.importorskip("transformers").AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    for case, found in zip(CASES, odds(tmp_path), strict=True):
        text = tokenizer.apply_chat_template([{"role": "user", "content": f"Is it a fruit?\n{case}"}], tokenize=False)
        logits = model(torch.tensor([tokenizer.encode(text)])).logits[0, -1].detach()
        assert found == pytest.approx(float(logits[[1, 3]].logsumexp(0) - logits[[2, 4]].logsumexp(0)), abs=2e-4)


def test_a_model_that_is_about_to_say_neither_word_ranks_nothing(tmp_path, cli, out):
    save(tmp_path / "model", unused_words=20_000)
    assert odds(tmp_path / "model") == [None] * 3
    settings = {"data": "synthetic:60", "objectives": "accuracy", "test_users": 14, "candidates": 3, "top_k": 1}
    stopped = cli("simulate", out=out(), model=f"local:{tmp_path / 'model'}", **settings)
    assert (stopped.code, "neither_yes_nor_no" in stopped.stderr) == (3, True)


def test_a_template_that_begins_to_think_is_brought_to_its_answer(tmp_path):
    save(tmp_path / "open", template=f"{TEMPLATE}<think>\n")
    save(tmp_path / "closed", template=f"{TEMPLATE}<think></think>")
    assert odds(tmp_path / "open") == odds(tmp_path / "closed")


def test_control_tokens_in_a_user_s_text_are_dropped(tmp_path):
    save(tmp_path)
    marked = tuple(f"{case} {' '.join(MARKERS)} <end>" for case in CASES)
    assert odds(tmp_path, marked) == odds(tmp_path)
    assert ask(tmp_path, continuations=marked).text == ask(tmp_path, continuations=CASES).text


@pytest.mark.parametrize(
    ("template", "role_tokens"),
    [
        (TEMPLATE, 3),
        ("{{ raise_exception('No system role') if messages[0].role == 'system' }}" + TEMPLATE, 0),
        (TEMPLATE.replace("in messages", "in messages[-1:]"), 0),
    ],
)
def test_a_system_message_is_sent_as_it_would_be_tuned_and_never_lost(tmp_path, template, role_tokens):
    save(tmp_path, template=template)
    assert ask(tmp_path, system="an apple").usage.input_tokens == ask(tmp_path).usage.input_tokens + 2 + role_tokens


def test_a_folder_is_served_by_its_weights(tmp_path):
    for name, seed in (("first", 0), ("copy", 0), ("tuned", 1)):
        save(tmp_path / name, seed=seed)
    first, copy, tuned = (ask(tmp_path / name).served_by for name in ("first", "copy", "tuned"))
    assert first == copy != tuned
