"""The few records of a run that a report quotes. Users go unnamed, because reports are passed around."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from evorec.memory import Change, MemoryStore, open_store
from evorec.runs import PromptRow, Run, ScoreRow

_QUOTED_USERS = 3


class Leader(NamedTuple):
    """A prompt of an unfinished search, with its means over the search users that it has met."""

    prompt: PromptRow
    users: int
    means: dict[str, float]


def leaders(run: Run) -> list[Leader]:
    """The latest generation's population."""
    generations = run.generations()
    if not generations:
        return []
    prompts = {row.id: row for row in run.prompts()}
    met: dict[str, list[ScoreRow]] = defaultdict(list)
    for row in run.rows("search"):
        met[row.recommender].append(row)
    found = []
    for number in sorted({*generations[-1].population}):
        rows = met[prompts[number].text]
        means = {name: fmean(row.objectives[name] for row in rows) for name in rows[0].objectives}
        found.append(Leader(prompts[number], len(rows), means))
    return found


def sample_users(run: Run) -> list[str]:
    """The first test users by id, so that no example is picked for how it looks."""
    return list(dict.fromkeys(row.user for row in islice(run.rows("test"), _QUOTED_USERS)))


def memory_changes(folder: Path, snapshot: int | None, users: Sequence[str]) -> list[Change]:
    """The history of one user agent's memory; empty if the run has no trained agents."""
    if not (folder / "agents.db").is_file():
        return []
    with open_store(folder) as store:
        if not store.snapshots():
            return []
        number = store.resolve(snapshot)
        histories = (store.changes(number, user, ["short_term"]) for user in _agents(store, number, users))
        return next(filter(None, histories), [])


def _agents(store: MemoryStore, snapshot: int, users: Sequence[str]) -> Iterator[str]:
    """The given users first, which usually saves loading the snapshot."""
    yield from users
    yield from (agent for part, agent in store.load(snapshot).memories if part == "short_term")
