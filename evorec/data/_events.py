"""Logs of several kinds of event, of which only some are choices."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from evorec.data._columns import plain_name
from evorec.data._log import Log
from evorec.data._tables import Table
from evorec.data._values import clean_lines, distinct
from evorec.errors import InputError
from evorec.text import one_line, words

MAX_KINDS = 50  # more are the names of concerts, say, and no kinds
# Patterns over the words of a kind's name, which each match from the start of a word.
_GLUED = re.compile(r"\b(add(?:ed)?to|page|product|item|detail|view|place|order|begin|initiate)(?=[a-z]{4})")
_UNDOING = re.compile(
    r"\b(remov|delet|cancel|refund|return|abandon|fail|dislike|thumbs? ?down|down ?vote|skip|dismiss|hide|"
    r"un ?(like|fav|follow|sub|save|cart|wish)|not(interest|\b))"
)
_REFUND = re.compile(r"refund|^(product |item |order )?return|(order|purchase).?cancel")
_SHOWING = re.compile(r"\b(impression|shown?\b|display|expos|served\b|view item ?list|list viewed)")
PURCHASE, SAVING, CLICK, VIEW = range(4)  # the strongest evidence first
# The first that fits decides, so that a verb outranks what it acts on: "cart viewed" is a view.
_STRENGTHS = (
    (r"add(ed)?(to|\b)(?! (payment|shipping))", SAVING),
    (r"view|pv\b|visit", VIEW),
    (r"click|select", CLICK),
    (r"purchas|buy|bought|transaction|(order|checkout) (placed|complet)|place order|conversion", PURCHASE),
    (r"(^(order(ed)?|paid|sale)$)", PURCHASE),
    (r"cart\b|basket|checkout|wish|fav|like|save|bookmark", SAVING),
    (r"(play|watch|listen|read|stream)(s|ed|ing|back)?\b", CLICK),
    (r"detail", VIEW),
)


def keep_choices(
    tables: Sequence[Table], wanted: Sequence[str], log: Log
) -> tuple[list[Table], dict[str, int], list[str]]:
    """The tables without their other events, how many rows each kind has, and the kinds that count.

    In a log of requests, an item that was only shown stays, unclicked.
    """
    kinds, tally = [_kinds(table, named=bool(wanted)) for table in tables], Counter[str]()
    for column in kinds:
        tally.update({} if column is None else dict(column.value_counts().iter_rows()))
    if not (counts := dict(sorted(tally.items(), key=lambda each: (-each[1], each[0])))):
        if wanted:
            raise InputError("--events needs a column of event types. Name it with --columns event=NAME.")
        return list(tables), {}, []
    # An event such as "order completed" may name no product, and then cannot be the choice.
    with_items = {
        kind
        for table, column in zip(tables, kinds, strict=True)
        if column is not None
        for kind in column.filter(table.ids("item").is_not_null()).unique()
    }
    listed = any("request" in table.cells.columns for table in tables)
    choices = _named(wanted, list(counts)) if wanted else _usual(list(counts), with_items, log, every_strength=listed)
    if len(counts) > 1:
        listing = ", ".join(f"{kind} ({count:,})" for kind, count in list(counts.items())[:MAX_KINDS])
        log.notes.append(
            f"There are {len(counts)} kinds of event: {listing}. Counted as choices: {', '.join(choices)}. "
            "--events decides."
        )
    kept = [
        table if column is None else table.with_cells(_chosen(table.cells, column, list(counts), choices))
        for table, column in zip(tables, kinds, strict=True)
    ]
    return kept, counts, choices


def _chosen(cells: pl.DataFrame, column: pl.Series, kinds: list[str], choices: list[str]) -> pl.DataFrame:
    keep, is_shown = column.is_in(choices), column.is_in([kind for kind in kinds if _SHOWING.search(_spaced(kind))])
    if "request" in cells.columns and "clicked" not in cells.columns and is_shown.any():
        cells = cells.with_columns(clicked=keep)
    if "clicked" in cells.columns:
        keep |= is_shown
    if "returned" in cells.columns and (refunds := [kind for kind in kinds if _REFUND.search(kind)]):
        back, amounts = column.is_in(refunds), pl.selectors.by_name("quantity", "spent", require_all=False)
        cells = cells.with_columns(amounts * pl.when(back & ~pl.col("returned")).then(-1).otherwise(1))
        cells, keep = cells.with_columns(returned=pl.col("returned") | back), keep | back
    return cells.filter(keep)


def _kinds(table: Table, *, named: bool) -> pl.Series | None:
    if "event" not in table.cells.columns:
        return None
    values, places = distinct(table.cells["event"])
    if len(values) > MAX_KINDS and not named and PURCHASE not in map(_strength, map(str, values.head(1000))):
        return None
    kinds = clean_lines(values.cast(pl.String)).str.to_lowercase().str.head(60).str.replace(r"^(\d+)\.0$", "${1}")
    return kinds.replace("", None).fill_null("(none)").cast(pl.Categorical).gather(places)


def _spaced(kind: str) -> str:
    return _GLUED.sub(r"\1 ", _GLUED.sub(r"\1 ", " ".join(words(kind))))


def _strength(kind: str) -> int | None:
    if _UNDOING.search(name := _spaced(kind)) or _SHOWING.search(name):
        return None
    return next((strength for pattern, strength in _STRENGTHS if re.search(rf"\b({pattern})", name)), None)


def _usual(kinds: list[str], with_items: set[str], log: Log, *, every_strength: bool) -> list[str]:
    strengths = {kind: strength for kind in kinds if kind in with_items and (strength := _strength(kind)) is not None}
    if strengths:
        return [kind for kind, each in strengths.items() if every_strength or each == min(strengths.values())]
    others = [kind for kind in kinds if not any(each.search(_spaced(kind)) for each in (_UNDOING, _SHOWING))]
    if not others:
        raise InputError(f"No kind of event ({', '.join(kinds)}) is a choice. Export purchases or clicks too.")
    if len(others) > 1:
        log.warnings.append(
            f"No kind of event is known to be a choice, so all of {', '.join(others)} count. Name some with --events."
        )
    return others


def _named(wanted: Sequence[str], kinds: list[str]) -> list[str]:
    plain = {kind: plain_name(kind) for kind in kinds}
    for name in wanted:
        if _UNDOING.search(_spaced(name)):
            raise InputError(f"{one_line(name, 40)} takes a choice back, and is never one. Leave it out of --events.")
        if plain_name(name) not in plain.values():
            known = one_line(", ".join(plain), 300)
            raise InputError(f"No event is of the kind {one_line(name, 40)!r}. Give --events some of: {known}.")
    return [kind for kind in plain if plain[kind] in map(plain_name, wanted)]
