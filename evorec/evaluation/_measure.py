"""An objective as the evaluator holds it: a function of a whole batch."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

import numpy as np

from evorec.arrays import Numbers, Values
from evorec.evaluation._objective import Objective, Outcome, measured
from evorec.evaluation._outcomes import Outcomes
from evorec.metrics import Estimate, enough_differ, heavy_tailed_estimate, mean_estimate, paired_estimate

V = TypeVar("V", float, Values)
Figure = Callable[[Numbers], float]  # of the lists in these rows


@dataclass(frozen=True)
class Measure:
    """The fields are an `Objective`'s, and three more.

    A `logged` measure is 0 for every order of a list that holds no held-out like. A `heavy_tailed` one, such as
    revenue, can be swayed by a single user. An `overall` one is a figure of many lists, and is never stored.
    """

    name: str
    values: Callable[[Outcomes], Values]
    aim: str = ""
    bounds: tuple[float, float] = (0.0, 1.0)
    maximise: bool = True
    signal: Callable[[Outcomes], Values] | None = None
    needs: Collection[str] = ()
    logged: bool = False
    heavy_tailed: bool = False
    overall: Callable[[Outcomes], Figure] | None = None

    @classmethod
    def of(cls, own: Objective) -> Self:
        values, signal = partial(_singly, own, own.measure), own.signal and partial(_singly, own, own.signal)
        return cls(own.name, values, own.aim, own.bounds, own.maximise, signal, own.needs)

    @property
    def is_simulated(self) -> bool:
        """Whether the agents decide it."""
        return "response" in self.needs or "sessions" in self.needs

    def scaled(self, value: V) -> V:
        """From 0 at the worst bound to 1 at the best."""
        low, high = self.bounds
        return (value - low if self.maximise else high - value) / (high - low)

    def unscaled(self, share: float) -> float:
        low, high = self.bounds
        return low + share * (high - low) if self.maximise else high - share * (high - low)

    def estimate(self, values: Values) -> Estimate:
        return (heavy_tailed_estimate if self.heavy_tailed else mean_estimate)(values, self.bounds)

    def difference(self, ours: Values, theirs: Values, tail: float = 0.025) -> Estimate:
        """Paired by user."""
        hidden = float(np.abs(ours - theirs).max()) if self.heavy_tailed else 0.0
        found = paired_estimate(ours, theirs, self.bounds, tail, hidden)
        if enough_differ(ours - theirs, tail):
            return found
        return Estimate(mean=found.mean, low=min(found.low, 0), high=max(found.high, 0))


def needs_of(measures: Iterable[Measure]) -> set[str]:
    return {need for measure in measures for need in measure.needs}


def _singly(objective: Objective, measure: Callable[[Outcome], float], outcomes: Outcomes) -> Values:
    return np.array([measured(objective, measure, each) if each else np.nan for each in outcomes.singly])
