"""A Hugging Face causal language model in this process."""

import asyncio
import functools
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any

from evorec.errors import InputError
from evorec.keyed import stable_hash
from evorec.models._chat import ChatReply, ChatRequest, Usage
from evorec.text import one_line

_PACKED_TOKENS = 512  # of continuations behind one prefix; attention's memory grows with its square
# Taking all of it away would also cancel popularity, which is real evidence. Tuned on RSBench Movie's search file.
_PRIOR_WEIGHT = 0.75
# Families whose layers all obey a 4D mask and position ids. Recurrent, convolution and ALiBi layers do not.
_PACKABLE = {"gpt2", "gpt_neox", "granite", "llama", "mistral", "olmo2", "phi", "phi3", "qwen2", "qwen3", "smollm3"}

# One call at a time: each already uses every core, and sampling draws on torch's global generator.
_THREAD = ThreadPoolExecutor(max_workers=1)


class LocalModel:
    """Writes text, or says how much a request raises the likelihood of each of its continuations."""

    def __init__(self, source: str) -> None:
        self.name = f"local:{source}"
        self._source = source

    def check(self) -> None:
        _load(self._source)

    async def complete(self, request: ChatRequest) -> ChatReply:
        work = self._score if request.continuations else self._generate
        return await asyncio.get_running_loop().run_in_executor(_THREAD, work, request)

    def _generate(self, request: ChatRequest) -> ChatReply:
        import torch

        tokenizer, model = _load(self._source)
        prompt = self._prompt(request.system, request.user, request.max_tokens, chat=True)
        torch.manual_seed(stable_hash(request.sample, request.user))
        sampling = (
            {"do_sample": True, "temperature": request.temperature} if request.temperature else {"do_sample": False}
        )
        ids = torch.tensor([prompt], device=model.device)
        written = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=request.max_tokens,
            pad_token_id=tokenizer.eos_token_id,
            **sampling,
        )[0, len(prompt) :]
        text = tokenizer.decode(written, skip_special_tokens=True)
        return ChatReply(
            text, "length" if len(written) == request.max_tokens else "stop", Usage(len(prompt), len(written))
        )

    def _score(self, request: ChatRequest) -> ChatReply:
        """Each continuation's log-likelihood after the request, less most of that after its last line alone.

        The difference cancels how common the words are. There is no chat template, since a small model
        continues a list far better than it answers a question.
        """
        tokenizer, _ = _load(self._source)
        endings = [tokenizer.encode(f" {text}", add_special_tokens=False)[:64] for text in request.continuations]
        prompt = self._prompt(request.system, request.user, max(map(len, endings)), chat=False)
        last_line = self._prompt("", request.user.splitlines()[-1], 0, chat=False)
        informed, prior = (self._likelihoods(prefix, endings) for prefix in (prompt, last_line))
        scores = [round(with_it - _PRIOR_WEIGHT * without, 4) for with_it, without in zip(informed, prior, strict=True)]
        return ChatReply(json.dumps(scores), usage=Usage(len(prompt) + sum(map(len, endings)), 0))

    def _prompt(self, system: str, user: str, room: int, *, chat: bool) -> list[int]:
        tokenizer, model = _load(self._source)
        # In one turn, because some templates have no system role. Text may not smuggle in control tokens.
        text = f"{system}\n\n{user}".strip()
        for special in tokenizer.all_special_tokens:
            text = text.replace(special, " ")
        if templated := chat and tokenizer.chat_template:
            text = tokenizer.apply_chat_template(
                [{"role": "user", "content": text}], add_generation_prompt=True, tokenize=False
            )
        elif chat:
            text += "\n"
        ids: list[int] = tokenizer.encode(text, add_special_tokens=not templated)
        limit = getattr(model.config, "max_position_embeddings", None)
        if limit and len(ids) + room > limit:
            raise InputError(f"A request is too long for {self.name}. Set --context-tokens to {limit} or less.")
        return ids

    def _likelihoods(self, prefix: list[int], endings: Sequence[list[int]]) -> list[float]:
        if not _can_pack(_load(self._source)[1].config):
            return [self._alone(prefix, ending) for ending in endings]
        per_pass = max(1, _PACKED_TOKENS * len(endings) // max(1, sum(map(len, endings))))
        groups = (endings[start : start + per_pass] for start in range(0, len(endings), per_pass))
        return [score for group in groups for score in self._packed(prefix, group)]

    def _alone(self, prefix: list[int], ending: list[int]) -> float:
        import torch

        if not ending:
            return 0.0
        _, model = _load(self._source)
        ids = torch.tensor([prefix + ending], device=model.device)
        with torch.inference_mode():
            logits = model(ids[:, :-1], logits_to_keep=len(ending), use_cache=False).logits[0, -len(ending) :]
            return float(logits.float().log_softmax(-1).gather(1, ids[0, -len(ending) :, None]).sum())

    def _packed(self, prefix: list[int], endings: Sequence[list[int]]) -> list[float]:
        """One forward pass, in which each ending sees the prefix and itself and no other ending."""
        import torch

        _, model = _load(self._source)
        tensor = functools.partial(torch.tensor, device=model.device)
        # Each ending brings its own copy of the prefix's last token, which predicts its first.
        shared, runs = prefix[:-1], [[prefix[-1], *ending][: len(ending)] for ending in endings]
        owner = tensor([-1] * len(shared) + [n for n, run in enumerate(runs) for _ in run])
        positions = [*range(len(shared)), *(len(shared) + step for run in runs for step in range(len(run)))]
        visible = ((owner[:, None] == owner[None, :]) | (owner[None, :] == -1)).tril()
        mask = torch.zeros(visible.shape, dtype=model.dtype, device=model.device).masked_fill(
            ~visible, torch.finfo(model.dtype).min
        )
        wanted = tensor([token for ending in endings for token in ending])
        with torch.inference_mode():
            logits = model(
                tensor([shared + [token for run in runs for token in run]]),
                attention_mask=mask[None, None],
                position_ids=tensor([positions]),
                logits_to_keep=len(wanted),
                use_cache=False,
            ).logits[0, -len(wanted) :]
            each = logits.float().log_softmax(-1).gather(1, wanted[:, None])[:, 0]
        return [float(part.sum()) for part in each.split([len(ending) for ending in endings])]


def _can_pack(config: Any) -> bool:
    """A mask of our own would also replace that of a sliding window."""
    layers = getattr(config, "layer_types", None)
    is_full = set(layers) == {"full_attention"} if layers else not getattr(config, "sliding_window", None)
    return config.model_type in _PACKABLE and is_full


@functools.cache
def _load(source: str) -> tuple[Any, Any]:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(f"local:{source} needs PyTorch. In evorec's folder, run: pip install '.[torch]'")
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            source, dtype="auto" if device == "cuda" else torch.float32, trust_remote_code=False
        )
    except Exception as error:  # the hub's client lets its transport's errors through
        raise InputError(
            f"local:{source} cannot be loaded ({one_line(str(error), 140)}). Give a causal model's hub id or folder."
        ) from error
    return tokenizer, model.to(device).eval()
