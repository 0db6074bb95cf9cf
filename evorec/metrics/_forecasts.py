"""How well chances predict likes. One user's responses hang together, so every interval is over users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from evorec.arrays import Values
from evorec.metrics._intervals import Estimate
from evorec.metrics._resampling import resampled_estimate, resampling_weights

_RESAMPLES = 200
_BINS = 10


class CalibrationBin(BaseModel):
    """Responses with a similar forecast: their number, their mean chance, and the share that were really likes."""

    responses: int
    forecast: float
    observed: Estimate


@dataclass(frozen=True)
class ForecastScorer:
    """Row i is a response of `users[i]`. A measure is given for the sample, and then for each resample of users."""

    users: NDArray[np.intp]
    liked: NDArray[np.bool_]

    def auc(self, scores: Values) -> Values:
        """The chance that a like outscores a dislike, ties counting half."""
        levels = np.unique(scores, return_inverse=True)[1]
        return np.array([_auc(levels, self.liked, weights[self._owners]) for weights in self._weights])

    def user_auc(self, scores: Values) -> Values:
        """The mean AUC of the users who have both a like and a dislike."""
        order = np.argsort(self._owners, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(self._owners))[:-1])
        own = np.array(
            [
                _auc(np.unique(scores[rows], return_inverse=True)[1], self.liked[rows], np.ones(len(rows)))
                for rows in groups
            ]
        )
        return self._ratio(np.nan_to_num(own), np.isfinite(own).astype(float))

    def brier(self, chances: Values) -> Values:
        return self.mean(np.square(chances - self.liked))

    def mean(self, values: Values, among: NDArray[np.bool_] | None = None) -> Values:
        counted = np.ones(len(values)) if among is None else among.astype(float)
        return self._ratio(
            np.bincount(self._owners, np.nan_to_num(values) * counted), np.bincount(self._owners, counted)
        )

    def calibration(self, chances: Values) -> list[CalibrationBin]:
        bins = np.minimum((chances * _BINS).astype(int), _BINS - 1)
        return [
            CalibrationBin(responses=int(inside.sum()), forecast=float(chances[inside].mean()), observed=observed)
            for inside in (bins == number for number in range(_BINS))
            if (observed := resampled_estimate(self.mean(self.liked.astype(float), inside)))
        ]

    def _ratio(self, sums: NDArray[np.number], counts: NDArray[np.number]) -> Values:
        totals = self._weights @ counts
        ratios: Values = self._weights @ sums / np.where(totals > 0, totals, np.nan)
        return ratios

    @cached_property
    def _owners(self) -> NDArray[np.intp]:
        return np.unique(self.users, return_inverse=True)[1]

    @cached_property
    def _weights(self) -> Values:
        return resampling_weights(int(self._owners.max()) + 1, _RESAMPLES)


def _auc(levels: NDArray[np.intp], liked: NDArray[np.bool_], weights: Values) -> float:
    likes, dislikes = np.bincount(levels, weights * liked), np.bincount(levels, weights * ~liked)
    pairs = likes.sum() * dislikes.sum()
    return float(likes @ (np.cumsum(dislikes) - dislikes / 2) / pairs) if pairs else np.nan
