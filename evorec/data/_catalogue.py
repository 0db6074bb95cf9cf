"""One title and one tuple of categories for each item, from whatever the tables say."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from evorec.data._json import LIST_MARK, as_text, parse_literal
from evorec.data._tables import Table
from evorec.data._values import clean_ids, clean_line, clean_lines, distinct
from evorec.text import one_line

MAX_TITLE = 500  # characters; a longer title is cut
MAX_CATEGORIES = 20
MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,200}>|\bvar \w+ ?=|\bfunction ?\w*\(")
_SEPARATORS = ("|", ";", " > ", ",")
_NO_TITLE = ["", "n/a", "#n/a", "NA", "N/A", "#N/A", "nan", "NaN", "null", "NULL", "\\N"]
_NO_CATEGORY = {"(no genres listed)", "unknown", *_NO_TITLE}


@dataclass(frozen=True)
class Catalogue:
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
        if not {"title", "categories"} & {*table.cells.columns}:
            continue
        values, places = distinct(table.cells["item"])
        numbers = clean_ids(values).cast(pl.Enum(ids), strict=False).to_physical().cast(pl.UInt32)
        cells = table.cells.select(
            pl.selectors.by_name("title", "categories", require_all=False), item=numbers.gather(places)
        )
        cells = cells.drop_nulls("item")
        if "title" in cells.columns:
            chosen = _choose_titles(cells)
            chosen = chosen.filter(titles.is_null().gather(chosen["item"]))
            several += int((chosen["variants"] > 1).sum())
            titles.scatter(chosen["item"], chosen["title"])
        if "categories" in cells.columns:
            spaced = table.roles.get("categories", "").endswith(":token_seq")
            for item, pooled in _pool_categories(cells, spaced).items():
                categories[item] = categories[item] or pooled
    cut = [title if len(title) <= MAX_TITLE else one_line(title, MAX_TITLE) for title in titles.fill_null(ids)]
    return Catalogue(cut, _with_one_spelling(categories), several)


def _tally(cells: pl.DataFrame, column: str) -> pl.DataFrame:
    """How often each item has each text."""
    texts, places = distinct(cells[column])
    counts = pl.DataFrame({"item": cells["item"], "place": places}).group_by("item", "place").len()
    return counts.select("item", "len", texts.cast(pl.String).gather(counts["place"])).drop_nulls()


def _choose_titles(cells: pl.DataFrame) -> pl.DataFrame:
    counts = _tally(cells, "title")
    return (
        counts.with_columns(clean_lines(counts["title"], entities=True))
        .filter(~pl.col("title").is_in(_NO_TITLE))
        .group_by("item", "title")
        .agg(pl.col("len").sum())
        .sort("len", "title", descending=[True, False])
        .group_by("item")
        .agg(pl.col("title").first(), variants=pl.len())
    )


def _pool_categories(cells: pl.DataFrame, spaced: bool) -> dict[int, tuple[str, ...]]:
    counts = _tally(cells, "categories").sort("len", "categories", descending=[True, False])
    texts = {text: html.unescape(text) for text in counts["categories"].unique()}
    # One separator holds for the column, so "Toys, Games|Books" keeps its comma.
    marks = (";", " ") if spaced else _SEPARATORS
    separator = next((mark for mark in marks if any(mark in text for text in texts.values())), "|")
    parsed = {text: _split(unescaped, separator) for text, unescaped in texts.items()}
    pooled: dict[int, tuple[str, ...]] = {}
    for item, text in counts.select("item", "categories").iter_rows():
        known = pooled.get(item)
        pooled[item] = tuple(dict.fromkeys(known + parsed[text]))[:MAX_CATEGORIES] if known else parsed[text]
    return pooled


def _with_one_spelling(categories: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The commonest of "Home", "HOME" and "Home." stands for all, or diversity would count three."""
    uses = Counter(name for names in categories for name in names)
    commonest: dict[str, str] = {}
    spelling = {
        name: commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        for name in sorted(uses, key=lambda name: (-uses[name], name))
    }
    respelled = {names: tuple(dict.fromkeys(spelling[name] for name in names)) for names in set(categories)}
    return [respelled[names] for names in categories]


def _split(text: str, separator: str) -> tuple[str, ...]:
    if text.lstrip().startswith(
        ("[", "'", '"')
    ):  # a list that was written into a cell, as RecBole does with no brackets
        with suppress(ValueError):
            text = as_text([parse_literal(text.encode())]) or ""
    parts = text.split(LIST_MARK if text.startswith(LIST_MARK) else separator)
    names = (one_line(clean_line(MARKUP.sub(" ", part)), MAX_TITLE) for part in parts)
    return tuple(dict.fromkeys(name for name in names if name not in _NO_CATEGORY))[:MAX_CATEGORIES]
