"""Measures over all users' lists, from Jiang et al., "Beyond Utility" (arXiv:2411.00331), with 95% intervals."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from evorec.arrays import Marks, Numbers, Values
from evorec.keyed import Keys, keyed_rng
from evorec.metrics._exposure import Counts, coverage, gini, overlap
from evorec.metrics._intervals import Estimate, mean_estimate, t_quantile

POPULARITY_GROUPS = 5
JACKKNIFE_GROUPS = 50
BOOTSTRAP_DRAWS = 2_000

_SHARE = (0, 1)


def across_users(
    hits: Values,
    gains: Values,
    offered: Numbers,
    recommended: Numbers,
    target_popularity: Numbers,
    history_lengths: Numbers,
    keys: Keys,
) -> dict[str, Estimate | None]:
    """The measures that are no mean over users, or None where one is undefined. The users' order does not matter.

    `gains` are their NDCG, and `offered` and `recommended` rows of item numbers. Coverage and Gini depend on the
    number of users, so their intervals speak of other samples of the same size.
    """
    places, size = np.argsort(np.argsort(keys)), offered.max() + 2

    def spread(measure: Callable[[Counts, Counts], float | None]) -> Estimate | None:
        def among(kept: Marks) -> float | None:
            return measure(
                *(np.bincount(each[kept].ravel() + 1, minlength=size)[1:] for each in (offered, recommended))
            )

        return _jackknife(among, places)

    return {
        "pop_reo": _pop_reo(hits, target_popularity),
        "coverage": spread(coverage),
        "oic": spread(overlap),
        "gini": spread(gini),
        "dpd": _parity_gap(gains, history_lengths),
        "jain": _jackknife(lambda kept: _jain(gains[kept]), places),
    }


def cand_dif(hits_random: ArrayLike, hits_first: ArrayLike) -> Estimate:
    """Position bias: log(1 - HR with the target at random) - log(1 - HR with it first).

    The hits are the same users' in the same order. An arm without a miss counts as having half of
    one, which keeps the figure finite. The interval is Wald's for a log ratio of paired shares.
    As in Wilson's, at least z² users are taken to differ: ties do not prove that nobody would.
    """
    misses = 1 - np.array([hits_random, hits_first], dtype=float)
    at_random, at_first = np.maximum(misses.sum(axis=1), 0.5)
    z = NormalDist().inv_cdf(0.975)
    changed = max(np.square(misses[0] - misses[1]).sum(), z**2)
    half = z * math.sqrt(changed / (at_random * at_first))
    return _around(math.log(at_random / at_first), half, (-math.inf, math.inf))


def _jain(gains: Values) -> float | None:
    return float(gains.mean() ** 2 / np.square(gains).mean()) if gains.any() else None


def _parity_gap(gains: Values, history_lengths: Numbers) -> Estimate | None:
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


def _pop_reo(hits: Values, popularity: Numbers) -> Estimate | None:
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
    drawn = keyed_rng("pop_reo").beta(found + 0.5, sizes - found + 0.5, (BOOTSTRAP_DRAWS, len(sizes)))
    errors = (drawn / drawn.mean(axis=1, keepdims=True) - relative).std(axis=1)
    return _around(float(relative.std()), float(np.quantile(errors, 0.95)), (0, math.sqrt(len(sizes) - 1)))


def _jackknife(share: Callable[[Marks], float | None], places: Numbers) -> Estimate | None:
    """A statistic in [0, 1], with an interval from leaving out one group of users at a time.

    A bootstrap would repeat users, and a repeated list overlaps itself and adds no new item.
    """
    value = share(places >= 0)
    if value is None:
        return None
    count = min(len(places), JACKKNIFE_GROUPS)
    groups = places % count
    without = [share(groups != group) for group in range(count)]
    if None in without:
        return _around(value, math.inf, _SHARE)
    error = math.sqrt((count - 1) * np.array(without).var())
    return _around(value, t_quantile(0.975, count - 1) * error, _SHARE)


def _around(value: float, half: float, bounds: tuple[float, float]) -> Estimate:
    low, mean, high = np.clip([value - half, value, value + half], *bounds).tolist()
    return Estimate(mean=mean, low=low, high=high)
