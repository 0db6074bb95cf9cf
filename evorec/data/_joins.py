"""Columns that the interactions take from other tables."""

from collections.abc import Iterable
from dataclasses import replace

from evorec.data._columns import ITEMS, USERS, Columns
from evorec.data._log import Log
from evorec.data._tables import OTHER, Table
from evorec.data._values import coded
from evorec.text import one_line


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
