"""A first memory for an item that nobody has met, from those of the items most like it."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from evorec.agents import _notes as labels
from evorec.agents._notes import groups_of, read_notes, with_notes
from evorec.data import Split, name
from evorec.memory import Address
from evorec.text import words

_LENDERS = 10
_MOST_HOLDERS = 2000  # of one term, the most chosen
_AVERAGED = (labels.CHOSEN_WITH, labels.PLEASES, labels.DISAPPOINTS)


def borrowed_memories(split: Split, memories: Mapping[Address, str], items: Sequence[int]) -> dict[Address, str]:
    """For those that have none. Whom an item suits is borrowed, and its own counts are not: it starts unknown."""
    known = np.argsort(-split.training_counts, kind="stable")[: np.count_nonzero(split.training_counts)]
    lenders = [text for each in split.items(known) if (text := memories.get(("item", each.id)))]
    holders, lengths = defaultdict[str, list[int]](list), []
    for place, memory in enumerate(lenders):
        lengths.append(len(terms := _terms(memory.partition("\n")[0])))
        for term in terms:
            holders[term].append(place)
    borrowed: dict[Address, str] = {}
    for item in (each for each in split.items(items) if ("item", each.id) not in memories):
        likeness = defaultdict[int, float](float)
        for term in _terms(name(item)):
            for place in holders[term][:_MOST_HOLDERS]:
                likeness[place] += math.log(1 + len(lenders) / len(holders[term])) / math.sqrt(lengths[place])
        nearest = [lenders[at] for at in sorted(likeness, key=lambda at: (-likeness[at], at))[:_LENDERS]]
        borrowed["item", item.id] = with_notes(name(item), _shared(nearest))
    return borrowed


def _terms(name: str) -> list[str]:
    categories, decade = groups_of(name)
    title = [word for word in words(name.partition(" [")[0]) if len(word) > 3 and not word.isdigit()]
    return sorted({*title, *categories, *decade})


def _shared(memories: Sequence[str]) -> dict[str, list[str]]:
    theirs = [*map(read_notes, memories)]
    notes = {labels.BORROWED: [memory.partition("\n")[0] for memory in memories]}
    for label in _AVERAGED:
        weights = defaultdict[str, float](float)
        for note in (note for its in theirs for note in its[label]):
            weights[note.subject] += (note.figure or 0.0) / len(memories)
        strongest = sorted(weights, key=weights.__getitem__, reverse=True)
        notes[label] = [f"{subject} (weight {weights[subject]:.3f})" for subject in strongest]
    fans = Counter(note.subject for its in theirs for note in its[labels.FANS_LIKE])
    return notes | {labels.FANS_LIKE: [subject for subject, _ in fans.most_common(_LENDERS)]}
