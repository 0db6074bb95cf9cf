"""A model in one role: builds requests that fit the context, and reads the answers."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, TypeVar, Unpack

from evorec.concurrency import gather_map
from evorec.errors import InputError
from evorec.models._answers import UNUSABLE, A, Answer, read_json, read_text
from evorec.models._chat import ChatModel, ChatRequest, ModelCall, UsageTag, input_bytes, likely_tokens
from evorec.models._gateway import Gateway, Reader
from evorec.models._odds import read_odds

S = TypeVar("S")
T = TypeVar("T")
Faults = tuple[str, ...]
Read = tuple[T | None, Faults]  # None if the answer is unusable
Use = Callable[[S], Read[T]]
Schema = Mapping[str, Any]
# Writes a request's user text with this share of its usual detail.
Writer = Callable[[float], str]

_DETAIL = (1.0, 0.7, 0.5, 0.35, 0.25, 0.15)


class Sampling(TypedDict, total=False):
    sample: str
    temperature: float | None


@functools.cache
def json_schema(answer: type[Answer]) -> Schema:
    """The schema without pydantic's field titles, which cost tokens and say nothing.

    Every field is asked for. One with a default is forgiven if it is missing.
    """
    schema = answer.model_json_schema()
    schema.pop("description", None)
    for each in schema["properties"].values():
        del each["title"]
        each.pop("default", None)
    schema["required"] = list(schema["properties"])
    return schema


@dataclass(frozen=True)
class ModelClient:
    gateway: Gateway
    model: ChatModel
    role: str
    tag: UsageTag = field(default_factory=UsageTag)
    seed: int = 0

    async def send(self, subject: str, request: ChatRequest, read: Reader[T]) -> tuple[T, Faults]:
        """The answer to a finished request, as `read` understands it. `subject` is the user whom it is about."""
        return await self.gateway.call(ModelCall(self.model, self.role, self.tag, subject, request), read)

    async def ask(
        self, system: str, write: Writer, schema: type[A], use: Use[A, T], subject: str = "", **how: Unpack[Sampling]
    ) -> Read[T]:
        """What `use` makes of a valid answer, with the faults of either step."""
        request = self._request(system, write, json_schema(schema), **how)
        return await self.send(subject, request, _whole(lambda text: _then(read_json(text, schema), use)))

    async def ask_text(
        self, system: str, write: Writer, schema: Schema | None, use: Use[str, T], subject: str = ""
    ) -> Read[T]:
        """What `use` makes of a whole answer's text, under any JSON schema or none. An empty `system` is not sent."""
        return await self.send(subject, self._request(system, write, schema), _whole(use))

    async def write(
        self, system: str, write: Writer, max_tokens: int, subject: str = "", **how: Unpack[Sampling]
    ) -> tuple[str, bool]:
        """Free text, for models too small to write JSON, and whether it came to its own end."""

        def read(text: str, finish: str) -> tuple[tuple[str, bool], Faults]:
            faults: Faults = () if finish == "stop" else ("truncated",)
            return (text.strip(), finish == "stop"), faults if text.strip() else (*faults, "empty", UNUSABLE)

        request = self._request(system, write, None, **how)
        request = replace(request, max_tokens=min(max_tokens, request.max_tokens))
        return (await self.send(subject, request, read))[0]

    async def likelihoods(self, system: str, write: Writer, endings: Sequence[str], subject: str = "") -> list[float]:
        """A local model's score for each ending of the request."""
        request = replace(self._request(system, write, None), max_tokens=0, continuations=tuple(endings))
        scores, _ = await self.send(subject, request, lambda text, _: (json.loads(text), ()))
        return list(scores)

    async def odds(self, write: Writer, cases: Sequence[str], subject: str = "") -> tuple[list[float | None], Faults]:
        """The log-odds of Yes against No, with each case as the request's last line; None where it gave neither.

        A local model takes all the cases in one call, and a server takes one in each.
        """
        longest = max(cases, key=len, default="")
        fitted = self._request("", lambda detail: f"{write(detail)}\n{longest}", None, temperature=0.0)
        question = replace(fitted, user=fitted.user.removesuffix(f"\n{longest}"), max_tokens=1, yes_or_no=True)
        distinct = sorted(set(cases))  # so that not even rounding depends on the order given

        async def ask(batch: Sequence[str]) -> tuple[Sequence[float | None], Faults]:
            request = replace(question, continuations=tuple(batch))
            return await self.send(subject, request, functools.partial(read_odds, len(batch)))

        together = distinct and ModelCall(self.model, self.role, self.tag, subject, question).is_local
        answers = await gather_map(ask, [distinct] if together else [[case] for case in distinct])
        by_case = dict(zip(distinct, (each for odds, _ in answers for each in odds), strict=True))
        return [by_case[case] for case in cases], tuple(dict.fromkeys(each for _, found in answers for each in found))

    def _request(
        self, system: str, write: Writer, schema: Schema | None, sample: str = "", temperature: float | None = None
    ) -> ChatRequest:
        """The most detailed request that leaves room for the answer."""
        settings = self.gateway.settings
        answer_tokens = min(settings.answer_tokens, settings.context_tokens // 2)
        heat = settings.temperature if temperature is None else temperature
        for detail in _DETAIL:
            request = ChatRequest(system, write(detail), schema, answer_tokens, heat, f"{self.seed}/{sample}")
            needed = likely_tokens(input_bytes(request)) + answer_tokens
            if needed <= settings.context_tokens:
                return request
        raise InputError(
            f"Even when shortened, a request to the {self.role} and its answer need about {needed:,} tokens. "
            f"Raise --context-tokens from {settings.context_tokens:,}."
        )


def _then(read: Read[S], use: Use[S, T]) -> Read[T]:
    value, faults = read
    result, more = (None, ()) if value is None else use(value)
    return result, faults + more


def _whole(use: Use[str, T]) -> Reader[T | None]:
    return lambda text, finish: _then(read_text(text, finish), use)
