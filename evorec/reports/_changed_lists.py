"""Test users whose top K changed from the seed's, with both lists. Users go unnamed."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from evorec.reports._front import Entry
from evorec.runs import Run

Row = dict[str, Any]

_COMPARED_USERS = 200
_EXAMPLES = 3


class Served(NamedTuple):
    """A user's top K, and what their agent said of it. `titles` is None in a run that stored none."""

    titles: list[str] | None
    reason: str


class Example(NamedTuple):
    """`target` is the title that the user really chose next."""

    seed: Served
    own: Served
    target: str | None


class Changed(NamedTuple):
    users: int
    examples: list[Example]


def seed_rows(run: Run, seed: str) -> list[Row]:
    """The seed's test scores for the users to compare: those whose titles were stored, or else the first by id."""
    rows = _rows(run, "prompt", seed)
    titled = rows.drop_nulls("titles") if "titles" in rows else rows
    return (titled if len(titled) else rows).head(_COMPARED_USERS).to_dicts()


def compare(run: Run, entry: Entry, seeds: Sequence[Row], k: int) -> Changed:
    """The examples are the first by id, so that none is picked for how it looks."""
    rows = _rows(run, "recommender" if entry.id is None else "prompt", entry.text)
    by_user = {
        row["user"]: row for row in rows.filter(pl.col("user").is_in([each["user"] for each in seeds])).to_dicts()
    }
    pairs = ((seed, by_user.get(seed["user"])) for seed in seeds)
    changed = [(seed, own) for seed, own in pairs if own and own["ranking"][:k] != seed["ranking"][:k]]
    examples = filter(None, (_example(seed, own) for seed, own in changed))
    return Changed(len(changed), list(islice(examples, _EXAMPLES)))


def _rows(run: Run, kind: str, text: str) -> pl.DataFrame:
    return run.scores(kind, text, "test", ["ranking", "titles", "note", "target"]).sort("user")


def _example(seed: Row, own: Row) -> Example | None:
    """None if there is no difference to show."""
    before, after = (Served(each.get("titles"), each.get("note") or "") for each in (seed, own))
    if before.titles is not None and after.titles is not None:
        return Example(before, after, own.get("target"))
    return Example(before, after, None) if after.reason not in ("", before.reason) else None
