"""Timestamps and dates as seconds since 1970."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import cast, get_args

import polars as pl

from evorec.data._numbers import DecimalMark, holds_numbers, to_numbers
from evorec.data._values import first_unread
from evorec.errors import InputError
from evorec.settings import DateOrder

DAY = 86_400
_SPREADSHEET_DAYS_BEFORE_1970 = 25_569
_YEAR_1000 = -30_610_224_000

_PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y")
_AMBIGUOUS_DATES = {
    "dmy": [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")],
    "mdy": [f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")] + ["%m %d, %Y"],
    "ymd": ["%y/%m/%d", "%y-%m-%d"],
}
_CLOCKS = ("%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%H:%M:%S%.f UTC", "%H:%M", "%H:%M%#z", "%I:%M:%S %p", "%I:%M %p")
_AMBIGUOUS = r"^\d\d?[-/. ]\d"


def to_seconds(
    values: pl.Series, quote: Callable[[int], str], order: DateOrder | None, mark: DecimalMark | None
) -> pl.Series:
    """Null where a cell is empty. A value that is no time, or could be either of two, is refused."""
    if values.dtype.is_temporal():
        return values.dt.epoch("us") / 1e6
    if values.dtype.is_numeric() or holds_numbers(values):
        readings = [_from_numbers(to_numbers(values, mark, quote, "or name the times with --columns time=NAME"))]
    else:
        text = values.str.strip_chars()
        ambiguous = order is None and text.str.contains(_AMBIGUOUS).any()
        readings = [_from_text(text, each) for each in (get_args(DateOrder) if ambiguous else [order or "ymd"])]

    failures = [first_unread(values, reading) for reading in readings]
    whole = [reading for reading, failure in zip(readings, failures, strict=True) if failure is None]
    if not whole:
        raise InputError(
            f"{quote(max(failure or 0 for failure in failures))}, which does not fit the others or "
            "--date-order. Write times like 2024-01-31 09:30, or name their column with --columns time=NAME."
        )
    for other in whole[1:]:
        if len(differing := (other != whole[0]).arg_true()):
            raise InputError(
                f"{quote(differing[0])}, which can be read in more than one way. "
                "Pass --date-order dmy (day first), mdy (month first) or ymd."
            )
    return whole[0]


def is_clock(values: pl.Series) -> bool:
    """Whether these are times of day, with no date."""
    return values.cast(pl.String).str.contains(r"^\s*\d\d?:\d\d").any()


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """The unit follows from the size: digits of a date, a spreadsheet's days, or seconds to nanoseconds."""
    low, high = cast("float", numbers.min() or 0), cast("float", numbers.max() or 0)
    for layout, scale in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 10**6)):
        if low >= 1900_00_00 * scale and high < 2100_00_00 * scale:
            dates = _parse(numbers.cast(pl.Int64).cast(pl.String), layout)
            if dates.null_count() == numbers.null_count():
                return dates
    if high < 100_000:
        seconds = (numbers - _SPREADSHEET_DAYS_BEFORE_1970) * DAY
    else:
        seconds = numbers / (1e9 if high > 3e16 else 1e6 if high > 3e13 else 1e3 if high > 3e10 else 1)
    return seconds.set((seconds.abs() > 3e10).fill_null(False), None)


def _from_text(text: pl.Series, order: str) -> pl.Series:
    """Each layout is found on one value and applied to all the rest, up to a value that fits none."""
    seconds = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    while (place := first_unread(text, seconds)) is not None:
        value = text.slice(place, 1)
        layout = next((layout for layout in _layouts(value[0], order) if _parse(value, layout).count()), None)
        if layout is None:
            break
        seconds = seconds.fill_null(_parse(text, layout))
    return seconds


def _layouts(value: str, order: str) -> Iterator[str]:
    """The layouts whose punctuation the value has."""
    clocks = [mark + clock for mark in (" ", "T", ", ") for clock in _CLOCKS] if ":" in value else [""]
    for date, clock in product((*_PLAIN_DATES, *_AMBIGUOUS_DATES[order]), clocks):
        if set(re.sub(r"%[.#]?\w", "", date + clock)) <= set(value):
            yield date + clock


def _parse(text: pl.Series, layout: str) -> pl.Series:
    seconds = text.str.to_datetime(layout, time_unit="us", strict=False).dt.epoch("us") / 1e6
    return seconds.set((seconds < _YEAR_1000).fill_null(False), None)  # %Y also takes two digits
