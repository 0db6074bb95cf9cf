"""The tokens of a ranking, found with no call."""

import json
from typing import TypeVar

from evorec.models._chat import ChatRequest, ModelCall, Usage, input_bytes, likely_tokens
from evorec.models._gateway import Gateway, Reader

T = TypeVar("T")

_EXPLANATION_TOKENS = 40
_TOKENS_PER_PLACE = 3


class Meter(Gateway):
    """Takes a gateway's place. A request in its journal counts as it was billed, and any other by its size.

    An answer that was never given is taken to list so many `places`, or with None to be as long as it may be.
    """

    def __init__(self, gateway: Gateway, places: int | None) -> None:
        self.settings = gateway.settings
        self.journal = gateway.journal
        self.usages: list[Usage] = []
        self._places = places

    async def call(self, call: ModelCall, read: Reader[T]) -> tuple[T, tuple[str, ...]]:
        known, request = self.journal.find(call.key), call.request
        billed = Usage(known.input_tokens, known.output_tokens) if known and known.input_tokens else None
        self.usages.append(billed or self._sized(request))
        return read(known.text, known.finish) if known else read(json.dumps([0] * len(request.continuations)), "stop")

    def _sized(self, request: ChatRequest) -> Usage:
        answer = request.max_tokens
        if self._places is not None:
            explains = not request.schema or len(request.schema.get("properties", ())) > 1
            answer = min(answer, _TOKENS_PER_PLACE * self._places + _EXPLANATION_TOKENS * explains)
        return Usage(likely_tokens(input_bytes(request)), answer)
