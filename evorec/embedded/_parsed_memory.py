"""A memory as the embedded agents read it: its notes, and what each weighs."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evorec.agents import (
    AVOIDS,
    CACHED_MEMORIES,
    CHOSEN_BY,
    CHOSEN_WITH,
    DISLIKES,
    DRAWN_TO,
    FANS_LIKE,
    LIKES,
    PLAIN_SURPRISES,
    WROTE,
    Note,
    read_note,
)

# The weight of a kind's latest note, and the factor for each older one. A line with no label weighs 1.
# Set on second-to-last interactions of ml-latest-small.
_WEIGHTS = {
    LIKES: (1.0, 0.83),
    DISLIKES: (0.0, 1.0),  # what someone tried says nothing against their trying the like of it
    DRAWN_TO: (0.05, 0.95),
    AVOIDS: (-0.05, 1.0),
    WROTE: (0.1, 1.0),
    FANS_LIKE: (0.2, 1.0),
}
_RECENCY = 0.92  # the factor for each older like, where likes are matched by name
_TIMES_CHOSEN = re.compile(rf"{CHOSEN_BY}(\d{{1,12}})")
_PLAIN_COMPANION = 0.5  # the weight of a note that gives none


class ParsedMemory(NamedTuple):
    """`texts` weigh `for_choosing` in what comes next, and `for_liking` in whether it will please.

    `named` holds a user's likes or an item's companions by name, with their weights.
    """

    texts: Sequence[str]
    for_choosing: Sequence[float]
    for_liking: Sequence[float]
    named: Mapping[str, float]
    named_total: float
    disliked: frozenset[str]
    times_chosen: int


@functools.lru_cache(maxsize=CACHED_MEMORIES)
def parse_memory(memory: str) -> ParsedMemory:
    kinds: defaultdict[str, list[Note]] = defaultdict(list)
    for note in map(read_note, memory.splitlines()):
        kinds[note.label].append(note)
    texts, times_chosen = [], 0
    for _, line, _ in kinds[""]:
        if count := _TIMES_CHOSEN.fullmatch(line):
            times_chosen = int(count[1])
        elif line.strip():
            texts.append(line)
    for_choosing, for_liking = [1.0] * len(texts), [1.0] * len(texts)
    for label in (label for label in _WEIGHTS if label in kinds):
        _, subjects, figures = zip(*kinds[label], strict=True)
        plain = PLAIN_SURPRISES.get(label, 0.0)
        texts += subjects
        for_choosing += _fading(*_WEIGHTS[label], len(subjects))
        for_liking += [plain if figure is None else figure for figure in figures]
    liked = list(dict.fromkeys([note.subject for note in kinds[LIKES]]))
    named = dict(zip(liked, _fading(1.0, _RECENCY, len(liked)), strict=True))
    named |= {subject: _PLAIN_COMPANION if figure is None else abs(figure) for _, subject, figure in kinds[CHOSEN_WITH]}
    disliked = frozenset([note.subject for note in kinds[DISLIKES]])
    return ParsedMemory(texts, for_choosing, for_liking, named, sum(named.values()), disliked, times_chosen)


@functools.lru_cache(maxsize=1024)
def _fading(first: float, factor: float, count: int) -> tuple[float, ...]:
    return tuple(first * factor**place for place in range(count))
