"""A Hugging Face causal language model in this process."""

import asyncio
import functools
import json
import math
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import jinja2

from evorec.errors import InputError
from evorec.keyed import stable_hash
from evorec.models._chat import ChatReply, ChatRequest, Usage
from evorec.models._odds import LEAST_CHANCE
from evorec.models._packing import ending_logits
from evorec.models._pretrained import pretrained, weights_digest

# Taking all of it away would also cancel popularity, which is real evidence. Tuned on RSBench Movie's search file.
_PRIOR_WEIGHT = 0.75
_GPU_SHARE = 0.8  # of its free memory, that weights may fill

# One call at a time: each already uses every core, and sampling draws on torch's global generator.
_THREAD = ThreadPoolExecutor(max_workers=1)


class LocalModel:
    """Writes text, or scores a request's continuations: by the odds of Yes, or by their likelihood."""

    is_local = True

    def __init__(self, source: str) -> None:
        self.name = f"local:{source}"
        self._source = source

    def check(self) -> None:
        _load(self._source)

    def is_instruction_tuned(self) -> bool:
        return bool(_tokenizer(self._source).chat_template)

    async def complete(self, request: ChatRequest) -> ChatReply:
        work = self._odds if request.yes_or_no else self._score if request.continuations else self._generate
        reply = await asyncio.get_running_loop().run_in_executor(_THREAD, work, request)
        precision = str(_load(self._source)[1].dtype).removeprefix("torch.")
        return replace(reply, served_by=f"weights {weights_digest(self._source)[:12]} in {precision}")

    def _generate(self, request: ChatRequest) -> ChatReply:
        import torch

        tokenizer, model = _load(self._source)
        prompt = self._prompt(request.system, request.user, request.max_tokens, chat=True)
        torch.manual_seed(stable_hash(request.sample, request.user))
        ids = torch.tensor([prompt], device=model.device)
        options = {"max_new_tokens": request.max_tokens, "pad_token_id": tokenizer.eos_token_id, "do_sample": False}
        if request.temperature:
            options |= {"do_sample": True, "temperature": request.temperature}
        written = model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0, len(prompt) :]
        text, usage = tokenizer.decode(written, skip_special_tokens=True), Usage(len(prompt), len(written))
        return ChatReply(text, "length" if len(written) == request.max_tokens else "stop", usage)

    def _score(self, request: ChatRequest) -> ChatReply:
        """Each continuation's log-likelihood after the request, less most of that after its last line alone.

        The difference cancels how common the words are. There is no chat template, since a small model
        continues a list far better than it answers a question.
        """
        tokenizer, _ = _load(self._source)
        endings = [
            tokenizer.encode(f" {self._plain(text)}", add_special_tokens=False)[:64] for text in request.continuations
        ]
        prompt = self._prompt(request.system, request.user, max(map(len, endings)), chat=False)
        last_line = self._prompt("", request.user.splitlines()[-1], 0, chat=False)
        informed, prior = (self._likelihoods(prefix, endings) for prefix in (prompt, last_line))
        scores = [round(with_it - _PRIOR_WEIGHT * without, 4) for with_it, without in zip(informed, prior, strict=True)]
        return ChatReply(json.dumps(scores), usage=Usage(len(prompt) + sum(map(len, endings)), 0))

    def _plain(self, text: str) -> str:
        """Text may not smuggle in control tokens."""
        return _control_tokens(self._source).sub(" ", text)

    def _prompt(self, system: str, user: str, room: int, *, chat: bool) -> list[int]:
        tokenizer, model = _load(self._source)
        system, user = self._plain(system).strip(), self._plain(user).strip()
        text = f"{system}\n\n{user}".strip()
        if templated := chat and tokenizer.chat_template:
            text = _conversation(tokenizer, system, user)
        elif chat:
            text += "\n"
        ids: list[int] = tokenizer.encode(text, add_special_tokens=not templated)
        limit = getattr(model.config, "max_position_embeddings", None)
        if limit and len(ids) + room > limit:
            raise InputError(f"A request is too long for {self.name}. Set --context-tokens to {limit} or less.")
        return ids

    def _likelihoods(self, prefix: list[int], endings: Sequence[list[int]]) -> list[float]:
        _, model = _load(self._source)
        # Each ending brings its own copy of the prefix's last token, which predicts its first.
        runs = [[prefix[-1], *ending[:-1]] for ending in endings]
        return [
            float(logits.log_softmax(-1)[range(len(ending)), ending].sum())
            for logits, ending in zip(ending_logits(model, prefix[:-1], runs, last_only=False), endings, strict=True)
        ]

    def _odds(self, request: ChatRequest) -> ChatReply:
        """The log-odds of Yes against No, for the request with each continuation as its last line."""
        tokenizer, model = _load(self._source)
        whole = [
            self._prompt(request.system, f"{request.user}\n{line}", 1, chat=True) for line in request.continuations
        ]
        # Cut after tokenising, so that each question has the very tokens that it would have alone.
        columns = zip(*(ids[:-1] for ids in whole), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
        endings = [ids[shared:] for ids in whole]
        words, odds = [_first_tokens(tokenizer, word) for word in ("Yes", "No")], []
        for logits in ending_logits(model, whole[0][:shared], endings, last_only=True):
            yes, no = (float(logits[0].log_softmax(0)[tokens].logsumexp(0)) for tokens in words)
            odds.append(round(yes - no, 4) if math.exp(yes) + math.exp(no) >= LEAST_CHANCE else None)
        return ChatReply(json.dumps(odds), usage=Usage(shared + sum(map(len, endings)), 0))


def _conversation(tokenizer: Any, system: str, user: str) -> str:
    """As tuning libraries lay it out, or in one turn if the template refuses or drops a system message."""
    render = functools.partial(
        tokenizer.apply_chat_template, add_generation_prompt=True, tokenize=False, enable_thinking=False
    )
    text: str = render([{"role": "user", "content": f"{system}\n\n{user}".strip()}])
    with suppress(jinja2.TemplateError):
        both = render([{"role": "system", "content": system}, {"role": "user", "content": user}]) if system else text
        text = both if system in both else text
    # Some templates begin to think whatever they are told.
    return f"{text}\n</think>\n\n" if text.rstrip().endswith("<think>") else text


def _first_tokens(tokenizer: Any, word: str) -> list[int]:
    """Those that begin the word, however it is spaced or capitalised."""
    spellings = (word, word.lower(), f" {word}", f" {word.lower()}")
    firsts = {tokenizer.encode(each, add_special_tokens=False)[0] for each in spellings}
    return sorted(token for token in firsts if tokenizer.decode([token]).strip())


@functools.cache
def _tokenizer(source: str) -> Any:
    return pretrained("AutoTokenizer", source)


@functools.cache
def _control_tokens(source: str) -> re.Pattern[str]:
    """Many, such as Granite's role markers, are in no list of special tokens."""
    tokenizer = _tokenizer(source)
    tags = [token for token in tokenizer.get_added_vocab() if token.startswith(("<", "["))]
    return re.compile("|".join(map(re.escape, [*tags, *tokenizer.all_special_tokens])) or "(?!)")


@functools.cache
def _load(source: str) -> tuple[Any, Any]:
    """In 32 bits wherever they fit: 16 move a score by as much as candidates differ."""
    tokenizer, load = _tokenizer(source), functools.partial(pretrained, "AutoModelForCausalLM", source)
    import torch

    if not torch.cuda.is_available():
        return tokenizer, load(dtype=torch.float32).eval()
    model = load(dtype="auto")
    if model.dtype != torch.float32 and 4 * model.num_parameters() < _GPU_SHARE * torch.cuda.mem_get_info()[0]:
        model = load(dtype=torch.float32)
    return tokenizer, model.to("cuda").eval()
