"""Any file or data frame as a `Table`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from evorec.data._candidates import Chooser
from evorec.data._columns import ITEMS, LOG, Columns, Kind, Roles, has_needed, listing, missing_columns, plain_name
from evorec.data._delimited import UNREAD, find_header, read_cells
from evorec.data._files import File, reporting_damage
from evorec.data._json import LIST_MARK, MAX_OTHER_KEYS, as_text, read_json
from evorec.data._tables import MAX_ROWS, Table
from evorec.data._times import is_clock
from evorec.data._workbooks import WORKBOOKS, read_workbook, sheet_table
from evorec.errors import InputError
from evorec.settings import DataSettings


class TableReader:
    """Reads tables under one run's settings. `used` holds the files that it has read."""

    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.columns = Columns(settings.columns, settings.item_columns)
        self.encoding = settings.encoding or "utf-8"
        self.used: set[File] = set()
        self._workbooks: dict[File, dict[str, pl.DataFrame]] = {}
        self._documents: dict[File, pl.DataFrame] = {}  # JSON that was read whole for its keys
        self._names: dict[tuple[File, bool], list[str]] = {}

    def sheets(self, file: File) -> list[File]:
        """The file itself, unless it is a workbook of several sheets."""
        names = list(self._workbook(file)) if file.suffix in WORKBOOKS and file.sheet is None else []
        return [replace(file, sheet=name) for name in names] if len(names) > 1 else [file]

    def names(self, file: File, kind: Kind = LOG) -> list[str]:
        """The columns' names, at little cost."""
        if (key := (file, self.columns.by_position(kind))) not in self._names:
            self._names[key] = _visible(self.frame(file, kind, only_start=True).columns)
        return self._names[key]

    def read(self, file: File, kind: Kind = LOG) -> Table:
        table = self.label(str(file), self.frame(file, kind), kind)
        self.used.add(file)
        if kind == LOG and self.settings.row_order is None and self._is_sasrec(file):
            note = f"The rows of {file} are taken to be in time order. If they are not, pass --no-row-order."
            return table.with_cells(table.cells.with_columns(sequence="row"), note)
        return table

    def text(self, file: File, encoding: str = "utf-8") -> bytes:
        """For a layout of its own, in the encoding that its publisher uses."""
        self.used.add(file)
        return file.read_utf8(self.settings.encoding or encoding)

    def frame(self, file: File, kind: Kind = LOG, *, only_start: bool = False) -> pl.DataFrame:
        """The cells under their own names. `only_start` may leave out any rows."""
        is_known = None if self.columns.by_position(kind) else self.columns.is_known
        with reporting_damage(str(file)):
            if file in self._documents and not only_start:
                return self._documents.pop(file)
            if file.suffix in WORKBOOKS:
                sheets = self._workbook(file)
                return sheet_table(sheets[file.sheet or next(iter(sheets))], is_known)
            if _is_parquet(file):
                scan = pl.scan_parquet(file.read_bytes())
                if (rows := scan.select(pl.len()).collect().item()) > MAX_ROWS:
                    raise InputError(f"{file} has {rows:,} rows, past the limit of {MAX_ROWS:,}. Pass a part.")
                return self._flattened(scan.head(0) if only_start else scan)
            content = file.read_utf8(self.encoding, only_start=only_start)
            if content[:4096].lstrip().startswith((b"{", b"[{")) or file.suffix in (".json", ".jsonl", ".ndjson"):
                if only_start:  # JSON Lines can be cut at a line's end, and a document cannot
                    is_lines = content.lstrip()[:1] == b"{" and content.count(b"}\n") > 1 and b"{\n" not in content
                    if not is_lines:
                        return self._documents.setdefault(file, self.frame(file, kind))
                    content = content.rpartition(b"\n")[0]
                return self._json(content, file)
            header = find_header(content, is_known)
            return read_cells(b"" if only_start else content, str(file), *header)

    def from_frame(self, name: str, frame: Any, kind: Kind = LOG) -> Table:
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
                raise InputError(f"{name} is a {type(frame).__name__}. Pass a pandas or polars data frame.")
            frame = _from_pandas(frame, self.columns.is_known)
        return self.label(name, self._flattened(frame.lazy()), kind)

    def label(self, name: str, frame: pl.DataFrame, kind: Kind = LOG) -> Table:
        names, rows = _visible(frame.columns), len(frame)
        frame = _without_headers(name, frame, self.columns.roles(names, kind))
        chooser = Chooser(name, frame, kind)
        roles = self.columns.roles(names, kind, chooser)
        if not has_needed(roles, kind):
            raise InputError(" ".join([*chooser.passed_over, str(missing_columns(name, names, roles, kind))]))
        if kind == LOG and not self.columns.given("shown") and not self.columns.given("item"):
            chooser.check_no_lists(roles)
        if (date := plain_name(roles.get("time", ""))).endswith("date"):
            for column in (each for each in names if plain_name(each) in (date[:-4] + "time", "time")):
                roles |= {"clock": column} if is_clock(frame[column].head(1000)) else {}
        self.columns.mark_used(names, roles, kind)
        notes = [f"Skipped the header where {name} repeats it ({rows - len(frame):,})."] * (rows > len(frame))
        notes += [] if kind == ITEMS else dict.fromkeys(chooser.passed_over)
        unread = [each for each in names if each not in roles.values() and _is_of_lists(frame[each])]
        if unread := unread + [each.removeprefix(UNREAD) for each in frame.columns if each.startswith(UNREAD)]:
            notes.append(f"Not read from {name}: {listing(unread)}. To give a column a role, name it in --columns.")
        return replace(Table.of(name, frame, roles), notes=tuple(notes), settings=self.settings)

    def _json(self, content: bytes, file: File) -> pl.DataFrame:
        met: dict[str, bool] = {}
        frame = read_json(content, str(file), lambda key: met.setdefault(key, self.columns.is_known(key)))
        return _with_unread(frame, met)

    def _is_sasrec(self, file: File) -> bool:
        """Whether it has two unnamed columns with a space between."""
        if not self.columns.by_position(LOG) or file.suffix in WORKBOOKS or _is_parquet(file):
            return False
        return find_header(file.read_utf8(self.encoding, only_start=True), None)[:2] == (" ", ["1", "2"])

    def _workbook(self, file: File) -> dict[str, pl.DataFrame]:
        if (whole := replace(file, sheet=None)) not in self._workbooks:
            self._workbooks[whole] = read_workbook(whole)
        return self._workbooks[whole]

    def _flattened(self, scan: pl.LazyFrame) -> pl.DataFrame:
        """As in JSON, a field is called "column.field", and nested values are kept only if they might play a role."""
        kept, schema = {}, scan.collect_schema()
        for number, (name, dtype) in enumerate(schema.items()):
            column, inner = pl.nth(number), getattr(dtype, "inner", dtype)
            if isinstance(inner, pl.Struct):
                for part in (each.name for each in inner.fields if self.columns.is_known(f"{name}.{each.name}")):
                    listed = column.list.eval(pl.element().struct.field(part))
                    kept[f"{name}.{part}"] = column.struct.field(part) if inner is dtype else listed
            elif not dtype.is_nested() or inner.is_integer() or inner == pl.String or self.columns.is_known(name):
                kept[name] = column
        return _with_unread(scan.select(column.alias(name) for name, column in kept.items()).collect(), schema)


def _is_parquet(file: File) -> bool:
    return file.peek(4) == b"PAR1" or file.suffix == ".parquet"


def _with_unread(frame: pl.DataFrame, keys: Iterable[str]) -> pl.DataFrame:
    """With an empty column for each of the file's keys of which nothing was kept, so that a note can name it."""
    met, kept = ({key.partition(".")[0] for key in each if key.isprintable()} for each in (keys, frame.columns))
    return frame.with_columns(pl.lit(None).alias(UNREAD + key) for key in sorted(met - kept)[:MAX_OTHER_KEYS])


def _is_of_lists(column: pl.Series) -> bool:
    is_marked = column.dtype == pl.String and column.head(1000).str.starts_with(LIST_MARK).any()
    return is_marked or column.dtype.is_nested()


def _visible(names: Sequence[str]) -> list[str]:
    return [name for name in names if not name.startswith("\0")]


def _without_headers(name: str, frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """Files that were joined end to end leave their headers among the rows."""
    names = _visible(frame.columns)
    keys = [frame[column] for column in dict.fromkeys([*roles.values(), *names])][:2]
    if len(keys) < 2 or keys[0].dtype != pl.String or keys[1].dtype != pl.String or names[0] == "1":
        return frame
    spellings = [mark + each for each in names if each for mark in ("", " ", "\ufeff")]
    places = keys[0].is_in(spellings).arg_true()
    places = places.filter(keys[1].gather(places).is_in(spellings).fill_null(False))
    for row in frame[places].unique(names).iter_rows(named=True):
        if any(plain_name(str(row[column])) != plain_name(column) for column in roles.values()):
            raise InputError(f"{name} holds a second header, with other columns. Pass its parts as separate files.")
    return frame.filter(~pl.int_range(pl.len()).is_in(places.implode())) if len(places) else frame


def _from_pandas(frame: Any, is_known: Callable[[str], bool]) -> pl.DataFrame:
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
            if not is_known(name) and any(hasattr(cell, "__len__") and not isinstance(cell, str) for cell in cells):
                name, cells = UNREAD + name, [None] * len(cells)  # such as a vector for each row
            columns[name] = pl.Series(list(map(as_text, cells)), dtype=pl.String)
    return pl.DataFrame(columns)
