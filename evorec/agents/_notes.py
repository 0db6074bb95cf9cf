"""The plain-text form of memories: one note a line, the latest first.

An item's first line is its name. Every model starts from these notes, and the embedded one keeps to them.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from evorec.text import one_line, words

LIKES = "Likes: "
DRAWN_TO = "Drawn to: "
AVOIDS = "Avoids: "
WROTE = "Wrote: "
FANS_LIKE = "Fans also like: "
CHOSEN_BY = "Times chosen: "

MOST_NOTES = {LIKES: 16, WROTE: 3, DRAWN_TO: 12, AVOIDS: 2, FANS_LIKE: 48}
REVIEW_LENGTH = 160
LONG_TERM_ENTRIES = 40
_RECALLED = 3


def first_user_memory(liked: Sequence[str], reviews: Sequence[str]) -> str:
    """From the names of the items chosen, and the reviews written, both oldest first."""
    written = [one_line(review, REVIEW_LENGTH) for review in reviews if review.strip()]
    return with_notes("", {LIKES: liked[::-1], WROTE: written[::-1]})


def notes(memory: str, label: str) -> list[str]:
    return [line.removeprefix(label) for line in memory.splitlines() if line.startswith(label)]


def with_notes(memory: str, added: dict[str, Sequence[str]], dropped: Iterable[str] = ()) -> str:
    """The memory with new notes at the head of their kinds, less those that no longer fit."""
    unwanted = set(dropped)
    lines = [line for line in memory.splitlines() if line not in unwanted]
    kinds: dict[str, list[str]] = {
        "": [],
        **{label: [label + note for note in added.get(label, ())] for label in MOST_NOTES},
    }
    for line in lines:
        kinds.get(line.partition(": ")[0] + ": ", kinds[""]).append(line)
    kept = kinds.pop("")
    for label, same_kind in kinds.items():
        # Several fans who like the same item are evidence; a user's repeated note is not.
        kept += (same_kind if label == FANS_LIKE else list(dict.fromkeys(same_kind)))[: MOST_NOTES[label]]
    return "\n".join(kept)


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
