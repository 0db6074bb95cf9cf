"""Online tests that may be looked at every day: Howard et al.'s (2021) normal mixture, with an estimated variance.

Each sum is divided by the root of its own squares, so a few large outcomes cannot decide a test.
"""

import math
from typing import NamedTuple

import numpy as np

from evorec.arrays import Marks, Values
from evorec.metrics._intervals import Estimate

_ALPHA = 0.05
_MIXTURE_USERS = 100  # the boundary is lowest near 800 users, and 30% higher at a million
_POWER_QUANTILE = 0.8416  # of the normal distribution, for four in five
_SKEW_ALPHA = 0.001
_SKEW_PRIOR_USERS = 10


class Difference(NamedTuple):
    """The new arm's mean less the seed's, and its standard error."""

    mean: float
    error: float
    users: int

    @property
    def estimate(self) -> Estimate:
        half = _boundary(self.users) * self.error
        return Estimate(mean=self.mean, low=self.mean - half, high=self.mean + half)


def between_users(outcomes: Values, is_new: Marks, predictions: Values | None = None) -> Difference:
    """With CUPED (Deng et al., 2013). The fit never sees the arms, so no prediction can favour one."""
    residuals = outcomes - outcomes.mean()
    if predictions is not None:
        centred = predictions - predictions.mean(axis=0)
        residuals -= centred @ np.linalg.lstsq(centred, residuals)[0]
    new, seed = residuals[is_new], residuals[~is_new]
    # With unequal arms, each of these two is too small for one direction of a skewed outcome.
    pooled, separate = residuals.var() * (1 / len(new) + 1 / len(seed)), new.var() / len(new) + seed.var() / len(seed)
    unseen = np.abs(residuals).max() / min(len(new), len(seed))  # one more user like the most extreme
    return Difference(float(new.mean() - seed.mean()), math.sqrt(max(pooled, separate) + unseen**2), len(outcomes))


def within_users(differences: Values) -> Difference:
    squares = differences**2
    return Difference(float(differences.mean()), math.sqrt(squares.sum() + squares.max()) / len(squares), len(squares))


def users_to_decide(gain: float, variance: float) -> int:
    """How many decide a true `gain` four times in five, if the estimate from n users has `variance` / n."""
    users = float(_MIXTURE_USERS)
    for _ in range(30):
        users = variance * ((_boundary(users) + _POWER_QUANTILE) / gain) ** 2
    return math.ceil(users)


def is_skewed(new: int, seed: int, share: float) -> bool:
    """Whether the counts rule out the planned share. It errs in one test of a thousand, however often it is asked."""
    from scipy.special import betaln

    prior = _SKEW_PRIOR_USERS * share, _SKEW_PRIOR_USERS * (1 - share)
    any_share = betaln(prior[0] + new, prior[1] + seed) - betaln(*prior)
    return bool(any_share - new * math.log(share) - seed * math.log1p(-share) > -math.log(_SKEW_ALPHA))


def _boundary(users: float) -> float:
    """In standard errors."""
    return math.sqrt((1 + _MIXTURE_USERS / users) * math.log((1 + users / _MIXTURE_USERS) / _ALPHA**2))
