"""The scale that ratings were given on, and where likes begin on it."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from evorec.arrays import Values

_LIKED_FROM = 0.75  # of the way up a scale
_STARS = (1.0, 5.0)
# The top of each usual scale, and the least rating that is a like.
_LIKES = {1: 0.75, 5: 4.0, 7: 6.0, 10: 8.0, 20: 15.0, 100: 75.0}
_SIGNED_TOPS = (1, 2, 3, 5, 10, 100)


class Scale(NamedTuple):
    """Ratings run from `low` to `high`, and one of `like` or more is a like. Clicks run from 0 to 1."""

    low: float
    high: float
    like: float

    @classmethod
    def of(cls, ratings: pl.Series, like: float | None) -> Self | None:
        """The smallest usual scale that holds the ratings, whichever of its values occur.

        None if no `like` is given and they are no ratings, but counts of plays or the like.
        """
        values = ratings.drop_nulls().to_numpy()
        if not len(values):
            return None
        low, high = float(values.min()), float(values.max())
        if low < 0:
            top = next((top for top in _SIGNED_TOPS if max(-low, high) <= top), None)
            usual = None if top is None else cls(-top, top, top * (2 * _LIKED_FROM - 1))
        else:
            top = next((top for top in _LIKES if high <= top), None)
            usual = None if top is None else cls(0 if top == 1 else min(low, 1), top, _LIKES[top])
        if usual is None or (usual.high > 1 and low >= 0 and _are_counts(values, usual)):
            return None if like is None else cls(low, high, like)
        return usual if like is None or np.isin(values, (0, 1)).all() else usual._replace(like=like)

    @property
    def is_clicks(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def stars(self, ratings: Values) -> Values:
        """From 1 to 5. Ratings that already end at five stars stay as they are."""
        is_stars = self.low >= 0 and self.high == _STARS[1]
        return ratings if is_stars else np.interp(ratings, (self.low, self.high), _STARS)


def _are_counts(values: Values, scale: Scale) -> bool:
    """Counts crowd at the bottom, and hardly any would be a like. People's ratings do neither."""
    likes = np.count_nonzero(values >= scale.like)
    if not likes or likes >= 0.15 * np.count_nonzero(values > 0):
        return not likes
    given = values[values > 0]
    is_one_commonest = np.bincount(np.ceil(given).astype(np.intp)).argmax() == 1
    return bool(np.median(given) <= scale.high / 4 or (is_one_commonest and np.median(given) <= 2))
