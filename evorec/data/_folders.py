"""Finding out which of a source's tables hold interactions, items and users."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from evorec.data._columns import (
    ITEMS,
    LINES,
    LOG,
    ORDERS,
    PERSON,
    THING,
    USERS,
    Kind,
    Roles,
    has_needed,
    listing,
    noun,
    plain_name,
)
from evorec.data._files import File, Source
from evorec.data._joins import joined
from evorec.data._log import Log
from evorec.data._reader import TableReader
from evorec.data._tables import OTHER, Table
from evorec.data._workbooks import WORKBOOKS
from evorec.errors import InputError
from evorec.text import one_line, words

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".txt", ".dat", *WORKBOOKS)
_LOG_FILE = re.compile(
    r"(rating|interaction|transaction|order|purchase|event|review)s\.|.*(order|invoice).?(detail|line|item|product)"
)
_ITEM_FILE = re.compile(r"(movies|items|products|articles|catalog|catalogue|meta|metadata)\.|meta_")
_USER_FILE = re.compile(rf"(.*[-_ ])?{PERSON}s([-_ ].*)?\.|{PERSON}\.")
_APART = re.compile(r"(?<![a-z])(test|valid|validation|val|dev|held.?out|responses|returns|refunds)(?![a-z])")
_VAGUE = ("title", "name", "description")  # as an item's id, these yield to any other table
_CATEGORIES = ("category", "genre", "department")
_SHOWN_NAMES = 6

Elsewhere = Mapping[str, Sequence[File]]  # the files that other settings name, by setting
Group = list[File]  # the files of one table


def tables_among(files: Iterable[File]) -> list[File]:
    return [file for file in files if file.suffix in _TABLE_SUFFIXES and not file.key.startswith(("readme", "licen"))]


def read_one_table(source: Source, reader: TableReader, kind: Kind) -> Table:
    """The table that a setting names: one file, or several with the same columns."""
    files = [sheet for file in source.matched or tables_among(source.chosen) for sheet in reader.sheets(file)]
    if not files:
        raise InputError(f"{source.name} holds no table. Name a CSV, TSV, JSON Lines, Parquet or Excel file.")
    groups = Folder(source, reader, {}).groups(files, kind) if files[1:] else []
    if len(groups) > 1 or (groups and any(file not in groups[0] and not file.sheet for file in files)):
        raise InputError(f"{source.name} holds tables with different columns ({listed(files)}). Name one.")
    return Table.stacked([reader.read(file, kind) for file in (groups[0] if groups else files[:1])])


class Folder:
    """Each part is played by the one table that fits it best; two that fit alike are refused."""

    def __init__(self, source: Source, reader: TableReader, elsewhere: Elsewhere) -> None:
        self._source, self._reader, self._columns, self._elsewhere = source, reader, reader.columns, elsewhere
        self._log = Log(source.name, [])
        self._faults: dict[File, str] = {}
        taken = {file.place for files in elsewhere.values() for file in files}
        chosen = [file for file in tables_among(source.chosen) if file.place not in taken]
        self._chosen = reader.sheets(source.named) if source.named else self._sheets(chosen)
        files = tables_among(source.files.values())
        self._beside = [file for file in files if file not in source.chosen and file.place not in taken]

    def read(self) -> Log:
        log = self._log
        log.interactions, log.impressions = self._read_interactions()
        if "items" not in self._elsewhere:
            log.items = self._read_items()
        if "users" not in self._elsewhere:
            log.users = self._read_users()
        for role, name in self._columns.unused().items():
            tables = log.items if role in ITEMS.optional and log.items else log.interactions
            tables[0] = self._look_up(tables[0], role, lambda file, name=name: plain_name(name) in self._plain(file))  # type: ignore[misc]
        if log.items and not any("categories" in table.roles for table in (*log.items, *log.interactions)):
            log.items[0] = self._look_up(log.items[0], "categories", lambda file: _noun(file) in _CATEGORIES)
        self._warn_of_unread()
        return log

    def groups(self, files: Iterable[File], kind: Kind) -> list[Group]:
        """The tables of a kind. Columns that play no role may differ, as when a later export gains one."""
        groups: dict[frozenset[tuple[str, str]], Group] = {}
        for file in files:
            if has_needed(roles := self._roles(file, kind), kind) and len(self._names(file, kind)) > 1:
                groups.setdefault(frozenset((role, plain_name(name)) for role, name in roles.items()), []).append(file)
        return list(groups.values())

    def _read_interactions(self) -> tuple[list[Table], list[Table]]:
        """And impressions, where they have files of their own."""
        files = [file for file in self._chosen if file == self._source.named or not _ITEM_FILE.match(file.key)]
        nearby = [file for file in self._beside if re.search("order|invoice", file.key)]
        orders = self._orders(files) or self._orders(nearby)
        found = self._logs(files, orders)
        if all(map(self._is_vague, found)) and orders and orders[0][0] in files:
            found = self._logs(nearby, orders) or found
        is_guess = all(map(self._is_vague, found)) and self._learn_shared_id(files)
        if not (found := self._logs(files, orders) if is_guess else found):
            raise self._no_interactions(files)
        shown = [group for group in found if self._roles(group[0], LOG).keys() & {"request", "shown"}]
        parts = [each for each in ([group for group in found if group not in shown], shown) if each]
        if shown and all(map(self._is_vague, parts[0])):
            parts = [shown]
        tables = [self._read_log(groups, orders) for groups in parts]
        if is_guess and "order" in tables[0].roles and tables[0].cells["order"].is_unique().all():
            raise self._no_interactions(files)  # a table of orders, whose other ids are of staff or of shops
        return tables[:1], tables[1:]

    def _logs(self, files: Sequence[File], orders: Sequence[Group]) -> list[Group]:
        lines = [file for file in files if orders and "user" not in self._roles(file, LOG)]
        groups = [*self.groups(files, LOG), *self.groups(lines, LINES)]
        is_named = self._source.named and len(self._chosen) == 1
        return [each for each in groups if is_named or not (self._is_vague(each) and _USER_FILE.match(each[0].key))]

    def _orders(self, files: Sequence[File]) -> list[Group]:
        def is_orders(file: File) -> bool:
            has_items = self._roles(file, LOG).keys() & {"item", "shown"} and not self._is_vague([file])
            order = plain_name(self._roles(file, ORDERS).get("order", ""))
            return not has_items and (order != "id" or _noun(file) in ("order", "invoice"))

        return self.groups(filter(is_orders, files), ORDERS)

    def _read_log(self, groups: Sequence[Group], orders: Sequence[Group]) -> Table:
        def fit(group: Group) -> tuple[int, ...]:
            is_usual, is_apart = (any(_LOG_FILE.match(file.key) for file in group), all(map(_is_apart, group)))
            return not self._is_vague(group), self._given(group, LOG), not is_apart, is_usual

        group = self._best(groups, fit, "interactions", "--data")
        apart = [file for file in group if _is_apart(file) and not self._source.matched]
        kept = [file for file in group if file not in apart] or group
        if kept != group and not fit(kept)[-1]:
            raise InputError(
                f"Both {kept[0]} and {apart[0]} in {self._source.name} hold interactions. Name one file with --data, "
                "or several with a pattern, and any test file with --test-data."
            )
        roles = self._roles(kept[0], LOG)
        table = self._read(kept, LOG if "user" in roles else LINES)
        orders = [each for each in orders if each[0] not in kept]
        if "order" not in table.roles or not orders:
            return table

        def gains(group: Group) -> list[str]:
            theirs = self._roles(group[0], ORDERS).items()
            return [role for role, name in theirs if role not in table.roles or self._columns.is_given(role, name)]

        if "user" in roles and not any({"user", "time", "sequence"} & {*gains(each)} for each in orders):
            return table
        group = self._best(orders, lambda each: (_noun(each[0]) in ("order", "invoice"),), "orders", "--data")
        placed = self._read(group, ORDERS)
        taken = [name for name in placed.cells.columns if name not in table.cells.columns or name in gains(group)]
        return joined(table, "order", placed, "order", taken)

    def _learn_shared_id(self, files: Sequence[File]) -> bool:
        """An id of unknown name is the item's if it is the only one that a log shares with a table of titles."""
        if self._columns.given("item"):
            return False
        shared = set()
        logs = [file for file in files if self._roles(file, LOG).keys() & {"user", "order"}][:_SHOWN_NAMES]
        for other in (*self._elsewhere.get("items", ()), *self._chosen, *self._beside) if logs else ():
            names = self._plain(other)
            if "user" not in self._roles(other, LOG) and any(name.endswith(("name", "title")) for name in names):
                for file in (file for file in logs if file != other):
                    free = self._plain(file) - set(map(plain_name, self._roles(file, LOG).values()))
                    shared |= {name for name in free & names if noun(name) not in ("", name, *_CATEGORIES)}
        if len(shared) == 1:
            self._columns.id_names["item"] = shared.pop()
        return "item" in self._columns.id_names

    def _no_interactions(self, files: Sequence[File]) -> InputError:
        self._columns.id_names.clear()
        if len(files) == 1 and not has_needed(self._roles(files[0], LINES), LINES):
            self._reader.read(files[0])
        if fault := next((self._faults[file] for file in files if file in self._faults), None):
            return InputError(fault)
        if not files:
            inside = self._source.subfolders
            return InputError(
                f"{self._source.name} holds no table of interactions (who chose which item). "
                + (
                    f"To read its folders as one table, pass a pattern such as '{inside[0].parent}/*/*'."
                    if inside
                    else "Pass a CSV, TSV, JSON Lines, Parquet or Excel file, or the folder that holds one."
                )
            )
        if (lines := self.groups(files, LINES)) and not self._orders(files):
            order = one_line(self._roles(lines[0][0], LINES)["order"], 40)
            return InputError(
                f"{lines[0][0]} names orders and no users, so it needs a join on {order}. Its columns are: "
                f"{listing(self._names(lines[0][0]))}. Put the table of orders beside it, name a column with "
                f"--columns user=NAME, or make each order a user: user={order}."
            )
        tables = "; ".join(f"{file} has {listing(self._names(file))}" for file in files[:_SHOWN_NAMES])
        return InputError(
            f"No table of {self._source.name} clearly names both users and items: {tables}. "
            "Pass --columns user=NAME,item=NAME."
        )

    def _read_items(self) -> list[Table]:
        own = self._columns.id_names.get("item", "")
        read = " ".join(file.key for file in self._reader.used)
        named = [file for file in self._beside if _ITEM_FILE.match(file.key) or _noun(file) == noun(own) != "item"]
        referred_to = {name for file in self._chosen for name in map(plain_name, self._names(file))} - {own}
        files = []
        for file in self._unread([*self._chosen, *self._sheets(named)]):
            key = plain_name(self._roles(file, ITEMS).get("item", ""))
            # Amazon's meta_CATEGORY must share its category with the reviews.
            is_others = file.key.startswith("meta_") and file.key.removeprefix("meta_").split(".")[0] not in read
            if not _ITEM_FILE.match(file.key):
                is_others = bool(self._roles(file, LOG).keys() & {"user", "order"} or _USER_FILE.match(file.key))
                is_others |= key in _VAGUE or (key == "id" and f"{_noun(file)}id" in referred_to)
            files += [] if is_others else [file]

        def fit(group: Group) -> tuple[int, ...]:
            roles, file = self._roles(group[0], ITEMS), group[0]
            has_key = own in self._plain(file) or plain_name(roles["item"]) == "id"
            is_usual = bool(_ITEM_FILE.match(file.key)), bool(re.fullmatch(f"{THING}|{noun(own)}", _noun(file)))
            return (
                self._given(group, ITEMS),
                is_usual[0],
                has_key,
                "title" in roles,
                is_usual[1],
                len(file.key) * is_usual[0],
            )

        groups = [each for each in self.groups(files, ITEMS) if fit(each)[1] or len(self._roles(each[0], ITEMS)) > 1]
        is_needed = "title" not in self._log.interactions[0].roles
        for file in (file for file in files if _ITEM_FILE.match(file.key) and not groups and is_needed):
            if file in self._faults:
                raise InputError(self._faults[file])
            self._log.warnings.append(f"{file} has no column of item ids. Name it with --item-columns item=NAME.")
        return self._describing(self._best(groups, fit, "items", "--items"), ITEMS, is_needed) if groups else []

    def _read_users(self) -> list[Table]:
        named = self._sheets(file for file in self._beside if _USER_FILE.match(file.key))
        own = self._columns.id_names.get("user", "")
        wanted = "user" in self._columns.unused()
        groups = [
            group
            for group in self.groups(self._unread([*self._chosen, *named]), USERS)
            if (
                _USER_FILE.match(group[0].key)
                or (wanted and own in self._plain(group[0]) and self._given(group, USERS))
            )
            and (not self.groups(group, LOG) or self._is_vague(group))
        ]
        fit = lambda group: (self._given(group, USERS), own in self._plain(group[0]), -len(words(group[0].key)))  # noqa: E731
        return self._describing(self._best(groups, fit, "users", "--users"), USERS, wanted) if groups else []

    def _describing(self, group: Group, kind: Kind, is_needed: bool) -> list[Table]:
        """Nobody asked for this table, so damage to it is no reason to refuse data that can do without it."""
        try:
            return [self._read(group, kind)]
        except InputError as error:
            if is_needed or "--columns" in str(error):
                raise
            self._faults[group[0]] = str(error)
            return []

    def _look_up(self, table: Table, role: str, holds_it: Callable[[File], bool]) -> Table:
        """The table with a column from another, if they share exactly one key."""
        kind = Kind((role,), (), (("categories", "name|title"),))
        for file in filter(holds_it, self._unread(self._chosen)):
            keys = [name for name in self._plain(file) - {"id", "name"} if table.key(name)]
            keys = [name for name in keys if noun(name) != name] or keys
            if len(keys) == 1 and role in self._roles(file, kind) and role not in ("user", "item"):
                other = self._reader.read(file, kind)
                key, other_key = table.key(keys[0]), other.key(keys[0]) or other.key("id")
                return joined(table, key or OTHER, other, other_key or OTHER, [role])
        return table

    def _warn_of_unread(self) -> None:
        groups = [group for group in self.groups(self._unread(self._chosen), LOG) if not self._is_vague(group)]
        logs = [file for group in groups for file in group if file.key != "tags.csv"]  # MovieLens's
        if logs:
            self._log.warnings.append(
                f"Not read, though they hold interactions too: {listed(logs)}. Their columns differ, or they are "
                "named as a test or as returns. Name the files that you mean with a pattern in --data, or with "
                "--test-data."
            )
        faults = [fault for file, fault in self._faults.items() if file.suffix not in (".txt", ".dat")]
        self._log.warnings += [f"Not read: {fault}" for fault in faults]

    def _best(self, groups: Sequence[Group], fit: Callable[[Group], tuple[int, ...]], part: str, flag: str) -> Group:
        best, *rivals = (group for group in groups if fit(group) == max(map(fit, groups)))
        if rivals:
            raise InputError(
                f"Both {best[0]} and {rivals[0][0]} in {self._source.name} could hold the {part}, in different "
                f"columns. Name one file with {flag}, or several with a pattern."
            )
        return best

    def _read(self, group: Group, kind: Kind) -> Table:
        table = Table.stacked([self._reader.read(file, kind) for file in group])
        self._log.notes += [f"Read as one table: {listed(group)}."] if group[1:] else []
        self._log.notes.append(columns_note(table))
        return table

    def _is_vague(self, group: Group) -> bool:
        item = self._roles(group[0], LOG).get("item", "")
        return plain_name(item) in _VAGUE and not self._columns.is_given("item", item)

    def _given(self, group: Group, kind: Kind) -> int:
        """How many of its ids `--columns` names."""
        roles = self._roles(group[0], kind)
        return sum(self._columns.is_given(role, roles[role], kind) for role in kind.needed if role in roles)

    def _roles(self, file: File, kind: Kind) -> Roles:
        return self._columns.roles(self._names(file, kind), kind)

    def _plain(self, file: File) -> set[str]:
        """Its columns' plain names, and what other tables would call its "id"."""
        names = set(map(plain_name, self._names(file, USERS)))
        return names | {f"{_noun(file)}id"} if "id" in names else names

    def _names(self, file: File, kind: Kind = LOG) -> list[str]:
        if file not in self._faults:
            try:
                return self._reader.names(file, kind)
            except InputError as error:
                self._faults[file] = str(error)
        return []

    def _unread(self, files: Iterable[File]) -> list[File]:
        return [file for file in files if file not in self._reader.used]

    def _sheets(self, files: Iterable[File]) -> list[File]:
        sheets = {file: [file] for file in files}
        for file in sheets:
            with suppress(InputError):  # its fault is met again where it is read
                sheets[file] = self._reader.sheets(file)
        return [sheet for each in sheets.values() for sheet in each]


def columns_note(table: Table) -> str:
    return f"Columns of {table.name}: {', '.join(f'{role}={one_line(n, 40)}' for role, n in table.roles.items())}."


def listed(files: Sequence[object], most: int = _SHOWN_NAMES) -> str:
    return ", ".join(map(str, files[:most])) + (f" and {len(files) - most:,} more" if len(files) > most else "")


def _noun(file: File) -> str:
    """What each of its rows is, by its name: "order" for olist_orders_dataset.csv."""
    named = [word for word in words(file.key)[:-1] if word.isalpha() and word not in ("data", "dataset", "export")]
    return re.sub("ies$", "y", named[-1].replace("movies", "movie")).removesuffix("s") if named else ""


def _is_apart(file: File) -> bool:
    return bool(_APART.search(file.key))
