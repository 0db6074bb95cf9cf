"""JSON lists, JSON Lines, and the Python literals of Amazon's 2014 metadata."""

import ast
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import polars as pl
from pydantic_core import from_json

from evorec.data._delimited import ROW
from evorec.errors import InputError
from evorec.text import one_line

LIST_MARK = "\x1f"  # precedes each element of a list that is kept in one text cell
MAX_NESTING = 200  # the limit of both parsers below
MAX_LITERAL_BYTES = 1_000_000
MAX_OTHER_KEYS = 100
_SAMPLE_LINES = 2000
_SPREAD_OVER_LINES = re.compile(rb"\s*(\[|\{\s*\n)")


def parse_document(content: bytes, name: str) -> Any:
    try:
        return from_json(content)
    except ValueError as error:
        raise _malformed(name, error) from None


def parse_literal(text: bytes) -> Any:
    """JSON, or a Python literal of plain data, which is parsed and never run. Raises ValueError."""
    try:
        return from_json(text)
    except ValueError:
        if len(text) <= MAX_LITERAL_BYTES:
            failures = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
            with suppress(*failures), warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(text.decode().strip())
        raise


def read_json(content: bytes, name: str, may_use: Callable[[str], bool]) -> pl.DataFrame:
    """One row for each object, as text. A list, or a nested "key.part", is kept only if `may_use` takes it."""
    may_use = cache(may_use)
    if _SPREAD_OVER_LINES.match(content) or content.find(b"\n") in (-1, len(content) - 1):
        return _table(enumerate(_document_objects(content, name), 1), name, may_use)
    if (table := _read_flat_lines(content, name, may_use)) is not None:
        return table
    return _table(_line_objects(content, name), name, may_use)


def _document_objects(content: bytes, name: str) -> list[Any]:
    """The list itself, or the only list of objects in a wrapper such as {"data": [...]}."""
    try:
        document = parse_literal(content)
    except ValueError as error:
        raise _malformed(name, error) from None
    if isinstance(document, dict):
        lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return lists[0] if len(lists) == 1 else [document]
    return document if isinstance(document, list) else [document]


def _line_objects(content: bytes, name: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.BytesIO(content), 1):
        if line.strip():
            try:
                yield number, parse_literal(line)
            except ValueError as error:
                raise _malformed(f"Line {number} of {name}", error) from None


def _read_flat_lines(content: bytes, name: str, may_use: Callable[[str], bool]) -> pl.DataFrame | None:
    """A long file of plain values, many times faster through polars; None for any other file."""
    sample = [record for _, record in islice(_line_objects(content, name), _SAMPLE_LINES)]
    if len(sample) < _SAMPLE_LINES or not all(isinstance(record, dict) for record in sample):
        return None
    nested = {str(key) for record in sample for key, value in record.items() if isinstance(value, list | dict)}
    keys = _table(enumerate(sample), name, may_use).columns[:-1]
    if not keys or any(key.partition(".")[0] in nested for key in keys):
        return None
    # polars has no limit on nesting, so it never sees a line that could be past ours.
    lines = pl.scan_lines(content).filter(pl.col("line").str.len_bytes() > MAX_NESTING)
    if len(lines.filter(pl.col("line").str.count_matches(r"[\[{]") > MAX_NESTING).head(1).collect()):
        return None
    try:
        return pl.read_ndjson(content, schema=dict.fromkeys(keys, pl.String), row_index_name=ROW, row_index_offset=1)
    except pl.exceptions.PolarsError:
        return None


def _table(records: Iterable[tuple[int, Any]], name: str, may_use: Callable[[str], bool]) -> pl.DataFrame:
    rows: list[dict[str, Any]] = []
    keys: dict[str, None] = {}
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"Entry {number} of {name} is not an object. Write one {{...}} for each row.")
        row: dict[str, str | None] = {}
        for key, value in zip(map(str, record), record.values(), strict=True):
            if isinstance(value, dict):
                row |= {f"{key}.{part}": as_text(cell) for part, cell in value.items() if may_use(f"{key}.{part}")}
            elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
                parts = {part: None for each in value for part in each if may_use(f"{key}.{part}")}
                row |= {f"{key}.{part}": as_text([each.get(part) for each in value]) for part in parts}
            elif may_use(key) or (
                not isinstance(value, list | tuple) and (key in keys or len(keys) + len(row) < MAX_OTHER_KEYS)
            ):
                row[key] = as_text(value)
        keys |= dict.fromkeys(row)
        rows.append(row | {ROW: number})
    return pl.DataFrame(rows, schema={**dict.fromkeys(filter(str.isprintable, keys), pl.String), ROW: pl.UInt32})


def as_text(value: object) -> str | None:
    """A cell as text; the elements of a list, however nested, each follow a `LIST_MARK`."""
    if isinstance(value, str) and value.isascii():
        return value
    if isinstance(value := value.tolist() if hasattr(value, "tolist") else value, list | tuple):
        return "".join(LIST_MARK + (as_text(part) or "").removeprefix(LIST_MARK) for part in value)
    return None if value is None else str(value).encode(errors="replace").decode()


def _malformed(place: str, error: ValueError) -> InputError:
    if "recursion limit" in str(error):
        return InputError(f"{place} nests deeper than the limit of {MAX_NESTING} levels. Flatten it.")
    return InputError(f"{place} is not valid JSON ({one_line(str(error), 100)}). Fix it or export it again.")
