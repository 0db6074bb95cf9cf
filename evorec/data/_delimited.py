"""Separated values, as spreadsheets and databases export them."""

import csv
import io
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from evorec.errors import InputError
from evorec.text import one_line

ROW = "\0row"  # the column that numbers rows for messages; no file can name one so
UNREAD = "\0unread "  # precedes the name of an empty column that stands for one which was left out
_OVERFLOW = "\0overflow"
_SEPARATORS = ",\t;|"
HEADER_WITHIN = 30  # lines; exports put titles and filters above the table

IsKnown = Callable[[str], bool]  # whether a column's name is one that evorec knows


class Header(NamedTuple):
    separator: str
    names: list[str]
    lines: int  # above the first row


def find_header(content: bytes, is_known: IsKnown | None) -> Header:
    """Without `is_known` there is no header, and columns are named 1, 2, 3..."""
    lines = list(islice(io.BytesIO(content[: 2**17]), HEADER_WITHIN))
    widths = {mark: sorted(len(_cells(line, mark)) for line in lines if line.strip()) for mark in _SEPARATORS + " "}
    # Spaces separate only where nothing else does, since they are in any text.
    marks = [mark for mark in _SEPARATORS if 4 * widths[mark].count(1) <= 3 * len(widths[mark])]
    is_spaced = 2 * max(map(widths[" "].count, widths[" "])) > len(widths[" "])
    marks = marks or list(" " if is_spaced else _SEPARATORS)
    if is_known is None:
        mark = max(marks, key=lambda mark: widths[mark][len(widths[mark]) // 2])
        return Header(mark, [str(n + 1) for n in range(len(_cells(next(filter(bytes.strip, lines)), mark)))], 0)
    headers = [Header(mark, _cells(line, mark), number) for number, line in enumerate(lines, 1) for mark in marks]
    return headers[header_place([each.names for each in headers], is_known)]


def header_place(rows: Sequence[Sequence[str]], is_known: IsKnown) -> int:
    """The first of the rows with the most known names, and then the most cells. A title has only one cell."""
    counts = [(sum(map(is_known, row[:1000])), sum(map(bool, row))) for row in rows]
    fits = [(cells > 1, known, cells if known else min(cells, 2)) for known, cells in counts]
    return fits.index(max(fits))


def unique_names(names: Sequence[str]) -> list[str]:
    """The first column of each name keeps it."""
    first_places = {cell: n for n, cell in reversed(list(enumerate(names)))}
    return [cell if first_places[cell] == n else f"\0{n}" for n, cell in enumerate(names)]


def read_cells(
    content: bytes, name: str, separator: str, names: Sequence[str], skip_lines: int = 0, *, quoted: bool = True
) -> pl.DataFrame:
    """The rows below a header. A row with more cells than `names` is refused: its values have shifted."""
    first_row = skip_lines + 1
    start = sum(map(len, islice(io.BytesIO(content), skip_lines)))
    if not content:
        return pl.DataFrame(schema=dict.fromkeys(unique_names(names), pl.String))
    if separator == " " and (b"  " in content or b"\n " in content or content.startswith(b" ")):
        content, skip_lines = _requoted(content[start:], name, separator, first_row), 0  # lined up in columns
    elif quoted and content.find(b'"', start) >= 0 and not _has_regular_quotes(content, start, separator):
        if separator == "\t":
            quoted = False  # tab-separated files seldom quote, so these belong to the text
        else:
            content, skip_lines = _requoted(content[start:], name, separator, first_row), 0
    table = pl.read_csv(
        content,
        skip_lines=skip_lines,
        has_header=False,
        separator=separator,
        quote_char='"' if quoted else None,
        schema=dict.fromkeys([*unique_names(names), _OVERFLOW], pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    ).with_row_index(ROW, first_row)
    shifted = table.select(ROW, _OVERFLOW).drop_nulls().filter(pl.col(_OVERFLOW).str.strip_chars() != "")
    if len(shifted):
        raise InputError(
            f"Row {shifted[0, ROW]} of {name} has more than the {len(names)} values expected. "
            f"Put quotes around any value that holds {separator!r}."
        )
    return table.drop(_OVERFLOW)


def _cells(line: bytes, separator: str) -> list[str]:
    text = line.decode(errors="replace")
    text = text.strip() if separator == " " else text
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    return [one_line(cell) for cell in cells]


def _has_regular_quotes(content: bytes, start: int, separator: str) -> bool:
    """Whether quotes only ever enclose whole cells. polars joins rows around any other."""
    text = np.frombuffer(content, np.uint8, offset=start)
    quotes = np.flatnonzero(text == ord('"'))
    before_opening, after_closing = quotes[::2] - 1, quotes[1::2] + 1
    neighbours = np.concatenate([before_opening[before_opening >= 0], after_closing[after_closing < len(text)]])
    return len(quotes) % 2 == 0 and not text[neighbours].tobytes().translate(None, f'{separator}"\n'.encode())


def _requoted(body: bytes, name: str, separator: str, first_row: int) -> bytes:
    """The rows with regular quoting, for cells such as `12" record`, a space before a quote, or MySQL's \\"."""
    failures = []
    for escape in (None, "\\") if b'\\"' in body else (None,):
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8")
        rows = csv.reader(text, delimiter=separator, escapechar=escape, skipinitialspace=True, strict=True)
        output = io.StringIO()
        writer = csv.writer(output, delimiter=separator, lineterminator="\n")
        lines_read = 0
        try:
            for row in rows:
                writer.writerow(row)
                lines_read = rows.line_num
            return output.getvalue().encode()
        except csv.Error as error:
            failures.append((first_row + lines_read, one_line(str(error))))
    line, cause = max(failures)
    raise InputError(
        f"Line {line} of {name} has a broken quote or an overlong value ({cause}). "
        'Enclose the whole value in quotes and double any " inside it.'
    )
