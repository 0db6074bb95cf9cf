"""The form that every layout is read into, before it is ordered and filtered."""

from dataclasses import dataclass, field

import polars as pl

from evorec.data._numbers import holds_numbers
from evorec.data._tables import Table
from evorec.data._values import clean_ids, distinct

_OF_ORDERS_OR_EVENTS = {"order", "quantity", "event", "request"}


@dataclass
class Log:
    """Tables of interactions, of items and of users.

    A row of a later table of `interactions` comes after every row of an earlier one, as in a ready split. Within a
    table, rows are ordered by their "sequence", "time" and "order" columns. `impressions` were logged alongside the
    last table, and their times say where they fall among its rows.
    """

    name: str
    interactions: list[Table]
    items: list[Table] = field(default_factory=list)
    users: list[Table] = field(default_factory=list)
    impressions: list[Table] = field(default_factory=list)
    negatives: dict[str, list[str]] = field(default_factory=dict)  # fixed by the files, by user id
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_prepared: bool = False  # whether a paper's preparation has already left each item once in a history

    @property
    def is_ratings(self) -> bool:
        """Whether a user and an item that meet again are a correction, where in orders and events they are a repeat."""
        return self.is_prepared or all(
            "rating" in table.cells.columns
            and holds_numbers(table.cells["rating"])
            and not _OF_ORDERS_OR_EVENTS & {*table.roles}
            for table in self.interactions
        )

    @property
    def money_columns(self) -> set[str]:
        """The files' names for the unit price and the line total, whose worth on a row is its "spent"."""
        tables = (table for table in self.interactions if "spent" in table.cells.columns)
        return {table.roles[role] for table in tables for role in ("price", "spent") if role in table.roles}

    def listed_items(self) -> pl.Series:
        """The sorted ids in the tables of items, whether or not anyone chose them."""
        ids = [clean_ids(distinct(table.cells["item"])[0]) for table in self.items]
        return pl.concat([pl.Series(dtype=pl.String), *ids]).drop_nulls().unique().sort()
