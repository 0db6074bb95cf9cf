"""A model in one role: builds requests that fit the context, and reads the answers."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from evorec.concurrency import gather_map
from evorec.errors import InputError
from evorec.models._answers import UNUSABLE, A, Answer, read_json, read_text
from evorec.models._chat import ChatModel, ChatRequest, ModelCall, UsageTag, input_bytes, likely_tokens
from evorec.models._gateway import Gateway, Reader
from evorec.models._odds import read_odds

T = TypeVar("T")
Faults = tuple[str, ...]
# Writes a request's user text with this share of its usual detail.
Writer = Callable[[float], str]

_DETAIL = (1.0, 0.7, 0.5, 0.35, 0.25, 0.15)


@functools.cache
def json_schema(answer: type[Answer]) -> Mapping[str, Any]:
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
        self,
        system: str,
        write: Writer,
        schema: type[A],
        use: Callable[[A], tuple[T | None, Faults]],
        *,
        subject: str = "",
        sample: str = "",
        temperature: float | None = None,
    ) -> tuple[T | None, Faults]:
        """What `use` makes of a valid answer, or None, with the faults of either step."""

        def read(text: str) -> tuple[T | None, Faults]:
            answer, faults = read_json(text, schema)
            if answer is None:
                return None, faults
            value, more = use(answer)
            return value, faults + more

        return await self.ask_text(
            system, write, json_schema(schema), read, subject=subject, sample=sample, temperature=temperature
        )

    async def ask_text(
        self,
        system: str,
        write: Writer,
        schema: Mapping[str, Any] | None,
        use: Callable[[str], tuple[T | None, Faults]],
        *,
        subject: str = "",
        sample: str = "",
        temperature: float | None = None,
    ) -> tuple[T | None, Faults]:
        """What `use` makes of a whole answer's text, under any JSON schema or none. An empty `system` is not sent."""

        def read(text: str, finish: str) -> tuple[T | None, Faults]:
            whole, faults = read_text(text, finish)
            if whole is None:
                return None, faults
            value, more = use(whole)
            return value, faults + more

        request = self.request(system, write, schema, sample, temperature)
        return await self.send(subject, request, read)

    async def write(
        self,
        system: str,
        write: Writer,
        *,
        max_tokens: int,
        subject: str = "",
        sample: str = "",
        temperature: float | None = None,
    ) -> tuple[str, bool]:
        """Free text, for models too small to write JSON, and whether it came to its own end."""

        def read(text: str, finish: str) -> tuple[tuple[str, bool], Faults]:
            faults: Faults = () if finish == "stop" else ("truncated",)
            return (text.strip(), finish == "stop"), faults if text.strip() else (*faults, "empty", UNUSABLE)

        request = self.request(system, write, None, sample, temperature)
        request = replace(request, max_tokens=min(max_tokens, request.max_tokens))
        return (await self.send(subject, request, read))[0]

    async def likelihoods(
        self, system: str, write: Writer, continuations: Sequence[str], *, subject: str = ""
    ) -> list[float]:
        """A local model's score for each continuation of the request."""
        request = replace(self.request(system, write, None), max_tokens=0, continuations=tuple(continuations))
        scores, _ = await self.send(subject, request, lambda text, _: (json.loads(text), ()))
        return list(scores)

    async def odds(
        self, write: Writer, cases: Sequence[str], *, subject: str = ""
    ) -> tuple[list[float | None], Faults]:
        """The log-odds of Yes against No, with each case as the request's last line; None where it gave neither.

        A local model takes all the cases in one call, and a server takes one in each.
        """
        longest = max(cases, key=len, default="")
        fitted = self.request("", lambda detail: f"{write(detail)}\n{longest}", None, temperature=0.0)
        question = replace(fitted, user=fitted.user.removesuffix(f"\n{longest}"), max_tokens=1, yes_or_no=True)
        distinct = sorted(set(cases))  # so that not even rounding depends on the order given

        async def ask(batch: Sequence[str]) -> tuple[Sequence[float | None], Faults]:
            request = replace(question, continuations=tuple(batch))
            return await self.send(subject, request, functools.partial(read_odds, len(batch)))

        together = distinct and ModelCall(self.model, self.role, self.tag, subject, question).is_local
        answers = await gather_map(ask, [distinct] if together else [[case] for case in distinct])
        by_case = dict(zip(distinct, (each for odds, _ in answers for each in odds), strict=True))
        return [by_case[case] for case in cases], tuple(dict.fromkeys(each for _, found in answers for each in found))

    def request(
        self,
        system: str,
        write: Writer,
        schema: Mapping[str, Any] | None,
        sample: str = "",
        temperature: float | None = None,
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
