"""Choosing among the columns whose names fit a role, by what they hold."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

import polars as pl

from evorec.data._columns import ITEMS, LOG, Kind, Roles, listing, plain_name
from evorec.data._tables import as_plain, holds_lists
from evorec.data._times import DAY, is_clock, to_seconds
from evorec.data._values import present
from evorec.errors import InputError
from evorec.settings import DateOrder
from evorec.text import one_line

_SAMPLE_ROWS = 50_000
_BINARY = r"(?i)^(-?1|0|true|false)([.,]0*)?$"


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
        if len(rivals) == 1:
            return rivals[0]
        if chosen := self._finest_time(rivals) if role == "time" else self._same(role, rivals):
            return chosen
        flags = " or ".join(f"--columns {shlex.quote(f'{role}={one_line(column, 60)}')}" for column in rivals)
        names = [name for name in self.frame.columns if name.isprintable()]
        raise InputError(
            f"{self.name} has {len(rivals)} columns that could be the {role}, and they differ. Its columns are: "
            f"{listing(names)}. Pass {flags}."
        )

    def _fits(self, role: str, column: str, roles: Roles) -> bool:
        values, plain = self.frame[column], plain_name(column)
        if role in ("shown", "history"):
            return holds_lists(as_plain(values.head(1000)), separated=True)
        if role == "clicked":
            if "shown" in roles or ("item" in roles and holds_lists(as_plain(self.frame[roles["item"]].head(1000)))):
                return True
            if "request" in roles or plain != "label":
                is_flag = re.fullmatch("(is|was)?click(ed)?" + "|clicks|label" * ("request" in roles), plain)
                return bool(is_flag) and ("request" in roles or not _is_empty(values))
        if values.is_empty():
            return True
        if _is_empty(values):
            self.passed_over.append(f"The column {one_line(column, 40)!r} of {self.name} is empty.")
            return False
        if plain == "label":  # or else a record company, say
            return self._sample(column).str.contains(_BINARY).all()
        return role != "title" or self._names_items(column, roles)

    def _names_items(self, column: str, roles: Roles) -> bool:
        titles = self._sample(column)
        if self.kind == ITEMS:  # a brand_name is shared by many items, and a recipe_name is not
            is_usual = re.match("(name|title|item|prod|movie)|.*description", plain_name(column))
            return bool(is_usual) or column == roles.get("item") or titles.n_unique() > 0.8 * titles.count()
        if plain_name(column) not in ("name", "title") or "item" not in roles:
            return True
        keys = {role: self._sample(roles[role]) for role in ("item", "user") if role in roles}
        named = pl.DataFrame(keys).with_columns(title=titles).drop_nulls()
        variants = {key: named.n_unique([key, "title"]) / max(1, named[key].n_unique()) for key in keys}
        is_others = min(variants.values()) < 1.5 or named["title"].n_unique() > len(named) / 2
        if titles.str.contains(r"^#\d+$").all() or (variants["item"] > 1.5 and is_others):
            self.passed_over.append(f"The column {one_line(column, 40)!r} of {self.name} does not name items.")
            return False
        return True

    def _same(self, role: str, rivals: list[str]) -> str | None:
        """Ids and labels say the same if they group the rows alike, and amounts if they are equal."""
        rows = pl.DataFrame({column: self._sample(column) for column in rivals}).drop_nulls().unique()
        if role in ("price", "spent", "quantity", "rating", "position", "score", "clicked"):
            alike = all((column == rows[rivals[0]]).all() for column in rows)
        else:
            alike = all(column.n_unique() == len(rows) for column in rows)
        return max(rivals, key=self._filled) if alike and len(rows) else None

    def _finest_time(self, rivals: list[str]) -> str | None:
        """A date and a timestamp of the same moments say the same, and the timestamp says more."""
        dated = [column for column in rivals if not is_clock(self._sample(column))] or rivals[:1]
        for order in get_args(DateOrder):
            with suppress(InputError):
                times = {each: to_seconds(self._sample(each).head(1000), str, order, "point") for each in dated}
                if all(((each - times[dated[0]]).abs() < 2 * DAY).all() for each in times.values()):
                    return max(dated, key=lambda each: (self._filled(each), (times[each] % DAY > 0).any()))
        return dated[0] if len(dated) == 1 else None

    def _sample(self, column: str) -> pl.Series:
        return present(as_plain(self.frame[column].head(_SAMPLE_ROWS)).cast(pl.String))

    def _filled(self, column: str) -> int:
        return self._sample(column).count()


def _is_empty(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.null_count() == len(column)
    return not present(column.head(100)).count() and not present(column.drop_nulls()).count()
