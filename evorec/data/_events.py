"""Logs of several kinds of event, of which only some are choices."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from evorec.data._columns import plain_name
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


@dataclass
class Events:
    """How many rows each kind has, which kinds count, and how many rows that drops."""

    counts: Counter[str] = field(default_factory=Counter)
    choices: list[str] = field(default_factory=list)
    dropped: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def keep_choices(tables: Sequence[Table], wanted: Sequence[str]) -> tuple[list[Table], Events]:
    """The tables without their other events. In a log of requests, an item that was only shown stays, unclicked."""
    events, kinds = Events(), [_kinds(table, named=bool(wanted)) for table in tables]
    for column in kinds:
        events.counts.update({} if column is None else dict(column.value_counts().iter_rows()))
    if not events.counts:
        if wanted:
            raise InputError("--events needs a column of event types. Name it with --columns event=NAME.")
        return list(tables), events
    events.counts = Counter(dict(sorted(events.counts.items(), key=lambda each: (-each[1], each[0]))))
    # An event such as "order completed" may name no product, and then cannot be the choice.
    with_items = {
        kind
        for table, column in zip(tables, kinds, strict=True)
        if column is not None
        for kind in column.filter(table.ids("item").is_not_null()).unique()
    }
    listed = any("request" in table.cells.columns for table in tables)
    events.choices = _named(wanted, events) if wanted else _usual(events, with_items, every_strength=listed)
    shown = [kind for kind in events.counts if _SHOWING.search(_spaced(kind))]
    kept = []
    for table, column in zip(tables, kinds, strict=True):
        cells = table.cells
        if column is not None:
            keep = column.is_in(events.choices)
            if "request" in cells.columns and "clicked" not in cells.columns and column.is_in(shown).any():
                cells, keep = cells.with_columns(clicked=keep), keep | column.is_in(shown)
            elif "clicked" in cells.columns:
                keep |= column.is_in(shown)
            if "returned" in cells.columns and (refunds := [kind for kind in events.counts if _REFUND.search(kind)]):
                back = column.is_in(refunds)
                amounts = pl.selectors.by_name("quantity", "spent", require_all=False)
                cells = cells.with_columns(amounts * pl.when(back & ~pl.col("returned")).then(-1).otherwise(1))
                cells, keep = cells.with_columns(returned=pl.col("returned") | back), keep | back
            cells = cells.filter(keep)
            events.dropped += len(table.cells) - len(cells)
        kept.append(table.with_cells(cells))
    tally = ", ".join(f"{kind} ({count:,})" for kind, count in events.counts.most_common(MAX_KINDS))
    if len(events.counts) > 1:
        events.notes.append(
            f"There are {len(events.counts)} kinds of event: {tally}. Counted as choices: "
            f"{', '.join(events.choices)}. --events decides."
        )
    return kept, events


def _kinds(table: Table, *, named: bool) -> pl.Series | None:
    if "event" not in table.cells.columns:
        return None
    values, places = distinct(table.cells["event"])
    if (
        len(values) > MAX_KINDS
        and not named
        and not any(_strength(str(value)) == PURCHASE for value in values.head(1000))
    ):
        return None
    kinds = clean_lines(values.cast(pl.String)).str.to_lowercase().str.head(60).str.replace(r"^(\d+)\.0$", "${1}")
    return kinds.replace("", None).fill_null("(none)").cast(pl.Categorical).gather(places)


def _spaced(kind: str) -> str:
    return _GLUED.sub(r"\1 ", _GLUED.sub(r"\1 ", " ".join(words(kind))))


def _strength(kind: str) -> int | None:
    if _UNDOING.search(name := _spaced(kind)) or _SHOWING.search(name):
        return None
    return next((strength for pattern, strength in _STRENGTHS if re.search(rf"\b({pattern})", name)), None)


def _usual(events: Events, with_items: set[str], *, every_strength: bool) -> list[str]:
    strengths = {
        kind: strength for kind in events.counts if kind in with_items and (strength := _strength(kind)) is not None
    }
    if strengths:
        return [kind for kind, each in strengths.items() if every_strength or each == min(strengths.values())]
    others = [kind for kind in events.counts if not any(each.search(_spaced(kind)) for each in (_UNDOING, _SHOWING))]
    if not others:
        raise InputError(f"No kind of event ({', '.join(events.counts)}) is a choice. Export purchases or clicks too.")
    if len(others) > 1:
        events.warnings.append(
            f"No kind of event is known to be a choice, so all of {', '.join(others)} count. Name some with --events."
        )
    return others


def _named(wanted: Sequence[str], events: Events) -> list[str]:
    plain = {kind: plain_name(kind) for kind in events.counts}
    for name in wanted:
        if _UNDOING.search(_spaced(name)):
            raise InputError(f"{one_line(name, 40)} takes a choice back, and is never one. Leave it out of --events.")
        if plain_name(name) not in plain.values():
            known = one_line(", ".join(plain), 300)
            raise InputError(f"No event is of the kind {one_line(name, 40)!r}. Give --events some of: {known}.")
    return [kind for kind in plain if plain[kind] in map(plain_name, wanted)]
