"""The measures of Jiang et al., "Beyond Utility" (arXiv:2411.00331), each with a 95% interval."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evorec.data import Case, Item
from evorec.keyed import keyed_rng, stable_hash
from evorec.metrics._exposure import Counts, coverage, gini, overlap
from evorec.metrics._intervals import Estimate, mean_estimate, t_quantile
from evorec.metrics._novelty import average_popularity, self_information, serendipity
from evorec.metrics._ranking import hit, long_tail_share, ndcg, reciprocal_rank

METRICS = (
    *("hr", "ndcg", "mrr", "aplt", "arp", "serendipity", "self_information"),
    *("pop_reo", "coverage", "oic", "gini", "dpd", "jain"),
)
POPULARITY_GROUPS = 5
JACKKNIFE_GROUPS = 50
BOOTSTRAP_DRAWS = 2_000

_SHARE = (0, 1)
_Values = NDArray[np.float64]
_Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class RankedCase:
    """A case and how it was ranked. Rankings are positions among the candidates, best first.

    `ranking` may be short or empty; `popular_ranking` is MostPop's. `history_length` counts all of
    the user's training interactions, however few of them the query showed.
    """

    case: Case
    ranking: Sequence[int]
    history_length: int
    popular_ranking: Sequence[int]

    @property
    def popularity(self) -> list[int]:
        return [item.popularity for item in self.case.query.candidates]

    def top(self, k: int) -> list[Item]:
        return [self.case.query.candidates[position] for position in self.ranking[:k]]


def beyond_utility(
    cases: Iterable[RankedCase], *, k: int, user_count: int, seed: int = 0
) -> dict[str, Estimate | None]:
    """Each of `METRICS` at k, or None where it is undefined; the order of the cases does not matter.

    `user_count` is the number of users among whom popularity was counted. Coverage and Gini depend
    on the number of cases, so their intervals speak of other samples of the same size.
    """
    ranked = sorted(cases, key=lambda one: stable_hash(seed, "jackknife", one.case.query.user))
    if not ranked:
        return dict.fromkeys(METRICS)
    hits = np.array([hit(one.ranking, one.case.targets, k) for one in ranked])
    gains = np.array([ndcg(one.ranking, one.case.targets, k) for one in ranked])
    offered = _Tally([one.case.query.candidates for one in ranked])
    recommended = _Tally([one.top(k) for one in ranked], like=offered)

    def mean(measure: Callable[[RankedCase], float], bounds: tuple[float, float] = _SHARE) -> Estimate:
        return mean_estimate([measure(one) for one in ranked], bounds)

    def spread(measure: Callable[[Counts, Counts], float | None]) -> Estimate | None:
        return _jackknife(lambda kept: measure(offered.among(kept), recommended.among(kept)), len(ranked))

    return {
        "hr": mean_estimate(hits, _SHARE),
        "ndcg": mean_estimate(gains, _SHARE),
        "mrr": mean(lambda one: reciprocal_rank(one.ranking, one.case.targets, k)),
        "aplt": mean(lambda one: long_tail_share([item.head for item in one.top(k)], min(k, len(one.popularity)))),
        "arp": mean(lambda one: average_popularity(one.ranking, one.popularity, k), (0, math.inf)),
        "serendipity": mean(lambda one: serendipity(one.ranking, one.popular_ranking, one.case.targets, k)),
        "self_information": mean(
            lambda one: self_information(one.ranking, one.popularity, user_count, k), (0, math.log2(user_count))
        ),
        "pop_reo": _pop_reo(hits, np.array([one.popularity[one.case.target] for one in ranked]), seed),
        "coverage": spread(coverage),
        "oic": spread(overlap),
        "gini": spread(gini),
        "dpd": _parity_gap(gains, np.array([one.history_length for one in ranked])),
        "jain": _jackknife(lambda kept: _jain(gains[kept]), len(ranked)),
    }


def cand_dif(hits_random: ArrayLike, hits_first: ArrayLike) -> Estimate:
    """Position bias: log(1 - HR with the target at random) - log(1 - HR with it first).

    The hits are the same users' in the same order. An arm without a miss counts as having half of
    one, which keeps the figure finite. The interval is Wald's for a log ratio of paired shares.
    """
    misses = 1 - np.array([hits_random, hits_first], dtype=float)
    at_random, at_first = np.maximum(misses.sum(axis=1), 0.5)
    changed = np.square(misses[0] - misses[1]).sum()
    half = NormalDist().inv_cdf(0.975) * math.sqrt(changed / (at_random * at_first))
    return _around(math.log(at_random / at_first), half, (-math.inf, math.inf))


class _Tally:
    """Which items each user's list holds, to be counted over any subset of the users."""

    def __init__(self, lists: Sequence[Sequence[Item]], like: "_Tally | None" = None) -> None:
        self._numbers: dict[str, int] = {} if like is None else like._numbers
        held = [{self._numbers.setdefault(item.id, len(self._numbers)) for item in one} for one in lists]
        self._items = np.array([number for numbers in held for number in numbers], dtype=np.intp)
        self._users = np.repeat(np.arange(len(held)), list(map(len, held)))

    def among(self, users: _Mask) -> Counts:
        return np.bincount(self._items[users[self._users]], minlength=len(self._numbers))


def _jain(gains: _Values) -> float | None:
    return float(gains.mean() ** 2 / np.square(gains).mean()) if gains.any() else None


def _parity_gap(gains: _Values, history_lengths: NDArray[np.int64]) -> Estimate | None:
    """DPD: the size of the gap in NDCG between users above the median history length and the rest."""
    median = np.median(history_lengths)
    active = history_lengths > median if history_lengths.max() > median else history_lengths == median
    if active.all():
        return None
    groups = (mean_estimate(gains[users], _SHARE) for users in (active, ~active))
    worse, better = sorted(groups, key=lambda group: group.mean)
    gap = better.mean - worse.mean
    # Newcombe's interval for the signed gap, folded at zero.
    low = gap - math.hypot(better.mean - better.low, worse.high - worse.mean)
    high = gap + math.hypot(better.high - better.mean, worse.mean - worse.low)
    return Estimate(mean=gap, low=max(0.0, low), high=min(1.0, max(high, -low)))


def _pop_reo(hits: _Values, popularity: NDArray[np.int64], seed: int) -> Estimate | None:
    """Deviation over mean of the hit rate in fifths of the targets; equally popular ones stay together.

    Noise alone spreads the rates, so a percentile interval would never reach zero. The error is at
    most the spread of the rates' own errors, and that bound is what is drawn.
    """
    fifths = np.searchsorted(np.sort(popularity), popularity) * POPULARITY_GROUPS // len(popularity)
    _, groups, sizes = np.unique(fifths, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or not hits.any():
        return None
    found = np.bincount(groups, hits)
    relative = found / sizes / (found / sizes).mean()
    drawn = keyed_rng(seed, "pop_reo").beta(found + 0.5, sizes - found + 0.5, (BOOTSTRAP_DRAWS, len(sizes)))
    errors = (drawn / drawn.mean(axis=1, keepdims=True) - relative).std(axis=1)
    return _around(float(relative.std()), float(np.quantile(errors, 0.95)), (0, math.sqrt(len(sizes) - 1)))


def _jackknife(share: Callable[[_Mask], float | None], users: int) -> Estimate | None:
    """A statistic in [0, 1], with an interval from leaving out one group of users at a time.

    A bootstrap would repeat users, and a repeated list overlaps itself and adds no new item.
    """
    value = share(np.ones(users, dtype=bool))
    if value is None:
        return None
    count = min(users, JACKKNIFE_GROUPS)
    groups = np.arange(users) % count
    without = [share(groups != group) for group in range(count)]
    if None in without:
        return _around(value, math.inf, _SHARE)
    error = math.sqrt((count - 1) * np.array(without).var())
    return _around(value, t_quantile(0.975, count - 1) * error, _SHARE)


def _around(value: float, half: float, bounds: tuple[float, float]) -> Estimate:
    low, mean, high = np.clip([value - half, value, value + half], *bounds).tolist()
    return Estimate(mean=mean, low=low, high=high)
