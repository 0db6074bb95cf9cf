"""The notes that responses leave in a memory: writing them, and reading them back as evidence.

A user notes how hard they are to please, and how far each like and dislike strayed from what was to be expected.
An item notes how often it pleased, and whose fans it pleases or disappoints. Nothing else of the log is kept.
"""

import functools
import math
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evorec.agents._notes import (
    CACHED_MEMORIES,
    DISAPPOINTS,
    DISLIKES,
    LATELY,
    LIKES,
    MOST_NOTES,
    PLEASED,
    PLEASED_BY,
    PLEASES,
    RATED,
    RATES,
    notes,
    read_note,
)
from evorec.agents._response_statistics import ResponseStatistics, Values
from evorec.data import Item, name
from evorec.text import one_line

Notes = dict[str, list[str]]

_MOST_RELATIONS = 48
_LEAST_WEIGHT = 0.002
PLAIN_SURPRISES = {LIKES: 1.0, DISLIKES: -1.0}  # in stars, of a note that gives no figure
TWIN_EVIDENCE = ((0, 1), (3, 4))  # columns of `evidence`: an offset in stars, and the odds of a like
_PLAIN_WEIGHT = 0.1
_ITEM_PRIOR = 4  # imagined responses, liked at the usual rate
_TALLY = re.compile(r"(\d{1,12}) of (\d{1,12})")
_NUMBER = re.compile(r"[+-]?\d{1,9}(?:\.\d+)?")
_USER_KINDS = (PLEASED_BY, RATES, LATELY, LIKES, DISLIKES)
_ITEM_KINDS = (PLEASED, RATED, PLEASES, DISAPPOINTS)
_TOLD = {LIKES: 4, DISLIKES: 4, PLEASED_BY: 1, PLEASED: 1, PLEASES: 1, DISAPPOINTS: 1}  # to a language model
_TOLD_NAME_LENGTH = 50


class TrackRecord(NamedTuple):
    """`figures` holds, by an item's name, a user's surprise at it or an item's weight on it."""

    likes: int
    responses: int
    offset: float
    lately: float
    figures: Mapping[str, float]
    disliked: frozenset[str]


def user_notes(statistics: ResponseStatistics, user_id: str) -> Notes:
    responses = statistics.responses
    if (user := responses.user_numbers.get(user_id)) is None or not statistics.user_tallies[user, 1]:
        return {}
    rows = responses.rows_of(user_id)

    def latest(label: str, wanted: bool) -> list[str]:
        kept = rows.start + np.flatnonzero(responses.liked[rows] == wanted)[::-1][: MOST_NOTES[label]]
        said = zip(responses.items[kept].tolist(), statistics.surprises[kept].tolist(), strict=True)
        return [f"{name(responses.catalogue[item])} (surprise {surprise:+.1f})" for item, surprise in said]

    return {
        PLEASED_BY: ["{} of {}".format(*statistics.user_tallies[user])],
        RATES: [f"{statistics.user_offsets[user]:+.2f}"],
        LATELY: [f"{statistics.lately[user]:+.2f}"],
        LIKES: latest(LIKES, wanted=True),
        DISLIKES: latest(DISLIKES, wanted=False),
    }


def item_notes(statistics: ResponseStatistics, only: Container[Item] | None = None) -> Iterator[tuple[Item, Notes]]:
    """For each item that anyone responded to, or `only` for some."""
    catalogue, (related, weights) = statistics.responses.catalogue, statistics.relations
    columns = {item: column for column, item in enumerate(related.tolist())}
    names = [name(catalogue[item]) for item in columns]
    for item in np.flatnonzero(statistics.item_tallies[:, 1]).tolist():
        if only is not None and catalogue[item] not in only:
            continue
        written: Notes = {
            PLEASED: ["{} of {}".format(*statistics.item_tallies[item])],
            RATED: [f"{statistics.item_offsets[item]:+.2f}"],
            PLEASES: [],
            DISAPPOINTS: [],
        }
        if item in columns:
            its = weights[:, columns[item]].round(3)  # before sorting, so that last digits cannot reorder a memory
            strongest = np.argsort(-np.abs(its), kind="stable")[:_MOST_RELATIONS]
            for other, weight in zip(strongest.tolist(), its[strongest].tolist(), strict=True):
                if abs(weight) >= _LEAST_WEIGHT:
                    written[PLEASES if weight > 0 else DISAPPOINTS].append(f"{names[other]} (weight {abs(weight):.3f})")
        yield catalogue[item], written


@functools.lru_cache(maxsize=CACHED_MEMORIES)
def track_record(memory: str) -> TrackRecord:
    """A note that cannot be read counts for nothing."""
    tally, offset, lately = (0, 0), 0.0, 0.0
    figures: dict[str, float] = {}
    disliked = set()
    for label, note, figure in map(read_note, memory.splitlines()):
        if label in (PLEASES, DISAPPOINTS):
            figures[note] = (_PLAIN_WEIGHT if figure is None else figure) * (1 if label == PLEASES else -1)
        elif label in (LIKES, DISLIKES):
            figures.setdefault(note, PLAIN_SURPRISES[label] if figure is None else figure)
            if label == DISLIKES:
                disliked.add(note)
        elif label in (PLEASED, PLEASED_BY) and (found := _TALLY.fullmatch(note)):
            tally = min(int(found[1]), int(found[2])), int(found[2])
        elif label in (RATES, RATED) and _NUMBER.fullmatch(note):
            offset = float(note)
        elif label == LATELY and _NUMBER.fullmatch(note):
            lately = float(note)
    return TrackRecord(*tally, offset, lately, figures, frozenset(disliked))


def evidence(user: TrackRecord, items: Sequence[TrackRecord], like_rate: float) -> Values:
    """A row for each item. The first three columns are of the item alone, and the next two of the user's means."""
    rows = [
        (
            item.offset,
            _log_odds(item.likes + _ITEM_PRIOR * like_rate, item.responses + _ITEM_PRIOR),
            math.log1p(item.responses),
            user.offset,
            _log_odds(user.likes, user.responses),
            user.lately,
            math.fsum(user.figures[other] * item.figures[other] for other in user.figures.keys() & item.figures.keys()),
        )
        for item in items
    ]
    return np.array(rows)


def told(memory: str, detail: float = 1.0) -> tuple[str, str]:
    """A memory's track record in the few words that a request has room for, and the rest of the memory."""
    lines = memory.splitlines()
    if not any(line.startswith((PLEASED, PLEASED_BY)) for line in lines):
        return "", memory
    parts = []
    for label in (*_USER_KINDS, *_ITEM_KINDS):
        if subjects := notes(memory, label)[: math.ceil(_TOLD.get(label, 0) * detail)]:
            parts.append(label + ", ".join(one_line(each, _TOLD_NAME_LENGTH) for each in subjects))
    return "; ".join(parts), "\n".join(
        line for line in lines if read_note(line).label not in (*_USER_KINDS, *_ITEM_KINDS)
    )


def reworded(memory: str, text: str) -> str:
    """The text in place of all but the memory's track record, which is counted and is not a model's to rewrite."""
    rest = set(told(memory)[1].splitlines())
    return "\n".join([text, *(line for line in memory.splitlines() if line not in rest)])


def _log_odds(likes: float, responses: float) -> float:
    return math.log((likes + 1) / (responses - likes + 1))
