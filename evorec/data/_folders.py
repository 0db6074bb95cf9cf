"""Which of a source's tables hold the interactions, the items and the users."""

import re
from collections.abc import Callable, Mapping, Sequence

from evorec.data._candidates import AmbiguousError
from evorec.data._columns import ITEMS, LINES, LOG, ORDERS, PERSON, THING, USERS, Kind, noun, plain_name
from evorec.data._files import File, Source
from evorec.data._log import Log, joined
from evorec.data._reader import TableReader
from evorec.data._survey import Found, Survey, file_noun, listed, tables_among
from evorec.data._tables import Table
from evorec.errors import InputError

_LOG_FILE = re.compile(
    r"(rating|interaction|transaction|order|purchase|event|review)s\.|.*(order|invoice).?(detail|line|item|product)"
)
_ITEM_FILE = re.compile(r"(movies|items|products|articles|catalog|catalogue|meta|metadata)\.|meta_")
_USER_FILE = re.compile(rf"(.*[-_ ])?{PERSON}s([-_ ].*)?\.|{PERSON}\.")
_APART = re.compile(r"(.*[^a-z])?(test|valid|validation|val|dev|held.?out|responses|returns|refunds)(?![a-z])")
_ORDERS = ("order", "invoice")
_CATEGORIES = ("category", "genre", "department")
_NO_ITEMS = re.compile("employee|staff|cashier|.*(rep|person)|seller|store|shop|branch|shipper|supplier|driver|region")

Elsewhere = Mapping[str, Sequence[File]]  # the files that other settings name, by setting


class Folder:
    """Each part is played by the table that fits it best, and two that fit alike are refused.

    `chosen` are the tables that the path names, and `beside` the others in their folder.
    """

    def __init__(self, source: Source, reader: TableReader, elsewhere: Elsewhere) -> None:
        self._source, self._reader, self._columns, self._elsewhere = source, reader, reader.columns, elsewhere
        self._log, self._survey = Log(source.name, []), Survey(reader)
        taken = {file.place for files in elsewhere.values() for file in files}
        chosen, everything = (
            [file for file in tables_among(files) if file.place not in taken]
            for files in (source.chosen, source.files.values())
        )
        self._chosen = reader.sheets(source.named) if source.named else self._survey.sheets(chosen)
        self._beside = [file for file in everything if file not in chosen]

    def read(self) -> Log:
        log = self._log
        self._read_interactions()
        log.items = [] if "items" in self._elsewhere else self._read_items()
        log.users = [] if "users" in self._elsewhere else self._read_users()
        for role in self._columns.unused().keys() - {"user", "item"}:
            tables = log.items if role in ITEMS.optional and log.items else log.interactions
            tables[0] = self._look_up(tables[0], role)
        if log.items and not any("categories" in table.roles for table in (*log.items, *log.interactions)):
            log.items[0] = self._look_up(log.items[0], "categories")
        unread = [file for each in self._survey.clear(self._chosen, LOG) for file in each.files]
        if unread := [file for file in unread if file.key != "tags.csv"]:  # MovieLens keeps tags beside its ratings
            log.warnings.append(
                f"Not read, though they hold interactions too: {listed(unread)}. Their columns differ, or they are "
                "named as a test or as returns. Name the files that you mean with a pattern in --data, or with "
                "--test-data."
            )
        faults = self._survey.faults.items()
        log.warnings += [f"Not read: {fault}" for file, fault in faults if file.suffix not in (".txt", ".dat")]
        return log

    def _read_interactions(self) -> None:
        """And impressions, where they have files of their own."""
        files = [file for file in self._chosen if file == self._source.named or not _ITEM_FILE.match(file.key)]
        nearby = [file for file in self._beside if any(word in file.key for word in _ORDERS)]
        orders = self._orders(files) or self._orders(nearby)
        found = self._logs(files, orders)
        if all(each.is_vague for each in found) and orders and orders[0].files[0] in files:
            found = [each for each in self._logs(nearby, orders) if each.kind == LINES] or found
        if all(each.is_vague for each in found) and (shared := self._shared_id(files)):
            self._columns.id_names["item"] = shared
            orders = self._orders(files) or self._orders(nearby)
            found = self._logs(files, orders)
        if not found:
            raise self._survey.refusal(self._source, files)
        found = [each for each in found if not each.is_vague] or found
        shown = [each for each in found if each.roles.keys() & {"request", "shown"}]
        parts = filter(None, ([each for each in found if each not in shown], shown))
        first, *self._log.impressions = (self._read_log(part, orders) for part in parts)
        self._log.interactions = [first]

    def _logs(self, files: Sequence[File], orders: Sequence[Found]) -> list[Found]:
        lines = [each for each in self._survey.whole(files, LINES) if orders and "user" not in each.roles]
        logs = self._survey.whole(files, LOG)
        return [each for each in logs if not (files[1:] and each.is_vague and each.is_named(_USER_FILE))] + lines

    def _orders(self, files: Sequence[File]) -> list[Found]:
        found = self._survey.whole(self._survey.other_than_logs(files), ORDERS)
        return [each for each in found if plain_name(each.roles["order"]) != "id" or each.noun in _ORDERS]

    def _shared_id(self, files: Sequence[File]) -> str | None:
        """An id of unknown name is the item's if it is the only one that a log shares with a table of titles."""
        logs = [each for each in self._survey.tables(files, LOG) if each.roles.keys() & {"user", "order"}]
        others = (*self._elsewhere.get("items", ()), *self._chosen, *self._beside) if logs else ()
        shared = {
            name
            for other in self._survey.tables(others, LOG)
            if "user" not in other.roles and any(name.endswith(("name", "title")) for name in other.keys)
            for log in logs
            if log != other
            for name in (log.keys & other.keys) - set(map(plain_name, log.roles.values()))
            if noun(name) not in ("", name, *_CATEGORIES) and not _NO_ITEMS.fullmatch(noun(name))
        }
        return shared.pop() if len(shared) == 1 and not self._columns.given("item") else None

    def _read_log(self, found: Sequence[Found], orders: Sequence[Found]) -> Table:
        best = self._best(found, lambda each: (each.given, each.is_named(_LOG_FILE), not each.is_named(_APART)), "data")
        apart = [file for file in best.files if _APART.match(file.key) and not self._source.matched]
        best.files = [file for file in best.files if file not in apart] or best.files
        if apart and apart != best.files and not best.is_named(_LOG_FILE):
            raise InputError(
                f"Both {best.files[0]} and {apart[0]} in {self._source.name} hold interactions. Name one file with "
                "--data, or several with a pattern, and any test file with --test-data."
            )
        table = self._read(best)

        def gains(placed: Found) -> set[str]:
            return {r for r, name in placed.roles.items() if r not in table.roles or self._columns.is_given(r, name)}

        orders = [each for each in orders if each.files != best.files and gains(each) - {"order", "status"}]
        if "order" not in table.roles or not orders:
            return table
        placed = self._read(chosen := self._best(orders, lambda each: (each.given, each.noun in _ORDERS), "data"))
        taken = [name for name in placed.cells.columns if name not in table.cells.columns or name in gains(chosen)]
        return joined(table, "order", placed, "order", taken)

    def _read_items(self) -> list[Table]:
        own, read = self._columns.id_names.get("item", ""), " ".join(file.key for file in self._reader.used)
        beside = [file for file in self._beside if _ITEM_FILE.match(file.key) or file_noun(file) == noun(own)]
        # Amazon's meta_CATEGORY must share its category with the reviews.
        files = [
            file
            for file in (*self._chosen, *self._survey.sheets(beside))
            if not file.key.startswith("meta_") or file.key.removeprefix("meta_").split(".")[0] in read
        ]
        named = [file for file in files if _ITEM_FILE.match(file.key) and file not in self._reader.used]
        tables = self._survey.tables([file for file in files if file not in named], LOG)
        others = [file for each in tables if not each.roles.keys() & {"user", "order"} for file in each.files]
        seen = [self._reader.names(file) for file in self._chosen if file not in self._survey.faults]
        referred_to = {plain_name(name) for names in seen for name in names} - {own}
        found = self._survey.whole(named, ITEMS) + [
            each
            for each in self._survey.whole(others, ITEMS)
            if len(each.roles) > 1 and (own in each.keys or not each.is_vague) and not each.is_named(_USER_FILE)
            if plain_name(each.roles["item"]) != "id" or f"{each.noun}id" not in referred_to
            if own in each.keys or not _NO_ITEMS.fullmatch(each.noun)
        ]
        is_needed = "title" not in self._log.interactions[0].roles
        for file in named if is_needed and not found else ():
            if fault := self._survey.faults.get(file):
                raise InputError(fault)
            self._log.warnings.append(f"{file} has no column of item ids. Name it with --item-columns item=NAME.")

        def fit(each: Found) -> tuple[int, ...]:
            is_thing = bool(re.fullmatch(f"{THING}|{re.escape(noun(own))}", each.noun))
            return each.given, each.is_named(_ITEM_FILE), own in each.keys, "title" in each.roles, is_thing

        return self._read_optional(self._best(found, fit, "items"), is_needed) if found else []

    def _read_users(self) -> list[Table]:
        own, is_needed = self._columns.id_names.get("user", ""), "user" in self._columns.unused()
        files = [*self._chosen, *self._survey.sheets(file for file in self._beside if _USER_FILE.match(file.key))]
        files = self._survey.other_than_logs(files)
        found = self._survey.whole([file for file in files if _USER_FILE.match(file.key)], USERS)
        if is_needed and not any(each.given for each in found):
            found += [each for each in self._survey.whole(files, USERS) if each.given and own in each.keys]

        def fit(each: Found) -> tuple[int, ...]:
            return each.given, own in each.keys, bool(re.fullmatch(PERSON, each.noun))

        return self._read_optional(self._best(found, fit, "users"), is_needed) if found else []

    def _look_up(self, table: Table, role: str) -> Table:
        """With a column from a table that shares exactly one key: one that was named, or else the categories."""
        kind = Kind((role,), (), (("categories", "name|title"),))
        for file in self._chosen:
            for other in self._survey.whole([file], kind):
                keys = [name for name in other.keys - {"id", plain_name(other.roles[role])} if table.key(name)]
                keys = [name for name in keys if noun(name) != name] or keys
                if len(keys) == 1 and (other.given or (other.noun in _CATEGORIES and not self._columns.given(role))):
                    found = self._reader.read(file, kind)
                    return joined(table, table.key(keys[0]), found, found.key(keys[0]) or found.key("id"), [role])
        return table

    def _best(self, found: Sequence[Found], fit: Callable[[Found], tuple[int, ...]], setting: str) -> Found:
        best, *rivals = sorted(found, key=fit, reverse=True)
        if rivals and fit(rivals[0]) == fit(best):
            raise InputError(
                f"Both {best.files[0]} and {rivals[0].files[0]} in {self._source.name} could hold the {setting}, in "
                f"different columns. Name one file with --{setting}, or several with a pattern."
            )
        return best

    def _read(self, found: Found) -> Table:
        table = Table.stacked([self._reader.read(file, found.kind) for file in found.files])
        self._log.notes += [f"Read as one table: {listed(found.files)}."] if found.files[1:] else []
        self._log.notes.append(table.columns_note())
        return table

    def _read_optional(self, found: Found, is_needed: bool) -> list[Table]:
        """Nobody asked for this table, so damage to it is no reason to refuse data that can do without it."""
        try:
            return [self._read(found)]
        except InputError as error:
            if is_needed or isinstance(error, AmbiguousError):
                raise
            self._survey.faults[found.files[0]] = str(error)
            return []
