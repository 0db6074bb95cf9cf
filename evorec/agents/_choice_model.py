"""How every built-in agent decides: it first picks an item, and then likes it or not.

Both steps weigh the evidence in the two memories, and the judgement of whichever model plays the agent.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evorec.agents._curves import ResponseCurve, logistic, weighed
from evorec.agents._evidence import Evidence, evidence
from evorec.agents._records import Meetings, Stars
from evorec.arrays import Values

Calibration = Mapping[str, Any]

MOST_STARS = 5
TWINS = ((0, 1), (3, 4))  # columns of `for_liking`: an offset in stars, and the odds of a like
_SECOND_THOUGHTS = 0.02  # the chance of liking the very item that a user remembers disliking
_ITEM_PRIOR = 4  # imagined responses, liked at the usual rate
USUAL_CHANCE = 0.05
_INTERCEPT, _FREE = -6.0, -np.inf
# The columns of a pick, in the order of stored weights. Each has the weight that a fit starts from, rounded from fits
# on MovieLens' training ratings, and the lowest that it may end at, so that a note counts for what it says.
_COLUMNS: tuple[tuple[float, float, Callable[[Evidence], ArrayLike]], ...] = (
    (0.1, 0.02, lambda noted: np.log1p(noted.times_chosen)),
    (0.0, 0, lambda noted: np.log1p(noted.item_responses)),
    (0.3, 0, lambda noted: np.log1p(noted.choices)),
    (0.0, 0, lambda noted: np.log1p(noted.user_responses)),
    (0.0, _FREE, lambda noted: noted.choices == 0),
    (1.0, 0, lambda noted: noted.peers),
    (1.0, 0.2, lambda noted: _root(noted.peers)),
    (2.0, 0.4, lambda noted: _root(noted.company)),
    (1.0, 0.2, lambda noted: _root(noted.category)),
    (0.5, 0.1, lambda noted: _root(noted.decade)),
    (0.0, _FREE, lambda noted: noted.known),
    (0.0, _FREE, lambda noted: noted.known * np.log1p(noted.choices)),
    (0.0, 0, lambda noted: noted.known * log_odds(noted.returners, noted.choosers)),
    (0.0, 0, lambda noted: _root(noted.liked)),
    (0.0, 0, lambda noted: np.log(np.maximum(noted.times, 1))),
)
# The last is the log of the second step. Counts of likes hold some of that already, which a weight below 0 undoes.
_STARTS, FLOORS = [*(each[0] for each in _COLUMNS), 0.0], [*(each[1] for each in _COLUMNS), -0.75]


class Chances(NamedTuple):
    """For each pair: that the item is picked and liked, that it would be liked if tried, and its stars if clicked."""

    engagement: Values
    liking: Values
    stars: Stars


class ChoiceModel:
    """`judge` gives a row for each meeting, on any scale; a language model's is given one user at a time.

    `trust` holds the judgement's weights in a pick, until they are calibrated.
    """

    def __init__(
        self, calibration: Calibration, judge: Callable[[Meetings], Awaitable[Values]], trust: Sequence[float]
    ) -> None:
        self.judge = judge
        self.is_calibrated = "picking" in calibration
        self.picking: Sequence[float] = calibration.get("picking", (_INTERCEPT, *_STARTS, *trust))
        self.curve = ResponseCurve(**calibration["curve"]) if "curve" in calibration else None
        self.usual: float = calibration.get("usual_chance", USUAL_CHANCE)

    async def chances(self, pairs: Meetings) -> Chances:
        return self.given(pairs, await self.judge(pairs))

    def given(self, pairs: Meetings, judgements: Values) -> Chances:
        """With choices alone nothing tells a pick from a like, and `liking` is the same evidence at even odds."""
        noted = evidence(pairs)
        liking = liking_of(noted, judgements, self.curve)
        odds = weighed(self.picking, for_picking(noted, judgements, liking))
        engagement = logistic(odds) * liking
        if self.curve:
            stars = self.curve.expected_stars(for_liking(noted, judgements, self.curve.like_rate))
            return Chances(engagement, liking, np.rint(stars).clip(1, MOST_STARS).astype(np.int8))
        liking = np.maximum(liking * logistic(odds - np.log(self.usual / (1 - self.usual))), engagement)
        return Chances(engagement, liking, stars_for(liking))


def liking_of(noted: Evidence, judgements: Values, curve: ResponseCurve | None) -> Values:
    """The second step. With no responses to fit it to, whatever is picked is liked."""
    fitted = curve.chances(for_liking(noted, judgements, curve.like_rate)) if curve else 1.0
    return np.where(noted.disliked > 0, _SECOND_THOUGHTS, fitted)


def for_liking(noted: Evidence, judgements: Values, like_rate: float) -> Values:
    """Stored calibrations hold weights in this order. Without judgements it ends at `passed_on`."""
    columns = [
        noted.item_offset,
        log_odds(noted.item_likes + _ITEM_PRIOR * like_rate, noted.item_responses + _ITEM_PRIOR),
        np.log1p(noted.item_responses),
        noted.user_offset,
        log_odds(noted.user_likes, noted.user_responses),
        noted.lately,
        noted.passed_on,
    ]
    return np.array([*columns, *judgements.T[:2], *([_root(noted.company)] if judgements.shape[1] > 1 else [])]).T


def for_picking(noted: Evidence, judgements: Values, liking: Values) -> Values:
    return np.array([*(column(noted) for *_, column in _COLUMNS), np.log(np.maximum(liking, 1e-3)), *judgements.T]).T


def stars_for(chances: Values) -> Stars:
    """An even chance is worth three stars, and five in six is worth five."""
    return ((MOST_STARS + 1) * chances).clip(1, MOST_STARS).astype(np.int8)


def _root(values: Values) -> Values:
    return np.sqrt(np.maximum(values, 0))


def log_odds(some: Values, total: Values) -> Values:
    return np.log((some + 1) / (total - some + 1))
