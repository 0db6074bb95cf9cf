"""Keyed draws of items for a batch of users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evorec.arrays import Numbers
from evorec.data._popularity import Timeline
from evorec.data._rows import Pairs, best_first, compacted, taken, without_twins
from evorec.keyed import Keys, keyed_draws

_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws from the items that were on offer at each user's cut: those whose entry in `debuts` is no later.

    `keys` has one for each user, which alone decides their draws. A row is shorter if too few items are left.
    """

    timeline: Timeline
    debuts: Numbers

    @cached_property
    def _by_debut(self) -> Numbers:
        return np.argsort(self.debuts, kind="stable")

    def _offered(self, users: Numbers) -> Numbers:
        return np.searchsorted(self.debuts[self._by_debut], self.timeline.eras[users], side="right")

    def uniform(self, users: Numbers, keys: Keys, excluded: Pairs, count: int) -> NDArray[np.int32]:
        offered = self._offered(users)[:, None]
        places = (keyed_draws(0, keys[:, None], np.arange(2 * count + 16)) * offered).astype(np.intp)
        lists = _first_free(np.where(offered > 0, self._by_debut[places], -1), excluded, count)
        # Where most items are excluded, all of them are put in a random order.
        short = np.flatnonzero((lists < 0).any(axis=1))
        for rows in np.array_split(short, 1 + len(short) * len(self.debuts) // _CELLS_AT_ONCE):
            places = np.arange(offered[rows].max(initial=0))
            every = np.where(places < offered[rows], self._by_debut[places], -1)
            every = taken(every, best_first(every, keyed_draws(1, keys[rows, None], places)))
            theirs = np.isin(excluded.rows, rows)
            closed = Pairs(np.searchsorted(rows, excluded.rows[theirs]), excluded.items[theirs])
            lists[rows] = _first_free(every, closed, count)
        return lists

    def popular(self, users: Numbers, keys: Keys, excluded: Pairs, count: int) -> NDArray[np.int32]:
        """In proportion to training interactions."""
        cumulative = np.cumsum(self.timeline.counts[self._by_debut])
        total = np.append(0, cumulative)[self._offered(users)][:, None]
        places = np.searchsorted(cumulative, keyed_draws(2, keys[:, None], np.arange(3 * count + 16)) * total, "right")
        return _first_free(np.where(total > 0, self._by_debut.take(places, mode="clip"), -1), excluded, count)

    def many(self, users: Numbers, keys: Keys, excluded: Pairs, count: int) -> NDArray[np.int32]:
        """Up to a third by popularity, and the rest uniformly."""
        popular = self.popular(users, keys, excluded, count // 3)
        others = self.uniform(users, keys, excluded.joined(Pairs.of(popular)), count)
        return compacted(np.hstack([popular, others]), count)


def nearest(lists: Numbers, distances: NDArray[np.floating], keys: Keys, count: int) -> NDArray[np.int32]:
    """The items closest to a distance of 0, split at random between its two sides.

    A window centred on the target would give it away as the candidate in the middle.
    """
    ordered = taken(lists, best_first(lists, distances))
    below, sizes = ((lists >= 0) & (distances < 0)).sum(axis=1), (lists >= 0).sum(axis=1)
    starts = below - (keyed_draws(3, keys) * (count + 1)).astype(np.intp)
    return taken(ordered, np.minimum(starts, sizes - count).clip(0)[:, None] + np.arange(count))


def _first_free(drawn: Numbers, excluded: Pairs, count: int) -> NDArray[np.int32]:
    return compacted(without_twins(np.where(excluded.within(drawn), -1, drawn)), count)
