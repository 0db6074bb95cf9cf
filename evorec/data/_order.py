"""The order of each user's interactions."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._interactions import Interactions

Places = NDArray[np.int64]
Keys = NDArray[np.int64]

_LIST_SALT = 0x85EBCA6B


def sort_by_time(found: Interactions, salt: int = 0) -> None:
    """Order each user's rows. Rows that tie are ordered by a hash of the user's and the item's id.

    Row order would change with the export, and id order would always hold out a basket's newest item.
    """
    found.rows = found.rows[_sorted_order(found.numbers("user"), _keys(found, salt))]


def with_ties_broken(found: Interactions) -> Interactions:
    """With that hash as a column, so that no two rows share a moment."""
    return replace(found, rows=found.rows.with_columns(tie=_tie_key(found, 0)(np.arange(len(found.rows)))))


def sort_by_position(lists: Interactions) -> None:
    """Order each user's list as it was shown. Without positions a hash does, since a log may write clicks first."""
    lists.rows = lists.rows.with_columns(step=pl.col("position").fill_null(np.inf).rank("dense"))
    sort_by_time(lists, salt=_LIST_SALT)


def _keys(found: Interactions, salt: int) -> Iterator[Callable[[Places], Keys]]:
    """Functions from row numbers to sort keys, the most significant first."""
    for column in found.order_columns:
        values = found.rows[column].fill_null(0)
        if values.min() != values.max():
            yield (values * 1e6 if column == "time" else values).cast(pl.Int64).to_numpy().take
    yield _tie_key(found, salt)
    yield lambda rows: found.numbers("item")[rows].astype(np.int64)  # for the rare ids whose digests collide


def _tie_key(found: Interactions, salt: int) -> Callable[[Places], Keys]:
    users, items = found.numbers("user"), found.numbers("item")
    user_digests, item_digests = _digests(found.user_ids) << np.uint64(32), _digests(found.item_ids) ^ np.uint64(salt)
    # Each copy of a choice has its own place, or a cut would hardly ever fall between an item and its repeat.
    copies = found.numbers("copy") if "copy" in found.rows.columns else np.zeros(len(users), np.uint8)
    return lambda rows: (_mix(user_digests[users[rows]] + item_digests[items[rows]] + copies[rows]) >> 1).view(np.int64)


def _sorted_order(first: NDArray[np.uint32], keys: Iterable[Callable[[Places], Keys]]) -> Places:
    """What `np.lexsort` gives, several times faster.

    Sorting plain integers is far quicker than finding their order, so each pass sorts integers packed from
    a row's group, the leading bits of a key and the row's place. Only rows that still tie enter the next.
    """
    order = np.arange(len(first))
    if len(order) < 2:
        return order
    tied, rows, groups = order.copy(), order, first.astype(np.int64)
    for key in keys:
        values = key(rows)
        values -= values.min()
        width = max(1, int(values.max()).bit_length())
        while width:
            place_bits = len(tied).bit_length()
            bits = min(width, 63 - place_bits - int(groups.max()).bit_length())
            width -= bits
            packed = groups << bits
            packed |= values >> width
            packed <<= place_bits
            packed |= np.arange(len(tied))
            packed.sort()
            moves = packed & ((1 << place_bits) - 1)
            order[tied] = rows = rows[moves]
            packed >>= place_bits
            starts = np.concatenate([[True], packed[1:] != packed[:-1], [True]])
            still = np.flatnonzero(~(starts[:-1] & starts[1:]))
            if not len(still):
                return order
            tied, rows, groups = tied[still], rows[still], np.cumsum(starts[still])
            values = values[moves[still]] & ((1 << width) - 1)
    return order


def _digests(ids: pl.Series) -> NDArray[np.uint64]:
    return np.fromiter(map(zlib.crc32, ids.cast(pl.Binary).to_list()), np.uint64, len(ids))


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's mixing steps, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values
