"""Rows of interactions as numbers, cleaned and in time order."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._tables import Table
from evorec.data._times import to_seconds
from evorec.data._values import clean_ids, distinct, first_unread, to_numbers
from evorec.errors import InputError
from evorec.settings import DataSettings
from evorec.text import one_line

_CLICK_WORDS = dict.fromkeys(("true", "yes", "y", "t"), "1") | dict.fromkeys(("false", "no", "n", "f"), "0")


@dataclass
class Interactions:
    """`rows` has "user" and "item" (places in the sorted ids) and "part" (the table that it came from).

    It may also have "time" (in seconds), "step" (an order without times) and "review".
    """

    user_ids: pl.Series
    item_ids: pl.Series
    rows: pl.DataFrame
    dropped: Counter[str] = field(default_factory=Counter)

    def keep(self, kept: pl.Series | NDArray[np.bool_], reason: str) -> None:
        """Drop all other rows, and count them under `reason`."""
        if count := len(self.rows) - int(kept.sum()):
            self.dropped[reason] += count
            self.rows = self.rows.filter(pl.Series(kept).fill_null(False)).rechunk()

    def numbers(self, column: str) -> NDArray[np.uint32]:
        return self.rows[column].to_numpy()

    @property
    def order_columns(self) -> list[str]:
        return [column for column in ("part", "step", "time") if column in self.rows.columns]


def number_ids(tables: Sequence[Table]) -> Interactions:
    """The rows that name a user and an item, with their other cells still unread."""
    user_ids, users = _number([table.cells["user"] for table in tables])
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


def _number(columns: Sequence[pl.Series]) -> tuple[pl.Series, list[pl.Series]]:
    cleaned = [(clean_ids(values), places) for values, places in map(distinct, columns)]
    ids = pl.concat([values for values, _ in cleaned]).drop_nulls().unique().sort()
    numbers = pl.int_range(len(ids), dtype=pl.UInt32, eager=True)
    return ids, [
        values.replace_strict(ids, numbers, default=None, return_dtype=pl.UInt32).gather(places)
        for values, places in cleaned
    ]


def read_cells(found: Interactions, tables: Sequence[Table], settings: DataSettings) -> Interactions | None:
    """Add times and reviews to the rows, and drop returns, rejections and rows without a time.

    Returns the rows that hold a rating or a click, rejections included, if the tables have any.
    """
    parts = []
    for number, table in enumerate(tables):
        rows = found.rows.filter(pl.col("part") == number) if len(tables) > 1 else found.rows
        cells = table.cells if len(rows) == len(table.cells) else table.cells[rows["place"]]
        parts.append(rows.drop("place").with_columns(**_read_part(table, cells, settings)))
    # A time orders rows only within their table, so a table without times need not lose its rows.
    timed = [bool("time" in part.columns and part["time"].count()) for part in parts]
    found.rows = pl.concat(parts, how="diagonal_relaxed").rechunk()
    if "returned" in found.rows.columns:
        found.keep(~found.rows["returned"].fill_null(False), "returned (quantity of 0 or less)")
    has_time = pl.lit(True)
    if any(timed) and found.rows["time"].has_nulls():
        has_time = pl.col("time").is_not_null() | pl.col("part").is_in(np.flatnonzero(np.logical_not(timed)).tolist())
    elif not any(timed):
        found.rows = found.rows.drop("time", strict=False)
    responses = None
    if "rating" in found.rows.columns and settings.rejections is not False:
        said = found.rows.filter(pl.col("rating").is_not_null(), has_time).select(
            "user", "item", *found.order_columns, "rating"
        )
        responses = Interactions(found.user_ids, found.item_ids, said)
    if "unclicked" in found.rows.columns:
        found.keep(~found.rows["unclicked"].fill_null(False), "shown and not clicked")
    if settings.min_rating is not None:
        found.keep(found.rows["rating"].is_not_null(), "no rating")
        found.keep(found.rows["rating"] >= settings.min_rating, f"rating below {settings.min_rating:g}")
    found.keep(found.rows.with_columns(kept=has_time)["kept"], "no time")
    found.rows = found.rows.drop("returned", "rating", "unclicked", strict=False)
    return responses


def _read_part(table: Table, cells: pl.DataFrame, settings: DataSettings) -> dict[str, pl.Series]:
    read = {}
    if "step" in cells.columns:
        read["step"] = cells["step"]
    if "review" in cells.columns:
        read["review"] = cells["review"].cast(pl.String)
    if "quantity" in cells.columns:
        read["returned"] = _is_returned(cells["quantity"])
    if "time" in cells.columns:
        read["time"] = to_seconds(_with_clock(cells), cells["row"], table.name, settings.date_order)
    if settings.min_rating is not None:
        if (ratings := read_ratings(table, cells.drop("clicked", strict=False))) is None:
            raise InputError(
                f"{table.name} has no ratings. Drop --min-rating, or name them with --columns rating=NAME."
            )
        read["rating"] = ratings
    elif settings.rejections is not False:
        # Nobody asked for this column to be read, so one that is not all numbers is no reason to refuse the file.
        with suppress(InputError):
            if (ratings := read_ratings(table, cells, prefer_clicks=True)) is not None:
                read["rating"] = ratings
                if "clicked" in cells.columns:
                    read["unclicked"] = ratings == 0
    return read


def read_ratings(table: Table, cells: pl.DataFrame, *, prefer_clicks: bool = False) -> pl.Series | None:
    """The rows' ratings, or 1 for a click and 0 for none; None if the table has neither."""
    roles = [role for role in ("rating", "clicked") if role in cells.columns]
    if not roles:
        return None
    role = roles[-1 if prefer_clicks else 0]
    if role == "rating":
        values, mend = to_numbers(cells[role]).cast(pl.Float64), "Write a number"
    else:
        spelled = cells[role].cast(pl.String).str.strip_chars().str.to_lowercase().replace(_CLICK_WORDS)
        values, mend = (spelled.cast(pl.Float64, strict=False) > 0).cast(pl.Float64), "Write 1 or 0"
    if (place := first_unread(cells[role], values)) is not None:
        said = one_line(str(cells[place, role]), 40)
        raise InputError(
            f"Row {cells[place, 'row']} of {table.name} has the {role} {said!r}. {mend}, or leave the cell empty."
        )
    return values.set(values.is_infinite() | values.is_nan(), None)


def _is_returned(quantities: pl.Series) -> pl.Series:
    if quantities.dtype.is_numeric():
        return quantities <= 0
    # Only the sign matters, so "-1,200" needs no decision about its comma.
    return quantities.cast(pl.String).str.contains(r"^\s*([-\u2212(].*\d|0+([.,]0*)?\s*$)")


def _with_clock(cells: pl.DataFrame) -> pl.Series:
    """The time column, joined to the time of day if that has a column of its own."""
    if "clock" not in cells.columns or cells["time"].dtype not in (pl.String, pl.Date):
        return cells["time"]
    date, clock = pl.col("time").cast(pl.String), pl.col("clock").cast(pl.String).str.strip_chars()
    joins = clock.str.contains(r"^\d\d?:\d\d") & ~date.str.contains(":")
    return cells.select(pl.when(joins).then(date.str.strip_chars() + " " + clock).otherwise(date)).to_series()


def drop_repeats(found: Interactions) -> None:
    """Keep the earliest row of each user and item."""
    pairs = found.numbers("user").astype(np.uint64) << np.uint64(32) | found.numbers("item")
    ordered = np.sort(pairs)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return
    pair = pl.Series("pair", pairs)
    rivals = found.rows.with_row_index("place").with_columns(pair).filter(pair.is_in(pl.Series(repeated).implode()))
    keys = [*found.order_columns, *({"review"} & {*rivals.columns})]
    rivals = rivals.sort(keys, nulls_last=True)
    kept = np.ones(len(pairs), dtype=bool)
    kept[rivals.filter(~pl.col("pair").is_first_distinct())["place"].to_numpy()] = False
    found.keep(kept, "repeats a user and item")
