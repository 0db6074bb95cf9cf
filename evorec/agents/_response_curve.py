"""From evidence to a chance of a like, and to stars."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evorec.agents._response_statistics import Values

_RIDGE = 1.0  # on standardised evidence; it keeps a small sample from making anyone certain
_TWIN_PULL = 0.01  # for each response; set on Jester's training responses
_NEWTON_STEPS = 12
_DIGITS = 6


class ResponseCurve(NamedTuple):
    """A logistic and a linear regression, each an intercept and a weight for each column of the evidence."""

    odds: list[float]
    stars: list[float]
    like_rate: float

    @classmethod
    def fit(
        cls,
        evidence: Values,
        liked: NDArray[np.bool_],
        stars: Values,
        like_rate: float,
        twins: Iterable[tuple[int, int]] = (),
    ) -> Self:
        """`twins` are columns that say much the same. They get like weights, or one could come out backwards."""
        centre, spread = evidence.mean(axis=0), evidence.std(axis=0)
        spread[spread < 10**-_DIGITS] = np.inf
        design = np.column_stack([np.ones(len(evidence)), (evidence - centre) / spread])
        ridge = _RIDGE * np.eye(design.shape[1])
        penalty = ridge.copy()
        for first, second in twins:
            pair = np.ix_([first + 1, second + 1], [first + 1, second + 1])
            penalty[pair] += _TWIN_PULL * len(design) * np.array([[1, -1], [-1, 1]])
        odds = np.zeros(design.shape[1])
        for _ in range(_NEWTON_STEPS):
            chances = logistic(design @ odds)
            curvature = (design.T * (chances * (1 - chances))) @ design + penalty
            odds += np.linalg.solve(curvature, design.T @ (liked - chances) - penalty @ odds)
        linear = np.linalg.solve(design.T @ design + ridge, design.T @ (stars - stars.mean()))
        linear[0] += stars.mean()

        def unstandardised(weights: Values) -> list[float]:
            slopes = weights[1:] / spread
            return [round(float(weight), _DIGITS) for weight in (weights[0] - slopes @ centre, *slopes)]

        return cls(unstandardised(odds), unstandardised(linear), like_rate)

    def chances(self, evidence: Values) -> Values:
        return logistic(self.odds[0] + (evidence * self.odds[1:]).sum(axis=1))

    def expected_stars(self, evidence: Values) -> Values:
        stars: Values = self.stars[0] + (evidence * self.stars[1:]).sum(axis=1)
        return stars


def logistic(log_odds: Values) -> Values:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
