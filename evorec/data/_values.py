"""Ids, numbers and lines of text, from cells as people write them."""

import html
import unicodedata

import polars as pl

from evorec._errors import InputError
from evorec._text import one_line

MAX_ID = 1000  # characters
_NO_VALUE = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-"]
_ALREADY_CLEAN = r"^[!-%'-~]+( [!-%'-~]+)*$"  # ASCII words without an ampersand


def distinct(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values, and each row's place among them, so that each is cleaned only once."""
    # Grouping 64-bit hashes is several times faster than grouping text. Their values reach no result.
    hashes = values.hash()
    firsts = hashes.arg_unique()
    places = hashes.replace_strict(
        hashes.gather(firsts), pl.int_range(len(firsts), dtype=pl.UInt32, eager=True)
    )
    return values.gather(firsts), places.cast(pl.UInt32)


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
    return one_line(unicodedata.normalize("NFC", text))


def clean_ids(values: pl.Series) -> pl.Series:
    """Ids as text. Leading zeros stay; the ".0" that a column with gaps picks up goes."""
    ids = present(clean_lines(values.cast(pl.String))).str.replace(r"^(-?\d+)\.0+$", "${1}")
    if len(too_long := ids.filter(ids.str.len_chars() > MAX_ID)):
        raise InputError(
            f"The id {one_line(too_long[0], 40)!r} is past the limit of {MAX_ID:,} characters. "
            "Check which column holds the ids, or name it with --columns."
        )
    return ids


def to_numbers(values: pl.Series) -> pl.Series:
    """Finite numbers, with a decimal point or comma; null for anything else."""
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() > values.null_count():
        text = values.str.normalize("NFKC").str.strip_chars().str.replace(r"^(-?\d+),(\d{1,2})$", "${1}.${2}")
        numbers = text.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def first_unread(values: pl.Series, read: pl.Series) -> int | None:
    """The place of the first cell that holds something, yet was read as nothing."""
    gaps = read.is_null().arg_true()
    for some in (gaps.head(100), gaps):  # where most cells are unread, the first few settle it
        if len(unread := some.filter(present(values.gather(some).cast(pl.String)).is_not_null())):
            return int(unread[0])
    return None
