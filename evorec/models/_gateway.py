"""The one way to a model: the journal, then caps, limits and retries, and what to make of a failure.

Hosts word an outage, a wrong setting and a request that they will never answer alike, so the wording does not decide.
A request is at fault only if it goes on failing while like requests, begun in between, are answered.
"""

import asyncio
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import tenacity

from evorec.concurrency import resolved
from evorec.errors import EvorecError, InputError, ModelChanged, RunStopped, Unanswered, WrongSetting
from evorec.models._advice import CONTEXT_FIX, unusable_fix
from evorec.models._answers import UNUSABLE
from evorec.models._chat import (
    LEAST_ANSWER_TOKENS,
    ChatModel,
    ChatReply,
    ModelCall,
    Usage,
    input_bytes,
    known_finish,
    likely_tokens,
    worst_case,
)
from evorec.models._failures import CallFailed, CutShort, Denied, Rejected, TimedOut, TooLong, Transient
from evorec.models._host import Host
from evorec.models._ledger import CapReached, Ledger, Spend
from evorec.models._limiter import Limiter
from evorec.models._prices import Prices
from evorec.models._providers import CACHEABLE_CHARACTERS, Provider
from evorec.runs import CHECK, Attempt, Call, Journal, Request
from evorec.settings import ModelSettings
from evorec.text import listed, one_line

T = TypeVar("T")
Reader = Callable[[str, str], tuple[T, tuple[str, ...]]]  # (text, finish) -> (answer, faults)

_WRITTEN = ("stop", "length")
_FEWEST_ANSWERS_TO_JUDGE = 12
_COMPARISONS = 2  # so that one failure lies between two answers
_TOO_LONG_AT_FIRST = 4  # requests, before the context is blamed
_ATTEMPTS_AT_A_NEW_HOST = 5  # one that has never answered is more likely mistyped or off than briefly down
_LONGEST_WAIT = 120.0
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.25, max=12)


class Experience(NamedTuple):
    """What one gateway has learned that another, on a worker, needs."""

    answered_roles: frozenset[str]
    served: Mapping[tuple[str, str], set[str]]
    longest: Mapping[str, int]
    dearest: Mapping[str, float]
    skipped: Mapping[str, tuple[str, str]]


class Gateway:
    """Shared by all roles of a run. Once one call has stopped the run, nothing more leaves."""

    def __init__(self, settings: ModelSettings, journal: Journal, cap: Spend | None = None) -> None:
        self.settings = settings
        self.journal = journal
        self.prices = Prices(settings.price)
        self.ledger = Ledger(journal, cap or Spend(settings.max_tokens or math.inf, settings.max_cost or math.inf))
        self._limiter = Limiter(settings.concurrency, settings.requests_per_minute, settings.tokens_per_minute)
        self._stopped: Exception | None = None
        self._hosts: dict[object, Host] = {}
        self._answered_roles = journal.answered_roles()
        self._roles_up: set[str] = set()
        self._served: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.expect_served(journal.served_models())
        self._pending: dict[str, asyncio.Event] = {}
        self._warming: dict[str, asyncio.Event] = {}
        self._answers: dict[tuple[str, str], Counter[bool]] = defaultdict(Counter)
        self.skipped: dict[str, tuple[str, str]] = {}  # by key: the role and the cause
        self._above_list: set[str] = set()

    @property
    def experience(self) -> Experience:
        served = {key: set(names) for key, names in self._served.items()}
        billed = dict(self.ledger.longest), dict(self.ledger.dearest)
        return Experience(frozenset(self._answered_roles), served, *billed, dict(self.skipped))

    def learn(self, experience: Experience) -> None:
        self._answered_roles |= experience.answered_roles
        self._roles_up |= experience.answered_roles
        self._served.update(experience.served)
        self.ledger.longest.update(experience.longest)
        self.ledger.dearest.update(experience.dearest)
        self.skipped.update(experience.skipped)

    @property
    def unanswered(self) -> Counter[str]:
        """By role, the requests that this process went on without."""
        return Counter(role for role, _ in self.skipped.values())

    def expect_served(self, earlier: Iterable[tuple[str, str, str]]) -> None:
        for role, model, served_by in earlier:
            self._served[role, model].add(served_by)

    def check_price(self, model: ChatModel) -> None:
        if self.settings.max_cost and self.prices.cost(model, Usage(1, 1)) is None:
            raise InputError(
                f"--max-cost cannot be kept, because {model.name} has no known price. Add --price "
                f"{model.name}=INPUT/OUTPUT (dollars per million tokens), or use --max-tokens."
            )

    def served_models(self, role: str) -> dict[str, str]:
        """For each model that has answered in the role, what its host called it, if it said."""
        return {model: " + ".join(sorted(names)) for (its, model), names in self._served.items() if its == role}

    async def call(self, call: ModelCall, read: Reader[T]) -> tuple[T, tuple[str, ...]]:
        """The answer as `read` understands it. A request is paid for once, however often it is made."""
        key, host = call.key, self._host(call)
        while twin := self._pending.get(key):
            await twin.wait()
        if known := self.journal.find(key):
            self._note_served(call.role, known.model, known.served_by)
            if known.finish in _WRITTEN:
                host.answered(call)
            return read(known.text, known.finish)

        self._pending[key] = asyncio.Event()
        try:
            async with self._cache_warmed(call.request.system):
                reply, finish = await self._outcome(call, host)
            answer, faults = read(reply.text, finish)
            self._note_served(call.role, call.model.name, reply.served_by)
            usage, request = reply.usage or Usage(0, 0), call.request
            entry = Call(
                *(key, call.subject, call.role, call.tag.phase, reply.text, finish, " ".join(faults)),
                *(usage.input_tokens, usage.output_tokens, call.model.name, reply.served_by),
                Request(call.tag.prompt, request.system, "\n".join([request.user, *request.continuations])),
            )
            self.journal.write([entry])
            host.accepts_settings |= finish in _WRITTEN and call.tag.phase != CHECK
            self.watch(entry)
        except (InputError, ModelChanged, RunStopped) as error:
            if not isinstance(error, Unanswered):
                self._stopped = error
            raise
        finally:
            self._pending.pop(key).set()
            host.pass_turn()
        return answer, faults

    def watch(self, call: Call) -> None:
        """Stops the run if a role's model changes, or its answers are unusable too often for it to be chance."""
        self._note_served(call.role, call.model, call.served_by)
        self.skipped.pop(call.key, None)
        if call.finish in _WRITTEN and call.phase != CHECK:
            self._answered_roles.add(call.role)
        tally, unusable = self._answers[call.role, call.model], UNUSABLE in call.faults
        tally[unusable] += 1
        total = tally.total()
        tolerated = self.settings.stop_unusable * total + math.sqrt(total)
        if unusable and total >= _FEWEST_ANSWERS_TO_JUDGE and tally[True] > tolerated:
            raise RunStopped(
                f"{tally[True]} of the {call.role}'s {total} answers were unusable, such as this one "
                f"({call.faults.split()[0]}): {one_line(call.text, 200)!r}. {unusable_fix(call)}, or score "
                "them as misses with --stop-unusable 1, a flag of resume too."
            )

    def warnings(self) -> Iterator[str]:
        """What the hosts did that makes the scores or the caps less than they seem."""
        for role, finish, count, cause in self.journal.unanswered():
            example = f" One cause: {one_line(cause, 240)}" if cause.strip() else ""
            fate = "were too long for its server" if finish == "too_long" else "were refused"
            yield f"{count:,} of the {role}'s requests {fate}, and count as misses.{example}"
        for role, cause in dict(self.skipped.values()).items():
            yield (
                f"{self.unanswered[role]:,} of the {role}'s requests kept failing ({cause}), and were left out. "
                "A resume tries them again."
            )
        for (role, model), names in sorted(self._served.items()):
            if len(names) > 1:
                yield f"The {role}'s answers mix {listed(sorted(names))}, which were all served as {model}."
        for model, tokens in sorted(self.ledger.longest.items()):
            if tokens > self.settings.answer_tokens:
                yield (
                    f"{model} billed up to {tokens:,} tokens for an answer, which is more than --answer-tokens. Set "
                    "reasoning_effort or token_limit in --request-options, so that the limit holds."
                )
        for model in sorted(self._above_list):
            yield f"{model} billed more than its listed price. The usage gives its bill; a dry run needs --price."

    def _note_served(self, role: str, model: str, served_by: str) -> None:
        if served_by:
            names = self._served[role, model]
            if (others := names - {served_by}) and not self.settings.allow_model_change:
                raise ModelChanged(
                    f"The model behind {model} has changed from {listed(sorted(others))} to {served_by}, so its scores "
                    "would not compare. Serve the earlier one again, start a new run, or mix their answers with "
                    "--allow-model-change."
                )
            names.add(served_by)

    def _host(self, call: ModelCall) -> Host:
        model = call.model
        identity = model.endpoint if isinstance(model, Provider) else model.name
        if identity not in self._hosts:
            is_remote = isinstance(model, Provider)
            self._hosts[identity] = Host(
                is_up=not is_remote or call.role in self._roles_up,
                accepts_settings=not is_remote or call.role in self._answered_roles,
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
            return await self._send(call, host, once=call.key in self.skipped)
        except TooLong as failure:
            if host.accepts_settings and _may_miss(call):
                return ChatReply(str(failure)), "too_long"
            host.too_long += 1
            if not may_wait or host.too_long >= _TOO_LONG_AT_FIRST:
                raise _stop(call, failure, is_first=not host.accepts_settings) from None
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
            if failure.general or not _may_miss(call) or not await host.answers_others(call, send_control):
                raise _stop(call, failure, is_first=not host.accepts_settings) from None
            try:
                return await self._send(call, host, once=isinstance(failure, Transient))
            except CallFailed as again:
                again.attempts += failure.attempts
                failure = again
        if failure.general:
            raise _stop(call, failure, is_first=False) from None
        if isinstance(failure, Rejected) and failure.judges_text:
            return ChatReply(str(failure)), "too_long" if isinstance(failure, TooLong) else "refusal"
        said = f"{call.model.name} keeps failing on one request of the {call.role}'s, and answers others ({failure})."
        if self.settings.skip_failing:
            self.skipped[call.key] = call.role, str(failure)
            raise Unanswered(said) from None
        longer = ", if need be with a longer --timeout" if isinstance(failure, TimedOut) else ""
        raise RunStopped(
            f"{said} Nothing is scored for it, and a resume tries it again{longer}. If it goes on failing, add "
            "--skip-failing to leave its user out."
        ) from None

    async def _send(self, call: ModelCall, host: Host, *, once: bool) -> tuple[ChatReply, str]:
        def most_attempts(failure: Transient) -> float:
            if failure.general and failure.throttled:  # a rate limit says that the host is there
                return math.inf
            if once or host.has_answered or failure.wait:
                return 1 if once else math.inf
            return 2 if isinstance(failure, TimedOut) else _ATTEMPTS_AT_A_NEW_HOST

        reply = await self._retried(partial(self._attempt, call, host), most_attempts)
        return reply, reply.finish

    async def _retried(self, attempt: Callable[[], Awaitable[T]], most_attempts: Callable[[Transient], float]) -> T:
        """Never more than --retries allows. Raises the last failure."""

        def is_worth_another(state: tenacity.RetryCallState) -> bool:
            if not isinstance(failure := state.outcome and state.outcome.exception(), Transient):
                return False
            failure.attempts = state.attempt_number
            return failure.retry and failure.attempts < min(most_attempts(failure), self.settings.retries + 1)

        return await tenacity.AsyncRetrying(retry=is_worth_another, wait=_BACKOFF)(attempt)

    async def _attempt(self, call: ModelCall, host: Host) -> ChatReply:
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
        may_cut = isinstance(call.model, Provider) and not call.model.is_vendors and _may_miss(call)
        if may_cut and reply.usage and await host.has_cut(call, tokens := reply.usage.input_tokens, send):
            cause = f"it reads only {tokens:,} tokens, and drops the rest without an error"
            raise CutShort(cause, verb="cuts long requests short", general=True)
        host.replied(is_up=call.tag.phase != CHECK)
        if reply.finish != "refusal":
            host.answered(call, began)
        return reply

    async def _exchange(self, call: ModelCall, host: Host) -> ChatReply:
        """One request and its reply, charged at its worst case until its usage is known."""
        request, name, size = call.request, call.model.name, input_bytes(call.request)
        limit = max(request.max_tokens, LEAST_ANSWER_TOKENS * request.yes_or_no)
        # Providers count the answer's limit against a token rate, whatever its real length.
        await self._limiter.pace(likely_tokens(size) + limit)
        if self._stopped:
            raise self._stopped
        usage = worst_case(size, self.ledger.longest_answer(name, limit))
        usage = replace(usage, cost=self.ledger.highest_bill(name, likely_tokens(size)) or None)
        worst = self._charge(call, usage, call.tag.account + uuid.uuid4().hex, confirmed=False)
        self.ledger.expect(Spend.of([worst]))
        try:
            await self.ledger.reserve(worst)
        except CapReached as stop:
            failing = f"{name} is failing ({host.failure}), and an attempt that fails may be billed. "
            raise CapReached(f"{failing if host.failure else ''}{stop}") from None

        charges = [worst]
        try:
            reply = await self._complete(call)
            if reply.usage:
                charges = [self._charge(call, reply.usage, worst.id, confirmed=True)]
        except CallFailed as failure:
            if failure.usage:
                charges = [self._charge(call, failure.usage, worst.id.removeprefix(call.tag.account), confirmed=True)]
            # A host that has yet to answer anything has done no work, unless it is merely slow.
            elif not failure.billed or not (host.has_answered or isinstance(failure, TimedOut)):
                charges = []
            if isinstance(failure, Transient):
                host.failed(call, failure)
                await self._slow_down(call, failure)
            raise
        finally:
            self.ledger.settle(worst, charges)
        self._limiter.succeeded()
        return reply

    async def _complete(self, call: ModelCall) -> ChatReply:
        model = call.model
        try:
            # The SDKs' own timeouts do not stop a reply that trickles. A local model only queues.
            async with asyncio.timeout(None if call.is_local else self.settings.timeout):
                reply = await resolved(model.complete(call.request))
        except TimeoutError:
            fix = "Wait until it answers again, raise --timeout, or lower --concurrency to what it runs at once."
            raise TimedOut(f"no answer within --timeout {self.settings.timeout:g}", fix) from None
        except ConnectionError as error:
            raise Transient(type(error).__name__) from None
        if not isinstance(reply, ChatReply) or not isinstance(reply.text, str):
            raise InputError(f"The complete method of {model.name} must return an evorec.ChatReply with a text.")
        if (finish := known_finish(str(reply.finish))) is None:
            raise Transient(f"a reply with the finish {one_line(repr(reply.finish), 40)}", usage=reply.usage)
        if finish != "stop" and not _may_miss(call):
            raise Rejected(reply.text, "Choose another model or host in a new run.")
        # SQLite cannot store a lone surrogate.
        text = reply.text.encode(errors="replace").decode()
        return ChatReply(text, finish, reply.usage, one_line(str(reply.served_by or ""), 200))

    async def _slow_down(self, call: ModelCall, failure: Transient) -> None:
        """While holding the slot, so that queued calls do not run into the same wall."""
        if failure.throttled:
            self._limiter.throttled()
        if failure.wait > _LONGEST_WAIT:
            raise RunStopped(
                f"{call.model.name} asks for a pause of {failure.wait:,.0f} seconds ({failure}). Wait that long."
            )
        await asyncio.sleep(failure.wait)

    def _charge(self, call: ModelCall, usage: Usage, name: str, *, confirmed: bool) -> Attempt:
        cost = listed_cost = self.prices.cost(call.model, usage)
        if usage.cost is not None:
            cost = max(usage.cost, listed_cost or 0.0)
            if confirmed and listed_cost is not None and usage.cost > 1.01 * listed_cost:
                self._above_list.add(call.model.name)
        tokens = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens)
        return Attempt(name, call.role, call.tag.phase, call.model.name, confirmed, *tokens, cost)


class ServingGateway(Gateway):
    """For a process that serves rankings: retries, but no journal or cap, and no failure outlasts its call."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, Journal())
        self.last_unusable = ""

    async def call(self, call: ModelCall, read: Reader[T]) -> tuple[T, tuple[str, ...]]:
        async def attempt() -> ChatReply:
            try:
                return await self._complete(call)
            except Transient as failure:
                await self._slow_down(call, failure)
                raise

        try:
            reply = await self._retried(attempt, lambda _: math.inf)
        except CallFailed as failure:
            raise _stop(call, failure, is_first=False) from None
        answer, faults = read(reply.text, reply.finish)
        if UNUSABLE in faults:
            self.last_unusable = reply.text
        return answer, faults


def _may_miss(call: ModelCall) -> bool:
    """Likelihoods and vectors have no miss to fall back on."""
    return call.request.yes_or_no or not call.request.continuations


def _stop(call: ModelCall, failure: CallFailed, *, is_first: bool) -> EvorecError:
    name, fix = call.model.name, failure.fix
    if isinstance(failure, Transient):
        times = f"{failure.attempts} times in a row" if failure.attempts > 1 else "once"
        return RunStopped(f"{name} failed {times} ({failure}). {fix or 'Wait until it answers again.'}")
    if isinstance(failure, TooLong | CutShort) and _may_miss(call):
        fix = CONTEXT_FIX
    kind = WrongSetting if is_first and not isinstance(failure, Denied) else RunStopped
    return kind(f"{name} {failure.verb} ({failure}). {fix}")
