"""One title and one tuple of categories for each item, from whatever the tables say."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polars as pl

from evorec.data._json import LIST_MARK, as_text, parse_literal
from evorec.data._tables import Table
from evorec.data._values import clean_line, clean_lines, respelled, tally
from evorec.text import one_line

MAX_TITLE = 500  # characters; a longer title is cut
MAX_CATEGORIES = 20
MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,200}>|\bvar \w+ ?=|\bfunction ?\w*\(")
_SEPARATORS = ("|", ";", " > ", ",")
_NO_TITLE = ["", "n/a", "#n/a", "NA", "N/A", "#N/A", "nan", "NaN", "null", "NULL", "\\N"]
_NO_CATEGORY = {"(no genres listed)", "unknown", *_NO_TITLE}


class Catalogue(NamedTuple):
    """Aligned with the ids that it was built for."""

    titles: list[str]
    categories: list[tuple[str, ...]]
    items_with_several_titles: int


def build_catalogue(ids: pl.Series, tables: Sequence[Table]) -> Catalogue:
    """The first table that has a title for an item decides it, and likewise for categories.

    Within a table the most frequent title wins, then the first in the alphabet; categories are pooled.
    """
    titles = pl.repeat(None, len(ids), dtype=pl.String, eager=True)
    categories: list[tuple[str, ...]] = [()] * len(ids)
    several = 0
    for table in tables:
        if roles := {"title", "categories"} & {*table.cells.columns}:
            numbers = table.places("item", ids)
        if "title" in roles:
            counts = tally(numbers, table.cells["title"], partial(clean_lines, entities=True))
            counts = counts.filter(~pl.col("text").is_in(_NO_TITLE), titles.is_null().gather(counts["key"]))
            chosen = counts.group_by("key").agg(pl.first("text"), variants=pl.len())
            several += int((chosen["variants"] > 1).sum())
            titles.scatter(chosen["key"], chosen["text"])
        if "categories" in roles:
            for item, pooled in _pool_categories(table, numbers).items():
                categories[item] = categories[item] or pooled
    cut = [title if len(title) <= MAX_TITLE else one_line(title, MAX_TITLE) for title in titles.fill_null(ids)]
    names = pl.Series([name for each in categories for name in each], dtype=pl.String)
    spelling = dict(zip(names, respelled(names), strict=True))
    return Catalogue(cut, [tuple(dict.fromkeys(map(spelling.__getitem__, each))) for each in categories], several)


def _pool_categories(table: Table, numbers: pl.Series) -> dict[int, tuple[str, ...]]:
    counts = tally(numbers, table.cells["categories"], lambda texts: texts)
    texts = {text: html.unescape(text) for text in counts["text"].unique()}
    # One separator holds for the column, so "Toys, Games|Books" keeps its comma.
    marks = (";", " ") if table.roles.get("categories", "").endswith(":token_seq") else _SEPARATORS
    separator = next((mark for mark in marks if any(mark in text for text in texts.values())), "|")
    parsed = {text: _split(unescaped, separator) for text, unescaped in texts.items()}
    pooled: dict[int, tuple[str, ...]] = {}
    for item, text in counts.select("key", "text").iter_rows():
        pooled[item] = tuple(dict.fromkeys(pooled.get(item, ()) + parsed[text]))[:MAX_CATEGORIES]
    return pooled


def _split(text: str, separator: str) -> tuple[str, ...]:
    if text.lstrip().startswith(("[", "'", '"')):  # a list written into a cell; RecBole leaves out the brackets
        with suppress(ValueError):
            text = as_text([parse_literal(text.encode())]) or ""
    parts = text.split(LIST_MARK if text.startswith(LIST_MARK) else separator)
    names = (one_line(clean_line(MARKUP.sub(" ", part)), MAX_TITLE) for part in parts)
    return tuple(dict.fromkeys(name for name in names if name not in _NO_CATEGORY))[:MAX_CATEGORIES]
