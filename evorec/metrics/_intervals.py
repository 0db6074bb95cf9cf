"""Means with 95% intervals."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

_Z = 1.959963984540054
TIE = 1e-12  # a smaller difference is rounding


class Estimate(BaseModel):
    """A figure and its 95% interval."""

    model_config = ConfigDict(frozen=True)

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} [{self.low:.3f}, {self.high:.3f}]"


def signed(difference: Estimate) -> str:
    return "{} [{}, {}]".format(*with_signs(difference))


def with_signs(difference: Estimate) -> list[str]:
    """Its mean and ends to three decimals, or to more where those would hide which side of zero an end is on."""
    ends = [end if abs(end) > TIE else 0.0 for end in (difference.low, difference.high)]
    places = max([3, *(-math.floor(math.log10(abs(end))) for end in ends if 0 < abs(end) < 0.0005)])
    return [f"{round(each, places) + 0.0:+.{places}f}" for each in (difference.mean, *ends)]


def gains_and_losses(differences: Mapping[str, Estimate], minimised: Collection[str]) -> tuple[list[str], list[str]]:
    """The measures whose whole interval is on the better side of zero, and those on the worse."""
    clear = {name: (by.mean > 0) != (name in minimised) for name, by in differences.items() if side_of(by)}
    return [name for name in clear if clear[name]], [name for name in clear if not clear[name]]


def side_of(difference: Estimate) -> int:
    """The side of zero on which the whole interval lies, or 0."""
    return 1 if difference.low > TIE else -1 if difference.high < -TIE else 0


def t_quantile(probability: float, degrees: float) -> float:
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


def wilson_estimate(share: float, count: int, z: float = _Z) -> Estimate:
    centre = (share + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2)) / (1 + z**2 / count)
    return Estimate(mean=share, low=min(max(0, centre - half), share), high=max(min(1, centre + half), share))
