"""The few records of a run that a report quotes. Users go unnamed, because reports are passed around."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from evorec.memory import Change, MemoryStore, open_store
from evorec.runs import UNUSABLE, Call, PromptRow, Run, measures_of

_QUOTED_USERS = 3
_QUOTED_CALLS = 3
_SHORTEST_ID = 4  # a shorter one cannot be told from the numbers of a list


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
    found = []
    for number in sorted({*generations[-1].population}):
        scores = run.scores("prompt", prompts[number].text, "search", details=())
        means = {name: fmean(scores[column].drop_nulls()) for name, column in measures_of(scores).items()}
        found.append(Leader(prompts[number], len(scores), means))
    return found


def sample_users(run: Run) -> list[str]:
    """The first test users by id, so that no example is picked for how it looks."""
    first = [
        run.scores(*each, "test", details=())["user"].sort().head(_QUOTED_USERS) for each in run.scored("test")[:1]
    ]
    return [user for users in first for user in users]


def sample_calls(run: Run) -> Iterator[tuple[Call, str]]:
    """The first call with each kind of fault, the worst first, or else the first ranking, and its request."""
    firsts = sorted(
        run.journal.first_of_each_kind(),
        key=lambda call: (UNUSABLE not in call.faults, not call.faults, call.role != "recommender"),
    )
    for call in [each for each in firsts if each.faults][:_QUOTED_CALLS] or firsts[:1]:
        sent = "\n\n".join(filter(None, (run.journal.requests.find(call.key) or ())[1:]))
        hidden = call.subject if len(call.subject) >= _SHORTEST_ID else "(user)"
        yield call._replace(text=call.text.replace(hidden, "(user)")), sent.replace(hidden, "(user)")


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
