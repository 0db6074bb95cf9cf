"""The one way to a model: journal first, then caps, limits and retries."""

import asyncio
import hashlib
import json
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar

import tenacity

from evorec.concurrency import resolved
from evorec.errors import InputError, RunStopped
from evorec.models._answers import UNUSABLE
from evorec.models._chat import (
    CallFailed,
    ChatModel,
    ChatReply,
    ChatRequest,
    Rejected,
    Transient,
    Usage,
    input_bytes,
    likely_tokens,
    worst_case,
)
from evorec.models._ledger import Ledger, Spend
from evorec.models._limiter import Limiter
from evorec.models._prices import Prices
from evorec.models._providers import CACHEABLE_CHARACTERS
from evorec.runs import Attempt, Call, Journal
from evorec.settings import ModelSettings
from evorec.text import one_line

T = TypeVar("T")
Reader = Callable[[str, str], tuple[T, tuple[str, ...]]]  # (text, finish) -> (answer, faults)

_LONGEST_WAIT = 120.0
_FEWEST_ANSWERS_TO_JUDGE = 12


class Booking(NamedTuple):
    """What a call is booked to. `scope` keeps apart the runs of a sweep, which must not share answers."""

    phase: str = ""
    scope: str = ""


class Seat(NamedTuple):
    """A model in one role, during one phase of a run."""

    model: ChatModel
    role: str
    booking: Booking = Booking()


class Gateway:
    """Shared by all roles."""

    def __init__(self, settings: ModelSettings, journal: Journal, cap: Spend | None = None) -> None:
        self.settings = settings
        self.journal = journal
        self.prices = Prices(settings.price)
        self.ledger = Ledger(journal, cap or Spend(settings.max_tokens or math.inf, settings.max_cost or math.inf))
        self._limiter = Limiter(settings.concurrency, settings.requests_per_minute, settings.tokens_per_minute)
        self._pending: dict[str, asyncio.Event] = {}
        self._warming: dict[str, asyncio.Event] = {}
        self._answers: dict[str, Counter[bool]] = defaultdict(Counter)
        self._stopped: Exception | None = None

    async def call(self, seat: Seat, subject: str, request: ChatRequest, read: Reader[T]) -> tuple[T, tuple[str, ...]]:
        """The answer as `read` understands it. A request is paid for once, however often it is made."""
        key = _key(seat.model.name, seat.booking.scope, subject, request)
        while twin := self._pending.get(key):
            await twin.wait()
        if known := self.journal.find(key):
            return read(known.text, known.finish)

        self._pending[key] = asyncio.Event()
        try:
            async with self._cache_warmed(request):
                reply, worst = await self._send(seat, request)
            answer, faults = read(reply.text, reply.finish)
            call = Call(key, subject, seat.role, seat.booking.phase, reply.text, reply.finish, " ".join(faults))
            charge = self._charge(seat, reply.usage, worst.id, confirmed=True) if reply.usage else worst
            self.ledger.settle(worst, [charge], [call])
        except (InputError, RunStopped) as error:
            self._stopped = error
            raise
        finally:
            self._pending.pop(key).set()
        self.watch(call)
        return answer, faults

    def watch(self, call: Call) -> None:
        """Stops the run once a role's answers are unusable too often for it to be bad luck."""
        tally, unusable = self._answers[call.role], UNUSABLE in call.faults
        tally[unusable] += 1
        total = tally.total()
        tolerated = self.settings.stop_unusable * total + math.sqrt(total)
        if unusable and total >= _FEWEST_ANSWERS_TO_JUDGE and tally[True] > tolerated:
            mend = "Raise --answer-tokens" if call.finish == "length" else "Choose a more capable model"
            self._stopped = RunStopped(
                f"{tally[True]} of the {call.role}'s {total} answers were unusable, such as this one "
                f"({call.faults.split()[0]}): {one_line(call.text, 200)!r}. {mend} in a new run, or score "
                "them as misses with --stop-unusable 1."
            )
            raise self._stopped

    @asynccontextmanager
    async def _cache_warmed(self, request: ChatRequest) -> AsyncIterator[None]:
        """Lets one call write a long shared prefix to the provider's cache before the rest read it."""
        warmed = asyncio.Event()
        if len(request.system) >= CACHEABLE_CHARACTERS:
            first = self._warming.setdefault(request.system, warmed)
            if first is not warmed:
                await first.wait()
        try:
            yield
        finally:
            warmed.set()

    async def _send(self, seat: Seat, request: ChatRequest) -> tuple[ChatReply, Attempt]:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Transient),
            stop=tenacity.stop_after_attempt(self.settings.retries + 1),
            wait=tenacity.wait_random_exponential(multiplier=0.25, max=12),
            reraise=True,
        )
        try:
            return await retrying(self._attempt, seat, request)
        except Transient as failure:
            raise RunStopped(
                f"{seat.model.name} failed {self.settings.retries + 1} times in a row ({failure}). "
                "Wait until it answers again."
            ) from None
        except Rejected as failure:
            raise (InputError if failure.fixed_setting else RunStopped)(str(failure)) from None

    async def _attempt(self, seat: Seat, request: ChatRequest) -> tuple[ChatReply, Attempt]:
        """A reply with its reservation, which is still open."""
        # Providers count the answer's limit against a token rate, whatever its real length.
        async with self._limiter.slot(likely_tokens(input_bytes(request)) + request.max_tokens):
            if self._stopped:
                raise self._stopped
            worst = self._charge(seat, worst_case(request), uuid.uuid4().hex, confirmed=False)
            self.ledger.expect(Spend.of([worst]))
            await self.ledger.reserve(worst)
            try:
                reply = await self._complete(seat.model, request)
            except BaseException as failure:
                free = isinstance(failure, CallFailed) and not failure.billed
                self.ledger.settle(worst, [] if free else [worst])
                if isinstance(failure, Transient):
                    await self._back_off(seat.model, failure)
                raise
            self._limiter.succeeded()
            return reply, worst

    async def _complete(self, model: ChatModel, request: ChatRequest) -> ChatReply:
        try:
            # The SDKs' own timeouts do not stop a reply that trickles. A local model only queues.
            async with asyncio.timeout(None if model.name.startswith("local:") else self.settings.timeout):
                reply = await resolved(model.complete(request))
        except TimeoutError:
            raise Transient(f"no answer within --timeout {self.settings.timeout:g}") from None
        except ConnectionError as error:
            raise Transient(type(error).__name__) from None
        if not isinstance(reply, ChatReply):
            raise InputError(f"The complete method of {model.name} must return an evorec.ChatReply.")
        # SQLite cannot store a lone surrogate.
        return ChatReply(reply.text.encode(errors="replace").decode(), reply.finish, reply.usage)

    async def _back_off(self, model: ChatModel, failure: Transient) -> None:
        """Waits while holding the slot, so that queued calls do not run into the same wall."""
        if failure.throttled:
            self._limiter.throttled()
        if failure.wait > _LONGEST_WAIT:
            raise RunStopped(f"{model.name} asks for a pause of {failure.wait:,.0f} seconds. Wait that long.")
        await asyncio.sleep(failure.wait)

    def _charge(self, seat: Seat, usage: Usage, name: str, *, confirmed: bool) -> Attempt:
        tokens = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens)
        cost = self.prices.cost(seat.model.name, usage)
        return Attempt(name, seat.role, seat.booking.phase, seat.model.name, confirmed, *tokens, cost)


def _key(model: str, scope: str, subject: str, request: ChatRequest) -> str:
    parts = [getattr(request, name) for name in request.__slots__]
    return hashlib.sha256(json.dumps([model, scope, subject, *parts]).encode()).hexdigest()[:32]
