"""A source's tables, as far as their names and headers tell."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from evorec.data._columns import LINES, LOG, VAGUE, Kind, Roles, has_needed, listing, missing_columns, plain_name
from evorec.data._files import File, Source
from evorec.data._reader import TableReader
from evorec.data._tables import Table
from evorec.data._workbooks import WORKBOOKS
from evorec.errors import InputError
from evorec.text import one_line, words

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".txt", ".dat", *WORKBOOKS)


@dataclass
class Found:
    """Files whose roles have the same columns. The others may differ, as when a later export gains one."""

    files: list[File]
    kind: Kind
    names: list[str]
    roles: Roles
    given: int  # how many of the roles that it needs --columns names

    @property
    def noun(self) -> str:
        return file_noun(self.files[0])

    @property
    def keys(self) -> set[str]:
        """Its columns' plain names, and what other tables would call its "id"."""
        plain = set(map(plain_name, self.names))
        return plain | {f"{self.noun}id"} if "id" in plain else plain

    @property
    def is_whole(self) -> bool:
        return has_needed(self.roles, self.kind) and len(self.names) > 1

    @property
    def is_vague(self) -> bool:
        """Whether nothing but a name, a title or a description stands for the item."""
        return plain_name(self.roles.get("item", "")) in VAGUE and self.given < len(self.kind.needed)

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.match(file.key) for file in self.files)


class Survey:
    """`faults` says why some files cannot be read, which matters only if they turn out to be needed."""

    def __init__(self, reader: TableReader) -> None:
        self.reader = reader
        self.faults: dict[File, str] = {}

    def tables(self, files: Iterable[File], kind: Kind) -> list[Found]:
        """The files that are not yet read, taken as tables of a kind, whether or not they are whole."""
        found: dict[object, Found] = {}
        columns = self.reader.columns
        for file in (file for file in files if file not in self.reader.used and file not in self.faults):
            try:
                roles = columns.roles(names := self.reader.names(file, kind), kind)
            except InputError as error:
                self.faults[file] = str(error)
                continue
            given = sum(columns.is_given(role, roles[role], kind) for role in kind.needed if role in roles)
            table = Found([file], kind, names, roles, given)
            plain = frozenset((role, plain_name(name)) for role, name in roles.items())
            is_alone = not table.is_whole or "id" in map(plain_name, roles.values())
            if (first := found.setdefault((plain, is_alone and table.noun, table.is_whole), table)) is not table:
                first.files.append(file)
        return list(found.values())

    def whole(self, files: Iterable[File], kind: Kind) -> list[Found]:
        return [table for table in self.tables(files, kind) if table.is_whole]

    def clear(self, files: Iterable[File], kind: Kind) -> list[Found]:
        return [table for table in self.whole(files, kind) if not table.is_vague]

    def other_than_logs(self, files: Sequence[File]) -> list[File]:
        logs = {file for table in self.clear(files, LOG) for file in table.files}
        return [file for file in files if file not in logs]

    def refusal(self, source: Source, files: Sequence[File]) -> InputError:
        """Says why none of the files holds interactions."""
        if fault := next(filter(None, map(self.faults.get, files)), None):
            return InputError(fault)
        if not files:
            inside = source.subfolders
            return InputError(
                f"{source.name} holds no table of interactions (who chose which item). "
                + (
                    f"To read its folders as one table, pass a pattern such as '{inside[0].parent}/*/*'."
                    if inside
                    else "Pass a CSV, TSV, JSON Lines, Parquet or Excel file, or the folder that holds one."
                )
            )
        found = self.tables(files, LOG)
        if lines := self.clear(files, LINES):
            order = one_line(lines[0].roles["order"], 40)
            remedy = (
                f"{lines[0].files[0]} needs a join on {order}: put the table of orders beside it, pass --columns "
                f"user=NAME, or make each order a user with user={order}"
            )
        elif not files[1:]:
            return missing_columns(str(files[0]), found[0].names, found[0].roles, LOG)
        else:
            has_users = any("user" in each.roles for each in found)
            remedy = "Pass --columns item=NAME" if has_users else "Pass --columns user=NAME,item=NAME"
        tables = "; ".join(f"{each.files[0]} has {listing(each.names)}" for each in found[:20])
        return InputError(f"No table of {source.name} clearly names both users and items: {tables}. {remedy}.")

    def sheets(self, files: Iterable[File]) -> list[File]:
        sheets = {file: [file] for file in files}
        for file in sheets:
            with suppress(InputError):  # its fault is met again where it is read
                sheets[file] = self.reader.sheets(file)
        return [sheet for each in sheets.values() for sheet in each]


def read_one_table(source: Source, reader: TableReader, kind: Kind) -> Table:
    """The table that a setting names: one file, or several with the same columns."""
    files = [sheet for file in source.matched or tables_among(source.chosen) for sheet in reader.sheets(file)]
    if not files:
        raise InputError(f"{source.name} holds no table. Name a CSV, TSV, JSON Lines, Parquet or Excel file.")
    found = Survey(reader).whole(files, kind) if files[1:] else []
    fitting = [file for each in found for file in each.files]
    differ = len({frozenset(map(plain_name, each.roles.values())) for each in found}) > 1
    if differ or (found and any(file not in fitting and not file.sheet for file in files)):
        raise InputError(f"{source.name} holds tables with different columns ({listed(files)}). Name one.")
    return Table.stacked([reader.read(file, kind) for file in fitting or files[:1]])


def tables_among(files: Iterable[File]) -> list[File]:
    return [file for file in files if file.suffix in _TABLE_SUFFIXES and not file.key.startswith(("readme", "licen"))]


def file_noun(file: File) -> str:
    """What each of its rows is, by its name: "order" for olist_orders_dataset.csv."""
    named = sorted(filter(str.isalpha, words(file.key)[:-1]), key=lambda word: word.endswith("s")) or [""]
    return re.sub("(?<!mov)ies$", "y", named[-1]).removesuffix("s")


def listed(files: Sequence[object], most: int = 6) -> str:
    return ", ".join(map(str, files[:most])) + (f" and {len(files) - most:,} more" if len(files) > most else "")
