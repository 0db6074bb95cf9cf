"""What is measured round by round, and its intervals over repeated worlds."""

import math
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from evorec.arrays import Marks, Numbers, Values
from evorec.data import Split
from evorec.memory import Past
from evorec.metrics import Estimate, gini, homogenisation, t_quantile, wilson_estimate
from evorec.settings import SessionSettings
from evorec.simulations._visit_measures import genre_entropy, most_entropy
from evorec.simulations._visits import Visits

_MOST_COMPARED = 1000  # users, since pairs grow with the square
GROUPS = 10  # of users, by their numbers, for the jackknife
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


def figures(visits: Visits, audience: Numbers, exposure: Numbers, past: Past, *, is_last: bool) -> Values:
    """One round's, in the order of `ROUND_MEASURES`, with NaN for none: of all users, and then without each group.

    `past` includes the round, as does `exposure`, which has a row for each group and may have more. Unanswered users
    came, and count for nothing else. Which items are the long tail is as the log says.
    """
    split, answered, total = visits.split.logged, visits.where(~visits.unanswered), exposure.sum(axis=0)
    seen, compared = answered.shown >= 0, audience[:_MOST_COMPARED].tolist()
    clicks, shown = (answered.stars > 0).sum(axis=(1, 2)), seen.sum(axis=(1, 2))
    in_tail = (seen & ~split.head[answered.shown]).sum(axis=(1, 2))
    is_read = (answered.depth > 0) & bool(split.category_names)
    entropies = genre_entropy(split, answered.shown[is_read]) if is_read.any() else np.zeros(0)

    def without(group: int) -> list[float | None]:
        users, came, kept = (each % GROUPS != group for each in (audience, visits.users, answered.users))
        found = {
            "clicks": _ratio(clicks[kept].sum(), users.sum() - visits.unanswered[came].sum()),
            "click_rate": _ratio(clicks[kept].sum(), shown[kept].sum()),
            "satisfaction": _mean(answered.satisfaction[kept]),
            "retention": _ratio(came.sum(), users.sum()),
            "genre_entropy": _mean(entropies[kept[is_read]]),
            "tail_exposure": _ratio(in_tail[kept].sum(), shown[kept].sum()),
        }
        if group < 0 or is_last:
            counts = total - exposure[group] * (group >= 0)
            chosen = [past.clicks.get(split.user_id(user), ()) for user in compared if user % GROUPS != group]
            found["homogenisation"] = homogenisation(chosen)
            found["gini"], found["coverage"] = gini(np.ones_like(counts), counts), _mean(counts > 0)
        return [found.get(name) for name in ROUND_MEASURES]

    return np.array([without(group) for group in range(-1, GROUPS)], float)


class Curves:
    """`figures` by world and round. Users who share a world sway one another, so a world is one observation."""

    def __init__(self, worlds: Values, split: Split, sessions: SessionSettings, users: int) -> None:
        self._worlds, self._users = worlds, users
        self._most = {"clicks": sessions.pages * sessions.page_size, "genre_entropy": most_entropy(split)}
        means = np.ma.masked_invalid(worlds).mean(axis=1).filled(np.nan)
        self._overall = np.where(np.isin(ROUND_MEASURES, _SO_FAR), worlds[:, -1], means)

    def by_round(self, first: int) -> list[Round]:
        rounds = enumerate(self._worlds[:, :, :1].swapaxes(0, 1), first)
        return [Round(round=number, **self._estimates(worlds)) for number, worlds in rounds]

    def overall(self) -> dict[str, Estimate]:
        return self._estimates(self._overall[:, :1])

    def less(self, other: "Curves", tail: float = 0.025) -> dict[str, Estimate]:
        """Paired by world. What happens to suit these users does so in every world, so their spread counts too."""
        return self._estimates(self._overall - other._overall, tail, signed=True)

    def _estimates(self, worlds: Values, tail: float = 0.025, *, signed: bool = False) -> dict[str, Estimate]:
        estimates = {}
        for name, column in zip(ROUND_MEASURES, np.moveaxis(worlds, -1, 0), strict=True):
            if len(values := column[~np.isnan(column[:, 0])]):
                mean, most = float(values[:, 0].mean()), self._most.get(name, 1)
                half = self._half_width(values, most, tail)
                if signed and self._users < -math.log2(tail):  # too few for the sign test, even if they all agree
                    half = max(half, abs(mean))
                estimates[name] = Estimate(
                    mean=mean, low=max(-most if signed else 0, mean - half), high=min(most, mean + half)
                )
        return estimates

    def _half_width(self, values: Values, most: float, tail: float) -> float:
        """The worlds' and the users' variances add up, with Satterthwaite's degrees of freedom (Clark's min F')."""
        whole, groups = values[:, 0], values[:, 1:].mean(axis=0)
        if len(whole) == 1 or np.isnan(groups).any():
            return math.inf
        of_worlds = whole.var(ddof=1) / len(whole) if np.ptp(whole) else 0.0
        of_users = (GROUPS - 1) * groups.var() if groups.size and np.ptp(groups) else 0.0
        if variance := of_worlds + of_users:
            degrees = variance**2 / (of_worlds**2 / (len(whole) - 1) + of_users**2 / (GROUPS - 1))
            return t_quantile(1 - tail, degrees) * math.sqrt(variance)
        # Ties do not prove that chance plays no part, so each user in each world then counts as a coin.
        share = wilson_estimate(abs(whole[0]) / most, self._users * len(whole), NormalDist().inv_cdf(1 - tail))
        return most * max(share.high - share.mean, share.mean - share.low)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(values: Values | Marks) -> float:
    return float(values.mean()) if values.size else np.nan
