"""Whether any of several prompts really beats the seed, from their scores on the same test users."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evorec.metrics._intervals import t_quantile
from evorec.metrics._paired import TIE, paired_estimate

Verdict = Literal["improved", "trade_off", "no_detectable_gain"]

# The chance of any false "improved" on a front. Half of the 5% that we promise, since the tests are approximate.
ERROR_RATE = 0.025
LARGEST_MARGIN = 0.1  # of the seed's mean
_POWER = 0.8
_BEST_FIRST: tuple[Verdict, ...] = ("improved", "trade_off", "no_detectable_gain")
_SCALE = (0, 1)


@dataclass(frozen=True)
class Judgement:
    """`gains`, `risks` and `losses` have the shape (prompts, measures).

    A gain survives Bonferroni's correction over prompts and searched objectives. A risk is a loss beyond the margin
    that is not ruled out, after the correction over prompts. A loss is a risk whose 95% interval lies below zero.
    `detectable` is, for each measure, the smallest gain that would be found four times in five; 1, the whole range,
    if none would.
    """

    gains: NDArray[np.bool_]
    risks: NDArray[np.bool_]
    losses: NDArray[np.bool_]
    detectable: NDArray[np.float64]

    def of(self, prompt: int) -> Verdict:
        if not self.gains[prompt].any():
            return "no_detectable_gain"
        return "trade_off" if self.risks[prompt].any() else "improved"

    @property
    def overall(self) -> Verdict:
        return min(map(self.of, range(len(self.gains))), key=_BEST_FIRST.index)


def margin_of(share: float, bounds: tuple[float, float], seed_mean: float) -> float:
    """The largest loss that does not matter: a share of the measure's range, but at most a tenth of the seed's mean."""
    return min(share * (bounds[1] - bounds[0]), LARGEST_MARGIN * abs(seed_mean))


def judge(
    scores: NDArray[np.float64],
    seed: NDArray[np.float64],
    searched: int,
    margins: NDArray[np.float64],
    chosen: int | None = None,
    heavy_tailed: Sequence[bool] = (),
) -> Judgement:
    """`scores` has the shape (prompts, users, measures) and `seed` (users, measures), from 0 at worst to 1 at best.

    Only the first `searched` measures can be gains; all can be losses. A prompt that was `chosen` before these users
    were scored gets half of the error rate to itself.
    """
    prompts, _, measures = scores.shape
    tails = np.full(prompts, ERROR_RATE / prompts)
    if chosen is not None and prompts > 1:
        tails[:] = ERROR_RATE / 2 / (prompts - 1)
        tails[chosen] = ERROR_RATE / 2
    gains, risks, losses = np.zeros((3, prompts, measures), dtype=bool)
    for prompt, measure in np.ndindex(prompts, measures):
        pair, tail = (scores[prompt, :, measure], seed[:, measure]), tails[prompt]
        rare = float(np.abs(pair[0] - pair[1]).max()) if heavy_tailed and heavy_tailed[measure] else 0.0
        if measure < searched and _enough_differ(pair[0] - pair[1], tail / searched):
            gains[prompt, measure] = paired_estimate(*pair, _SCALE, tail / searched, rare).low > 0
        # A user whom the sample missed can lose no more than the seed gives a typical one, so nothing if that is 0.
        if stake := math.sqrt(np.square(pair[1]).mean()):
            worst = paired_estimate(*pair, _SCALE, tail, hidden=max(rare, min(stake, float(np.ptp(pair))))).low
            risks[prompt, measure] = worst < -margins[measure] - TIE
        losses[prompt, measure] = risks[prompt, measure] and paired_estimate(*pair, _SCALE, hidden=rare).high < 0
    return Judgement(gains, risks, losses, _detectable(scores - seed, tails.min() / searched))


def is_sure_loss(own: NDArray[np.float64], seed: NDArray[np.float64], tests: int) -> bool:
    """On scores from 0 at worst to 1 at best, after Bonferroni's correction for so many tests."""
    tail = ERROR_RATE / tests
    return _enough_differ(own - seed, tail) and paired_estimate(own, seed, _SCALE, tail).high < 0


def _enough_differ(differences: NDArray[np.float64], tail: float) -> bool:
    """A few users who all agree have no spread. No valid test beats the sign test's chance of 2^-n for n who differ."""
    return bool(np.count_nonzero(np.abs(differences) > TIE) >= -math.log2(tail))


def _detectable(differences: NDArray[np.float64], tail: float) -> NDArray[np.float64]:
    _, users, measures = differences.shape
    if users < -math.log2(tail):
        return np.ones(measures)
    errors = differences.std(axis=1, ddof=1) / math.sqrt(users)
    typical = np.array([np.median(column[column > 0]) if column.any() else 0.0 for column in errors.T])
    gains: NDArray[np.float64] = (t_quantile(1 - tail, users - 1) + t_quantile(_POWER, users - 1)) * typical
    # Where nobody differed, no spread is known: enough users for the sign test would have to change wholly.
    return np.where(differences.any(axis=(0, 1)), gains, -math.log2(tail) / users).clip(max=1)
