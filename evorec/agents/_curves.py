"""From evidence to a chance: logistic regressions, each an intercept and then a weight for each column."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from evorec.arrays import Marks, Values

_TWIN_PULL = 0.01  # for each response; set on Jester's training responses
_DIGITS = 5


class ResponseCurve(NamedTuple):
    """The chance of a like, and the stars, for an item that is tried."""

    odds: list[float]
    stars: list[float]
    like_rate: float

    @classmethod
    def fit(
        cls, evidence: Values, liked: Marks, stars: Values, like_rate: float, twins: Iterable[tuple[int, int]] = ()
    ) -> Self:
        design, to_weights = _standardised(evidence)
        linear = np.linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T @ (stars - stars.mean()))
        linear[0] += stars.mean()
        odds = fit_logistic(evidence, liked, twins=twins)
        return cls(odds, (to_weights @ linear).round(_DIGITS).tolist(), like_rate)

    def chances(self, evidence: Values) -> Values:
        return logistic(weighed(self.odds, evidence))

    def expected_stars(self, evidence: Values) -> Values:
        return weighed(self.stars, evidence)


def fit_logistic(
    evidence: Values,
    outcomes: Marks,
    prior: Sequence[float] = (0.0,),
    ridge: ArrayLike = 1.0,
    ceiling: Values | float = 1.0,
    floors: ArrayLike = -np.inf,
    twins: Iterable[tuple[int, int]] = (),
) -> list[float]:
    """The weights under which `ceiling` times the curve best predicts the outcomes.

    The `ridge` holds standardised weights to the `prior`, and no column's weight falls below its entry in `floors`.
    `twins` are columns that say much the same. They get like weights, or one could come out backwards.
    """
    from scipy.optimize import Bounds, minimize

    design, to_weights = _standardised(evidence)
    start, size = np.pad(prior, (0, design.shape[1] - len(prior))), design.shape[1]
    offset, penalty = weighed(prior, evidence), np.eye(size) * np.asarray(ridge)
    lowest = np.append(-np.inf, (floors - start[1:]) * evidence.std(axis=0).clip(10**-_DIGITS))
    for twin in twins:
        penalty[np.ix_(np.add(twin, 1), np.add(twin, 1))] += _TWIN_PULL * len(design) * np.array([[1, -1], [-1, 1]])

    def loss(change: Values) -> tuple[float, Values]:
        curve = logistic(offset + np.einsum("pc,c", design, change))
        chances = (ceiling * curve).clip(1e-12, 1 - 1e-12)
        slopes = (chances - outcomes) * (1 - curve) / (1 - chances)
        total = change @ penalty @ change / 2 - np.log(np.where(outcomes, chances, 1 - chances)).sum()
        return total, np.einsum("pc,p", design, slopes) + penalty @ change

    best = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", bounds=Bounds(lowest, np.inf))
    weights: list[float] = (start + to_weights @ best.x).round(_DIGITS).tolist()
    return weights


def weighed(weights: Sequence[float], evidence: Values) -> Values:
    """Columns beyond the last weight count for nothing."""
    total: Values = weights[0] + (np.ascontiguousarray(evidence[:, : len(weights) - 1]) * weights[1:]).sum(axis=1)
    return total


def logistic(log_odds: Values) -> Values:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def _standardised(evidence: Values) -> tuple[Values, Values]:
    """With a column of ones first, and the matrix that turns weights on these into weights on the evidence."""
    centre, spread = evidence.mean(axis=0), evidence.std(axis=0)
    spread[spread < 10**-_DIGITS] = np.inf
    to_weights = np.diag([1, *1 / spread])
    to_weights[0, 1:] = -centre / spread
    return np.column_stack([np.ones(len(evidence)), (evidence - centre) / spread]), to_weights
