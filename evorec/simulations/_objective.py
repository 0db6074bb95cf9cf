"""What an objective is, whether built in or the user's own."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from evorec.errors import InputError
from evorec.simulations._records import Outcome

Need = Literal["response", "sessions", "target_first", "request"]
Invariance = Literal["order_below_k", "relabelling"]
Measure = Callable[[Outcome], float]

_Values = TypeVar("_Values", float, NDArray[np.float64])
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Objective:
    """A figure for each user, whose mean a search pushes up, or down if `maximise` is False.

    `aim` tells the model that writes prompts what would improve it. `signal` is an optional smoother stand-in on
    the same scale, used to select and never reported. `needs` names the parts of an `Outcome` that cost extra work.
    `invariant_to` claims that the measure ignores the order below the top k, or what the items' ids and categories
    are called; `evorec.testing.check_objective` tests the claims.
    """

    name: str
    measure: Measure
    maximise: bool = True
    bounds: tuple[float, float] = (0.0, 1.0)
    aim: str = ""
    signal: Measure | None = None
    needs: Need | Collection[Need] = ()
    invariant_to: Invariance | Collection[Invariance] = ()

    def __post_init__(self) -> None:
        if not -math.inf < self.bounds[0] < self.bounds[1] < math.inf:
            raise InputError(f"The bounds of {self.name} must be two finite numbers, the lower first.")
        for field, known in (("needs", get_args(Need)), ("invariant_to", get_args(Invariance))):
            given = getattr(self, field)
            names = (given,) if isinstance(given, str) else tuple(given or ())
            if unknown := [name for name in names if name not in known]:
                raise InputError(f"{self.name} has {field}={unknown[0]!r}. Choose from {', '.join(known)}.")
            object.__setattr__(self, field, names)


def scaled(objective: Objective, value: _Values) -> _Values:
    """From 0 at the objective's worst bound to 1 at its best."""
    low, high = objective.bounds
    return (value - low if objective.maximise else high - value) / (high - low)


def unscaled(objective: Objective, share: float) -> float:
    low, high = objective.bounds
    return low + share * (high - low) if objective.maximise else high - share * (high - low)


def measured(objective: Objective, measure: Measure, outcome: Outcome) -> float:
    value = measure(outcome)
    low, high = objective.bounds
    try:
        if low - _ROUNDING <= value <= high + _ROUNDING:
            return min(high, max(low, float(value)))
    except TypeError:
        pass
    raise InputError(f"The objective {objective.name} gave {value!r}, outside its bounds {low} to {high}. Mend either.")


def needs_of(objectives: Sequence[Objective]) -> set[str]:
    return {need for objective in objectives for need in objective.needs}


def needs_agents(objectives: Sequence[Objective]) -> bool:
    return not needs_of(objectives).isdisjoint(("response", "sessions"))
