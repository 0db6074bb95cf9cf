"""The plain-text form of memories: one note a line, each kind together, the latest or strongest first.

An item's first line is its name. Every model starts from these notes, and the embedded one keeps to them.
"""

import functools
import itertools
import math
import operator
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from evorec.keyed import stable_hash
from evorec.text import one_line, words

# A user's notes.
PERSONA = "Persona: "
HEARD = "Recommended to me: "
CHOICES = "Choices made: "
PLEASED_BY = "Pleased by: "
RATES = "Rates, against other people: "
LATELY = "Rates lately, against their usual: "
LIKES = "Likes: "
CHOSE_AGAIN = "Chose again: "
DISLIKES = "Dislikes: "
WROTE = "Wrote: "
DRAWN_TO = "Drawn to: "
AVOIDS = "Avoids: "
CHOOSES_FROM = "Chooses from: "
PEERS_CHOSE = "People like me chose: "
# An item's.
TIMES_CHOSEN = "Times chosen: "
CHOSEN_AGAIN = "Chosen again by: "
PLEASED = "Pleased: "
RATED = "Rated, against other items: "
PLEASES = "Pleases fans of: "
DISAPPOINTS = "Disappoints fans of: "
CHOSEN_WITH = "Often chosen with: "
FANS_LIKE = "Fans also like: "
BORROWED = "Notes borrowed from: "

MOST_NOTES = {
    **dict.fromkeys((PERSONA, CHOICES, PLEASED_BY, RATES, LATELY, TIMES_CHOSEN, CHOSEN_AGAIN, PLEASED, RATED), 1),
    LIKES: 32,
    CHOSE_AGAIN: 48,
    DISLIKES: 48,
    WROTE: 3,
    DRAWN_TO: 12,
    AVOIDS: 2,
    CHOOSES_FROM: 24,
    PEERS_CHOSE: 96,
    PLEASES: 48,
    DISAPPOINTS: 48,
    CHOSEN_WITH: 32,
    FANS_LIKE: 48,
    HEARD: 24,
    BORROWED: 10,
}
_LABELS = {label: label for label in MOST_NOTES}  # all notes share these objects, which compare at once
REVIEW_LENGTH = 160
CACHED_MEMORIES, CACHED_ITEMS = 2**13, 2**15  # a run meets its users batch by batch, and its items throughout
_CACHED_LINES = 2**17
_LONG_TERM_ENTRIES = 40
_RECALLED = 3
_FIGURE = re.compile(r"(?:by user .*, )?(?:surprise|weight|share|times) ([+-]?\d{1,9}(?:\.\d+)?)\)")
_RUN_OF_A_KIND = re.compile(r"(([^:\n]*+: ).*+(?:\n\2.*+)*+|.++)")
_CATEGORIES = re.compile(r" \[([^\[\]]*)\]$")
_DECADE = re.compile(r"\((1[89]\d|20\d)\d\)")

Notes = dict[str, list[str]]  # by label


@dataclass(slots=True)
class Note:
    """A line such as "Likes: Alien (surprise +1.2)". Free text has no label. `key` stands for the subject."""

    label: str
    subject: str
    figure: float | None
    key: int

    @property
    def is_prose(self) -> bool:
        return self.label in ("", PERSONA)


@functools.lru_cache(maxsize=_CACHED_LINES)
def key_of(subject: str) -> int:
    """44 bits, which leaves room in a 64-bit number for what the subject is noted as, and by whom."""
    return stable_hash(subject) >> 20


class _NotesByLine(dict[str, Note]):
    """Most lines recur in many memories, and a plain dict finds them twice as fast as `lru_cache`."""

    def __missing__(self, line: str) -> Note:
        head, colon, subject = line.partition(": ")
        name, bracket, end = subject.rpartition(" (")
        if (label := _LABELS.get(head + colon)) is None:
            note = Note("", line, None, key_of(line))
        elif found := bracket and _FIGURE.fullmatch(end):
            note = Note(label, sys.intern(name), float(found[1]), key_of(name))
        else:
            note = Note(label, subject, None, key_of(subject))
        if len(self) > _CACHED_LINES:
            self.clear()
        return self.setdefault(line, note)


read_note = _NotesByLine().__getitem__


@functools.lru_cache(maxsize=CACHED_MEMORIES)
def read_notes(memory: str) -> Mapping[str, Sequence[Note]]:
    """By label, with none for a kind that the memory lacks."""
    kinds: dict[str, tuple[Note, ...]] = defaultdict(tuple)
    for label, run in itertools.groupby(map(read_note, memory.split("\n")), operator.attrgetter("label")):
        kinds[label] += tuple(run)
    return kinds


def subjects(memory: str, label: str) -> list[str]:
    return list(dict.fromkeys([note.subject for note in read_notes(memory)[label]]))


def groups_of(name: str) -> tuple[list[str], list[str]]:
    """The categories in an item's name, and its decade if the name holds a year in brackets."""
    categories = found[1].split(", ") if (found := _CATEGORIES.search(name)) else []
    return categories, [f"the {decade}0s" for decade in _DECADE.findall(name)[-1:]]


def with_notes(
    memory: str, added: Mapping[str, Sequence[str]], dropped: Collection[str] = (), *, replacing: bool = False
) -> str:
    """The memory with new notes at the head of their kinds or in their place, less the lines that are `dropped`."""
    kinds: dict[str, list[str]] = {}
    for run, label in _RUN_OF_A_KIND.findall(memory):
        kinds.setdefault(label if label in MOST_NOTES else "", []).append(run)
    changed = {label for label, notes in added.items() if notes or replacing}
    for label in changed.union([read_note(line).label for line in dropped if line in memory]):
        old = [] if replacing else [line for run in kinds.get(label, ()) for line in run.split("\n")]
        lines = [label + note for note in added.get(label, ())] + [line for line in old if line not in dropped]
        # Several fans who like the same item are evidence; a user's repeated note is not.
        kinds[label] = (lines if replacing or label == FANS_LIKE else [*dict.fromkeys(lines)])[: MOST_NOTES.get(label)]
    return "\n".join([run for label in ("", *MOST_NOTES) if label in kinds for run in kinds[label]])


def with_likes(memory: str, names: Sequence[str], others: Notes | None = None, dropped: Sequence[str] = ()) -> str:
    """With these likes, the latest first. One that the memory already held is counted as chosen again."""
    if not (names or others or dropped):
        return memory
    added, outdated = {LIKES: [*names], CHOSE_AGAIN: [], **(others or {})}, [*dropped]
    for name in filter(memory.__contains__, names):
        notes = read_notes(memory)
        if held := [note for note in (*notes[CHOSE_AGAIN], *notes[LIKES]) if note.subject == name]:
            times = round(held[0].figure or 2) if held[0].label == CHOSE_AGAIN else 1
            added[CHOSE_AGAIN].append(f"{name} (times {times + 1})")
            outdated.append(f"{CHOSE_AGAIN}{name} (times {times})")
    return with_notes(memory, added, outdated)


@functools.lru_cache(maxsize=CACHED_MEMORIES)
def with_persona(memory: str, persona: str | None) -> str:
    return with_notes(memory, {PERSONA: [persona]}, replacing=True) if persona else memory


def written(reviews: Sequence[str]) -> list[str]:
    return [one_line(review, REVIEW_LENGTH) for review in reviews if review.strip()]


def appended(long_term: str, before: str, after: str) -> str:
    """Long-term memory, oldest entry first, with what is new in the short-term memory as one more line."""
    known = set(before.split("\n"))
    entry = "; ".join([line for line in after.split("\n") if line not in known])
    return "\n".join([*long_term.splitlines(), entry][-_LONG_TERM_ENTRIES:]) if entry else long_term


def recall(long_term: str, cues: Sequence[str]) -> tuple[str, ...]:
    """The entries that share the most telling words with the cues."""
    entries = {entry: set(words(entry)) for entry in long_term.splitlines()}
    frequency = Counter(word for entry in entries.values() for word in entry)
    cued = {word for cue in cues for word in words(cue)}

    def relevance(entry: str) -> float:
        shared = (math.log(1 + len(entries) / frequency[word]) for word in entries[entry] & cued)
        return math.fsum(shared) / math.sqrt(1 + len(entries[entry]))

    return tuple(sorted(entries, key=relevance, reverse=True)[:_RECALLED])
