"""The one way to a model: the journal, then caps, limits and retries, and what to make of a failure.

Hosts word an outage, a wrong setting and a request that they will never answer alike, so the wording does not decide.
A request is at fault only if it goes on failing while like requests, begun in between, are answered.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

from evorec.errors import InputError, RunStopped, Unanswered
from evorec.models._answers import UNUSABLE
from evorec.models._attempts import attempt, pause, retried, stop
from evorec.models._chat import WRITTEN, ChatModel, ChatReply, ModelCall, Usage, input_bytes, likely_tokens
from evorec.models._experience import Experience
from evorec.models._failures import CallFailed, CutShort, Rejected, TimedOut, TooLong, Transient
from evorec.models._host import Host
from evorec.models._ledger import CapReached, Ledger, Spend
from evorec.models._limiter import Limiter
from evorec.models._prices import Prices
from evorec.models._providers import CACHEABLE_CHARACTERS, Provider
from evorec.runs import CHECK, Call, Journal, Request
from evorec.settings import ModelSettings
from evorec.text import one_line

T = TypeVar("T")
Reader = Callable[[str, str], tuple[T, tuple[str, ...]]]  # (text, finish) -> (answer, faults)

_COMPARISONS = 2  # so that one failure lies between two answers
_TOO_LONG_AT_FIRST = 4  # requests, before the context is blamed


class Gateway:
    """Shared by all roles of a run. Once one call has stopped the run, nothing more leaves."""

    def __init__(
        self, settings: ModelSettings, journal: Journal, cap: Spend | None = None, experience: Experience | None = None
    ) -> None:
        """A worker's has the `cap` of its chunk, and begins with the client's `experience`."""
        self.settings = settings
        self.journal = journal
        self.experience = experience or Experience(settings, journal)
        self.prices = Prices(settings.price)
        cap = cap or Spend(settings.max_tokens or math.inf, settings.max_cost or math.inf)
        self.ledger = Ledger(journal, self.prices, cap, self.experience)
        self._limiter = Limiter(settings.concurrency, settings.requests_per_minute, settings.tokens_per_minute)
        self._stopped: Exception | None = None
        self._hosts: dict[object, Host] = {}
        self._roles_up = set(experience.answered_roles if experience else ())
        self._pending: dict[str, asyncio.Event] = {}
        self._warming: dict[str, asyncio.Event] = {}

    def check_price(self, model: ChatModel) -> None:
        if self.settings.max_cost and self.prices.cost(model, Usage(1, 1)) is None:
            raise InputError(
                f"--max-cost cannot be kept, because {model.name} has no known price. Add --price "
                f"{model.name}=INPUT/OUTPUT (dollars per million tokens), or use --max-tokens."
            )

    async def call(self, call: ModelCall, read: Reader[T]) -> tuple[T, tuple[str, ...]]:
        """The answer as `read` understands it. A request is paid for once, however often it is made."""
        key, host = call.key, self._host(call)
        while twin := self._pending.get(key):
            await twin.wait()
        if known := self.journal.find(key):
            self.experience.note_served(call.role, known.model, known.served_by)
            if known.finish in WRITTEN:
                host.answered(call)
            return read(known.text, known.finish)

        self._pending[key] = asyncio.Event()
        try:
            async with self._cache_warmed(call.request.system):
                reply, finish = await self._outcome(call, host)
            answer, faults = read(reply.text, finish)
            self.experience.note_served(call.role, call.model.name, reply.served_by)
            usage, request = reply.usage or Usage(0, 0), call.request
            entry = Call(
                *(key, call.subject, call.role, call.tag.phase, reply.text, finish, " ".join(faults)),
                *(usage.input_tokens, usage.output_tokens, call.model.name, reply.served_by),
                Request(call.tag.prompt, request.system, "\n".join([request.user, *request.continuations])),
            )
            self.journal.write([entry])
            host.accepts_settings |= finish in WRITTEN and call.tag.phase != CHECK
            self.experience.watch(entry)
        except (InputError, RunStopped) as error:
            if not isinstance(error, Unanswered):
                self._stopped = error
            raise
        finally:
            self._pending.pop(key).set()
            host.pass_turn()
        return answer, faults

    def warnings(self) -> Iterator[str]:
        """What the hosts did that makes the scores or the caps less than they seem."""
        for role, finish, count, cause in self.journal.unanswered():
            example = f" One cause: {one_line(cause, 240)}" if cause.strip() else ""
            fate = "were too long for its server" if finish == "too_long" else "were refused"
            yield f"{count:,} of the {role}'s requests {fate}, and count as misses.{example}"
        yield from self.experience.warnings()

    def _host(self, call: ModelCall) -> Host:
        model = call.model
        identity = model.endpoint if isinstance(model, Provider) else model.name
        if identity not in self._hosts:
            is_remote = isinstance(model, Provider)
            self._hosts[identity] = Host(
                is_up=not is_remote or call.role in self._roles_up,
                accepts_settings=not is_remote or call.role in self.experience.answered_roles,
            )
        return self._hosts[identity]

    @asynccontextmanager
    async def _cache_warmed(self, system: str) -> AsyncIterator[None]:
        """Lets one call write a long shared prefix to the provider's cache before the rest read it."""
        warmed = asyncio.Event()
        if len(system) >= CACHEABLE_CHARACTERS and (first := self._warming.setdefault(system, warmed)) is not warmed:
            await first.wait()
        try:
            yield
        finally:
            warmed.set()

    async def _outcome(self, call: ModelCall, host: Host, *, may_wait: bool = True) -> tuple[ChatReply, str]:
        """What to journal: a reply, or the host's refusal of this very text. Any other failure raises."""
        try:
            return await self._send(call, host, once=call.key in self.experience.skipped)
        except TooLong as failure:
            if host.accepts_settings and call.may_miss:
                return ChatReply(str(failure)), "too_long"
            host.too_long += 1
            if not may_wait or host.too_long >= _TOO_LONG_AT_FIRST:
                raise stop(call, failure, is_first=not host.accepts_settings) from None
        except CallFailed as failure:
            return await self._diagnosed(call, host, failure)
        # To the back of the queue: the others will show whether the context is too short for them all.
        host.pass_turn()
        await asyncio.sleep(0)
        return await self._outcome(call, host, may_wait=False)

    async def _diagnosed(self, call: ModelCall, host: Host, failure: CallFailed) -> tuple[ChatReply, str]:
        """Stops the run, unless the failure passes or is shown to be this request's own."""

        async def send_control(control: ModelCall) -> None:
            with suppress(CallFailed):  # an outage has already had its retries
                await self._send(control, host, once=isinstance(failure, Transient))

        for _ in range(_COMPARISONS):
            if failure.general or not call.may_miss or not await host.answers_others(call, send_control):
                raise stop(call, failure, is_first=not host.accepts_settings) from None
            try:
                return await self._send(call, host, once=isinstance(failure, Transient))
            except CallFailed as again:
                again.attempts += failure.attempts
                failure = again
        if failure.general:
            raise stop(call, failure) from None
        if isinstance(failure, Rejected) and failure.judges_text:
            return ChatReply(str(failure)), "too_long" if isinstance(failure, TooLong) else "refusal"
        said = f"{call.model.name} keeps failing on one request of the {call.role}'s, and answers others ({failure})."
        if self.settings.skip_failing:
            self.experience.skipped[call.key] = call.role, str(failure)
            raise Unanswered(said) from None
        longer = ", if need be with a longer --timeout" if isinstance(failure, TimedOut) else ""
        raise RunStopped(
            f"{said} Nothing is scored for it, and a resume tries it again{longer}. If it goes on failing, add "
            "--skip-failing to leave its user out."
        ) from None

    async def _send(self, call: ModelCall, host: Host, *, once: bool) -> tuple[ChatReply, str]:
        most_attempts = partial(host.most_attempts, once=once)
        reply = await retried(partial(self._in_turn, call, host), self.settings.retries, most_attempts)
        return reply, reply.finish

    async def _in_turn(self, call: ModelCall, host: Host) -> ChatReply:
        while True:
            while not host.take_turn():
                await host.changed()
            host.under_way += 1
            try:
                async with self._limiter.slot():
                    if host.take_turn():  # it may have gone down while this call queued
                        return await self._read_whole(call, host)
            finally:
                host.under_way -= 1
                host.notify()

    async def _read_whole(self, call: ModelCall, host: Host) -> ChatReply:
        began = next(host.clock)
        reply, send = await self._exchange(call, host), partial(self._exchange, host=host)
        may_cut = isinstance(call.model, Provider) and not call.model.is_vendors and call.may_miss
        if may_cut and reply.usage and await host.has_cut(call, tokens := reply.usage.input_tokens, send):
            cause = f"it reads only {tokens:,} tokens, and drops the rest without an error"
            raise CutShort(cause, verb="cuts long requests short", general=True)
        host.replied(is_up=call.tag.phase != CHECK)
        if reply.finish != "refusal":
            host.answered(call, began)
        return reply

    async def _exchange(self, call: ModelCall, host: Host) -> ChatReply:
        """One request and its reply, charged at its worst case until its usage is known."""
        # Providers count the answer's limit against a token rate, whatever its real length.
        await self._limiter.pace(likely_tokens(input_bytes(call.request)) + call.answer_limit)
        if self._stopped:
            raise self._stopped
        worst = self.ledger.worst_charge(call)
        try:
            await self.ledger.reserve(worst)
        except CapReached as reached:
            failing = f"{call.model.name} is failing ({host.failure}), and an attempt that fails may be billed. "
            raise CapReached(f"{failing if host.failure else ''}{reached}") from None

        charges = [worst]
        try:
            reply = await attempt(call, self.settings.timeout)
            if reply.usage:
                charges = [self.ledger.charge(call, reply.usage, worst.id)]
        except CallFailed as failure:
            if failure.usage:
                charges = [self.ledger.charge(call, failure.usage, worst.id.removeprefix(call.tag.account))]
            # A host that has yet to answer anything has done no work, unless it is merely slow.
            elif not failure.billed or not (host.has_answered or isinstance(failure, TimedOut)):
                charges = []
            if isinstance(failure, Transient):
                host.failed(call, failure)
                if failure.throttled:
                    self._limiter.throttled()
                await pause(call, failure)  # in its slot, so that queued calls do not run into the same wall
            raise
        finally:
            self.ledger.settle(worst, charges)
        self._limiter.succeeded()
        return reply


class ServingGateway(Gateway):
    """For a process that serves rankings: retries, but no journal or cap, and no failure outlasts its call."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, Journal())
        self.last_unusable = ""

    async def call(self, call: ModelCall, read: Reader[T]) -> tuple[T, tuple[str, ...]]:
        async def patiently() -> ChatReply:
            try:
                return await attempt(call, self.settings.timeout)
            except Transient as failure:
                await pause(call, failure)
                raise

        try:
            reply = await retried(patiently, self.settings.retries)
        except CallFailed as failure:
            raise stop(call, failure) from None
        answer, faults = read(reply.text, reply.finish)
        if UNUSABLE in faults:
            self.last_unusable = reply.text
        return answer, faults
