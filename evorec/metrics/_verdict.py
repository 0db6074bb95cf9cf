"""Whether any of several prompts really beats the seed, from their paired differences on test users."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evorec.metrics._intervals import t_quantile

Verdict = Literal["improved", "trade_off", "no_detectable_gain"]

# One-sided, so that a lone comparison agrees with its 95% interval.
FALSE_GAIN_RATE = 0.025
_POWER = 0.8
_BEST_FIRST: tuple[Verdict, ...] = ("improved", "trade_off", "no_detectable_gain")


@dataclass(frozen=True)
class Judgement:
    """`gains` and `risks` have the shape (prompts, measures).

    A gain survives Bonferroni's correction over all prompts and searched objectives. A risk is a
    measure whose 95% interval reaches a loss beyond the margin. `detectable` is, for each measure,
    the smallest gain that would be found four times in five; 1, the whole range, if none would.
    """

    gains: NDArray[np.bool_]
    risks: NDArray[np.bool_]
    detectable: NDArray[np.float64]

    def of(self, prompt: int) -> Verdict:
        if not self.gains[prompt].any():
            return "no_detectable_gain"
        return "trade_off" if self.risks[prompt].any() else "improved"

    @property
    def overall(self) -> Verdict:
        return min(map(self.of, range(len(self.gains))), key=_BEST_FIRST.index)


def judge(differences: NDArray[np.float64], searched: int, margin: float) -> Judgement:
    """`differences` has the shape (prompts, users, measures), higher being better.

    Only the first `searched` measures can be gains; all can be losses.
    """
    prompts, users, measures = differences.shape
    mean = differences.mean(axis=1)
    error = differences.std(axis=1, ddof=1) / math.sqrt(users)
    level = FALSE_GAIN_RATE / (prompts * searched)
    critical = t_quantile(1 - level, users - 1)
    # A few users who all agree have no spread, and would pass the t-test by luck. No valid test can
    # do better than the sign test's chance of 2^-n for n users who differ.
    enough = np.count_nonzero(np.abs(differences) > 1e-12, axis=1) >= -math.log2(level)
    gains = (mean > critical * error) & enough & (np.arange(measures) < searched)
    risks = mean - t_quantile(0.975, users - 1) * error < -margin
    typical_error = np.array([np.median(column[column > 0]) if column.any() else 0.0 for column in error.T])
    detectable = (critical + t_quantile(_POWER, users - 1)) * typical_error
    return Judgement(gains, risks, detectable.clip(0 if users >= -math.log2(level) else 1, 1))
