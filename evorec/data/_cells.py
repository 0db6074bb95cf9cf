"""A table's cells as numbers: times, orders, ratings, clicks, places in a list, and money."""

import polars as pl

from evorec.data._numbers import holds_numbers, to_numbers
from evorec.data._tables import Table
from evorec.data._times import to_seconds
from evorec.data._values import clean_ids, distinct, first_unread, to_flags
from evorec.errors import InputError
from evorec.settings import DataSettings


def read_columns(table: Table, cells: pl.DataFrame, settings: DataSettings) -> dict[str, pl.Series]:
    """Whichever columns these rows of the table have. Orders and requests are numbered from 1, and a blank is 0."""
    roles = set(cells.columns)
    amounts = roles & {"returned", "quantity", "spent"} if "returned" in roles else set()
    read = {role: cells[role] for role in sorted(amounts)}
    if settings.row_order or "sequence" in roles:
        read["step"] = cells["row"] if settings.row_order else read_numbers(table, cells, "sequence").rank("dense")
    if "review" in roles:
        read["review"] = cells["review"].cast(pl.String)
    if "time" in roles:
        read["time"] = read_times(table, cells, settings)
    if "rating" in roles and (settings.min_rating is not None or holds_numbers(cells["rating"])):
        read["rating"] = read_ratings(table, cells)
    if "clicked" in roles:
        read["clicked"] = read_clicks(table, cells)
    if "request" in roles:
        if "clicked" not in roles:
            raise InputError(f"{table.name} names requests and no clicks. Name those with --columns clicked=NAME.")
        read["request"] = _ranks(cells["request"])
        unknown = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
        read["position"] = read_numbers(table, cells, "position") if "position" in roles else unknown
        if "propensity" in roles:
            read["propensity"] = _read_propensities(table, cells)
    elif "order" in roles:
        read["order"] = _ranks(cells["order"])
    return read


def read_numbers(table: Table, cells: pl.DataFrame, role: str) -> pl.Series:
    return to_numbers(cells[role], table.decimal_mark, table.quoting(cells, role), _remedy(role))


def read_ratings(table: Table, cells: pl.DataFrame) -> pl.Series:
    return read_numbers(table, cells, "rating")


def read_clicks(table: Table, cells: pl.DataFrame) -> pl.Series:
    """1 or 0. Where only the clicks are marked, a blank is 0."""
    clicks = to_flags(cells["clicked"])
    if (place := first_unread(cells["clicked"], clicks)) is not None:
        raise InputError(f"{table.quoting(cells, 'clicked')(place)}. Write 1 or 0, {_remedy('clicked')}.")
    return clicks if (clicks == 0).any() else clicks.fill_null(0)


def read_times(table: Table, cells: pl.DataFrame, settings: DataSettings) -> pl.Series:
    """A date is joined to the time of day, if that has a column of its own."""
    if "clock" in cells.columns and cells["time"].dtype in (pl.String, pl.Date):
        date, clock = pl.col("time").cast(pl.String), pl.col("clock").cast(pl.String).str.strip_chars()
        joins = clock.str.contains(r"^\d\d?:\d\d") & ~date.str.contains(":")
        cells = cells.with_columns(time=pl.when(joins).then(date.str.strip_chars() + " " + clock).otherwise(date))
    return to_seconds(cells["time"], table.quoting(cells, "time"), settings.date_order, table.decimal_mark)


def _read_propensities(table: Table, cells: pl.DataFrame) -> pl.Series:
    chances = read_numbers(table, cells, "propensity")
    if len(wrong := ((chances <= 0) | (chances > 1)).arg_true()):
        raise InputError(
            f"{table.quoting(cells, 'propensity')(wrong[0])}. Write the chance that its place was looked at, above 0 "
            "and at most 1, or ignore the column with --columns propensity=."
        )
    return chances


def _remedy(role: str) -> str:
    return f"leave the cell empty, or name another column with --columns {role}=NAME"


def _ranks(ids: pl.Series) -> pl.Series:
    """In the order in which ids are given out: A9 before A10."""
    values, places = distinct(ids)
    text = pl.col("id")
    ranks = pl.when(text.is_not_null()).then(pl.struct(text.str.len_bytes().alias("length"), text).rank("dense"))
    return pl.DataFrame({"id": clean_ids(values)}).select(ranks.fill_null(0)).to_series().gather(places)
