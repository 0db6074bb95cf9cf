"""The tables' cells as numbers: times, orders, ratings, clicks, places in a list, and money."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evorec.data._interactions import FIRST_ORDER, Interactions
from evorec.data._numbers import holds_numbers
from evorec.data._spending import net_of_returns
from evorec.data._tables import Table
from evorec.data._values import clean_ids, distinct
from evorec.errors import InputError
from evorec.settings import DataSettings

UNCLICKED = "shown and not clicked"


def read_cells(
    found: Interactions, tables: Sequence[Table], settings: DataSettings, alongside: int
) -> tuple[Interactions | None, pl.DataFrame | None]:
    """Add times, orders and reviews to the rows, and drop returns, unclicked rows and rows without a time.

    Returns what is kept beside the choices, if the tables have any: ratings or clicks, and the lists of requests.
    The table at `alongside`, unless that is 0, was logged at the same time as the one before it.
    """
    parts = []
    for number, table in enumerate(tables):
        rows = found.rows.filter(pl.col("part") == number) if len(tables) > 1 else found.rows
        cells = table.cells if len(rows) == len(table.cells) else table.cells[rows["place"]]
        parts.append(
            _with_orders_whole(rows.drop("place").with_columns(**_read_part(table.with_cells(cells), settings)))
        )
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
    return said, shown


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


def _read_part(table: Table, settings: DataSettings) -> dict[str, pl.Series]:
    """Whichever columns the table has."""
    cells, roles = table.cells, set(table.cells.columns)
    read = {role: cells[role] for role in ("quantity", "returned", "spent") if {role, "returned"} <= roles}
    if settings.row_order or "sequence" in roles:
        read["step"] = cells["row"] if settings.row_order else table.numbers("sequence").rank("dense")
    if "review" in roles:
        read["review"] = cells["review"].cast(pl.String)
    if "time" in roles:
        read["time"] = table.times()
    if "rating" in roles and (settings.min_rating is not None or holds_numbers(cells["rating"])):
        read["rating"] = table.numbers("rating")
    elif settings.min_rating is not None and "request" not in roles:
        raise _no_ratings(table)
    if "clicked" in roles:
        read["clicked"] = table.clicks()
        read["unclicked"] = read["clicked"].ne_missing(1)
    if "request" in roles:
        if "clicked" not in roles:
            raise InputError(f"{table.name} names requests and no clicks. Name those with --columns clicked=NAME.")
        read["order"] = _ranks(cells["request"])
        unknown = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
        read["position"] = table.numbers("position") if "position" in roles else unknown
        if "propensity" in roles:
            read["propensity"] = chances = table.numbers("propensity")
            if len(wrong := ((chances <= 0) | (chances > 1)).arg_true()):
                raise InputError(
                    f"{table.quoting('propensity')(wrong[0])}. Write the chance that its place was looked at, above 0 "
                    "and at most 1, or ignore the column with --columns propensity=."
                )
    elif "order" in roles:
        read["order"] = _ranks(cells["order"]) + FIRST_ORDER
    return read


def _ranks(ids: pl.Series) -> pl.Series:
    """From 1, in the order in which ids are given out: A9 before A10. A blank is 0."""
    values, places = distinct(ids)
    text = pl.col("id")
    ranks = pl.when(text.is_not_null()).then(pl.struct(text.str.len_bytes().alias("length"), text).rank("dense"))
    return pl.DataFrame({"id": clean_ids(values)}).select(ranks.fill_null(0)).to_series().gather(places)
