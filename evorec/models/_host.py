"""What has been seen of one model at one address: whether its settings work, and whether it is answering now."""

import asyncio
import itertools
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace

from evorec.models._chat import ChatRequest

_PLAIN_SYSTEM = "Answer briefly, in JSON if a schema is given."
_PLAIN_USER = "Candidates:\n1. Apples\n2. Pears\n\nRank all 2 candidates."


class Host:
    """Until it is `trusted`, calls go one at a time, so that a wrong setting costs one and not a wave of them."""

    def __init__(self, *, trusted: bool) -> None:
        self.trusted = trusted
        self.too_long = 0  # requests, while none has been answered
        self._turn: asyncio.Event | None = None
        self._clock = itertools.count(1)
        self._under_way = 0
        self._ended = asyncio.Event()
        # For each kind of request: when the latest that was answered began, and one that was.
        self._answered_at: dict[object, int] = {}
        self._examples: dict[object, ChatRequest] = {}

    async def take_turn(self) -> None:
        while self._turn:
            await self._turn.wait()
        if not self.trusted:
            self._turn = asyncio.Event()

    def pass_turn(self) -> None:
        if self._turn:
            self._turn.set()
            self._turn = None

    def trust(self) -> None:
        self.trusted = True
        self.pass_turn()

    def now(self) -> int:
        return next(self._clock)

    def began(self) -> None:
        self._under_way += 1

    def ended(self) -> None:
        self._under_way -= 1
        self._ended.set()

    def answered(self, request: ChatRequest, began: int = 0) -> None:
        kind = _kind(request)
        self._answered_at[kind] = max(began, self._answered_at.get(kind, 0))
        self._examples.setdefault(kind, request)

    async def answers_others(self, request: ChatRequest, send: Callable[[ChatRequest], Awaitable[object]]) -> bool:
        """Whether a like request, begun from now on, is answered. If none is under way, `send` is given a control."""
        kind, since = _kind(request), self.now()
        while self._answered_at.get(kind, 0) < since:
            if not self._under_way:
                control = self._examples.get(kind) or replace(request, system=_PLAIN_SYSTEM, user=_PLAIN_USER)
                # A new text, which no proxy can answer from its cache.
                await send(replace(control, user=f"{control.user}\nThis is check {uuid.uuid4().hex[:8]}."))
                return self._answered_at.get(kind, 0) > since
            self._ended.clear()
            await self._ended.wait()
        return True


def _kind(request: ChatRequest) -> object:
    """Requests of a kind differ only in their text, so a host that takes one has no quarrel with the settings."""
    return str(request.schema.get("title")) if request.schema else None, request.temperature, request.max_tokens
