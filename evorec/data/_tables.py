"""A table whose columns are named by their roles."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import polars as pl

from evorec.data._columns import Roles, plain_name
from evorec.data._delimited import ROW
from evorec.data._json import LIST_MARK, as_text
from evorec.data._numbers import to_numbers
from evorec.data._times import to_seconds
from evorec.data._values import clean_ids, distinct, first_unread, present, to_flags, to_ids
from evorec.errors import InputError
from evorec.settings import DataSettings
from evorec.text import one_line

MAX_FIELD = 100_000  # characters
MAX_ROWS = 50_000_000  # where compression, or lists in cells, hide the size in bytes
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
    settings: DataSettings = field(default_factory=DataSettings)

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, roles: Roles | None = None) -> "Table":
        """Without `roles`, every column must bear the name of its own."""
        roles = roles or {column: column for column in frame.columns if column != ROW}
        numbers = frame[ROW] if ROW in frame.columns else pl.int_range(1, len(frame) + 1, eager=True)
        cells = {role: as_plain(frame[column]) for role, column in roles.items()}
        for role, text in ((role, column) for role, column in cells.items() if column.dtype == pl.String):
            if (text.str.len_bytes() > MAX_FIELD).any() and (too_long := text.str.len_chars() > MAX_FIELD).any():
                raise InputError(
                    f"Row {numbers.filter(too_long)[0]} of {name} has a value in {one_line(roles[role], 40)!r} past "
                    f"the limit of {MAX_FIELD:,} characters. Shorten it, or look for an unclosed quote."
                )
        taken = {column for role, column in roles.items() if role not in _ATTRIBUTES_TOO}
        others = {
            OTHER + one_line(column.name.partition(":token")[0].partition(":float")[0], 100): column
            for column in frame
            if column.name not in taken and _may_be_attribute(column)
        }
        return cls(name, pl.DataFrame({"row": numbers.cast(pl.UInt32), **cells, **others}), roles)

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """One after another. Other columns take the first spelling of their names."""
        if len(tables) == 1:
            return tables[0]
        spellings = {plain_name(name): OTHER + name for table in reversed(tables) for name in table.others}
        starts = [0, *accumulate(table.cells.select(pl.max("row")).item() or 0 for table in tables[:-1])]
        frames = [
            pl.DataFrame(
                {spellings[plain_name(c.name)] if c.name.startswith(OTHER) else c.name: c for c in table.cells}
            ).with_columns(pl.col("row") + start)
            for table, start in zip(tables, starts, strict=True)
        ]
        return cls(
            f"{tables[0].name} and {len(tables) - 1} more",
            pl.concat(frames, how="diagonal_relaxed"),
            {role: name for table in reversed(tables) for role, name in table.roles.items()},
            tuple(zip((table.name for table in tables), starts, strict=True)),
            tuple(note for table in tables for note in table.notes),
            tables[0].settings,
        )

    @property
    def others(self) -> dict[str, pl.Series]:
        return {column.name.removeprefix(OTHER): column for column in self.cells if column.name.startswith(OTHER)}

    def key(self, plain: str) -> str:
        """The key in `cells` of the column with that plain name; empty if there is none."""
        names = {OTHER + name: name for name in self.others} | self.roles
        return next((key for key, name in reversed(names.items()) if plain_name(name) == plain), "")

    def columns_note(self) -> str:
        return f"Columns of {self.name}: {', '.join(f'{role}={one_line(n, 40)}' for role, n in self.roles.items())}."

    def with_cells(self, cells: pl.DataFrame, *notes: str) -> "Table":
        return replace(self, cells=cells, notes=(*self.notes, *notes))

    def ids(self, role: str) -> pl.Series:
        """The column as clean text on one line; null where a cell is empty."""
        return to_ids(self.cells[role])

    def places(self, role: str, ids: Sequence[str] | pl.Series) -> pl.Series:
        """Each row's first place among `ids`; null where it has another id."""
        values, places = distinct(self.cells[role])
        known = pl.DataFrame({"id": ids}, {"id": pl.String}).with_row_index().drop_nulls().unique("id", keep="first")
        found = clean_ids(values).replace_strict(known["id"], known["index"], default=None, return_dtype=pl.UInt32)
        return found.gather(places)

    def numbers(self, role: str) -> pl.Series:
        return to_numbers(self.cells[role], self.settings.decimal_mark, self.quoting(role), _remedy(role))

    def amounts(self, role: str) -> pl.Series:
        """Numbers, or 1 and 0 for a column of words such as yes and no."""
        flags = to_flags(self.cells[role], numbers=False)
        return flags if first_unread(self.cells[role], flags) is None else self.numbers(role)

    def times(self) -> pl.Series:
        """In seconds. A date is joined to the time of day, if that has a column of its own."""
        times = self.cells["time"]
        if "clock" in self.cells.columns:
            date = pl.col("time").cast(pl.String).str.replace(r"[ T]00:00:00[.0]*$", "")
            clock = pl.col("clock").cast(pl.String).str.strip_chars()
            joins = clock.str.contains(r"^\d\d?:\d\d") & ~date.str.contains(r":|^[\d.]{1,7}$")
            date = date.str.strip_chars().str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}")
            times = self.cells.select(pl.when(joins).then(date + " " + clock).otherwise(date)).to_series()
        return to_seconds(times, self.quoting("time"), self.settings.date_order, self.settings.decimal_mark)

    def clicks(self) -> pl.Series:
        """1 or 0. Where only the clicks are marked, a blank is 0."""
        clicks = to_flags(self.cells["clicked"])
        if (place := first_unread(self.cells["clicked"], clicks)) is not None:
            raise InputError(f"{self.quoting('clicked')(place)}. Write 1 or 0, {_remedy('clicked')}.")
        return clicks if (clicks == 0).any() else clicks.fill_null(0)

    def filled(self, role: str, values: pl.Series) -> pl.Series:
        """The values that were read from a column, which must have one in every row."""
        if len(gaps := values.is_null().arg_true()):
            raise InputError(f"{self.where(gaps[0])} has no {role}. Fill it in, or delete the row.")
        return values

    def where(self, place: int) -> str:
        """The file and row of a place in `cells`, to begin a message with."""
        pieces, row = self.pieces or ((self.name, 0),), self.cells[place, "row"]
        name, start = pieces[bisect_left(pieces, row, key=lambda piece: piece[1]) - 1]
        return f"Row {row - start} of {name}"

    def quoting(self, role: str) -> Callable[[int], str]:
        """Begins a message on the cell at a place."""
        return lambda at: f"{self.where(at)} has the {role} {one_line(str(self.cells[at, role]), 40)!r}"


def as_plain(column: pl.Series) -> pl.Series:
    """The column as numbers, times or text."""
    if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime):
        return column
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        return LIST_MARK + column.list.eval(pl.element().cast(pl.String).fill_null("")).list.join(LIST_MARK)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(column.name, list(map(as_text, column.to_list())), pl.String)
    return column.cast(pl.String)


def holds_lists(column: pl.Series, *, separated: bool = False) -> bool:
    """Whether its first cells are lists, or lists written in brackets; with `separated`, bare ones count too."""
    if (text := as_plain(column.head(1000))).dtype != pl.String:
        return False
    if text.str.starts_with(LIST_MARK).any():
        return True
    text = present(text).drop_nulls()
    several = text.str.contains(r"[^\s|;,][\s|;,]+[^\s|;,]")
    return several.any() and (
        text.str.contains(r"(?s)^[\[{].*[\]}]$").all() or (separated and 2 * several.sum() > len(text))
    )


def _remedy(role: str) -> str:
    return f"leave the cell empty, or name another column with --columns {role}=NAME"


def _may_be_attribute(column: pl.Series) -> bool:
    is_plain = not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary, pl.Duration)
    is_plain = is_plain and not str(column[0] if len(column) else "").startswith(LIST_MARK)
    return is_plain and column.name[:1] not in ("", "\0") and column.null_count() < len(column)
