"""The spending caps. Every attempt is charged its worst case before it is sent."""

import asyncio
import math
import uuid
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from evorec.errors import RunStopped
from evorec.models._chat import ModelCall, Usage, input_bytes, likely_tokens, worst_case
from evorec.models._experience import Experience
from evorec.models._prices import Prices
from evorec.runs import Attempt, Call, Journal


class Spend(NamedTuple):
    tokens: float
    cost: float

    @classmethod
    def of(cls, attempts: Iterable[Attempt]) -> "Spend":
        charges = list(attempts)
        return cls(sum(charge.tokens for charge in charges), sum(charge.cost or 0.0 for charge in charges))

    def plus(self, other: "Spend", times: float = 1) -> "Spend":
        return Spend(self.tokens + times * other.tokens, self.cost + times * other.cost)

    def within(self, other: "Spend") -> bool:
        return self.tokens <= other.tokens and self.cost <= other.cost


NOTHING = Spend(0, 0.0)
UNLIMITED = Spend(math.inf, math.inf)
_MARGIN = 2


class CapReached(RunStopped):
    """The next call might pass --max-tokens or --max-cost."""


class Ledger:
    """Charges are on disk before a request leaves, so that a killed run cannot forget them."""

    def __init__(self, journal: Journal, prices: Prices, cap: Spend, seen: Experience) -> None:
        self.cap = cap
        self.spent = Spend.of(attempts := journal.attempts())
        self.largest_call = NOTHING
        self._journal, self._prices, self._seen = journal, prices, seen
        self._note(attempts)
        self._open = 0
        self._reached: CapReached | None = None
        self._settled = asyncio.Event()

    @property
    def left(self) -> Spend:
        return self.cap.plus(self.spent, -1)

    def expect(self, call: Spend) -> None:
        """Notes one call's worst case: the room that any further call may need."""
        self.largest_call = Spend(*map(max, self.largest_call, call))

    def worst_charge(self, call: ModelCall) -> Attempt:
        size, longest = input_bytes(call.request), self._seen.longest.get(call.model.name, 0)
        # Some hosts bill thinking beyond the limit, or ignore the limit, and nothing bounds them.
        usage = worst_case(size, _MARGIN * longest if longest > call.answer_limit > 0 else call.answer_limit)
        # A router's bill depends on the route that it takes, and may be above the listed price.
        bill = _MARGIN * self._seen.dearest.get(call.model.name, 0.0) * (likely_tokens(size) + longest)
        name = call.tag.account + uuid.uuid4().hex
        worst = self.charge(call, replace(usage, cost=bill or None), name, confirmed=False)
        self.expect(Spend.of([worst]))
        return worst

    def charge(self, call: ModelCall, usage: Usage, name: str, *, confirmed: bool = True) -> Attempt:
        cost = listed = self._prices.cost(call.model, usage)
        if usage.cost is not None:
            cost = max(usage.cost, listed or 0.0)
            if confirmed and listed is not None and usage.cost > 1.01 * listed:
                self._seen.above_list.add(call.model.name)
        tokens = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens)
        return Attempt(name, call.role, call.tag.phase, call.model.name, confirmed, *tokens, cost)

    async def reserve(self, worst: Attempt) -> None:
        """Waits while open reservations, which mostly shrink when settled, are in the way."""
        needed = Spend.of([worst])
        while self._reached or not self.spent.plus(needed).within(self.cap):
            if self._reached or not self._open:
                # Final, or a smaller call would slip in only to be cancelled with the run.
                self._reached = self._reached or self._cap_reached(needed)
                raise self._reached
            self._settled.clear()
            await self._settled.wait()
        self._journal.write(attempts=[worst])
        self.spent = self.spent.plus(needed)
        self._open += 1

    def settle(self, worst: Attempt, charges: list[Attempt], calls: Iterable[Call] = ()) -> None:
        """Replaces a reservation by the real charges, together with the answers that they bought."""
        self._open -= 1
        self._settled.set()
        kept = any(charge.id == worst.id for charge in charges)
        self._journal.write(calls, charges, void=() if kept else [worst.id])
        self.spent = self.spent.plus(Spend.of([worst]), -1).plus(Spend.of(charges))
        self._note(charges)

    def _note(self, charges: Iterable[Attempt]) -> None:
        for charge in charges:
            if charge.confirmed and charge.tokens:
                model, rate = charge.model, (charge.cost or 0.0) / charge.tokens
                self._seen.longest[model] = max(charge.output_tokens, self._seen.longest.get(model, 0))
                self._seen.dearest[model] = max(rate, self._seen.dearest.get(model, 0.0))

    def _cap_reached(self, needed: Spend) -> CapReached:
        if needed.tokens > self.left.tokens:
            flag, used = "--max-tokens", f"{self.spent.tokens:,.0f} of {self.cap.tokens:,.0f} tokens are"
            step = f"{needed.tokens:,.0f}"
        else:
            flag, used = "--max-cost", f"${self.spent.cost:.4f} of ${self.cap.cost:.4f} is"
            step = f"${needed.cost:.4f}"
        return CapReached(f"{used} spent, and the next step may take {step}. Raise {flag}, a flag of resume too.")
