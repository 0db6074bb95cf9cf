"""Ids, numbers and lines of text, from cells as people write them."""

import html
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import polars as pl

from evorec.errors import InputError
from evorec.text import one_line

MAX_ID = 1000  # characters
_NO_VALUE = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "(not set)"]
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "clicked", "click", "in stock", "instock"), 1.0)
_FLAGS |= dict.fromkeys(("false", "no", "n", "f", "not clicked", "out of stock", "outofstock"), 0.0)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_SPELLED_NUMBER = r"^([0-9]\.[0-9]+[eE]\+[0-9]{1,2}|[\uff10-\uff19]+)$"  # 1.785E+04, or full-width digits
_EMAIL = r"^[^@ ]+@[^@ ]+\.[A-Za-z]+$"
_ALREADY_CLEAN = r"^[!-%'-~]+( [!-%'-~]+)*$"  # ASCII words without an ampersand


def distinct(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values, and each row's place among them, so that each is cleaned only once."""
    if isinstance(values.dtype, pl.Enum):
        names = values.dtype.categories
        return names.clone().extend_constant(None, 1), values.to_physical().cast(pl.UInt32).fill_null(len(names))
    if (found := _distinct_small_integers(values)) is not None:
        return found
    # Grouping 64-bit hashes is several times faster than grouping text. Their values reach no result.
    hashes = values.hash()
    firsts = hashes.arg_unique()
    places = hashes.replace_strict(hashes.gather(firsts), pl.int_range(len(firsts), dtype=pl.UInt32, eager=True))
    return values.gather(firsts), places.cast(pl.UInt32)


def coded(column: pl.Series) -> pl.Series:
    """The column as text whose distinct values are known, for one that is looked up several times."""
    values, places = distinct(column)
    return (text := values.cast(pl.String)).cast(pl.Enum(text.drop_nulls())).gather(places)


def _distinct_small_integers(values: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """The commonest ids index a table directly. None for any other column."""
    is_text = values.dtype == pl.String
    if not (is_text or values.dtype.is_integer()) or values.head(100).cast(pl.UInt32, strict=False).has_nulls():
        return None
    numbers = values.cast(pl.UInt32, strict=False)
    if numbers.is_empty() or numbers.has_nulls() or (numbers > 4 * len(values)).any():
        return None
    counts = np.bincount(numbers.to_numpy())
    found = pl.Series(values.name, np.flatnonzero(counts)).cast(pl.String)
    if is_text and values.str.len_bytes().sum() != found.str.len_bytes().to_numpy() @ counts[counts > 0]:
        return None  # some are spelled with a leading zero
    return found, pl.Series((np.cumsum(counts > 0) - 1).astype(np.uint32)).gather(numbers)


def present(text: pl.Series) -> pl.Series:
    """The text without surrounding spaces, and null where it only says that there is no value."""
    text = text.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(_NO_VALUE).fill_null(False), None)


def clean_lines(text: pl.Series, *, entities: bool = False) -> pl.Series:
    """Each value as one printable line in Unicode's composed form."""
    places = (~text.str.contains(_ALREADY_CLEAN)).arg_true()
    lines = [clean_line(value, entities=entities) for value in text.gather(places)]
    return text.clone().scatter(places, lines) if lines else text


def clean_line(text: str, *, entities: bool = False) -> str:
    if entities:
        text = html.unescape(html.unescape(text))  # Amazon escapes some titles twice
    return one_line(unicodedata.normalize("NFC", _COLOUR_CODE.sub("", text)))


def tally(keys: pl.Series, cells: pl.Series, clean: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """Each "key" with each of its cleaned "text"s, the most frequent first, and then by the alphabet."""
    texts, places = distinct(cells)
    counts = pl.DataFrame({"key": keys, "place": places}).group_by("key", "place").len()
    counts = counts.with_columns(text=clean(texts.cast(pl.String)).gather(counts["place"])).drop_nulls()
    return counts.group_by("key", "text").agg(pl.sum("len")).sort("len", "text", descending=[True, False])


def respelled(texts: pl.Series, uses: pl.Series | int = 1) -> pl.Series:
    """The commonest of "Gold", "gold" and "GOLD." stands for all, or one group would count as three."""
    totals = texts.to_frame("text").with_columns(uses=uses).group_by("text").sum()
    totals = totals.sort("uses", "text", descending=[True, False])
    return texts.replace(totals["text"], totals.select(pl.first("text").over(unspelled(pl.col("text")))).to_series())


def unspelled(text: pl.Expr) -> pl.Expr:
    """The same for "Gold", "gold" and "GOLD."."""
    lowered = text.str.normalize("NFKC").str.to_lowercase()
    return lowered.str.replace_all(r"\s+", " ").str.strip_chars().str.strip_suffix(".")


def clean_ids(values: pl.Series) -> pl.Series:
    """Ids as text. Leading zeros stay; the ".0" that a column with gaps picks up goes, as do an email's capitals."""
    ids = present(clean_lines(values.cast(pl.String)))
    if len(places := ids.str.contains(_EMAIL).arg_true()):
        ids.scatter(places, ids.gather(places).str.to_lowercase())
    grouped = ids.str.contains(r"^\d{1,3}\.\d{3}$") & ~ids.str.ends_with(".000")
    if not grouped.any():  # beside 1.001, the id 1.000 is a thousand and not one
        ids = ids.str.replace(r"^(-?\d+)\.0+$", "${1}")
    if len(places := ids.str.contains(_SPELLED_NUMBER).arg_true()):
        ids.scatter(places, [_in_digits(number) for number in ids.gather(places)])
    if len(too_long := ids.filter(ids.str.len_chars() > MAX_ID)):
        raise InputError(
            f"The id {one_line(too_long[0], 40)!r} is past the limit of {MAX_ID:,} characters. "
            "Check which column holds the ids, or name it with --columns."
        )
    return ids


def to_ids(column: pl.Series) -> pl.Series:
    """`clean_ids` for a long column."""
    values, places = distinct(column)
    return clean_ids(values).gather(places)


def _in_digits(text: str) -> str:
    """A whole number in plain digits, unless its exponent shows that digits were lost."""
    if not text.isascii():
        return unicodedata.normalize("NFKC", text)
    number = Decimal(text)
    whole = Decimal(int(number))
    return str(whole) if number == whole and len(number.as_tuple().digits) >= len(str(whole)) else text


def to_flags(values: pl.Series, *, numbers: bool = True) -> pl.Series:
    """1 for a word such as "yes" or a number above 0, and 0 for their opposites; null for anything else."""
    spelled, places = distinct(values)
    text = spelled.cast(pl.String).str.strip_chars().str.to_lowercase().str.replace_all("_", " ")
    flags = text.replace_strict(_FLAGS, default=None, return_dtype=pl.Float64)
    counted = (text.str.replace_all("[, ]", "").cast(pl.Float64, strict=False).fill_nan(None) > 0).cast(pl.Float64)
    return flags.fill_null(counted if numbers else flags).gather(places)


def first_unread(values: pl.Series, read: pl.Series) -> int | None:
    """The place of the first cell that holds something, yet was read as nothing."""
    gaps = read.is_null().arg_true()
    for some in (gaps.head(100), gaps):  # where most cells are unread, the first few settle it
        if len(unread := some.filter(present(values.gather(some).cast(pl.String)).is_not_null())):
            return int(unread[0])
    return None
