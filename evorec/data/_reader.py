"""Any file or data frame as a `Table`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from evorec.data._columns import Columns, Kind, Roles, missing_columns, plain_name
from evorec.data._delimited import IsHeader, find_header, read_delimited
from evorec.data._files import File
from evorec.data._json import as_text, first_keys, read_json
from evorec.data._numbers import DecimalMark
from evorec.data._tables import Table
from evorec.data._values import present
from evorec.data._workbooks import WORKBOOKS, read_workbook, sheet_table
from evorec.errors import InputError
from evorec.settings import DataSettings, DateOrder
from evorec.text import one_line

MAX_ROWS = 50_000_000  # where compression, or lists in cells, hide the size in bytes
_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class TableReader:
    """Reads tables under one run's settings."""

    columns: Columns
    given_encoding: str | None = None
    row_order: bool | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    _workbooks: dict[File, dict[str, pl.DataFrame]] = field(default_factory=dict)
    _documents: dict[File, pl.DataFrame] = field(default_factory=dict)  # JSON that was read whole for its keys

    @classmethod
    def under(cls, settings: DataSettings, *, first_release: bool = False) -> "TableReader":
        columns = Columns(settings.columns, settings.item_columns, first_release=first_release)
        return cls(columns, settings.encoding, settings.row_order, settings.date_order, settings.decimal_mark)

    @property
    def encoding(self) -> str:
        return self.given_encoding or "utf-8"

    def sheets(self, file: File) -> list[File]:
        """The file itself, unless it is a workbook of several sheets."""
        names = list(self._workbook(file)) if file.suffix in WORKBOOKS else []
        return [replace(file, sheet=name) for name in names] if len(names) > 1 else [file]

    def names(self, file: File, kind: Kind) -> list[str]:
        """The columns' names, at little cost. Which line is the header depends on the kind that is sought."""
        with _reporting(file):
            if file.suffix in WORKBOOKS:
                return _visible(self.read_unlabelled(file, kind).columns)
            if _is_parquet(file):
                return _scan_parquet(file).collect_schema().names()
            start = file.read_utf8(self.encoding, only_start=True)
            if not _is_json(file, start):
                return find_header(start, self._is_header(kind)).names
            if (keys := first_keys(start, str(file), self.columns.may_use)) is None:
                self._documents[file] = self.read_unlabelled(file, kind)
                keys = self._documents[file].columns
            return _visible(keys)

    def read(self, file: File, kind: Kind = "interactions") -> Table:
        return self.label(str(file), self.read_unlabelled(file, kind), kind)

    def read_unlabelled(self, file: File, kind: Kind) -> pl.DataFrame:
        with _reporting(file):
            if file in self._documents:
                return self._documents.pop(file)
            if file.suffix in WORKBOOKS:
                sheets = self._workbook(file)
                return sheet_table(sheets[file.sheet or next(iter(sheets))], self._is_header(kind))
            if _is_parquet(file):
                return self._read_parquet(file)
            content = file.read_utf8(self.encoding)
            if _is_json(file, content):
                return read_json(content, str(file), self.columns.may_use)
            return read_delimited(content, str(file), find_header(content, self._is_header(kind)))

    def is_sasrec(self, file: File) -> bool:
        """Whether it has two unnamed columns with a space between: SASRec's layout, whose rows are in time order."""
        if not self.columns.by_position("interactions") or file.suffix in WORKBOOKS or _is_parquet(file):
            return False
        return find_header(file.read_utf8(self.encoding, only_start=True), None)[:2] == (["1", "2"], " ")

    def from_frame(self, name: str, frame: Any, kind: Kind = "interactions") -> Table:
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, pl.DataFrame):
            if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
                raise InputError(f"{name} is a {type(frame).__name__}. Pass a pandas or polars data frame.")
            frame = _from_pandas(frame, self.columns.may_use)
        return self.label(name, frame, kind)

    def label(self, name: str, frame: pl.DataFrame, kind: Kind = "interactions") -> Table:
        names = _visible(frame.columns)
        if (roles := self.columns.roles(names, kind)) is None:
            raise missing_columns(name, names, kind)
        notes = []
        if not self.columns.first_release:
            rows, frame = len(frame), _without_headers(name, frame, roles)
            if rows > len(frame):
                notes.append(f"Skipped the header where {name} repeats it ({rows - len(frame):,}).")
            usable = names
            while fault := self._unfit(frame, roles, kind):
                column, why = fault
                usable = [each for each in usable if each != column]
                if (roles := self.columns.roles(usable, kind)) is None:
                    raise InputError(
                        f"The column {one_line(column, 40)!r} of {name} {why}. Export it again, or name another "
                        "with --columns."
                    )
                notes.append(f"The column {one_line(column, 40)!r} of {name} {why}, and is passed over.")
        self.columns.mark_seen(names, roles)
        return replace(Table.of(name, frame, roles), notes=tuple(notes), decimal_mark=self.decimal_mark)

    def _unfit(self, frame: pl.DataFrame, roles: Roles, kind: Kind) -> tuple[str, str] | None:
        """A column whose name suggests a role that its values cannot play, and why."""
        suspects = ["user", "item", "title", "order", "request", "event", *([] if "request" in roles else ["clicked"])]
        for role in () if kind in ("items", "users") else suspects:
            if role in roles and len(frame) and not self.columns.given(role) and _is_empty(frame[roles[role]]):
                return roles[role], "is empty"
        title = roles.get("title", "")
        if kind == "interactions" and plain_name(title) == "name" and not self.columns.given("title"):
            # A bare "name" may as well be the customer's or the order's.
            keys: dict[str, pl.Series] = {
                role: frame[roles[role]] for role in ("item", "user", "order") if role in roles
            }
            named = pl.DataFrame(keys).with_columns(title=frame[title]).drop_nulls("title")
            fits = {key: named.n_unique([key, "title"]) / max(1, named[key].n_unique()) for key in keys}
            if _sample(frame[title]).str.contains(r"^#\d+$").all() or fits["item"] > 1.5 > min(fits.values()):
                return title, "names customers or orders rather than items"
        return None

    def _is_header(self, kind: Kind) -> IsHeader | None:
        return None if self.columns.by_position(kind) else lambda names: self.columns.roles(names, kind)

    def _workbook(self, file: File) -> dict[str, pl.DataFrame]:
        if (whole := replace(file, sheet=None)) not in self._workbooks:
            self._workbooks[whole] = read_workbook(whole)
        return self._workbooks[whole]

    def _read_parquet(self, file: File) -> pl.DataFrame:
        scan = _scan_parquet(file)
        rows = scan.select(pl.len()).collect().item()
        if rows > MAX_ROWS:
            raise InputError(f"{file} has {rows:,} rows, past the limit of {MAX_ROWS:,}. Pass a part.")
        schema = scan.collect_schema()
        used = [name for name in schema if self.columns.may_use(name) or not schema[name].is_nested()]
        return scan.select(pl.selectors.by_name(*used)).collect()


@contextmanager
def _reporting(file: File) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"Cannot read {file}: {one_line(str(error), 160)}. Export it again.") from None


def _is_parquet(file: File) -> bool:
    return file.peek(4) == b"PAR1" or file.suffix == ".parquet"


def _scan_parquet(file: File) -> pl.LazyFrame:
    return pl.scan_parquet(file.read_bytes())


def _is_json(file: File, content: bytes) -> bool:
    return content[:4096].lstrip().startswith((b"{", b"[{")) or file.suffix in (".json", ".jsonl", ".ndjson")


def _visible(names: Sequence[str]) -> list[str]:
    return [name for name in names if not name.startswith("\0")]


def _sample(column: pl.Series) -> pl.Series:
    return present(column.drop_nulls().head(_SAMPLE_ROWS).cast(pl.String, strict=False)).drop_nulls()


def _is_empty(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.null_count() == len(column)
    return _sample(column).is_empty() and not present(column).count()


def _without_headers(name: str, frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """Files that were joined end to end leave their headers among the rows."""
    ids = [frame[roles[role]] for role in ("user", "item", "order") if role in roles]
    names = _visible(frame.columns)
    if len(ids) < 2 or ids[0].dtype != pl.String or names[0] == "1":
        return frame
    spellings = [mark + each for each in names if each for mark in ("", " ", "\ufeff")]
    places = ids[0].is_in(spellings).arg_true()
    places = places.filter(ids[1].gather(places).cast(pl.String).is_in(spellings).fill_null(False))
    for row in frame[places].unique(names).iter_rows(named=True):
        if any(plain_name(str(row[column])) != plain_name(column) for column in roles.values()):
            raise InputError(f"{name} holds a second header, with other columns. Pass its parts as separate files.")
    return frame.filter(~pl.int_range(pl.len()).is_in(places.implode())) if len(places) else frame


def _from_pandas(frame: Any, may_use: Callable[[str], bool]) -> pl.DataFrame:
    """Column by column, since polars' own conversion needs pyarrow."""
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = {}
    for label, values in (frame.reset_index(levels) if levels else frame).items():
        name = str(label)
        if values.dtype.kind == "M":
            columns[name] = pl.Series(values.to_numpy("datetime64[us]"))
        elif values.dtype.kind in "iufb" and not hasattr(values.dtype, "na_value"):
            columns[name] = pl.Series(values.to_numpy(), nan_to_null=True)
        else:
            cells = values.astype(object).where(values.notna(), None).tolist()
            if not may_use(name):  # such as a vector for each row
                cells = [cell if isinstance(cell, str) or not hasattr(cell, "__len__") else None for cell in cells]
            columns[name] = pl.Series([_cell_text(cell) for cell in cells], dtype=pl.String)
    return pl.DataFrame(columns)


def _cell_text(cell: Any) -> str | None:
    if isinstance(cell, str) and cell.isascii():
        return cell
    return as_text(cell.tolist() if hasattr(cell, "tolist") else cell)
