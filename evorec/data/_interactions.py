"""Rows of interactions as numbers, cleaned and in time order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.arrays import Marks
from evorec.data._scale import Scale
from evorec.data._tables import Table
from evorec.data._values import clean_ids, distinct

# Orders are numbered from here and requests from 0, so that a purchase at the time of a request comes after it.
FIRST_ORDER = 2**31


@dataclass
class Interactions:
    """`rows` has "user" and "item" (places in the sorted ids) and "part" (the table that it came from).

    It may also have "time" (in seconds), "step" (an order without times), "order" (the number of the order or request,
    where `FIRST_ORDER` and 0 stand for none), "review", "rating", "quantity" and "spent" (both net of
    returns), "disliked", "tie" (an order for rows that share a time), "copy" (numbers a user's rows of one item that
    have no moment), and "held" (whether it is held out).
    """

    user_ids: pl.Series
    item_ids: pl.Series
    rows: pl.DataFrame
    dropped: Counter[str] = field(default_factory=Counter)
    least_like: float = 0.0

    def keep(self, kept: pl.Series | NDArray[np.bool_], reason: str) -> None:
        """Drop all other rows, and count them under `reason`."""
        if count := len(self.rows) - int(kept.sum()):
            self.dropped[reason] += count
            self.rows = self.rows.filter(pl.Series(kept).fill_null(False)).rechunk()

    def numbers(self, column: str) -> NDArray[Any]:
        return self.rows[column].to_numpy()

    def is_from(self, date: float) -> Marks:
        return np.asarray((self.rows["time"] >= date).fill_null(False).to_numpy())

    @property
    def has_moment(self) -> pl.Expr:
        """Whether a row has a time, a step or an order, which it may share with others."""
        known = [pl.col(name).is_not_null() for name in ("step", "time") if name in self.rows.columns]
        return pl.any_horizontal(*known, pl.col("order") % FIRST_ORDER > 0 if "order" in self.rows.columns else False)

    @property
    def order_columns(self) -> list[str]:
        return [column for column in ("part", "step", "time", "order", "tie") if column in self.rows.columns]


def number_ids(tables: Sequence[Table]) -> Interactions:
    """The rows that name a user and an item, with their other cells still unread."""
    user_ids, users = _number([_users(table.cells) for table in tables])
    item_ids, items = _number([table.cells["item"] for table in tables])
    parts = [
        pl.DataFrame({"user": user, "item": item}).with_row_index("place").with_columns(part=pl.lit(n, pl.UInt8))
        for n, (user, item) in enumerate(zip(users, items, strict=True))
    ]
    found = Interactions(user_ids, item_ids, pl.concat(parts).rechunk())
    if found.rows["user"].has_nulls():
        found.rows = found.rows.filter(pl.col("user").is_not_null() | pl.col("item").is_not_null())  # blank
    found.keep(found.rows["user"].is_not_null(), "no user")
    found.keep(found.rows["item"].is_not_null(), "no item")
    return found


def _users(cells: pl.DataFrame) -> pl.Series:
    """Some exports name the customer only on an order's first line."""
    if "order" not in cells.columns or not cells["user"].has_nulls():
        return cells["user"]
    user = pl.col("user")
    is_sure = pl.col("order").is_not_null() & (user.min() == user.max()).over("order")
    return cells.select(user.fill_null(pl.when(is_sure).then(user.min().over("order")))).to_series()


def _number(columns: Sequence[pl.Series]) -> tuple[pl.Series, list[pl.Series]]:
    cleaned = [(clean_ids(values), places) for values, places in map(distinct, columns)]
    ids = pl.concat([values for values, _ in cleaned]).drop_nulls().unique().sort()
    numbers = pl.int_range(len(ids), dtype=pl.UInt32, eager=True)
    return ids, [
        values.replace_strict(ids, numbers, default=None, return_dtype=pl.UInt32).gather(places)
        for values, places in cleaned
    ]


def mark_dislikes(found: Interactions, least: float | None, *, infer: bool) -> list[str]:
    """Marks the rows that are rated below a like, and returns a note if the threshold was inferred."""
    if "rating" not in found.rows.columns:
        return []
    ratings, notes = found.rows["rating"], []
    found.rows = found.rows.drop("rating")
    if least is None and infer and ratings.count():
        if (scale := Scale.of(ratings, None)) is None or not (ratings >= scale.like).any():
            return ["The ratings fit no usual scale, or are counts, so every row is a like. --min-rating decides."]
        least = 1 if scale.high == 1 and ratings.drop_nulls().is_in([0.0, 1.0]).all() else scale.like
        notes.append(f"On a scale up to {scale.high:g}, a rating of {least:g} or more is a like. --min-rating decides.")
    if least is not None:
        found.rows, found.least_like = found.rows.with_columns(disliked=(ratings < least).fill_null(False)), least
    return notes


def drop_dislikes(found: Interactions) -> None:
    if "disliked" in found.rows.columns:
        found.keep(~found.rows["disliked"], f"rating below {found.least_like:g}")
        found.rows = found.rows.drop("disliked")


def drop_repeats(found: Interactions, *, only_at_once: bool) -> None:
    """Keeps the earliest row of each user and item, or with `only_at_once` one for each order or time.

    Lines of one order pool what they cost. Of a rating that was changed, the latest says whether it is a like. A row
    that is already held out is no repeat of the history, and one with no moment is never at once with another.
    """
    pairs = _pairs(found)
    if "held" in found.rows.columns:
        pairs |= found.numbers("held").astype(np.uint64) << np.uint64(31)
    if not len(repeated := _repeated(pairs)):
        return
    pair, columns = pl.Series("pair", pairs), set(found.rows.columns)
    rivals = found.rows.with_row_index("place").with_columns(pair).filter(pair.is_in(pl.Series(repeated).implode()))
    at_once = ["pair", *found.order_columns]
    if only_at_once and not rivals.select(found.has_moment).to_series().all():
        rivals = rivals.sort("pair", *sorted({"disliked", "quantity", "review", "spent"} & columns))
        rivals = rivals.with_columns(copy=pl.int_range(pl.len()).over("pair") * ~found.has_moment)
        copies = pl.zeros(len(pairs), pl.UInt64, eager=True).scatter(rivals["place"], rivals["copy"].cast(pl.UInt64))
        found.rows, at_once = found.rows.with_columns(copy=copies), [*at_once, "copy"]
    for pooled in rivals.select(pl.sum(name).over(at_once).round(6) for name in {"spent", "quantity"} & columns):
        found.rows = found.rows.with_columns(found.rows[pooled.name].clone().scatter(rivals["place"], pooled))
    if (ties := sorted({"disliked", "review"} & columns)) or not only_at_once:
        rivals = rivals.sort(*found.order_columns, *ties, nulls_last=True)
    stays, key = rivals, pl.struct(at_once) if only_at_once else pl.col("pair")
    if "disliked" in columns:
        stays = rivals.filter(pl.col("disliked") == pl.last("disliked").over(key))
    kept = np.ones(len(pairs), dtype=bool)
    kept[rivals["place"].to_numpy()] = False
    kept[stays.filter(key.is_first_distinct())["place"].to_numpy()] = True
    found.keep(kept, "repeats an item in one order or at one time" if only_at_once else "repeats a user and item")


def has_repeats(found: Interactions) -> bool:
    """Whether users come back to items at all. A stray repeat among the held-out rows decides nothing."""
    pairs, held = _pairs(found), found.numbers("held")
    return bool((count := len(_repeated(pairs))) and (count > held.sum() / 20 or len(_repeated(pairs[~held]))))


def _pairs(found: Interactions) -> NDArray[np.uint64]:
    return np.asarray(found.numbers("user").astype(np.uint64) << np.uint64(32) | found.numbers("item"))


def _repeated(pairs: NDArray[np.uint64]) -> NDArray[np.uint64]:
    ordered = np.sort(pairs)
    return np.asarray(ordered[1:][ordered[1:] == ordered[:-1]])
