"""The mean difference between two sets of scores from the same users."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from evorec.metrics._intervals import TIE, Estimate, t_quantile

_UNBOUNDED = (-math.inf, math.inf)
_NEGLIGIBLE = 0.05  # of a hidden change; a smaller one says no more about it than a tie does
_BISECTIONS = 45


def paired_estimate(
    ours: ArrayLike, theirs: ArrayLike, bounds: Sequence[float] = _UNBOUNDED, tail: float = 0.025, hidden: float = 0.0
) -> Estimate:
    """`ours` less `theirs`, with an interval that misses on each side with a chance of `tail`.

    `bounds` are those of one score. Hits and misses, which only ever lie on the bounds, get Tango's score interval.
    Other scores get Student's, widened where users tie: a few ties do not prove that nobody would differ.
    `hidden` is the size of a rare change to allow for, however small those seen are.
    """
    scores = np.array([ours, theirs], dtype=float)
    differences = scores[0] - scores[1]
    users, mean, span = len(differences), float(differences.mean()), bounds[1] - bounds[0]
    z = NormalDist().inv_cdf(1 - tail)
    if np.isin(scores, bounds).all():
        wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
        low, high = span * _tango_lower(wins, losses, users, z), -span * _tango_lower(losses, wins, users, z)
    elif users == 1:
        low, high = (-span, span) if math.isfinite(span) else (mean, mean)
    else:
        changes = differences[np.abs(differences) > max(TIE, _NEGLIGIBLE * hidden)]
        size = max(hidden, math.sqrt(np.square(changes).mean()) if len(changes) else float(np.ptp(scores)))
        # As in Wilson's interval, z² more users are imagined to differ, in so far as the real ones tie.
        unseen = (1 - len(changes) / users) * (z * size) ** 2 / users
        half = t_quantile(1 - tail, users - 1) * math.sqrt((differences.var(ddof=1) + unseen) / users)
        low, high = max(-span, mean - half), min(span, mean + half)
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean))


def enough_differ(differences: ArrayLike, tail: float) -> bool:
    """A few users who all agree have no spread. No valid test beats the sign test's chance of 2^-n for n who differ."""
    return bool(np.count_nonzero(np.abs(differences) > TIE) >= -math.log2(tail))


def heavy_tailed_estimate(values: ArrayLike, bounds: Sequence[float] = _UNBOUNDED) -> Estimate:
    """A mean whose interval allows for unseen users as large as the largest seen, as revenue must."""
    sample = np.asarray(values, dtype=float)
    found = paired_estimate(sample, np.zeros(len(sample)), bounds, hidden=float(np.abs(sample).max()))
    return Estimate(mean=found.mean, low=max(found.low, min(bounds[0], found.mean)), high=found.high)


def _tango_lower(wins: int, losses: int, users: int, z: float) -> float:
    """The least difference in hit rates that the score test of Tango (1998) does not reject."""
    rejected, accepted = -1.0, (wins - losses) / users
    for _ in range(_BISECTIONS):
        difference = (rejected + accepted) / 2
        # The likeliest chance of a loss, given this difference, is the larger root of a quadratic.
        linear = (2 * users - wins + losses) * difference - wins - losses
        constant = -losses * difference * (1 - difference)
        loss_rate = (math.sqrt(max(0.0, linear**2 - 8 * users * constant)) - linear) / (4 * users)
        variance = users * max(0.0, 2 * loss_rate + difference * (1 - difference))
        if wins - losses - users * difference > z * math.sqrt(variance):
            rejected = difference
        else:
            accepted = difference
    return accepted
