"""Any file or data frame as a table whose columns are named by their roles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from evorec.data._columns import Columns, Roles, missing_columns
from evorec.data._delimited import ROW, read_delimited
from evorec.data._files import File
from evorec.data._json import LIST_MARK, as_text, read_json
from evorec.errors import InputError
from evorec.text import one_line

MAX_FIELD = 100_000  # characters
MAX_PARQUET_ROWS = 50_000_000  # its compression hides the size in bytes
_SPREADSHEETS = (".xlsx", ".xls", ".xlsm", ".ods")


@dataclass(frozen=True)
class Table:
    """`cells` has a column for each of `roles`, and "row", which numbers the rows for messages."""

    name: str
    cells: pl.DataFrame
    roles: Roles

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, roles: Roles | None = None) -> "Table":
        """The columns that `roles` names; by default all, which must then bear their roles' names."""
        roles = roles or {column: column for column in frame.columns if column != ROW}
        numbers = frame[ROW] if ROW in frame.columns else pl.int_range(1, len(frame) + 1, eager=True)
        cells = {role: _plain(name, frame[column], numbers) for role, column in roles.items()}
        return cls(name, pl.DataFrame({"row": numbers.cast(pl.UInt32), **cells}), roles)


@dataclass(frozen=True)
class TableReader:
    """Reads tables of interactions, or of items, under one run's `--columns` and `--encoding`."""

    columns: Columns
    given_encoding: str | None

    @property
    def encoding(self) -> str:
        return self.given_encoding or "utf-8"

    def read(self, file: File, *, of_items: bool = False) -> Table:
        return self.label(str(file), self.read_unlabelled(file, of_items=of_items), of_items=of_items)

    def read_unlabelled(self, file: File, *, of_items: bool) -> pl.DataFrame:
        if file.suffix in _SPREADSHEETS:
            raise InputError(f"{file} is a spreadsheet. Save its sheet as CSV and pass that.")
        try:
            if file.peek(4) == b"PAR1" or file.suffix == ".parquet":
                return self._read_parquet(file, of_items)
            content = file.read_utf8(self.encoding)
            start = content[:4096].lstrip()
            if start.startswith((b"{", b"[{")) or file.suffix in (".json", ".jsonl", ".ndjson"):
                return read_json(content, str(file), self.columns.may_use)
            headless = self.columns.by_position and not of_items
            return read_delimited(content, str(file), None if headless else self.matcher(of_items))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"Cannot read {file}: {one_line(str(error), 160)}. Export it again.") from None

    def from_frame(self, name: str, frame: Any, *, of_items: bool = False) -> Table:
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, pl.DataFrame):
            if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
                raise InputError(f"{name} is a {type(frame).__name__}. Pass a pandas or polars data frame.")
            frame = _from_pandas(frame, self.columns.may_use)
        return self.label(name, frame, of_items=of_items)

    def label(self, name: str, frame: pl.DataFrame, *, of_items: bool = False) -> Table:
        names = [column for column in frame.columns if not column.startswith("\0")]
        roles = self.matcher(of_items)(names)
        if roles is None:
            raise missing_columns(name, names, of_items=of_items)
        self.columns.mark_seen(names, roles)
        return Table.of(name, frame, roles)

    def matcher(self, of_items: bool) -> Callable[[Sequence[str]], Roles | None]:
        return self.columns.of_items if of_items else self.columns.of_interactions

    def _read_parquet(self, file: File, of_items: bool) -> pl.DataFrame:
        scan = pl.scan_parquet(file.read_bytes())
        roles = self.matcher(of_items)(scan.collect_schema().names())
        if roles is None:
            return scan.head(0).collect()
        rows = scan.select(pl.len()).collect().item()
        if rows > MAX_PARQUET_ROWS:
            raise InputError(f"{file} has {rows:,} rows, past the limit of {MAX_PARQUET_ROWS:,}. Pass a part.")
        return scan.select(pl.selectors.by_name(*set(roles.values()))).collect()


def _plain(table: str, column: pl.Series, numbers: pl.Series) -> pl.Series:
    """The column as numbers, times or text of a bounded length."""
    if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime):
        return column
    if column.dtype == pl.List(pl.String):
        column = LIST_MARK + column.list.join(LIST_MARK)
    elif column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        column = pl.Series(column.name, list(map(as_text, column.to_list())), pl.String)
    column = column.cast(pl.String)
    if (column.str.len_bytes() > MAX_FIELD).any() and (too_long := column.str.len_chars() > MAX_FIELD).any():
        raise InputError(
            f"Row {numbers.filter(too_long)[0]} of {table} has a value in {one_line(column.name, 40)!r} past "
            f"the limit of {MAX_FIELD:,} characters. Shorten it, or look for an unclosed quote."
        )
    return column


def _from_pandas(frame: Any, may_use: Callable[[str], bool]) -> pl.DataFrame:
    """Column by column, since polars' own conversion needs pyarrow."""
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = {}
    for label, values in (frame.reset_index(levels) if levels else frame).items():
        name = str(label)
        if not may_use(name):
            columns[name] = pl.repeat(None, len(frame), eager=True)
        elif values.dtype.kind == "M":
            columns[name] = pl.Series(values.to_numpy("datetime64[us]"))
        elif values.dtype.kind in "iuf" and not hasattr(values.dtype, "na_value"):
            columns[name] = pl.Series(values.to_numpy(), nan_to_null=True)
        else:
            cells = values.astype(object).where(values.notna(), None).tolist()
            columns[name] = pl.Series([_cell_text(cell) for cell in cells], dtype=pl.String)
    return pl.DataFrame(columns)


def _cell_text(cell: Any) -> str | None:
    if isinstance(cell, str) and cell.isascii():
        return cell
    return as_text(cell.tolist() if hasattr(cell, "tolist") else cell)
