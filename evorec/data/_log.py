"""The form that every layout is read into, and the joins between its tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from evorec.data._columns import ITEMS, USERS, Columns
from evorec.data._numbers import holds_numbers
from evorec.data._tables import OTHER, Table
from evorec.data._values import clean_ids, coded, distinct
from evorec.text import one_line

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


def joined(table: Table, key: str, other: Table, other_key: str, taken: Iterable[str]) -> Table:
    """The table with the `taken` columns of the other's first row that has the same key."""
    found = other.cells[list(taken)][table.places(key, other.ids(other_key))]
    roles = {role: other.roles[role] for role in found.columns if role in other.roles}
    note = f"{table.name} is joined to {other.name} on {one_line(table.roles.get(key, key.removeprefix(OTHER)), 40)}."
    return replace(table.with_cells(table.cells.with_columns(found), *other.notes, note), roles=table.roles | roles)


def _with_given_ids(table: Table, side: str, described: Table, columns: Columns) -> Table:
    """Where `--columns` names an id that only the table of users or items has, the interactions are renamed by it."""
    kind = USERS if side == "user" else ITEMS
    if not columns.is_given(side, described.roles[side], kind) or columns.is_given(side, table.roles.get(side, "")):
        return table
    if not (key := described.key(columns.id_names.get(side, "")) or described.key("id")):
        return table
    direct, by_key = (table.places(side, described.ids(each)).count() for each in (side, key))
    is_same_name = key != described.key("id")
    return joined(table, side, described, key, [side]) if key != side and (is_same_name or by_key > direct) else table


def connected(table: Table, log: Log, columns: Columns) -> Table:
    """Interactions with the ids that `--columns` asks for. Lines with only a quantity cost what their items do."""
    for side, described in (("user", log.users), ("item", log.items)):
        table = _with_given_ids(table, side, described[0], columns) if described else table
    if table.roles.keys() & {"title", "categories", "event", "quantity"}:
        table = table.with_cells(table.cells.with_columns(item=coded(table.cells["item"])))
    is_unpriced = "quantity" in table.roles and not table.roles.keys() & {"price", "spent"}
    if is_unpriced and log.items and "price" in log.items[0].roles:
        return joined(table, "item", log.items[0], "item", ["price"])
    return table
