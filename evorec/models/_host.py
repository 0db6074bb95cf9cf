"""What has been seen of one model at one address: whether it answers, and whether it reads a request whole."""

import asyncio
import itertools
import math
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

from evorec.models._chat import ChatReply, ChatRequest, ModelCall
from evorec.models._failures import Rejected, TimedOut, Transient

Send = Callable[[ModelCall], Awaitable[ChatReply]]

_OUTAGE = 8  # different requests that fail with no answer in between
_ATTEMPTS_WHEN_NEW = 5  # a host that has never answered is more likely mistyped or off than briefly down
_PADDING = "Read on. " * 70  # some 200 tokens
_SAME_COUNT = 8  # tokens, give or take
_CONTEXT_STEP = 2048  # contexts are usually a multiple of this
_CHARACTERS_PER_TOKEN = 4.2  # a request with more may have been cut
_SLACK = 300  # characters


class Host:
    """While it is not known to be up, one request has it alone, so that a fault costs that one and not a wave."""

    def __init__(self, *, is_up: bool, accepts_settings: bool) -> None:
        self.is_up = is_up
        self.accepts_settings = accepts_settings  # an answer of its is in the journal
        self.has_answered = False  # in this process
        self.failure: Transient | None = None  # since its latest answer
        self.too_long = 0  # requests, while it has accepted none
        self.under_way = 0
        self.clock = itertools.count(1)
        self._alone: object = None  # the task whose turn it is
        self._changed = asyncio.Event()
        self._failed: set[str] = set()
        self._failed_in_a_row = 0
        # For each kind of request: when the latest that was answered began, and one that was.
        self._answered_at: dict[object, int] = {}
        self._examples: dict[object, ModelCall] = {}
        self._read_whole = 0.0  # the characters of the longest request that it is shown to have read
        self._most_tokens = 0  # that it has reported for a request
        self._limit: int | None = None  # the tokens that it reports for a request that it has cut
        self._measuring = asyncio.Lock()

    def take_turn(self) -> bool:
        """Whether this task may send now."""
        self._alone = None if self.is_up else self._alone or asyncio.current_task()
        return self._alone in (None, asyncio.current_task())

    def pass_turn(self) -> None:
        if self._alone is asyncio.current_task():
            self._alone = None
        self.notify()

    def notify(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def changed(self) -> None:
        await self._changed.wait()

    def replied(self, *, is_up: bool) -> None:
        self.has_answered, self.failure, self._failed_in_a_row = True, None, 0
        self.is_up |= is_up

    def answered(self, call: ModelCall, began: int = 0) -> None:
        kind = _kind(call.request)
        self._answered_at[kind] = max(began, self._answered_at.get(kind, 0))
        self._examples.setdefault(kind, call)

    def failed(self, call: ModelCall, failure: Transient) -> None:
        self.failure = failure
        self._failed_in_a_row += call.key not in self._failed
        self._failed.add(call.key)
        self.is_up &= self._failed_in_a_row < _OUTAGE

    def most_attempts(self, failure: Transient, *, once: bool) -> float:
        if failure.general and failure.throttled:  # a rate limit says that the host is there
            return math.inf
        if once or self.has_answered or failure.wait:
            return 1 if once else math.inf
        return 2 if isinstance(failure, TimedOut) else _ATTEMPTS_WHEN_NEW

    async def answers_others(self, call: ModelCall, send: Callable[[ModelCall], Awaitable[object]]) -> bool:
        """Whether a like request, begun from now on, is answered. If none is under way, `send` is given a control."""
        kind, since = _kind(call.request), next(self.clock)
        while self.under_way and self._answered_at.get(kind, 0) < since:
            await self.changed()
        if self._answered_at.get(kind, 0) < since:
            control = self._examples.get(kind, _shortest(call))._replace(tag=call.tag)
            # A new text, which no proxy can answer from its cache.
            await send(control.as_check(user=f"{control.request.user}\nThis is check {uuid.uuid4().hex[:8]}."))
        return self._answered_at.get(kind, 0) > since

    async def has_cut(self, call: ModelCall, tokens: int, send: Send) -> bool:
        """Whether the host dropped part of a request for which it reports so many tokens, as Ollama does.

        Tokenizers differ, so a low count proves nothing. A count that a longer request does not raise is a limit.
        """
        request = call.request
        size = sum(map(len, (request.system, request.user, *request.continuations)))
        self._most_tokens = max(tokens, self._most_tokens)
        is_round = tokens == self._most_tokens and tokens % _CONTEXT_STEP in (0, _CONTEXT_STEP - 1)
        is_low = size > _CHARACTERS_PER_TOKEN * tokens + _SLACK

        async def counts_the_same(other: ModelCall) -> bool:
            with suppress(Rejected):  # a host that refuses a long request does not cut one
                usage = (await send(other)).usage
                return usage is not None and abs(usage.input_tokens - tokens) < _SAME_COUNT
            return False

        async with self._measuring:
            if tokens != self._limit and (is_round or (is_low and size > self._read_whole)):
                # At the start, or a host that leaves its cache out of the count would look the same.
                if not await counts_the_same(call.as_check(system=_PADDING + request.system)):
                    self._read_whole = max(size, self._read_whole)
                elif await counts_the_same(_shortest(call)):
                    self._read_whole = math.inf  # its counts mean nothing
                else:
                    self._limit = tokens
        return tokens == self._limit


def _shortest(call: ModelCall) -> ModelCall:
    return call.as_check(
        system="Answer briefly, in JSON if a schema is given.",
        user="Candidates:\n1. Apples\n2. Pears\n\nRank all 2 candidates.",
        continuations=("Apples",) if call.request.continuations else (),
    )


def _kind(request: ChatRequest) -> object:
    """Requests of a kind differ only in their text, so a host that takes one has no quarrel with the settings."""
    return str(request.schema.get("title")) if request.schema else None, request.temperature, request.max_tokens
