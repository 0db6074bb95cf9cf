"""How often each item had been chosen, and whether it was on offer, at the moment of each user's cut."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from evorec.arrays import Marks, Numbers, Values

HEAD_SHARE = 0.2
_MOST_CHECKPOINTS = 1000
_LATE_SHARE = 0.1  # of the log's span


class Timeline:
    """Counts the training rows that are earlier than a cut. Without times, every user sees them all.

    Distinct cuts are numbered in order, and a row's or an item's era is the first of them that it is earlier than.
    An item that no training row names is not on offer before its time in `listed_from`, which may be infinite.
    """

    def __init__(self, items: Numbers, times: Values | None, cuts: Values, listed_from: Values) -> None:
        self.counts = np.bincount(items, minlength=len(listed_from))
        self._items, self._times, self._cuts, self.listed_from = items, times, cuts, listed_from
        self._moments, self.eras = np.unique(cuts, return_inverse=True)
        self._stride = math.ceil(len(self._moments) / _MOST_CHECKPOINTS)

    @cached_property
    def _row_eras(self) -> Numbers:
        if self._times is None:
            return np.zeros(len(self._items), np.intp)
        return np.searchsorted(self._moments, self._times, side="right")

    @cached_property
    def _keys(self) -> Numbers:
        return np.sort((self._items.astype(np.int64) << 32) + self._row_eras)

    @cached_property
    def _starts(self) -> Numbers:
        return np.cumsum(self.counts) - self.counts

    def counts_at(self, users: Numbers, items: Numbers) -> Numbers:
        """The arrays broadcast."""
        ends = np.searchsorted(self._keys, (items.astype(np.int64) << 32) + self.eras[users], side="right")
        return np.asarray(ends - self._starts[items])

    @cached_property
    def debuts(self) -> Numbers:
        """The era from which each item is on offer. A listed one that nobody chose is taken to be among the newest."""
        late, known = 0, self._cuts[np.isfinite(self._cuts)]
        if self._times is not None and len(known):
            late = int(np.searchsorted(self._moments, known.max() - _LATE_SHARE * np.ptp(known)))
        debuts = np.searchsorted(self._moments, self.listed_from, side="right").clip(late)
        debuts[self.counts > 0] = 0 if self._times is None else self._keys[self._starts[self.counts > 0]] & 0xFFFFFFFF
        return debuts

    def checkpoints(self) -> Iterator[Numbers]:
        """All items' counts in every era, or in every few if there are very many."""
        steps, count = -(-self._row_eras // self._stride), math.ceil(len(self._moments) / self._stride)
        order, counts = np.argsort(steps.astype(np.int16), kind="stable"), np.zeros_like(self.counts)
        ends = np.cumsum(np.bincount(steps, minlength=count))
        for rows in np.split(self._items[order], ends[:count])[:count]:
            np.add.at(counts, rows, 1)
            yield counts

    def checkpoint_of(self, users: Numbers) -> Numbers:
        """The latest that is not after the user's cut."""
        return self.eras[users] // self._stride

    def head_at(self, users: Numbers, items: Numbers) -> Marks:
        standing = self.counts_at(users, items) - items / len(self.counts)
        return np.asarray(standing >= self._head_floors[self.checkpoint_of(users)])

    @cached_property
    def _head_floors(self) -> Values:
        return np.array([_head_floor(counts) for counts in self.checkpoints()])


def head_of(popularity: Numbers) -> Marks:
    """The most popular fifth of the items seen in training; ties go to the earlier id."""
    return np.asarray(_standing(popularity) >= _head_floor(popularity))


def _standing(popularity: Numbers) -> Values:
    return popularity - np.arange(len(popularity)) / len(popularity)


def _head_floor(popularity: Numbers) -> float:
    size = math.ceil(HEAD_SHARE * np.count_nonzero(popularity))
    return float(np.partition(_standing(popularity), -size)[-size]) if size else math.inf
