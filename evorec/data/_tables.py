"""A table whose columns are named by their roles."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import polars as pl

from evorec.data._columns import Roles, plain_name
from evorec.data._delimited import ROW
from evorec.data._json import LIST_MARK, as_text
from evorec.data._numbers import DecimalMark, to_numbers
from evorec.data._values import clean_ids, distinct
from evorec.errors import InputError
from evorec.text import one_line

MAX_FIELD = 100_000  # characters
OTHER = "+"  # precedes the name of a column that plays no role
_ATTRIBUTES_TOO = ("price", "spent", "status")


@dataclass(frozen=True)
class Table:
    """`cells` has a column for each of `roles`, the other columns, and "row", which numbers the rows for messages.

    In a table made of several files, `pieces` holds each one's name and the number that its rows start after.
    """

    name: str
    cells: pl.DataFrame
    roles: Roles
    pieces: tuple[tuple[str, int], ...] = ()
    notes: tuple[str, ...] = ()
    decimal_mark: DecimalMark | None = None

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, roles: Roles | None = None) -> "Table":
        """Without `roles`, every column must bear the name of its own."""
        roles = roles or {column: column for column in frame.columns if column != ROW}
        numbers = frame[ROW] if ROW in frame.columns else pl.int_range(1, len(frame) + 1, eager=True)
        cells = {role: _plain(name, frame[column], numbers) for role, column in roles.items()}
        taken = {column for role, column in roles.items() if role not in _ATTRIBUTES_TOO}
        others = {
            OTHER + _attribute_name(column.name): column
            for column in frame
            if column.name not in taken and _may_be_attribute(column)
        }
        return cls(name, pl.DataFrame({"row": numbers.cast(pl.UInt32), **cells, **others}), roles)

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """One after another. Other columns take the first spelling of their names."""
        if len(tables) == 1:
            return tables[0]
        spellings = {plain_name(name): name for table in reversed(tables) for name in table.others}
        starts = [0, *accumulate(table.cells.select(pl.max("row")).item() or 0 for table in tables[:-1])]
        frames = [
            pl.DataFrame(
                {role: table.cells[role] for role in table.cells.columns if not role.startswith(OTHER)}
                | {OTHER + spellings[plain_name(name)]: column for name, column in table.others.items()}
            ).with_columns(pl.col("row") + start)
            for table, start in zip(tables, starts, strict=True)
        ]
        return cls(
            f"{tables[0].name} and {len(tables) - 1} more",
            pl.concat(frames, how="diagonal_relaxed"),
            {role: name for table in reversed(tables) for role, name in table.roles.items()},
            tuple(zip((table.name for table in tables), starts, strict=True)),
            tuple(note for table in tables for note in table.notes),
            tables[0].decimal_mark,
        )

    @property
    def others(self) -> dict[str, pl.Series]:
        return {column.name.removeprefix(OTHER): column for column in self.cells if column.name.startswith(OTHER)}

    def with_cells(self, cells: pl.DataFrame, *notes: str) -> "Table":
        return replace(self, cells=cells, notes=(*self.notes, *notes))

    def ids(self, role: str) -> pl.Series:
        """The column as clean text on one line; null where a cell is empty."""
        values, places = distinct(self.cells[role])
        return clean_ids(values).gather(places)

    def places(self, role: str, ids: Sequence[str]) -> pl.Series:
        """Each row's place among `ids`; null where it has another id."""
        values, places = distinct(self.cells[role])
        return clean_ids(values).cast(pl.Enum(ids), strict=False).to_physical().cast(pl.UInt32).gather(places)

    def numbers(self, role: str) -> pl.Series:
        remedy = f"leave the cell empty, or name another column with --columns {role}=NAME"
        return to_numbers(self.cells[role], self.decimal_mark, self.quoting(self.cells, role), remedy)

    def filled(self, role: str, values: pl.Series) -> pl.Series:
        """The values that were read from a column, which must have one in every row."""
        if len(gaps := values.is_null().arg_true()):
            raise InputError(f"{self.where(self.cells[gaps[0], 'row'])} has no {role}. Fill it in, or delete the row.")
        return values

    def where(self, row: int) -> str:
        """The row's place, to begin a message with."""
        pieces = self.pieces or ((self.name, 0),)
        name, start = pieces[bisect_left(pieces, row, key=lambda piece: piece[1]) - 1]
        return f"Row {row - start} of {name}"

    def quoting(self, cells: pl.DataFrame, role: str) -> Callable[[int], str]:
        """Begins a message on the cell at a place among these rows."""
        return lambda at: f"{self.where(cells[at, 'row'])} has the {role} {one_line(str(cells[at, role]), 40)!r}"


def _attribute_name(column: str) -> str:
    name, colon, kind = column.rpartition(":")
    return one_line(name if colon and kind.startswith(("token", "float")) else column, 100)


def _may_be_attribute(column: pl.Series) -> bool:
    is_plain = not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary, pl.Duration)
    return is_plain and column.name[:1] not in ("", "\0") and column.null_count() < len(column)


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
