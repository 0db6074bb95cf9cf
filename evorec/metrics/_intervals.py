"""Means with 95% intervals."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

_Z = 1.959963984540054


class Estimate(BaseModel):
    """A figure and its 95% interval."""

    model_config = ConfigDict(frozen=True)

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} [{self.low:.3f}, {self.high:.3f}]"


def signed(difference: Estimate) -> str:
    return f"{difference.mean:+.3f} [{difference.low:+.3f}, {difference.high:+.3f}]"


def t_quantile(probability: float, degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, probability))


def mean_estimate(values: ArrayLike, bounds: Sequence[float] = (-math.inf, math.inf)) -> Estimate:
    """Student's t interval, cut to `bounds`; Wilson's for hits and misses in (0, 1).

    One value says nothing of the spread, so its interval is the whole of any finite bounds.
    """
    sample = np.asarray(values, dtype=float)
    count, mean = len(sample), float(sample.mean())
    if tuple(bounds) == (0, 1) and np.isin(sample, (0, 1)).all():
        return wilson_estimate(mean, count)
    if count == 1:
        centre, half = mean, math.inf if math.isfinite(bounds[1] - bounds[0]) else 0.0
    else:
        centre, half = mean, t_quantile(0.975, count - 1) * float(sample.std(ddof=1)) / math.sqrt(count)
    low, high = max(bounds[0], centre - half), min(bounds[1], centre + half)
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean))


def wilson_estimate(share: float, count: int) -> Estimate:
    centre = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / (1 + _Z**2 / count)
    return Estimate(mean=share, low=min(max(0, centre - half), share), high=max(min(1, centre + half), share))
