"""Finding out which of a source's plain tables hold interactions, items and users."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import polars as pl

from evorec.data._columns import Kind, Roles, plain_name
from evorec.data._files import File, Source
from evorec.data._log import Log
from evorec.data._reader import TableReader
from evorec.data._tables import Table
from evorec.data._values import clean_ids, distinct
from evorec.data._workbooks import WORKBOOKS
from evorec.errors import InputError
from evorec.text import one_line

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".txt", ".dat", *WORKBOOKS)
_OTHER_DATA = (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz", ".feather", ".arrow", ".pkl", ".db", ".xml")
_INTERACTION_FILE = re.compile(r"(ratings|interactions|transactions|orders|purchases|events|reviews)\.")
_ITEM_FILE = re.compile(r"(movies|items|products|articles|catalog|catalogue|meta|metadata)\.|meta_")
_USER_FILE = re.compile(r"user|customer|client|member")
_USERS_TABLE = re.compile(r"(.*[-_ ])?(user|customer|client|member)s([-_ ].*)?\.")
_TEST_FILE = re.compile(r"(?<![a-z])(test|valid|validation|val|dev|held.?out|responses)(?![a-z])")
_SHOWN_NAMES = 6

Elsewhere = Mapping[str, Sequence[File]]  # the files that other settings name, by setting


def read_plain(source: Source, reader: TableReader, elsewhere: Elsewhere) -> Log:
    """Files with the same columns are one table. Whatever looks like data and is not read is named."""
    folder = _Folder(source, reader, elsewhere)
    log = Log(source.name, [])
    log.interactions, log.impressions = folder.read_interactions(log.notes)
    has_titles = "title" in log.interactions[0].roles
    if "items" not in elsewhere and not (source.named and has_titles and reader.columns.first_release):
        log.items = folder.read_items(has_titles, log)
    if "users" not in elsewhere:
        log.users = folder.read_users(log)
    folder.name_unread(log)
    return log


def read_table(source: Source, reader: TableReader, kind: Kind) -> Table:
    """The table of that kind which a setting names: one file, or several with the same columns."""
    files = [sheet for file in source.matched or _tables(source.chosen) for sheet in reader.sheets(file)]
    if not files:
        raise InputError(f"{source.name} holds no table. Name a CSV, TSV, JSON Lines, Parquet or Excel file.")
    groups = _by_roles(files, lambda file: reader.columns.roles(reader.names(file, kind), kind)) if files[1:] else []
    if len(groups) > 1 or (groups and any(file not in groups[0] and not file.sheet for file in files)):
        raise InputError(f"{source.name} holds tables with different columns ({_listed(files)}). Name one.")
    return _stacked(groups[0] if groups else files[:1], reader, kind)


class _Folder:
    """`chosen` are the tables that the path names, and `beside` the others in their folder."""

    def __init__(self, source: Source, reader: TableReader, elsewhere: Elsewhere) -> None:
        self._source, self._reader, self._columns = source, reader, reader.columns
        self._item_files = elsewhere.get("items", ())
        self._faults: dict[File, str] = {}
        self._read: set[File] = set()
        taken = {(file.path.resolve(), file.member) for files in elsewhere.values() for file in files}
        chosen, beside = (
            [file for file in _tables(files) if (file.path.resolve(), file.member) not in taken]
            for files in (source.chosen, list(source.files.values()))
        )
        self._chosen = reader.sheets(source.named) if source.named else self._sheets(chosen)
        self._beside = [file for file in beside if file not in source.chosen]

    def read_interactions(self, notes: list[str]) -> tuple[list[Table], list[Table]]:
        """And impressions, where they have files of their own."""
        files = self._chosen
        if not self._source.named or files[1:]:
            files = [file for file in files if not _ITEM_FILE.match(file.key)]
        if not files:
            inside = self._source.subfolders
            raise InputError(
                f"{self._source.name} holds no table of interactions (who chose which item). "
                + (
                    f"To read its folders as one table, pass a pattern such as '{inside[0].parent}/*/*'."
                    if inside
                    else "Pass a CSV, TSV, JSON Lines, Parquet or Excel file, or the folder that holds one."
                )
            )
        groups = self._groups(files, "interactions") or self._by_shared_id(files)
        if not groups:
            return [self._joined(files, notes)], []
        shown = [group for group in groups if "request" in (self._roles(group[0], "interactions") or {})]
        choices = [group for group in groups if group not in shown]
        tables = [self._table(self._pick(each), "interactions", notes) for each in (choices, shown) if each]
        return tables[:1], tables[1:]

    def read_items(self, has_titles: bool, log: Log) -> list[Table]:
        read = " ".join(file.key for file in self._read)
        named = [
            file
            for file in (*self._chosen, *self._beside)
            if _ITEM_FILE.match(file.key)
            # Amazon's meta_CATEGORY must share its category with the reviews.
            and (not file.key.startswith("meta_") or file.key.removeprefix("meta_").split(".")[0] in read)
            and file not in self._read
        ]
        named = self._sheets(sorted(named, key=lambda file: -len(file.key)))
        others = [
            file
            for file in self._chosen
            if not (file in named or file in self._read or _ITEM_FILE.match(file.key) or _USER_FILE.search(file.key))
            and not (has_titles and self._columns.first_release)
            and not self._roles(file, "interactions")
        ]
        groups = self._groups([*named, *others], "items")
        describing = [group for group in groups if len(self._roles(group[0], "items") or {}) > 1]
        for file in named if not groups and not has_titles else ():
            if fault := self._faults.get(file):
                raise InputError(fault)
            log.warnings.append(f"{file} has no column of item ids. Name it with --item-columns item=NAME.")
        if not (group := next(iter(describing or [each for each in groups if each[0] in named]), None)):
            return []
        group = group[:1] if self._columns.first_release else group
        if table := self._optional(group, "items", log, needed=not has_titles):
            log.notes.append(f"Items are described by {_listed(group)}.")
        return [table] if table else []

    def read_users(self, log: Log) -> list[Table]:
        named = [file for file in (*self._chosen, *self._beside) if _USERS_TABLE.match(file.key)]
        files = [file for file in self._sheets(named) if file not in self._read]
        groups = self._groups([file for file in files if not self._roles(file, "interactions")], "users")
        if table := self._optional(groups[0], "users", log) if groups else None:
            log.notes.append(f"Users are described by {_listed(groups[0])}.")
        return [table] if table else []

    def name_unread(self, log: Log) -> None:
        unread = [file for file in self._chosen if file not in self._read]
        # MovieLens keeps its tags beside its ratings.
        logs = [file for file in unread if file.key != "tags.csv" and self._roles(file, "interactions")]
        if logs:
            log.warnings.append(
                f"Not read, though they hold interactions too: {_listed(logs)}. Their columns differ, or they are "
                "named as a test. Name the files that you mean with a pattern in --data, or with --test-data."
            )
        faults = {file: fault for file, fault in self._faults.items() if file not in self._read}
        log.warnings += [f"Not read: {fault}" for file, fault in faults.items() if file.suffix not in (".txt", ".dat")]
        rest: list[object] = [file for file in unread if file not in logs]
        rest += [file for file in self._source.chosen if file.suffix in _OTHER_DATA]
        rest += [f"{one_line(each.name)}/" for each in self._source.subfolders]
        if rest:
            log.notes.append(f"Not read: {_listed(rest)}.")

    def _pick(self, groups: list[list[File]]) -> list[File]:
        """The files of the one table that is meant."""
        known = [group for group in groups if any(_INTERACTION_FILE.match(file.key) for file in group)]
        group, *rivals = known or groups
        usual = [file for file in group if _INTERACTION_FILE.match(file.key)]
        tests = [file for file in group if _TEST_FILE.search(file.key) and not self._source.matched]
        kept = [file for file in group if file not in tests] or group
        if self._columns.first_release:
            return (usual or group)[:1]
        if rivals or (len(kept) < len(group) and not usual):
            raise InputError(
                f"Both {kept[0]} and {(rivals[0] if rivals else tests)[0]} in {self._source.name} hold interactions"
                f"{', in different columns' if rivals else ''}. Name one file with --data, or several with a pattern, "
                "and any test file with --test-data."
            )
        return kept

    def _by_shared_id(self, files: Sequence[File]) -> list[list[File]]:
        """A column of an unknown name is the item's if it is the one id that a table of titles has too."""
        for file, other in product(files[:_SHOWN_NAMES], [*self._item_files, *self._chosen, *self._beside]):
            with suppress(InputError):
                if name := self._columns.shared_id(*(self._reader.names(each, "users") for each in (file, other))):
                    self._columns.learn_item_name(name)
                    if other in self._beside:
                        self._chosen.append(other)
                    return self._groups(files, "interactions")
        return []

    def _joined(self, files: Sequence[File], notes: list[str]) -> Table:
        """Each line of an order with its order's user and time. Any other files are refused here."""
        found: dict[Kind, list[list[File]]] = {}
        for kind in ("lines", "orders"):
            named = [file for file in self._beside if "order" in file.key]
            found[kind] = self._groups(files, kind) or self._groups(named, kind)
        found["orders"] = [
            group
            for group in found["orders"]
            if "order" in group[0].key or plain_name((self._roles(group[0], "orders") or {})["order"]) != "id"
        ]
        if not found["lines"] or not (found["orders"] or set(found["lines"][0]) & set(files)):
            likeliest = max(files, key=lambda file: (bool(self._roles(file, "users")), file.stored_bytes))
            return self._table([likeliest], "interactions", notes)
        if not found["orders"]:
            order = one_line((self._roles(found["lines"][0][0], "lines") or {})["order"], 40)
            raise InputError(
                f"{found['lines'][0][0]} names orders and no users, so it needs a join on {order}. Put the table of "
                f"orders beside it, name a column with --columns user=NAME, or make each order a user: user={order}."
            )
        lines, orders = (self._table(groups[0], kind, notes) for kind, groups in found.items())
        left, right = (table.cells.with_columns(order=_ids(table.cells["order"])) for table in (lines, orders))
        shared = (set(left.columns) & set(right.columns)) - {"order", "time", "clock"}
        cells = left.drop({"time", "clock"} & {*left.columns} & {*right.columns}).join(
            right.drop(shared).unique("order", keep="first"), on="order", how="left", maintain_order="left"
        )
        notes.append(f"{lines.name} is joined to {orders.name} on {one_line(lines.roles['order'], 40)}.")
        return replace(lines.with_cells(cells, *orders.notes), roles=orders.roles | lines.roles)

    def _table(self, files: Sequence[File], kind: Kind, notes: list[str]) -> Table:
        table = _stacked(files, self._reader, kind)
        self._read.update(files)
        if files[1:]:
            notes.append(f"Read as one table: {_listed(files)}.")
        notes.append(columns_note(table))
        return table

    def _optional(self, files: Sequence[File], kind: Kind, log: Log, *, needed: bool = False) -> Table | None:
        """Nobody asked for this table, so a fault in it is no reason to refuse the data."""
        self._read.update(files)
        try:
            return _stacked(files, self._reader, kind)
        except InputError as error:
            if needed:
                raise
            log.warnings.append(f"Not read: {error}")
            return None

    def _groups(self, files: Sequence[File], kind: Kind) -> list[list[File]]:
        return _by_roles(files, lambda file: self._roles(file, kind))

    def _roles(self, file: File, kind: Kind) -> Roles | None:
        try:
            return self._columns.roles(self._reader.names(file, kind), kind)
        except InputError as error:
            self._faults[file] = str(error)
            return None

    def _sheets(self, files: Sequence[File]) -> list[File]:
        sheets = []
        for file in files:
            try:
                is_workbook = file.suffix in WORKBOOKS and file.sheet is None
                if not (is_workbook and self._columns.first_release):
                    sheets += self._reader.sheets(file) if is_workbook else [file]
            except InputError:
                sheets.append(file)  # its fault is met again where it is read
        return sheets


def columns_note(table: Table) -> str:
    return f"Columns of {table.name}: {', '.join(f'{role}={one_line(n, 40)}' for role, n in table.roles.items())}."


def _tables(files: Sequence[File]) -> list[File]:
    return [file for file in files if file.suffix in _TABLE_SUFFIXES and not file.key.startswith(("readme", "licen"))]


def _by_roles(files: Sequence[File], roles_of: Callable[[File], Roles | None]) -> list[list[File]]:
    """Columns that play no role may differ, as when a later export gains one."""
    groups: dict[frozenset[tuple[str, str]], list[File]] = {}
    for file in files:
        if roles := roles_of(file):
            groups.setdefault(frozenset((role, plain_name(name)) for role, name in roles.items()), []).append(file)
    return list(groups.values())


def _stacked(files: Sequence[File], reader: TableReader, kind: Kind) -> Table:
    table = Table.stacked([reader.read(file, kind) for file in files])
    if kind == "interactions" and reader.row_order is None and reader.is_sasrec(files[0]):
        note = f"The rows of {table.name} are taken to be in time order. If they are not, pass --no-row-order."
        return table.with_cells(table.cells.with_columns(sequence="row"), note)
    return table


def _ids(column: pl.Series) -> pl.Series:
    values, places = distinct(column)
    return clean_ids(values).gather(places)


def _listed(files: Sequence[object]) -> str:
    more = f" and {len(files) - _SHOWN_NAMES:,} more" if len(files) > _SHOWN_NAMES else ""
    return ", ".join(map(str, files[:_SHOWN_NAMES])) + more
