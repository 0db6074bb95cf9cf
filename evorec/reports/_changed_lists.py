"""Test users whose top K changed from the seed's, with both lists. Users go unnamed."""

from collections.abc import Sequence
from itertools import dropwhile, islice, takewhile
from typing import NamedTuple

from evorec.reports._front import Entry
from evorec.runs import Run, ScoreRow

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


def seed_rows(run: Run, seed: str) -> list[ScoreRow]:
    """The seed's test scores for the users to compare: those whose titles were stored, or else the first by id."""
    rows = dropwhile(lambda row: row.recommender != seed, run.rows("test"))
    own = [row for row in takewhile(lambda row: row.recommender == seed, rows) if row.kind == "prompt"]
    return list(islice([row for row in own if "top" in row.detail] or own, _COMPARED_USERS))


def compare(run: Run, entry: Entry, seeds: Sequence[ScoreRow], k: int) -> Changed:
    """The examples are the first by id, so that none is picked for how it looks."""
    kind = "recommender" if entry.id is None else "prompt"
    pairs = ((seed, run.score(kind, entry.text, "test", seed.user)) for seed in seeds)
    changed = [(seed, own) for seed, own in pairs if own and own.detail["ranking"][:k] != seed.detail["ranking"][:k]]
    examples = filter(None, (_example(seed, own) for seed, own in changed))
    return Changed(len(changed), list(islice(examples, _EXAMPLES)))


def _example(seed: ScoreRow, own: ScoreRow) -> Example | None:
    """None if there is no difference to show."""
    before, after = seed.detail.get("note", ""), own.detail.get("note", "")
    if "top" in seed.detail and "top" in own.detail:
        return Example(Served(seed.detail["top"], before), Served(own.detail["top"], after), own.detail.get("target"))
    return Example(Served(None, before), Served(None, after), None) if after and after != before else None
