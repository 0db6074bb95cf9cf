"""A table's cells as numbers: times, orders, ratings, clicks, places in a list, and money."""

import polars as pl

from evorec.data._numbers import holds_numbers
from evorec.data._tables import Table
from evorec.data._values import clean_ids, distinct
from evorec.errors import InputError
from evorec.settings import DataSettings


def read_columns(table: Table, cells: pl.DataFrame, settings: DataSettings) -> dict[str, pl.Series]:
    """Whichever columns these rows of the table have. Orders and requests are numbered from 1, and a blank is 0."""
    roles, table = set(cells.columns), table.with_cells(cells)
    amounts = roles & {"returned", "quantity", "spent"} if "returned" in roles else set()
    read = {role: cells[role] for role in sorted(amounts)}
    if settings.row_order or "sequence" in roles:
        read["step"] = cells["row"] if settings.row_order else table.numbers("sequence").rank("dense")
    if "review" in roles:
        read["review"] = cells["review"].cast(pl.String)
    if "time" in roles:
        read["time"] = table.times()
    if "rating" in roles and (settings.min_rating is not None or holds_numbers(cells["rating"])):
        read["rating"] = table.numbers("rating")
    if "clicked" in roles:
        read["clicked"] = table.clicks()
    if "request" in roles:
        if "clicked" not in roles:
            raise InputError(f"{table.name} names requests and no clicks. Name those with --columns clicked=NAME.")
        read["request"] = _ranks(cells["request"])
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
        read["order"] = _ranks(cells["order"])
    return read


def _ranks(ids: pl.Series) -> pl.Series:
    """In the order in which ids are given out: A9 before A10."""
    values, places = distinct(ids)
    text = pl.col("id")
    ranks = pl.when(text.is_not_null()).then(pl.struct(text.str.len_bytes().alias("length"), text).rank("dense"))
    return pl.DataFrame({"id": clean_ids(values)}).select(ranks.fill_null(0)).to_series().gather(places)
