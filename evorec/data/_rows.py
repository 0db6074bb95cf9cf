"""Lists of item numbers for a batch of users, as the rows of one array in which -1 stands for no item."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.arrays import Marks, Numbers, Values


class Pairs(NamedTuple):
    """Lists of any length, flat: each entry's row in the batch, and its item."""

    rows: Numbers
    items: Numbers

    @classmethod
    def of(cls, lists: Numbers) -> "Pairs":
        return cls(np.nonzero(lists >= 0)[0], lists[lists >= 0])

    def joined(self, other: "Pairs") -> "Pairs":
        return Pairs(np.append(self.rows, other.rows), np.append(self.items, other.items))

    def totals(self, lists: Numbers, weights: Values | None = None) -> Values:
        """For each place in the lists, the weight of the entries of its row and item."""
        keys, inverse = np.unique(_keys(self.rows, self.items), return_inverse=True)
        wanted = _keys(np.arange(len(lists))[:, None], lists)
        at = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, -1)[at] == wanted, np.bincount(inverse, weights, len(keys) + 1)[at], 0.0)

    def among(self, others: "Pairs") -> Marks:
        return np.isin(_keys(*self), _keys(*others))

    def within(self, lists: Numbers) -> Marks:
        return self.totals(lists) > 0


def _keys(rows: Numbers, items: Numbers) -> NDArray[np.int64]:
    return (rows.astype(np.int64) << 32) + items + 1


def spans(starts: Numbers, lengths: Numbers) -> tuple[Numbers, Numbers]:
    """For stretches of a flat array: the stretch that each entry belongs to, and its place in the array."""
    rows = np.repeat(np.arange(len(starts)), lengths)
    return rows, (starts + lengths - np.cumsum(lengths))[rows] + np.arange(len(rows))


def padded(values: Numbers, starts: Numbers, lengths: Numbers, width: int) -> NDArray[np.int32]:
    """The start of each stretch, as a row."""
    lists = np.full((len(starts), width), -1, np.int32)
    lists[np.arange(width) < lengths[:, None]] = values[spans(starts, np.minimum(lengths, width))[1]]
    return lists


def compacted(lists: Numbers, width: int | None = None) -> NDArray[np.int32]:
    """Each row's first items, with no gap between them. By default it is as wide as the longest."""
    lengths = (kept := lists >= 0).sum(axis=1, keepdims=True)
    rows = np.full((len(lists), lengths.max(initial=width or 0)), -1, np.int32)
    rows[np.arange(rows.shape[1]) < lengths] = lists[kept]
    return np.ascontiguousarray(rows[:, :width])


def without_twins(lists: Numbers) -> Numbers:
    """An item stays only at its first place in a row."""
    order = np.argsort(lists, axis=1, kind="stable")
    ordered, is_twin = np.take_along_axis(lists, order, axis=1), np.zeros(lists.shape, bool)
    np.put_along_axis(is_twin, order[:, 1:], ordered[:, 1:] == ordered[:, :-1], axis=1)
    return np.where(is_twin, -1, lists)


def best_first(lists: Numbers, *keys: NDArray[np.number]) -> NDArray[np.int32]:
    """Each row's places in the order of the keys, lowest first, and then -1 for each gap. Ties keep their order."""
    order = np.lexsort((*reversed(keys), lists < 0))
    return np.where(np.take_along_axis(lists, order, axis=1) < 0, -1, order).astype(np.int32)


def taken(lists: Numbers, places: Numbers) -> NDArray[np.int32]:
    """The items at these places of each row."""
    return np.where(places < 0, -1, np.take_along_axis(lists, places, axis=1)).astype(np.int32)
