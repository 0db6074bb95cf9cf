"""What is measured round by round, and its intervals over repeated worlds."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from evorec.arrays import Marks, Numbers, Values
from evorec.data import Split
from evorec.memory import Past
from evorec.metrics import Estimate, gini, homogenisation, mean_estimate, wilson_estimate
from evorec.settings import SessionSettings
from evorec.simulations._visit_measures import genre_entropy, most_entropy
from evorec.simulations._visits import Visits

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


def figures(visits: Visits, audience: Numbers, exposure: Numbers, past: Past) -> Values:
    """One round's, in the order of `ROUND_MEASURES`, with NaN for none. `exposure` and `past` include the round.

    Unanswered users came, and count for nothing else. Which items are the long tail is as the log says.
    """
    split, answered = visits.split.logged, visits.where(~visits.unanswered)
    shown, counted = answered.items >= 0, len(audience) - visits.unanswered.sum()
    chosen = [past.clicks.get(split.user_id(user), ()) for user in audience[:_MOST_COMPARED].tolist()]
    found = {
        "clicks": np.count_nonzero(answered.stars) / counted if counted else None,
        "click_rate": _mean(answered.stars[answered.shown >= 0] > 0),
        "satisfaction": _mean(answered.satisfaction),
        "retention": len(visits) / len(audience),
        "genre_entropy": _mean(genre_entropy(split, answered.shown[answered.depth > 0]))
        if split.category_names
        else None,
        "homogenisation": homogenisation(chosen),
        "gini": gini(np.ones(len(exposure), np.intp), exposure.astype(np.intp)),
        "coverage": _mean(exposure > 0),
        "tail_exposure": _mean(~split.head[answered.items[shown]]),
    }
    return np.array([found[name] for name in ROUND_MEASURES], float)


class Curves:
    """Figures by world, round and measure. Users who share a world sway one another, so a world is one observation."""

    def __init__(self, worlds: Values, split: Split, sessions: SessionSettings, users: int) -> None:
        self._worlds, self._users = worlds, users
        self._most = {"clicks": sessions.pages * sessions.page_size, "genre_entropy": most_entropy(split)}
        means = np.ma.masked_invalid(worlds).mean(axis=1).filled(np.nan)
        self._overall = np.where(np.isin(ROUND_MEASURES, _SO_FAR), worlds[:, -1], means)

    def by_round(self, first: int) -> list[Round]:
        rounds = enumerate(self._worlds.swapaxes(0, 1), first)
        return [Round(round=number, **self._estimates(worlds)) for number, worlds in rounds]

    def overall(self) -> dict[str, Estimate]:
        return self._estimates(self._overall)

    def less(self, other: "Curves") -> dict[str, Estimate]:
        """Paired by world."""
        return self._estimates(self._overall - other._overall, signed=True)

    def _estimates(self, worlds: Values, *, signed: bool = False) -> dict[str, Estimate]:
        estimates = {}
        for name, column in zip(ROUND_MEASURES, worlds.T, strict=True):
            if values := column[~np.isnan(column)].tolist():
                most = self._most.get(name, 1)
                estimates[name] = self._estimate(values, -most if signed else 0, most)
        return estimates

    def _estimate(self, values: Sequence[float], least: float, most: float) -> Estimate:
        """Worlds that tie do not prove that chance plays no part, so each user in each then counts as a coin."""
        if len(values) == 1 or max(values) > min(values):
            return mean_estimate(values, (least, most))
        coins, mean = self._users * len(values), values[0]
        share = wilson_estimate(abs(mean) / most, coins)
        half = most * max(share.high - share.mean, share.mean - share.low)
        return Estimate(mean=mean, low=max(least, mean - half), high=min(most, mean + half))


def _mean(values: Values | Marks) -> float:
    return float(values.mean()) if values.size else np.nan
