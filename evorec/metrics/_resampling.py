"""Intervals by the bootstrap over users, for figures that are no mean."""

import numpy as np

from evorec.arrays import Values
from evorec.keyed import keyed_rng
from evorec.metrics._intervals import Estimate

_RESAMPLES = 1000
_FEWEST_TO_ORDER = 3


def resampling_weights(users: int, resamples: int = _RESAMPLES) -> Values:
    """A row of ones, and then how often each user is drawn in each resample."""
    drawn = keyed_rng("correlation").multinomial(users, np.full(users, 1 / users), resamples)
    return np.vstack([np.ones(users), drawn])


def resampled_estimate(figures: Values) -> Estimate | None:
    """From a figure under each row of `resampling_weights`, NaN where it is undefined."""
    if np.isnan(figures[0]):
        return None
    low, high = np.nanquantile(figures, [0.025, 0.975])
    return Estimate(mean=figures[0], low=min(low, figures[0]), high=max(high, figures[0]))


def rank_correlation(first: Values, second: Values) -> Estimate | None:
    """Spearman's, between the means of two (recommenders, users) tables."""
    from scipy.stats import rankdata

    if len(first) < _FEWEST_TO_ORDER:
        return None
    weights = resampling_weights(first.shape[1])
    x, y = (rankdata((weights @ table.T).round(9), axis=1) - (len(table) + 1) / 2 for table in (first, second))
    spread = np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
    return resampled_estimate((x * y).sum(axis=1) / np.where(spread > 0, spread, np.nan))


def level_error(first: Values, second: Values) -> Estimate | None:
    """The mean size of the gap between each recommender's means in two (recommenders, users) tables."""
    gaps = resampling_weights(first.shape[1]) @ (first - second).T / first.shape[1]
    return resampled_estimate(np.abs(gaps).mean(axis=1))
