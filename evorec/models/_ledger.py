"""The spending caps. Every attempt is charged its worst case before it is sent."""

import asyncio
import math
from collections.abc import Iterable
from typing import NamedTuple

from evorec.errors import RunStopped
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

    def __init__(self, journal: Journal, cap: Spend) -> None:
        self.cap = cap
        self.spent = Spend.of(attempts := journal.attempts())
        self.longest: dict[str, int] = {}  # the most output that each model has billed for one call
        self.dearest: dict[str, float] = {}  # and the most that it has cost for one token
        self._note(attempts)
        self.largest_call = NOTHING
        self._journal = journal
        self._open = 0
        self._reached: CapReached | None = None
        self._settled = asyncio.Event()

    @property
    def left(self) -> Spend:
        return self.cap.plus(self.spent, -1)

    def expect(self, call: Spend) -> None:
        """Notes one call's worst case: the room that any further call may need."""
        self.largest_call = Spend(*map(max, self.largest_call, call))

    def longest_answer(self, model: str, limit: int) -> int:
        """What to reserve. Some hosts bill thinking beyond the limit, or ignore the limit, and nothing bounds them."""
        longest = self.longest.get(model, 0)
        return _MARGIN * longest if longest > limit > 0 else limit

    def highest_bill(self, model: str, input_tokens: int) -> float:
        """What to reserve where that is above the listed price: a router's bill depends on the route that it takes."""
        return _MARGIN * self.dearest.get(model, 0.0) * (input_tokens + self.longest.get(model, 0))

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
                self.longest[model] = max(charge.output_tokens, self.longest.get(model, 0))
                self.dearest[model] = max(rate, self.dearest.get(model, 0.0))

    def _cap_reached(self, needed: Spend) -> CapReached:
        if needed.tokens > self.left.tokens:
            flag, used = "--max-tokens", f"{self.spent.tokens:,.0f} of {self.cap.tokens:,.0f} tokens are"
            step = f"{needed.tokens:,.0f}"
        else:
            flag, used = "--max-cost", f"${self.spent.cost:.4f} of ${self.cap.cost:.4f} is"
            step = f"${needed.cost:.4f}"
        return CapReached(f"{used} spent, and the next step may take {step}. Raise {flag}, a flag of resume too.")
