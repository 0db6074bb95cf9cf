"""Separated values, as spreadsheets and databases export them."""

import csv
import io
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import polars as pl

from evorec.errors import InputError
from evorec.text import one_line

ROW = "\0row"  # the column that numbers rows for messages; no file can name one so
_OVERFLOW = "\0overflow"
_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 30  # lines; exports put titles and filters above the table


def read_delimited(content: bytes, name: str, is_header: Callable[[Sequence[str]], object] | None) -> pl.DataFrame:
    """All cells as text. Without `is_header` there is no header, and columns are named 1, 2, 3..."""
    lines = list(islice(io.BytesIO(content[: 2**17]), _HEADER_WITHIN))
    splits = [
        (index, separator, _cells(line, separator)) for index, line in enumerate(lines) for separator in _SEPARATORS
    ]
    headers = [split for split in splits if is_header and len(split[2]) > 1 and is_header(split[2])]
    if headers:
        splits = [split for split in headers if split[0] == headers[0][0]]
    else:
        splits = [split for split in splits if lines[split[0]].strip()][: len(_SEPARATORS)] or splits
    index, separator, names = max(splits, key=lambda split: len(split[2]))
    if is_header is None:
        return read_cells(content, name, separator, [str(n + 1) for n in range(len(names))])
    if not headers:
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    return read_cells(content, name, separator, names, skip_lines=index + 1)


def read_cells(
    content: bytes, name: str, separator: str, names: Sequence[str], *, skip_lines: int = 0, quoted: bool = True
) -> pl.DataFrame:
    """The rows below a header. A row with more cells than `names` is refused: its values have shifted."""
    first_row = skip_lines + 1
    start = sum(map(len, islice(io.BytesIO(content), skip_lines)))
    if quoted and content.find(b'"', start) >= 0 and not _has_regular_quotes(content, start, separator):
        if separator == "\t":
            quoted = False  # tab-separated files seldom quote, so these belong to the text
        else:
            content, skip_lines = _requoted(content[start:], name, separator, first_row), 0
    first_places = {cell: n for n, cell in reversed(list(enumerate(names)))}
    unique = [cell if first_places[cell] == n else f"\0{n}" for n, cell in enumerate(names)]
    table = pl.read_csv(
        content,
        skip_lines=skip_lines,
        has_header=False,
        separator=separator,
        quote_char='"' if quoted else None,
        schema=dict.fromkeys([*unique, _OVERFLOW], pl.String),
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
    """The rows with regular quoting, for cells such as `12" record` or a space before a quote."""
    rows = csv.reader(
        io.TextIOWrapper(io.BytesIO(body), "utf-8"), delimiter=separator, skipinitialspace=True, strict=True
    )
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator, lineterminator="\n")
    lines_read = 0
    try:
        for row in rows:
            writer.writerow(row)
            lines_read = rows.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {first_row + lines_read} of {name} has a broken quote or an overlong value "
            f'({one_line(str(error))}). Enclose the whole value in quotes and double any " inside it.'
        ) from None
    return output.getvalue().encode()
