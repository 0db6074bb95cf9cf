"""What a recommender is scored on, user by user."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from evorec._errors import InputError
from evorec._keyed import stable_hash
from evorec.agents._mind import Response
from evorec.data._records import Item, Query
from evorec.data._split import Split
from evorec.metrics._novelty import average_popularity, self_information, serendipity
from evorec.metrics._ranking import (
    category_diversity,
    hit,
    intra_list_diversity,
    long_tail_share,
    ndcg,
    reciprocal_rank,
)
from evorec.models._answers import UNUSABLE
from evorec.simulations._sessions import Session
from evorec.simulations._settings import TaskSettings

Need = Literal["response", "sessions", "target_first"]

_Values = TypeVar("_Values", float, NDArray[np.float64])

_SOFTNESS = 2.5  # in ranks: how gradually the smooth hit falls off around the cut


@dataclass(frozen=True)
class Outcome:
    """One recommender's list for one user.

    `ranking` holds positions in `query.candidates`, best first, and is short or empty if the answer
    was. `target` is the position of what the user really chose next. `prompt` is empty for a baseline.
    """

    query: Query
    ranking: tuple[int, ...]
    target: int
    k: int
    prompt: str = ""
    _faults: tuple[str, ...] = ()
    _response: Response | None = None
    _sessions: tuple[Session, ...] = ()
    _target_first: tuple[int, ...] = ()  # the ranking given when the target was listed first

    @property
    def top(self) -> list[Item]:
        """The first k items recommended."""
        return [self.query.candidates[place] for place in self.ranking[: self.k]]


Measure = Callable[[Outcome], float]


@dataclass(frozen=True)
class Objective:
    """A figure for each user, whose mean a search pushes up, or down if `maximise` is False.

    `aim` tells the model that writes prompts what would improve it. `signal` is an optional smoother
    stand-in on the same scale, used to select and never reported.
    """

    name: str
    measure: Measure
    maximise: bool = True
    bounds: tuple[float, float] = (0.0, 1.0)
    aim: str = ""
    signal: Measure | None = None
    _needs: Need | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not -math.inf < self.bounds[0] < self.bounds[1] < math.inf:
            raise InputError(f"The bounds of {self.name} must be two finite numbers, the lower first.")


def scaled(objective: Objective, value: _Values) -> _Values:
    """From 0 at the objective's worst bound to 1 at its best."""
    low, high = objective.bounds
    return (value - low if objective.maximise else high - value) / (high - low)


def measured(objective: Objective, measure: Measure, outcome: Outcome) -> float:
    value = measure(outcome)
    low, high = objective.bounds
    try:
        if low - 1e-9 <= value <= high + 1e-9:
            return min(high, max(low, float(value)))
    except TypeError:
        pass
    raise InputError(f"The objective {objective.name} gave {value!r}, outside its bounds {low} to {high}. Mend either.")


def needs_agents(objectives: Sequence[Objective]) -> bool:
    return any(objective._needs in ("response", "sessions") for objective in objectives)


def built_in(split: Split, task: TaskSettings, longest_prompt: int) -> dict[str, Objective]:
    """The objectives by name. Some bounds depend on the data and the settings."""
    users = max(2, split.user_count, int(split.popularity.max()))
    pleasing = "match the user's taste; the user's most recent choices; prefer popular items"
    varied = "mix many different categories"
    niche = "prefer niche items from the long tail; prefer moderately popular items"

    def on_sessions(name: str, measure: Callable[[Session], float], aim: str, most: float = 1.0) -> Objective:
        return Objective(name, lambda o: fmean(map(measure, o._sessions)), bounds=(0, most), aim=aim, _needs="sessions")

    def share_of_slots(count: Callable[[Session], int]) -> Callable[[Session], float]:
        return lambda session: count(session) / (task.page_size * max(1, len(session.pages)))

    def clicks(session: Session) -> int:
        return sum(len(page.response.ratings) for page in session.pages)

    def long_tail(session: Session) -> int:
        return sum(not item.head for page in session.pages for item in page.items)

    objectives = [
        Objective("engagement", _engagement, aim=pleasing, signal=_expected_engagement, _needs="response"),
        Objective("accuracy", _accuracy, aim=pleasing, signal=_smooth_hit),
        Objective("ild", _intra_list_diversity, aim=varied),
        Objective("diversity", _diversity, aim=varied),
        Objective("fairness", _fairness, aim=niche),
        on_sessions("click_rate", share_of_slots(clicks), pleasing),
        on_sessions("satisfaction", lambda session: session.satisfaction, pleasing),
        on_sessions("pages_seen", lambda session: len(session.pages), pleasing, task.pages),
        on_sessions("tail_exposure", share_of_slots(long_tail), niche),
        Objective("hr", _accuracy, aim=pleasing, signal=_smooth_hit),
        Objective("ndcg", lambda o: ndcg(o.ranking, o.target, o.k), aim=pleasing),
        Objective("mrr", lambda o: reciprocal_rank(o.ranking, o.target, o.k), aim=pleasing),
        Objective("aplt", _fairness, aim=niche),
        Objective(
            "arp",
            lambda o: average_popularity(o.ranking, _popularity(o), o.k),
            maximise=False,
            bounds=(0, max(1, int(split.popularity.max()))),
            aim=niche,
        ),
        Objective("serendipity", _serendipity, aim=f"match the user's taste; {niche}"),
        Objective(
            "self_information",
            lambda o: self_information(o.ranking, _popularity(o), users, o.k),
            bounds=(0, math.log2(users)),
            aim=niche,
        ),
        Objective("prompt_length", lambda o: len(o.prompt), False, (0, longest_prompt), "use fewer words"),
    ]
    return {objective.name: objective for objective in objectives}


def _accuracy(outcome: Outcome) -> float:
    return hit(outcome.ranking, outcome.target, outcome.k)


def _smooth_hit(outcome: Outcome) -> float:
    """A hit with a soft edge: tenth place and eleventh are nearly the same evidence."""
    if outcome.target not in outcome.ranking:
        return 0.0
    return 0.5 - 0.5 * math.tanh((outcome.ranking.index(outcome.target) + 0.5 - outcome.k) / (2 * _SOFTNESS))


def _diversity(outcome: Outcome) -> float:
    return category_diversity([item.categories for item in outcome.top], outcome.k)


def _intra_list_diversity(outcome: Outcome) -> float:
    return intra_list_diversity([item.categories for item in outcome.top], outcome.k)


def _fairness(outcome: Outcome) -> float:
    return long_tail_share([item.head for item in outcome.top], outcome.k)


def _engagement(outcome: Outcome) -> float:
    """The share of the top k that the agent accepts, with places discounted as in NDCG."""
    accepted = outcome._response.ratings if outcome._response else {}
    return _discounted([float(place in accepted) for place in range(outcome.k)], outcome.k)


def _expected_engagement(outcome: Outcome) -> float:
    return _discounted(outcome._response.appeal if outcome._response else (), outcome.k)


def _discounted(gains: Sequence[float], k: int) -> float:
    weights = [1 / math.log2(place + 2) for place in range(k)]
    return sum(gain * weight for gain, weight in zip(gains, weights, strict=False)) / sum(weights)


def _popularity(outcome: Outcome) -> list[int]:
    return [item.popularity for item in outcome.query.candidates]


def _serendipity(outcome: Outcome) -> float:
    items = outcome.query.candidates
    most_popular = sorted(range(len(items)), key=lambda at: (-items[at].popularity, stable_hash(items[at].id)))
    return serendipity(outcome.ranking, most_popular, outcome.target, outcome.k)


# What a search can hold within limits.
UNUSABLE_SHARE = Objective("unusable", lambda o: float(UNUSABLE in o._faults), maximise=False)
POSITION_BIAS = Objective(
    "position_bias",
    lambda o: hit(o._target_first, 0, o.k) - _accuracy(o),
    maximise=False,
    bounds=(-1, 1),
    _needs="target_first",
)
