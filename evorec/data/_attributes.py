"""The other columns of items and of users, such as a price or a country."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import polars as pl
from pydantic_core import to_json

from evorec.data._columns import Columns, plain_name
from evorec.data._interactions import Interactions
from evorec.data._numbers import DecimalMark, to_numbers
from evorec.data._tables import Table
from evorec.data._values import clean_lines, first_unread, respelled, tally, to_flags, unspelled
from evorec.errors import InputError
from evorec.text import one_line

Side = Literal["item", "user"]

MAX_ATTRIBUTE = 500  # characters; a longer value is cut
_BLANK = ["", "null", "NULL", "nan", "NaN", "N/A", "n/a", "#N/A", "\\N"]  # not NA or None, which may be meant
_SAMPLE_ROWS = 100_000
_OR_EMPTY = "or leave the cell empty"
# How far beyond chance two rows of one item, or of one user, must agree. Prices and stock change; countries seldom do.
_AGREEMENT: dict[Side, float] = {"item": 0.25, "user": 0.8}


@dataclass(frozen=True, eq=False)
class Attributes:
    """`cells` has a row for each of `ids`, and holds text as the files wrote it.

    `roles` maps the columns that became the id, the title or the categories to those three words.
    """

    side: Side
    ids: Sequence[str] = ()
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    roles: Mapping[str, str] = field(default_factory=dict)
    decimal_mark: DecimalMark | None = None

    @property
    def names(self) -> list[str]:
        return self.cells.columns

    @cached_property
    def fingerprint(self) -> str:
        """The data set's own leaves attributes out, so that a run which reads none outlives a change of stock."""
        return hashlib.sha256(to_json(sorted(self.cells.to_dict(as_series=False).items()))).hexdigest()

    def of(self, number: int) -> dict[str, str]:
        """Empty cells are left out."""
        row = self.cells.row(number, named=True) if self.cells.width else {}
        return {name: value for name, value in row.items() if value is not None}

    def find(self, name: str) -> str:
        """The column's own spelling. Case, spacing and punctuation do not matter."""
        alike = (each for each in self.names if plain_name(each) == plain_name(name))
        if found := name if name in self.names else next(alike, None):
            return found
        raise InputError(
            f"{self.side.capitalize()}s have no column {one_line(name, 60)!r} (they have: "
            f"{one_line(', '.join(self.names), 200) or 'none'}). Give a table with --{self.side}s, or name a column "
            f"of the interactions with --columns {self.side}_attribute=NAME."
        )

    def numbers(self, name: str) -> dict[str, float]:
        """By id, where there is a value. A currency's sign is passed over, and true and false are 1 and 0."""
        text = self.cells[self.find(name)]
        flags = to_flags(text, numbers=False)
        numbers = to_numbers(text.set(flags.is_not_null(), None), self.decimal_mark, self._quoting(text), _OR_EMPTY)
        return self._by_id(numbers.fill_null(flags))

    def flags(self, name: str) -> dict[str, bool]:
        """By id, where there is a value. A count above 0 is true."""
        text = self.cells[self.find(name)]
        if (place := first_unread(text, flags := to_flags(text))) is not None:
            raise InputError(f"{self._quoting(text)(place)}. Write true or false, {_OR_EMPTY}.")
        return {key: bool(value) for key, value in self._by_id(flags).items()}

    def _quoting(self, text: pl.Series) -> Callable[[int], str]:
        return lambda at: f"The {text.name} of {self.side} {one_line(self.ids[at], 40)} is {one_line(text[at], 40)!r}"

    def _by_id(self, values: pl.Series) -> dict[str, float]:
        return {key: value for key, value in zip(self.ids, values, strict=True) if value is not None}


Values = list[tuple[str, pl.Series, pl.Series]]  # a column's name, ids, and each one's text


def values_in_rows(found: Interactions, tables: Sequence[Table], columns: Columns) -> dict[Side, Values]:
    """Each other column of the interactions goes to the side whose rows agree on it, if either does."""
    values: dict[Side, Values] = {"item": [], "user": []}
    ids = {"item": found.item_ids, "user": found.user_ids}
    for part, table in enumerate(tables):
        if not table.others:
            continue
        rows = found.rows.filter(part=part) if len(tables) > 1 else found.rows
        stride = 1 + len(rows) // _SAMPLE_ROWS
        samples = {side: rows.filter(pl.col(side) % stride == 0) for side in values}
        for name, column in table.others.items():
            sides = [side for side in values if plain_name(name) in map(plain_name, columns.given(f"{side}_attribute"))]
            if not sides:
                agreement = {
                    side: _agreement(each[side], column.gather(each["place"])) for side, each in samples.items()
                }
                sides = _sides(name, agreement, is_constant=column.min() == column.max())
            cells = column.gather(rows["place"]) if sides and len(rows) < len(column) else column
            for side in sides:
                keys, texts = _commonest(rows[side], cells)
                values[side].append((name, ids[side].gather(keys), texts))
    return values


def build_attributes(side: Side, ids: pl.Series, tables: Sequence[Table], in_rows: Values) -> Attributes:
    """The side's own tables come first, and the interactions fill their gaps."""
    values: Values = []
    for table in filter(lambda table: table.others, tables):
        keys = table.ids(side)
        wanted = keys.is_in(ids.implode())
        values += [
            (name, *_commonest(keys.filter(wanted), cells.filter(wanted))) for name, cells in table.others.items()
        ]
    columns: dict[str, pl.Series] = {}
    spellings: dict[str, str] = {}
    for name, keys, texts in (*values, *in_rows):
        name = spellings.setdefault(plain_name(name) or name, name)
        column = ids.replace_strict(keys, texts, default=None, return_dtype=pl.String)
        columns[name] = columns[name].fill_null(column) if name in columns else column
    cells = pl.DataFrame({name: column for name, column in columns.items() if column.count()})
    return Attributes(side, ids.to_list() if cells.width else (), cells)


def _sides(name: str, agreement: Mapping[Side, float | None], *, is_constant: bool) -> list[Side]:
    if "price" in plain_name(name) and "total" not in plain_name(name):
        return ["item"]
    if is_constant:
        return ["item", "user"]
    known = {side: value for side, value in agreement.items() if value is not None}
    agreed = [side for side, value in known.items() if value >= max(_AGREEMENT[side], *known.values())]
    return agreed or [side for side in agreement if side not in known]


def _agreement(keys: pl.Series, values: pl.Series) -> float | None:
    """Cohen's kappa between two rows of one key; None if no key has two."""
    rows = pl.DataFrame({"key": keys, "value": values}).drop_nulls()
    if values.dtype == pl.String:
        rows = rows.with_columns(unspelled(pl.col("value"))).filter(pl.col("value") != "")
    rows = rows.with_columns(alike=pl.len().over("key", "value") - 1, others=pl.len().over("key") - 1)
    observed = rows.filter(pl.col("others") > 0).select((pl.col("alike") / pl.col("others")).mean()).item()
    if observed is None:
        return None
    chance = float(((rows["value"].unique_counts() / len(rows)) ** 2).sum())
    return 1.0 if observed == 1 else round(float(observed - chance) / (1 - chance), 9)


def _commonest(keys: pl.Series, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each key's most frequent text, and then the first in the alphabet."""
    counts = tally(keys, cells, lambda texts: clean_lines(texts.str.head(MAX_ATTRIBUTE), entities=True))
    counts = counts.filter(~pl.col("text").is_in(_BLANK))
    chosen = counts.group_by("key", respelled(counts["text"], counts["len"])).agg(pl.sum("len"))
    chosen = chosen.sort("len", "text", descending=[True, False]).unique("key", keep="first")
    return chosen["key"], chosen["text"]
