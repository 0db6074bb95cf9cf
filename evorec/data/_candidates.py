"""Choosing among the columns whose names fit a role, by what they hold."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

import polars as pl

from evorec.data._columns import ITEMS, LOG, PERSON, THING, VAGUE, Kind, Roles, listing, noun, plain_name
from evorec.data._tables import as_plain, holds_lists
from evorec.data._times import DAY, is_clock, to_seconds
from evorec.data._values import present
from evorec.errors import InputError
from evorec.settings import DateOrder
from evorec.text import one_line

_SAMPLE_ROWS = 50_000
_AMOUNTS = ("price", "spent", "quantity", "rating", "position", "score", "clicked")


class AmbiguousError(InputError):
    """Two columns could play one role."""


@dataclass
class Chooser:
    """One candidate is taken, and so is one of several that say the same. Two that differ are refused."""

    name: str
    frame: pl.DataFrame
    kind: Kind
    passed_over: list[str] = field(default_factory=list)

    def __call__(self, role: str, tiers: list[list[str]], roles: Roles) -> str | None:
        fitting = (kept for tier in tiers if (kept := [column for column in tier if self._fits(role, column, roles)]))
        if not (rivals := next(fitting, None)):
            return None
        if role == "user" and self.kind == LOG and 2 * self._filled(rivals[0]) < len(self._sample(rivals[0])):
            # Few visitors log in, so a weaker id that most rows have may be the one that is meant.
            rivals += [each for tier in fitting for each in tier if self._filled(each) > 2 * self._filled(rivals[0])]
        if chosen := self._time(rivals) if role == "time" else self._same(role, rivals):
            return chosen
        if (role, self.kind) == ("price", ITEMS):
            return None  # each is still an attribute
        flags = " or ".join(f"--columns {shlex.quote(f'{role}={one_line(column, 60)}')}" for column in rivals)
        raise AmbiguousError(
            f"{self.name} has {len(rivals)} columns that could be the {role}, and they differ. Its columns are: "
            f"{listing(list(filter(str.isprintable, self.frame.columns)))}. Pass {flags}."
        )

    def check_no_lists(self, roles: Roles) -> None:
        """In a log of requests, lists of an unknown name may be what was shown, and the item only the page."""
        names = list(filter(str.isprintable, self.frame.columns))
        is_of_requests = any(re.search("impression|request|click", plain_name(name)) for name in names)
        if is_of_requests and not roles.keys() & {"shown", "clicked"} and not holds_lists(self.frame[roles["item"]]):
            for column in (name for name in names if name not in roles.values() and holds_lists(self.frame[name])):
                raise AmbiguousError(
                    f"{self.name} holds lists in {one_line(column, 60)!r}. Its columns are: {listing(names)}. If users "
                    "were shown them, pass --columns shown=NAME,clicked=NAME, and otherwise --columns shown=."
                )

    def _fits(self, role: str, column: str, roles: Roles) -> bool:
        """Whether the values can play the role that the name suggests."""
        values, plain = self.frame[column], plain_name(column)
        if role in ("shown", "history"):
            return holds_lists(values, separated=True)
        if role == "clicked":
            has_lists = "shown" in roles or ("item" in roles and holds_lists(self.frame[roles["item"]]))
            is_click = re.fullmatch("(is|was)?click(ed)?" + "|clicks|label" * ("request" in roles), plain)
            if has_lists or (is_click and "request" in roles):
                return True
            flags = self._sample(column).str.contains(r"(?i)^(-?1|0|true|false)([.,]0*)?$")
            if not is_click and flags.sum() < 0.75 * flags.count():
                return False  # a label may be a record company, say; a few other values may be a total
        if len(values) and _is_empty(values):
            return self._pass_over(column, "is empty")
        if role == "title" and "item" in roles and column != roles["item"]:
            return self._is_title(column, roles)
        if role == "item" and plain in VAGUE and "user" in roles:
            names = set(map(plain_name, self.frame.columns))
            others = [name for name in names if noun(name) != name and f"{noun(name)}name" in names]
            is_users = self._variants(roles["user"], column) == 1 and self._sample(roles["user"]).is_duplicated().any()
            return not is_users and all(re.fullmatch(PERSON, noun(name)) for name in others)
        return True

    def _is_title(self, column: str, roles: Roles) -> bool:
        plain, each_item = plain_name(column), self._variants(roles["item"], column)
        if not re.fullmatch(f"({THING}|lineitem|prod|artist|{re.escape(noun(roles['item']))})?(name|title)", plain):
            # A brand_name is shared by many items, and a recipe_name is not.
            is_other = not plain.endswith(("description", "headline"))
            return not is_other or max(each_item, self._variants(column, roles["item"])) < 1.25
        if plain in VAGUE and self.kind != ITEMS:
            is_others = self._sample(column).n_unique() > self._filled(column) / 2
            is_others = is_others or ("user" in roles and self._variants(roles["user"], column) < 1.5)
            if (each_item > 1.5 and is_others) or self._sample(column).str.contains(r"^#\d+$").all():
                return self._pass_over(column, "does not name items")
        return True

    def _same(self, role: str, rivals: list[str]) -> str | None:
        """Ids and labels say the same if they group the rows alike, and amounts if they are equal."""
        if len(rivals) == 1:
            return rivals[0]
        rows = pl.DataFrame({column: self._sample(column) for column in rivals}).drop_nulls().unique()
        alike = ((each == rows[rivals[0]]).all() if role in _AMOUNTS else each.is_unique().all() for each in rows)
        return max(rivals, key=self._filled) if len(rows) and all(alike) else None

    def _time(self, rivals: list[str]) -> str | None:
        """A date yields to a timestamp of the same moments, whatever that is called."""
        dated = [column for column in rivals if not is_clock(self._sample(column))] or rivals[:1]
        if (chosen := self._finest(dated, 2 * DAY) if dated[1:] else dated[0]) is None:
            return None
        others = [name for name in self.frame.columns if re.search("time|epoch|(ts|ms|at)$", plain_name(name))]
        finer = (self._finest([chosen, other], 1.5 * DAY) for other in others if other != chosen)
        return next((each for each in finer if each not in (None, chosen)), chosen)

    def _finest(self, columns: list[str], within: float) -> str | None:
        for order in get_args(DateOrder):
            with suppress(InputError):
                times = {each: to_seconds(self._sample(each).head(1000), str, order, "point") for each in columns}
                if all(((each - times[columns[0]]).abs() < within).all() for each in times.values()):
                    return max(columns, key=lambda each: (self._filled(each), (times[each] % DAY > 0).any()))
        return None

    def _variants(self, key: str, column: str) -> float:
        """How many different values one key has, on average."""
        pairs = pl.DataFrame({"key": self._sample(key), "value": self._sample(column)}).drop_nulls().unique()
        return len(pairs) / max(1, pairs["key"].n_unique())

    def _sample(self, column: str) -> pl.Series:
        return present(as_plain(self.frame[column].head(_SAMPLE_ROWS)).cast(pl.String))

    def _filled(self, column: str) -> int:
        return self._sample(column).count()

    def _pass_over(self, column: str, why: str) -> bool:
        self.passed_over.append(f"The column {one_line(column, 40)!r} of {self.name} {why}.")
        return False


def _is_empty(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.null_count() == len(column)
    return not present(column.head(100)).count() and not present(column.drop_nulls()).count()
