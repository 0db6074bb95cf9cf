"""What is measured round by round, and its intervals over repeated worlds."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from evorec.arrays import Marks, Numbers, Values
from evorec.data import Split
from evorec.memory import Past
from evorec.metrics import Estimate, gini, homogenisation, mean_estimate, wilson_estimate
from evorec.settings import SessionSettings
from evorec.simulations._visit_measures import genre_entropy, most_entropy

Figures = dict[str, float | None]

_MOST_COMPARED = 1000  # users, since pairs grow with the square
_SO_FAR = ("retention", "homogenisation", "gini", "coverage")  # the last round's sums up the run


class Round(BaseModel):
    """One round, counted from 1. A measure is null where nobody came, or the data has no categories.

    `clicks` is for each user of the whole audience, and `retention` is the share of them who came. `click_rate`,
    `satisfaction`, `tail_exposure` and `genre_entropy` (of a page) are of those who came. `homogenisation`, `gini`
    and `coverage` count all rounds so far.
    """

    round: int
    clicks: Estimate | None = None
    click_rate: Estimate | None = None
    satisfaction: Estimate | None = None
    retention: Estimate | None = None
    genre_entropy: Estimate | None = None
    homogenisation: Estimate | None = None
    gini: Estimate | None = None
    coverage: Estimate | None = None
    tail_exposure: Estimate | None = None


ROUND_MEASURES = tuple(name for name in Round.model_fields if name != "round")


class RoundVisits(NamedTuple):
    """A round's visits as plain arrays, shaped as in `Visits`."""

    users: Numbers
    shown: Numbers
    stars: NDArray[np.int8]
    satisfaction: Values

    def where(self, rows: Marks | Numbers) -> "RoundVisits":
        return RoundVisits(*(column[rows] for column in self))  # type: ignore[arg-type]


class RoundMeter:
    """Takes the figures of one world's rounds, in order. Which items are the long tail is as the log says."""

    def __init__(self, split: Split, audience: Numbers, past: Past) -> None:
        self._split, self._size = split, len(audience)
        self._compared = [*map(split.user_id, audience[:_MOST_COMPARED].tolist())]
        ids = (item for visited in past.rounds for pages in visited.values() for page in pages for item, _ in page)
        shown = [split.item_numbers[item] for item in ids if item in split.item_numbers]
        self._exposure = np.bincount(np.array(shown, np.intp), minlength=split.item_count)

    def figures(self, visits: RoundVisits, unanswered: int, past: Past) -> Figures:
        """`past` ends with these visits. The `unanswered` came too, and count for nothing else."""
        split, shown, clicks = self._split, visits.shown[visits.shown >= 0], int(np.count_nonzero(visits.stars))
        self._exposure += np.bincount(shown, minlength=split.item_count)
        pages = visits.shown[visits.shown[:, 0, 0] >= 0]
        return {
            "clicks": clicks / (self._size - unanswered) if unanswered < self._size else None,
            "click_rate": clicks / len(shown) if len(shown) else None,
            "satisfaction": float(visits.satisfaction.mean()) if len(visits.users) else None,
            "retention": (len(visits.users) + unanswered) / self._size,
            "genre_entropy": float(genre_entropy(split, pages).mean()) if len(pages) and split.category_names else None,
            "homogenisation": homogenisation([past.clicks.get(user, ()) for user in self._compared]),
            "gini": gini(np.ones_like(self._exposure), self._exposure),
            "coverage": np.count_nonzero(self._exposure) / split.item_count,
            "tail_exposure": 1 - float(split.head[shown].mean()) if len(shown) else None,
        }


class Curves:
    """Figures by world and round. Users who share a world sway one another, so a world is one observation."""

    def __init__(
        self, worlds: Sequence[Sequence[Figures]], split: Split, sessions: SessionSettings, users: int
    ) -> None:
        self._worlds = worlds
        self._users = users
        self._most = {"clicks": sessions.pages * sessions.page_size, "genre_entropy": most_entropy(split)}

    def by_round(self, first: int) -> list[Round]:
        rounds = zip(*self._worlds, strict=True)
        return [Round(round=number, **self._estimates(worlds)) for number, worlds in enumerate(rounds, first)]

    def overall(self) -> dict[str, Estimate]:
        return self._estimates(self._overall())

    def less(self, other: "Curves") -> dict[str, Estimate]:
        """Paired by world."""
        differences: list[Figures] = [
            {name: value - theirs[name] for name, value in ours.items() if name in theirs}
            for ours, theirs in zip(self._overall(), other._overall(), strict=True)
        ]
        return self._estimates(differences, signed=True)

    def _overall(self) -> list[dict[str, float]]:
        def of(rounds: Sequence[Figures]) -> dict[str, float]:
            known = {name: _known(rounds, name) for name in ROUND_MEASURES}
            return {name: values[-1] if name in _SO_FAR else fmean(values) for name, values in known.items() if values}

        return [of(rounds) for rounds in self._worlds]

    def _estimates(self, worlds: Sequence[Mapping[str, float | None]], *, signed: bool = False) -> dict[str, Estimate]:
        estimates = {}
        for name in ROUND_MEASURES:
            if values := _known(worlds, name):
                most = self._most.get(name, 1)
                estimates[name] = self._estimate(values, -most if signed else 0, most)
        return estimates

    def _estimate(self, values: Sequence[float], least: float, most: float) -> Estimate:
        """Worlds that tie do not prove that luck plays no part, so each user in each then counts as a coin."""
        if len(values) == 1 or max(values) > min(values):
            return mean_estimate(values, (least, most))
        coins, mean = self._users * len(values), values[0]
        share = wilson_estimate(abs(mean) / most, coins)
        half = most * max(share.high - share.mean, share.mean - share.low)
        return Estimate(mean=mean, low=max(least, mean - half), high=min(most, mean + half))


def _known(figures: Iterable[Mapping[str, float | None]], name: str) -> list[float]:
    return [value for each in figures if (value := each.get(name)) is not None]
