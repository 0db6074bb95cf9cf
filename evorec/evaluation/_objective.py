"""A user's own objective: a function of one user's outcome, or of all users'."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

from evorec.agents import Response
from evorec.data import Item, Query
from evorec.errors import InputError
from evorec.simulations import Page, Session

T = TypeVar("T")

Need = Literal["response", "sessions", "target_first", "request"]
Invariance = Literal["order_below_k", "relabelling"]

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Outcome:
    """One recommender's list for one user.

    `ranking` holds positions in `query.candidates`, best first, and is short or empty if the answer was; `faults`
    says what was wrong with it. `target` is the position of the first held-out like, or None if the retriever found
    none. `prompt` is empty for a baseline. Some parts are filled in only if an objective `needs` them: the agent's
    `response` to the top k, its `sessions` with the same recommender, the ranking given when the target was listed
    first, and the `tokens` and `cost` in dollars that the "request" is estimated at.
    """

    query: Query
    ranking: tuple[int, ...]
    target: int | None
    k: int
    prompt: str = ""
    faults: tuple[str, ...] = ()
    response: Response | None = None
    sessions: tuple[Session, ...] = ()
    target_first: tuple[int, ...] = ()
    tokens: int = 0
    cost: float = 0.0
    other_targets: tuple[int, ...] = ()

    @property
    def targets(self) -> tuple[int, ...]:
        """The position of every held-out like among the candidates. There may be none."""
        return () if self.target is None else (self.target, *self.other_targets)

    @property
    def top(self) -> list[Item]:
        """The first k items recommended."""
        return [self.query.candidates[place] for place in self.ranking[: self.k]]

    @property
    def clicks(self) -> list[Item]:
        """Those of the top k that the user's agent accepted."""
        if self.response is None:
            raise InputError(
                'An objective reads the agent\'s clicks without asking for them. Give it needs="response".'
            )
        return Page(tuple(self.top), self.response).clicks


@dataclass(frozen=True)
class Objective:
    """A figure for each user, whose mean a search pushes up, or down if `maximise` is False.

    `aim` tells the model that writes prompts what would improve it. `signal` is an optional smoother stand-in on
    the same scale, used to select and never reported. `needs` names the parts of an `Outcome` that cost extra work.
    `invariant_to` claims that the measure ignores the order below the top k, or what the items' ids and categories
    are called; `evorec.testing.check_objective` tests the claims.
    """

    name: str
    measure: Callable[[Outcome], float]
    maximise: bool = True
    bounds: tuple[float, float] = (0.0, 1.0)
    aim: str = ""
    signal: Callable[[Outcome], float] | None = None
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


@dataclass(frozen=True)
class AudienceObjective(Objective):
    """A figure for all users' lists together, such as the share of sellers that anyone is shown.

    `measure` takes a list of outcomes, of any length from 1 up. It reads the lists alone, so it has no `needs` or
    `signal`. Recommenders are always compared on the same number of users.
    """

    measure: Callable[[Sequence[Outcome]], float]  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.needs or self.signal:
            raise InputError(f"{self.name} is measured on the lists alone. Leave out needs and signal.")


def measured(objective: Objective, measure: Callable[[T], float], outcome: T) -> float:
    low, high = objective.bounds
    try:
        value = measure(outcome)
    except (TypeError, ValueError, IndexError, ZeroDivisionError) as error:
        if not isinstance(outcome, Outcome) or outcome.targets:
            raise
        raise InputError(
            f"The objective {objective.name} failed ({error}) on a list that holds no held-out like, where "
            "outcome.target is None. Give such a list a value, or use negatives='uniform', which always has a target."
        ) from error
    try:
        if low - _ROUNDING <= value <= high + _ROUNDING:
            return min(high, max(low, float(value)))
    except TypeError:
        pass
    raise InputError(f"The objective {objective.name} gave {value!r}, outside its bounds {low} to {high}. Fix either.")
