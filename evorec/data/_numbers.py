"""Columns of numbers, each read by the one convention that fits all of it."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from evorec.data._values import distinct, first_unread, present
from evorec.errors import InputError
from evorec.text import one_line

DecimalMark = Literal["point", "comma"]
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}  # decimals, and thousands
_UNIT = r"(?:[A-Z]{0,3}\p{Sc}|[A-Z]{3}|kr\.?|zł|Kč|Rs\.?|Ft|円|元)"
_CURRENCY = rf"^([-(]?){_UNIT} ?| ?{_UNIT}(\)?)$"
_NO_THOUSANDS = r"^0\.|\.(\d{0,2}|\d{4,})$"


def to_numbers(values: pl.Series, mark: DecimalMark | None, quote: Callable[[int], str], remedy: str) -> pl.Series:
    """Null where a cell is empty. `mark` settles a column such as 1.234, which both conventions fit.

    `quote` begins the message on the cell at a place, and `remedy` ends it if the cell is no number.
    """
    is_whole = values.dtype == pl.String and not values.head(100).cast(pl.Int64, strict=False).has_nulls()
    if is_whole and (whole := values.cast(pl.Int64, strict=False)).null_count() == values.null_count():
        return whole.cast(pl.Float64)
    plain = values.cast(pl.Float64, strict=False)
    if plain.null_count() == values.null_count() and plain.is_finite().all() and _is_plain(values):
        return plain
    if values.dtype != pl.String:
        return plain.set(~plain.is_finite().fill_null(True), None)

    spelled, places = distinct(values)
    text = present(spelled.str.normalize("NFKC"))

    def first(wrong: pl.Series) -> str:
        return quote(int(wrong.fill_null(False).gather(places).arg_true()[0]))

    units = text.str.extract(f"({_UNIT})")
    bare = _bare(text)
    readings = {name: _read(bare, *marks) for name, marks in _MARKS.items()}
    point, comma = readings.values()
    if (unread := text.is_not_null() & point.is_null() & comma.is_null()).any():
        raise InputError(f"{first(unread)}. Write a number such as 1299.50, {remedy}.")
    if (currencies := units.drop_nulls()).n_unique() > 1:
        raise InputError(f"{first(units != currencies[0])}, and others are in {currencies[0]}. Use one currency.")
    fitting = [name for name, reading in readings.items() if first_unread(text, reading) is None]
    if not fitting:
        raise InputError(
            f"{first(text.is_not_null() & point.is_null())}, with a decimal comma, while "
            f"{one_line(text.filter(comma.is_null()).drop_nulls()[0], 40)!r} has a point. Write the column one way."
        )
    if len(fitting) > 1 and (point != comma).any():
        if not (chosen := mark or _by_whole_numbers(bare, is_money=len(currencies) > 0)):
            raise InputError(
                f"{first(point != comma)}, which can be read in more than one way. "
                "Pass --decimal-mark point (as in 1,234.5) or comma (as in 1.234,5)."
            )
        fitting = [chosen]
    return readings[fitting[0]].gather(places)


def holds_numbers(values: pl.Series) -> bool:
    """Whether most of the first values are numbers, by either convention."""
    bare = _bare(present(values.drop_nulls().head(100).cast(pl.String).str.normalize("NFKC")).drop_nulls())
    point, comma = (_read(bare, *marks) for marks in _MARKS.values())
    return 2 * point.fill_null(comma).count() > len(bare)


def _is_plain(values: pl.Series) -> bool:
    """Whether no point in it can stand between thousands."""
    if values.dtype != pl.String or values.head(1000).str.contains(_NO_THOUSANDS).any():
        return True
    return not values.str.contains(".", literal=True).any()


def _bare(text: pl.Series) -> pl.Series:
    """Without a currency, and with a plain minus for an accountant's (5) or 5-."""
    text = text.str.replace("\u2212", "-").str.replace(_CURRENCY, "${1}${2}")
    return text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}").str.strip_chars_start("+")


def _read(bare: pl.Series, decimal: str, thousands: str) -> pl.Series:
    group = f"[{thousands} '\u2019]"
    whole = rf"\d*|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+{group}\d{{3}}"  # the last is India's
    fits = bare.str.contains(rf"^-?({whole})([{decimal}]\d*)?([eE][-+]?\d+)?$").fill_null(False)
    numbers = bare.str.replace_all(group, "").str.replace(",", ".").cast(pl.Float64, strict=False)
    return numbers.set(~(fits & numbers.is_finite().fill_null(False)), None)


def _by_whole_numbers(bare: pl.Series, *, is_money: bool) -> DecimalMark | None:
    """Beside 625, the mark in 12.300 is for thousands: whatever pads decimals with zeros would write 625.000."""
    marked = bare.filter(bare.str.contains("[.,]"))
    if len(marked) == bare.count() or not (is_money or marked.str.ends_with("0").any()):
        return None
    if marked.str.contains(".", literal=True).all():
        return "comma"
    return "point" if marked.str.contains(",").all() else None
