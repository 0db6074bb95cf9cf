"""The plain-text form of memories: one note a line, the latest first.

An item's first line is its name. Every model starts from these notes, and the embedded one keeps to them.
"""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evorec.text import one_line, words

LIKES = "Likes: "
DRAWN_TO = "Drawn to: "
AVOIDS = "Avoids: "
WROTE = "Wrote: "
FANS_LIKE = "Fans also like: "
CHOSEN_BY = "Times chosen: "

CHOSEN_WITH = "Often chosen with: "
# From responses. The first four are a user's, and the others an item's.
PLEASED_BY = "Pleased by: "
RATES = "Rates, against other people: "
LATELY = "Rates lately, against their usual: "
DISLIKES = "Dislikes: "
PLEASED = "Pleased: "
RATED = "Rated, against other items: "
PLEASES = "Pleases fans of: "
DISAPPOINTS = "Disappoints fans of: "

MOST_NOTES = {
    **dict.fromkeys((PLEASED_BY, RATES, LATELY, PLEASED, RATED), 1),
    LIKES: 32,
    DISLIKES: 48,
    WROTE: 3,
    DRAWN_TO: 12,
    AVOIDS: 2,
    PLEASES: 48,
    DISAPPOINTS: 48,
    CHOSEN_WITH: 32,
    FANS_LIKE: 48,
}
REVIEW_LENGTH = 160
CACHED_MEMORIES = 16384  # how many a reader keeps parsed
LONG_TERM_ENTRIES = 40
_RECALLED = 3
_CACHED_LINES = 65536
_FIGURE = re.compile(r"(.*) \((?:surprise|weight) ([+-]?\d{1,9}(?:\.\d+)?)\)")


def first_user_memory(liked: Sequence[str], reviews: Sequence[str]) -> str:
    """From the names of the items chosen, and the reviews written, both oldest first."""
    written = [one_line(review, REVIEW_LENGTH) for review in reviews if review.strip()]
    return with_notes("", {LIKES: liked[::-1], WROTE: written[::-1]})


class Note(NamedTuple):
    """A line such as "Likes: Alien (surprise +1.2)". Free text has no label, and most notes have no figure."""

    label: str
    subject: str
    figure: float | None


@functools.lru_cache(maxsize=_CACHED_LINES)
def read_note(line: str) -> Note:
    head, colon, rest = line.partition(": ")
    if (label := head + colon) not in MOST_NOTES:
        return Note("", line, None)
    found = _FIGURE.fullmatch(rest)
    return Note(label, found[1], float(found[2])) if found else Note(label, rest, None)


def notes(memory: str, label: str) -> list[str]:
    """The subjects of one kind of note."""
    return [read_note(line).subject for line in memory.splitlines() if line.startswith(label)]


def with_notes(memory: str, added: Mapping[str, Sequence[str]], dropped: Iterable[str] = ()) -> str:
    """The memory with new notes at the head of their kinds, less those that no longer fit."""
    unwanted = set(dropped)
    kinds = defaultdict(list, {label: [label + note for note in its] for label, its in added.items()})
    for line in memory.splitlines():
        if line not in unwanted:
            kinds[line[: line.find(": ") + 2]].append(line)
    kept = (
        []
        if kinds.keys() <= MOST_NOTES.keys()
        else [line for line in memory.splitlines() if line not in unwanted and not read_note(line).label]
    )
    for label, most in MOST_NOTES.items():
        if label in kinds:
            # Several fans who like the same item are evidence; a user's repeated note is not.
            kept += (kinds[label] if label == FANS_LIKE else list(dict.fromkeys(kinds[label])))[:most]
    return "\n".join(kept)


def with_kinds_replaced(memory: str, kinds: Mapping[str, Sequence[str]]) -> str:
    return with_notes(memory, kinds, [line for line in memory.splitlines() if read_note(line).label in kinds])


def appended(long_term: str, before: str, after: str) -> str:
    """Long-term memory, oldest entry first, with what is new in the short-term memory as one more line."""
    known = set(before.splitlines())
    entry = "; ".join(line for line in after.splitlines() if line not in known)
    return "\n".join([*long_term.splitlines(), entry][-LONG_TERM_ENTRIES:]) if entry else long_term


def recall(long_term: str, cues: Sequence[str]) -> tuple[str, ...]:
    """The entries that share the most telling words with the cues."""
    entries = {entry: set(words(entry)) for entry in long_term.splitlines()}
    frequency = Counter(word for entry in entries.values() for word in entry)
    cued = {word for cue in cues for word in words(cue)}

    def relevance(entry: str) -> float:
        shared = (math.log(1 + len(entries) / frequency[word]) for word in entries[entry] & cued)
        return math.fsum(shared) / math.sqrt(1 + len(entries[entry]))

    return tuple(sorted(entries, key=relevance, reverse=True)[:_RECALLED])
