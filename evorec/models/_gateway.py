"""The one way to a model: journal first, then caps, limits and retries."""

import asyncio
import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar

from evorec.errors import InputError, RunStopped
from evorec.models._answers import UNUSABLE
from evorec.models._chat import ChatRequest
from evorec.models._diagnosis import Delivery
from evorec.models._host import Host
from evorec.models._ledger import Ledger, Spend
from evorec.models._prices import Prices
from evorec.models._providers import CACHEABLE_CHARACTERS, Provider
from evorec.models._seat import Seat
from evorec.models._sender import Sender
from evorec.runs import CHECK, Call, Journal
from evorec.settings import ModelSettings
from evorec.text import one_line

T = TypeVar("T")
Reader = Callable[[str, str], tuple[T, tuple[str, ...]]]  # (text, finish) -> (answer, faults)

_FEWEST_ANSWERS_TO_JUDGE = 12
_WRITTEN = ("stop", "length")
_MENDS = {
    "stop": "Choose a more capable model in a new run",
    "length": "Raise --answer-tokens in a new run, turn thinking down with --request-options reasoning_effort=none",
    "refusal": "Choose another model or host in a new run",
    "too_long": "Lower --context-tokens in a new run, give the server a longer context",
    "failed": "Wait until the host is well again",
}
_UNANSWERED = {"refusal": "were refused", "too_long": "were too long for its server", "failed": "kept failing"}


class Experience(NamedTuple):
    """What one gateway has learned that another, on a worker, needs: who has answered, and at what length."""

    answered_roles: frozenset[str]
    longest: Mapping[str, int]


class Gateway:
    """Shared by all roles. Without `diagnose`, as for a lone ranking, no call waits for or is compared with another."""

    def __init__(
        self, settings: ModelSettings, journal: Journal, cap: Spend | None = None, *, diagnose: bool = True
    ) -> None:
        self.settings = settings
        self.journal = journal
        self.prices = Prices(settings.price)
        self.ledger = Ledger(journal, cap or Spend(settings.max_tokens or math.inf, settings.max_cost or math.inf))
        self._diagnose = diagnose
        self._sender = Sender(settings, self.ledger, self.prices)
        self._hosts: dict[object, Host] = {}
        self._answered_roles = journal.answered_roles()
        self._pending: dict[str, asyncio.Event] = {}
        self._warming: dict[str, asyncio.Event] = {}
        self._answers: dict[str, Counter[bool]] = defaultdict(Counter)

    @property
    def experience(self) -> Experience:
        return Experience(frozenset(self._answered_roles), dict(self.ledger.longest))

    def learn(self, experience: Experience) -> None:
        self._answered_roles |= experience.answered_roles
        self.ledger.longest.update(experience.longest)

    async def call(self, seat: Seat, subject: str, request: ChatRequest, read: Reader[T]) -> tuple[T, tuple[str, ...]]:
        """The answer as `read` understands it. A request is paid for once, however often it is made."""
        key, host = call_key(seat, subject, request), self._host(seat)
        while twin := self._pending.get(key):
            await twin.wait()
        if known := self.journal.find(key):
            if known.finish in _WRITTEN:
                host.answered(request)
            return read(known.text, known.finish)

        self._pending[key] = asyncio.Event()
        try:
            delivery = Delivery(self.settings, self._sender, self.ledger, host, seat, request)
            async with self._cache_warmed(request):
                # Scores and vectors have no miss to fall back on.
                may_miss = self._diagnose and not request.continuations
                text, finish, reserved, charge = await (delivery.diagnosed() if may_miss else delivery.undiagnosed())
            answer, faults = read(text, finish)
            billed = (charge.input_tokens, charge.output_tokens) if charge and charge.confirmed else (0, 0)
            call = Call(key, subject, seat.role, seat.tag.phase, text, finish, " ".join(faults), *billed)
            if reserved and charge:
                self.ledger.settle(reserved, [charge], [call])
            else:
                self.journal.write([call])
        except (InputError, RunStopped) as error:
            self._sender.stopped = error
            raise
        finally:
            self._pending.pop(key).set()
        self.watch(call)
        return answer, faults

    def watch(self, call: Call) -> None:
        """Stops the run once a role's answers are unusable too often for it to be bad luck."""
        if call.finish in _WRITTEN and call.phase != CHECK:
            self._answered_roles.add(call.role)
        tally, unusable = self._answers[call.role], UNUSABLE in call.faults
        tally[unusable] += 1
        total = tally.total()
        tolerated = self.settings.stop_unusable * total + math.sqrt(total)
        if unusable and total >= _FEWEST_ANSWERS_TO_JUDGE and tally[True] > tolerated:
            self._sender.stopped = RunStopped(
                f"{tally[True]} of the {call.role}'s {total} answers were unusable, such as this one "
                f"({call.faults.split()[0]}): {one_line(call.text, 200)!r}. {_MENDS[call.finish]}, or score "
                "them as misses with --stop-unusable 1, a flag of resume too."
            )
            raise self._sender.stopped

    def warnings(self) -> Iterator[str]:
        """What the hosts did that makes the scores or the caps less than they seem."""
        for role, finish, count, cause in self.journal.unanswered():
            example = f" One cause: {one_line(cause, 240)}" if cause.strip() else ""
            fate = _UNANSWERED.get(finish, "were refused")
            yield f"{count:,} of the {role}'s requests {fate}, and count as misses.{example}"
        for model, tokens in sorted(self.ledger.longest.items()):
            if tokens > self.settings.answer_tokens:
                yield (
                    f"{model} billed up to {tokens:,} tokens for an answer, which is more than --answer-tokens. Set "
                    "reasoning_effort or token_limit in --request-options, so that the limit holds."
                )

    def _host(self, seat: Seat) -> Host:
        model = seat.model
        identity = model.endpoint if isinstance(model, Provider) else model.name
        if identity not in self._hosts:
            self._hosts[identity] = Host(trusted=not isinstance(model, Provider) or seat.role in self._answered_roles)
        return self._hosts[identity]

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


def call_key(seat: Seat, subject: str, request: ChatRequest) -> str:
    # The first release's keys have no part for `yes_or_no`.
    parts = [getattr(request, name) for name in request.__slots__ if name != "yes_or_no" or request.yes_or_no]
    return hashlib.sha256(json.dumps([seat.model.name, seat.tag.scope, subject, *parts]).encode()).hexdigest()[:32]
