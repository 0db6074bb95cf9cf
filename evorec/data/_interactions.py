"""Rows of interactions as numbers, cleaned and in time order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._cells import read_columns
from evorec.data._scale import Scale
from evorec.data._spending import net_of_returns
from evorec.data._tables import Table
from evorec.data._values import clean_ids, distinct
from evorec.errors import InputError
from evorec.settings import DataSettings

UNCLICKED = "shown and not clicked"
# Orders are numbered from here and requests from 0, so that a purchase at the time of a request comes after it.
FIRST_ORDER = 2**31


@dataclass
class Interactions:
    """`rows` has "user" and "item" (places in the sorted ids) and "part" (the table that it came from).

    It may also have "time" (in seconds), "step" (an order without times), "order" (the number of the order or request,
    where `FIRST_ORDER` and 0 stand for none), "review", "rating", "quantity" and "spent" (both net of
    returns), "disliked", "tie" (an order for rows that share a time), and "held" (whether it is held out).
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


class Unchosen(NamedTuple):
    """Rows that are kept beside the choices, if the tables have any: ratings or clicks, and the lists of requests."""

    said: Interactions | None
    shown: pl.DataFrame | None


def read_cells(found: Interactions, tables: Sequence[Table], settings: DataSettings, alongside: int = 0) -> Unchosen:
    """Add times, orders and reviews to the rows, and drop returns, unclicked rows and rows without a time.

    The table at `alongside`, unless that is 0, was logged at the same time as the one before it.
    """
    parts = []
    for number, table in enumerate(tables):
        rows = found.rows.filter(pl.col("part") == number) if len(tables) > 1 else found.rows
        cells = table.cells if len(rows) == len(table.cells) else table.cells[rows["place"]]
        parts.append(_with_orders_whole(rows.drop("place").with_columns(**_read_part(table, cells, settings))))
    # A time orders rows only within their table, so a table without times need not lose its rows.
    timed = [bool("time" in part.columns and part["time"].count()) for part in parts]
    if alongside and timed[alongside - 1] and timed[alongside]:
        parts[alongside] = parts[alongside].with_columns(pl.col("part") - 1)
    found.rows = pl.concat(parts, how="diagonal_relaxed").rechunk()
    columns = set(found.rows.columns)
    if "order" in columns:
        found.rows = found.rows.with_columns(pl.col("order").fill_null(FIRST_ORDER))
    if "quantity" in columns:
        found.rows = net_of_returns(found.rows)
    if "returned" in columns:
        found.keep(~found.rows["returned"].fill_null(False), "returned (quantity of 0 or less)")
    has_time = pl.lit(True)
    if any(timed) and found.rows["time"].has_nulls():
        has_time = pl.col("time").is_not_null() | pl.col("part").is_in(np.flatnonzero(np.logical_not(timed)).tolist())
    elif not any(timed):
        found.rows = found.rows.drop("time", strict=False)

    keys, said, shown = ["user", "item", *found.order_columns], None, None
    by_clicks = "clicked" in columns and ("position" in columns or settings.min_rating is None)
    if (response := "clicked" if by_clicks else "rating") in columns and settings.rejections is not False:
        rows = found.rows.filter(pl.col(response).is_not_null(), has_time).select(*keys, rating=response)
        said = Interactions(found.user_ids, found.item_ids, rows)
    if "position" in columns:
        listed = found.rows.filter(has_time, pl.col("order").is_between(1, FIRST_ORDER - 1))
        shown = listed.select(*keys, "position", *columns & {"propensity"}, clicked=~pl.col("unclicked"))
    if "unclicked" in columns:
        found.keep(~found.rows["unclicked"].fill_null(False), UNCLICKED)
    if settings.min_rating is not None:
        if "rating" not in columns:
            raise _no_ratings(tables[0])
        is_click = pl.col("order") < FIRST_ORDER if "position" in columns else pl.lit(False)
        rating = found.rows.select(pl.col("rating").fill_null(pl.when(is_click).then(np.inf))).to_series()
        found.keep(rating.is_not_null(), "no rating")
    found.keep(found.rows.with_columns(kept=has_time)["kept"], "no time")
    found.rows = found.rows.drop("returned", "clicked", "unclicked", "position", "propensity", strict=False)
    return Unchosen(said, shown)


def _read_part(table: Table, cells: pl.DataFrame, settings: DataSettings) -> dict[str, pl.Series]:
    read = read_columns(table, cells, settings)
    if settings.min_rating is not None and not read.keys() & {"rating", "request"}:
        raise _no_ratings(table)
    if "clicked" in read:
        read["unclicked"] = read["clicked"].ne_missing(1)
    if "request" in read:
        read["order"] = read.pop("request")
    elif "order" in read:
        read["order"] += FIRST_ORDER
    return read


def _no_ratings(table: Table) -> InputError:
    return InputError(f"{table.name} has no ratings. Drop --min-rating, or name them with --columns rating=NAME.")


def _with_orders_whole(rows: pl.DataFrame) -> pl.DataFrame:
    """Every row of an order or a request takes its earliest time, since a till may log its lines minutes apart."""
    if "order" not in rows.columns or rows.is_empty():
        return rows
    orders = rows["order"].to_numpy() % FIRST_ORDER
    for name in {"step", "time"} & {*rows.columns}:
        values = rows[name].to_numpy()
        any_one = np.empty(orders.max() + 1, values.dtype)
        any_one[orders] = values
        if (any_one[orders] != values).any():
            earliest = pl.col(name).min().over("user", "order")
            rows = rows.with_columns(pl.when(pl.Series(orders > 0)).then(earliest).otherwise(name))
    return rows


def mark_dislikes(found: Interactions, least: float | None, *, infer: bool) -> list[str]:
    """Marks the rows that are rated below a like, and returns a note if the threshold was inferred."""
    if "rating" not in found.rows.columns:
        return []
    ratings, notes = found.rows["rating"], []
    found.rows = found.rows.drop("rating")
    if least is None and infer and ratings.count():
        if (scale := Scale.of(ratings, None)) is None or not (ratings >= scale.like).any():
            return ["The ratings fit no usual scale, or are counts, so every row is a like. --min-rating decides."]
        least = 1 if ratings.drop_nulls().is_in([0.0, 1.0]).all() else scale.like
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
    that is already held out is no repeat of the history.
    """
    pairs = _pairs(found)
    if "held" in found.rows.columns:
        pairs |= found.numbers("held").astype(np.uint64) << np.uint64(31)
    if not len(repeated := _repeated(pairs)):
        return
    pair, columns = pl.Series("pair", pairs), set(found.rows.columns)
    rivals = found.rows.with_row_index("place").with_columns(pair).filter(pair.is_in(pl.Series(repeated).implode()))
    at_once = ["pair", *found.order_columns]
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
