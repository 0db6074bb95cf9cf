"""Whether any of several prompts really beats the seed, from their scores on the same test users."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from evorec.metrics._intervals import TIE, t_quantile
from evorec.metrics._paired import enough_differ, paired_estimate

Verdict = Literal["improved", "trade_off", "no_detectable_gain"]

# The chance of any false "improved" on a front. Half of the 5% that we promise, since the tests are approximate.
ERROR_RATE = 0.025
LARGEST_MARGIN = 0.1  # of the seed's mean
_POWER = 0.8
_SCALE = (0, 1)


@dataclass(frozen=True)
class Judgement:
    """Everything follows from each difference's interval, `low` to `high`, with the shape (prompts, measures).

    `detectable` is, for each measure, the smallest gain that would be found four times in five, and at most 1.
    """

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    margins: NDArray[np.float64]
    searched: int
    detectable: NDArray[np.float64]

    @property
    def gains(self) -> NDArray[np.bool_]:
        return self.low > TIE

    @property
    def risks(self) -> NDArray[np.bool_]:
        return self.low < -self.margins - TIE

    @property
    def losses(self) -> NDArray[np.bool_]:
        return self.risks & (self.high < -TIE)

    def of(self, prompt: int) -> Verdict:
        if not self.gains[prompt, : self.searched].any():
            return "no_detectable_gain"
        return "trade_off" if self.risks[prompt].any() else "improved"

    @property
    def overall(self) -> Verdict:
        return min(map(self.of, range(len(self.low))), key=get_args(Verdict).index)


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

    A prompt that was `chosen` before these users were scored gets half of the error rate to itself. To lie above zero,
    a lower bound is corrected for the measures too, since a gain on any of the first `searched` would do. The upper
    bound is not corrected at all, so that no loss hides behind the number of tests.
    """
    prompts, _, measures = scores.shape
    tails = np.full(prompts, ERROR_RATE / prompts)
    if chosen is not None and prompts > 1:
        tails[:] = ERROR_RATE / 2 / (prompts - 1)
        tails[chosen] = ERROR_RATE / 2
    low, high = np.zeros((2, prompts, measures))
    for at in np.ndindex(prompts, measures):
        prompt, measure = at
        pair, tail = (scores[prompt, :, measure], seed[:, measure]), tails[prompt]
        rare = float(np.abs(pair[0] - pair[1]).max()) if heavy_tailed and heavy_tailed[measure] else 0.0
        high[at] = paired_estimate(*pair, _SCALE, hidden=rare).high
        strict = tail / (searched if measure < searched else measures)
        if enough_differ(pair[0] - pair[1], strict) and (gain := paired_estimate(*pair, _SCALE, strict, rare).low) > 0:
            low[at] = gain
        # A user whom the sample missed can lose no more than the seed gives a typical one, so nothing if that is 0.
        elif stake := math.sqrt(np.square(pair[1]).mean()):
            hidden = max(rare, min(stake, float(np.ptp(pair))))
            low[at] = min(0, paired_estimate(*pair, _SCALE, tail, hidden).low)
    return Judgement(low, high, margins, searched, _detectable(scores - seed, tails.min() / searched))


def _detectable(differences: NDArray[np.float64], tail: float) -> NDArray[np.float64]:
    _, users, measures = differences.shape
    if users < -math.log2(tail):
        return np.ones(measures)
    errors = differences.std(axis=1, ddof=1) / math.sqrt(users)
    typical = np.array([np.median(column[column > 0]) if column.any() else 0.0 for column in errors.T])
    gains: NDArray[np.float64] = (t_quantile(1 - tail, users - 1) + t_quantile(_POWER, users - 1)) * typical
    # Where nobody differed, no spread is known: enough users for the sign test would have to change wholly.
    return np.where(differences.any(axis=(0, 1)), gains, -math.log2(tail) / users).clip(max=1)
