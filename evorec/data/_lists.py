"""Lists held in one row: what a user was shown, their earlier clicks, or a basket."""

from dataclasses import replace

import polars as pl

from evorec.data._json import LIST_MARK
from evorec.data._log import Log
from evorec.data._tables import MAX_ROWS, Table, holds_lists
from evorec.data._values import to_ids
from evorec.errors import InputError

_OF_THE_ROW = ("row", "user", "time", "clock", "sequence", "order", "request", "event", "status", "recommender")
_LABEL = "-[01]$"  # MIND writes N1-1 for a click


def unlist(log: Log) -> None:
    """Give each of the log's rows one item."""
    earlier = [_earlier_clicks(table) for table in (*log.interactions, *log.impressions) if "history" in table.roles]
    log.interactions = [*earlier, *map(one_item_a_row, log.interactions)]
    log.impressions = list(map(one_item_a_row, log.impressions))


def one_item_a_row(table: Table) -> Table:
    """Lists with clicks become impressions, and any others baskets. Lists of the same lengths are read alongside."""
    if "shown" not in table.roles and not holds_lists(table.cells["item"]):
        return table
    listed = "shown" if "shown" in table.roles else "item"
    cells, items = table.cells, _split(table.cells[listed])
    if (count := (lengths := items.list.len()).sum()) > MAX_ROWS:
        raise InputError(f"{table.name} lists {count:,} items, past the limit of {MAX_ROWS:,}. Pass a part.")
    lists = {"item": items, "position": pl.int_ranges(1, lengths + 1, eager=True)}
    for role in [name for name in cells.columns if name not in (listed, "item", "clicked", "history", "user")]:
        if holds_lists(cells[role]) and (values := _split(cells[role])).list.len().eq(lengths).all():
            lists[role] = values
    rows = cells.select(pl.selectors.by_name(*_OF_THE_ROW, require_all=False) | pl.selectors.starts_with("+"))
    rows = rows.with_columns(**lists).with_row_index("list").filter(lengths > 0).explode(*lists)
    roles = {role: name for role, name in table.roles.items() if role in rows.columns} | {"item": table.roles[listed]}
    if "clicked" in table.roles:
        rows = rows.with_columns(clicked=_clicks(table, rows, lengths))
    elif (is_labelled := rows["item"].str.contains(_LABEL)).all() and len(rows):
        rows = rows.with_columns(item=pl.col("item").str.head(-2), clicked=pl.col("item").str.ends_with("1"))
    elif listed == "shown":
        raise InputError(
            f"{table.where(rows.filter(~is_labelled)[0, 'list'] if len(rows) else 0)} does not say which of its "
            "items were clicked. Pass --columns clicked=NAME, or shown= to ignore the lists. MIND's test set has no "
            "clicks, so pass its train or dev set."
        )
    if "clicked" in rows.columns:
        roles.setdefault("request", "the row")
        rows = rows.with_columns(request="request" if "request" in rows.columns else "list")
    elif not {"time", "order", "sequence"} & {*rows.columns}:
        rows = rows.with_columns(sequence=pl.int_range(pl.len()))
    return replace(table, cells=rows.drop("list"), roles=roles)


def _earlier_clicks(table: Table) -> Table:
    """The history of each user's first row, which alone is known to list no click of a later one."""
    when = table.times() if "time" in table.roles else table.cells["row"]
    firsts = table.cells.with_columns(when=when).sort("when", "row", nulls_last=True)
    firsts = firsts.unique("user", keep="first", maintain_order=True)
    rows = firsts.select("row", "user", item=_split(firsts["history"])).explode("item").drop_nulls("item")
    return replace(table, cells=rows.with_row_index("sequence"), roles={}, notes=())


def _clicks(table: Table, rows: pl.DataFrame, lengths: pl.Series) -> pl.Series:
    """From a flag for each item, or from the ids of those that were clicked."""
    clicks = _split(table.cells["clicked"])
    is_flag = clicks.explode().drop_nulls().str.contains(r"(?i)^([01](\.0)?|true|false)$")
    if is_flag.all() and clicks.list.len().eq(lengths).all():
        return clicks.filter(lengths > 0).explode()
    clicked = clicks.to_frame("item").with_row_index("list").explode("item")
    clicked, shown = (each.select("list", item=to_ids(each["item"])) for each in (clicked, rows))
    clicked = clicked.drop_nulls().unique().with_columns(clicked=True)
    found = shown.join(clicked, on=["list", "item"], how="left", maintain_order="left")["clicked"].fill_null(False)
    if 2 * found.sum() <= len(clicked) or (is_flag.all() and not found.all() and clicks.list.len().max() == 1):
        raise InputError(
            f"The clicks of {table.name} do not name items of their rows' lists. Pass --columns clicked=NAME for a "
            "column that holds the clicked ids, or a 1 or 0 for each item."
        )
    return found


def _split(column: pl.Series) -> pl.Series:
    """Each cell as a list of text. One separator holds for the column."""
    text = column.cast(pl.String).fill_null("")
    if text.str.starts_with(LIST_MARK).any():
        return (
            text.str.replace(f"^{LIST_MARK}$", "")
            .str.extract_all(f"{LIST_MARK}[^{LIST_MARK}]*")
            .list.eval(pl.element().str.slice(1))
        )
    mark = next((mark for mark in "|;," if text.str.contains(mark, literal=True).any()), r"\s")
    entries = text.str.strip_chars("[]{} ").str.extract_all(rf"""\s*("[^"]*"|'[^']*'|[^{mark}]+)""")
    return entries.list.eval(pl.element().str.strip_chars().str.strip_chars("'\""))
