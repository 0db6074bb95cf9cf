"""MIND's layout (Wu et al., 2020): a row for each list of news shown, with the reader's earlier clicks."""

import re

import polars as pl

from evorec.data._delimited import ROW, find_header, read_cells
from evorec.data._files import File, Source
from evorec.data._json import LIST_MARK
from evorec.data._log import Log
from evorec.data._reader import MAX_ROWS, TableReader
from evorec.data._tables import Table
from evorec.data._times import to_seconds
from evorec.errors import InputError
from evorec.settings import DateOrder
from evorec.text import one_line

_BEHAVIORS = ("request", "user", "time", "history", "shown")
_NEWS = ("item", "category", "subcategory", "title", "abstract", "url")
_BEHAVIOR = re.compile(  # an id, a user, a time, a history and the list shown
    rb"^[^\t,;\n]+([\t,;])[^\t,;\n]+\1[^\t,;\n]+:\d\d[^\t,;\n]*\1[^\t,;\n]*\1"
    rb'"?(\w+-[01]( \w+-[01])+|N\d+( N\d+)+)[" ]*\1?$',
    re.MULTILINE,
)


def is_behaviors(file: File, reader: TableReader) -> bool:
    if reader.columns.first_release or file.suffix not in (".tsv", ".txt", ".csv") or reader.columns.given("user"):
        return False
    return bool(_BEHAVIOR.search(file.peek().replace(b"\0", b"").replace(b"\r", b"\n")))


def read_mind(source: Source, files: list[File], reader: TableReader) -> Log:
    table = Table.stacked([_read_behaviors(file, reader) for file in files])
    order: DateOrder = reader.date_order or "mdy"
    rows = table.cells.with_columns(
        time=to_seconds(table.cells["time"], table.quoting(table.cells, "time"), order, None)
    )
    # Only a user's first row is sure to list no click of a later one.
    earlier = (
        rows.sort("time", "request", nulls_last=True)
        .unique("user", keep="first", maintain_order=True)
        .select("row", "user", item=pl.col("history").str.extract_all(r"\S+"))
        .explode("item")
        .drop_nulls("item")
        .with_row_index("sequence")
    )
    lists = rows.select("row", "request", "user", "time", entry=pl.col("shown").str.extract_all(r"\S+"))
    if (count := lists["entry"].list.len().sum()) > MAX_ROWS:
        raise InputError(f"{table.name} shows {count:,} items, past the limit of {MAX_ROWS:,}. Pass a part.")
    entry = pl.col("entry")
    lists = lists.with_columns(position=pl.int_ranges(1, entry.list.len() + 1))
    shown = lists.explode("entry", "position").drop_nulls("entry")
    if len(bare := shown.filter(~(entry.str.ends_with("-0") | entry.str.ends_with("-1"))).head(1)):
        raise InputError(
            f"{table.where(bare[0, 'row'])} does not say whether {one_line(bare[0, 'entry'], 40)} was clicked. "
            "Write N1-1 or N1-0; MIND's test set has no such labels, so pass its train or dev set."
        )
    shown = shown.with_columns(item=entry.str.head(-2), clicked=entry.str.ends_with("1"))
    tables = [Table(table.name, cells, {}, table.pieces) for cells in (earlier, shown.drop("entry"))]
    items = [read_news(source.files["news.tsv"], reader)] if "news.tsv" in source.files else []
    return Log(source.name, tables, items, notes=[f"{table.name} is read in MIND's layout."])


def read_news(file: File, reader: TableReader) -> Table:
    content = file.read_utf8(reader.encoding)
    if find_header(content, lambda names: reader.columns.roles(names, "items")).lines or reader.columns.by_position(
        "items"
    ):
        return reader.read(file, "items")
    cells = read_cells(content, str(file), "\t", (*_NEWS, "\0title entities", "\0abstract entities"), quoted=False)
    categories = LIST_MARK + pl.concat_str("category", "subcategory", separator=LIST_MARK, ignore_nulls=True)
    roles = {role: role for role in ("item", "title", "categories")}
    return Table.of(str(file), cells.select(ROW, *_NEWS, categories=categories), roles)


def _read_behaviors(file: File, reader: TableReader) -> Table:
    content = file.read_utf8(reader.encoding)
    header = find_header(content, lambda names: len(names) >= len(_BEHAVIORS) and names[3].lower() == "history")
    return Table.of(
        str(file), read_cells(content, str(file), header.separator, _BEHAVIORS, skip_lines=header.lines or 0)
    )
