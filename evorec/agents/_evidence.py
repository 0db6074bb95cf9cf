"""Memories compiled into arrays, and what they say of each user beside each item.

A memory is compiled once for its text, whoever holds it. A note that cannot be read counts for nothing.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.agents import _notes as labels
from evorec.agents._notes import CACHED_MEMORIES, Note, groups_of, key_of, read_notes
from evorec.agents._records import Meetings
from evorec.arrays import Marks, Numbers, Values

PLAIN_SURPRISES = {labels.LIKES: 1.0, labels.DISLIKES: -1.0}  # in stars, of a note that gives no figure
_RECENCY = 0.92  # the factor for each older like
_TALLY = re.compile(r"(\d{1,12}) of (\d{1,12})")
_NUMBER = re.compile(r"[+-]?\d{1,12}(?:\.\d+)?")
# What a user may say of a subject. For each match of `Evidence`, the one of these that it looks up.
_LIKED, _SURPRISE, _DISLIKED, _TIMES, _PEERS, _SHARE = range(6)
_LOOKED_UP = np.array([_LIKED, _SURPRISE, _LIKED, _DISLIKED, _TIMES, _PEERS, _SHARE, _SHARE])
_KEY_BITS, _ROW_BITS = 44, 47


class Evidence(NamedTuple):
    """Each has a value for every pair. From `company` on they are matches of the item with the user's notes."""

    choices: Values
    user_offset: Values
    lately: Values
    user_likes: Values
    user_responses: Values
    times_chosen: Values
    item_offset: Values
    item_likes: Values
    item_responses: Values
    returners: Values  # of the item's `choosers`, those who chose it again
    choosers: Values
    company: Values  # how much the item is chosen with the user's likes, the latest weighing most
    passed_on: Values  # the user's surprises at other items, by the item's weights on those
    liked: Values  # the item's own weight among the user's likes
    disliked: Values
    times: Values  # how often the user chose it, if more than once
    peers: Values
    category: Values
    decade: Values

    @property
    def known(self) -> Marks:
        return (self.liked > 0) | (self.times > 0)


class _Compiled(NamedTuple):
    """An agent's own figures, and an entry for each subject: its key, its weight, and which of the kinds it is."""

    figures: tuple[float, ...]
    keys: NDArray[np.int64]
    weights: Values
    kinds: NDArray[np.int8]


def evidence(pairs: Meetings) -> Evidence:
    """For up to 65,536 users. No value depends on the other pairs, even in its last digit."""
    users, user_sizes = _stacked([_user(each.memory) for each in pairs.users])
    items, item_sizes = _stacked([_item(each.memory) for each in pairs.items])
    said = users.keys | (np.repeat(np.arange(len(user_sizes)), user_sizes) << _ROW_BITS)
    sizes = item_sizes[pairs.item_rows]
    pair = np.repeat(np.arange(len(sizes)), sizes)
    entry = np.arange(len(pair)) + (np.cumsum(item_sizes)[pairs.item_rows] - np.cumsum(sizes))[pair]
    asked = items.keys[entry] | (pairs.user_rows.astype(np.int64) << _ROW_BITS)[pair]
    # Few of an item's subjects are the user's too. A Bloom filter spares the others the search.
    seen = np.zeros(16 * len(said) + 1, bool)
    seen[said % len(seen)] = True
    tried = np.flatnonzero(seen[asked % len(seen)])
    found = np.searchsorted(said, asked[tried]).clip(max=len(said) - 1)
    pair, entry = pair[tried], entry[tried]
    products = (said[found] == asked[tried]) * users.weights[found] * items.weights[entry]
    count = len(_LOOKED_UP)
    matches = np.bincount(pair * count + items.kinds[entry], products, len(sizes) * count).reshape(-1, count)
    own = (*np.array(users.figures)[pairs.user_rows].T, *np.array(items.figures)[pairs.item_rows].T)
    return Evidence(*own, *matches.T)


@functools.lru_cache(maxsize=CACHED_MEMORIES)
def _user(memory: str) -> _Compiled:
    notes = read_notes(memory)
    liked = dict.fromkeys([note.key for note in notes[labels.LIKES]])
    surprises = [_weights(notes[label], plain) for label, plain in PLAIN_SURPRISES.items()]
    peers = _weights(notes[labels.PEERS_CHOSE], 0.25)
    for note in notes[labels.HEARD]:  # a friend's word counts as a further share of the user's peers
        peers[note.key] = min(1.0, peers.get(note.key, 0.0) + (0.25 if note.figure is None else note.figure))
    keys, weights, kinds = _entries(
        dict(zip(liked, _recencies(len(liked)), strict=True)),
        surprises[1] | surprises[0],
        dict.fromkeys(surprises[1], 1.0),
        _weights(notes[labels.CHOSE_AGAIN], 2.0),
        peers,
        _weights(notes[labels.CHOOSES_FROM], 0.5),
    )
    keys |= kinds.astype(np.int64) << _KEY_BITS
    order = keys.argsort()
    numbers = [_number(notes[label]) for label in (labels.CHOICES, labels.RATES, labels.LATELY)]
    figures = (max(numbers[0], len(liked)), *numbers[1:], *_tally(notes[labels.PLEASED_BY]))
    return _Compiled(figures, keys[order], weights[order], kinds[order])


@functools.lru_cache(maxsize=CACHED_MEMORIES)
def _item(memory: str) -> _Compiled:
    notes, name = read_notes(memory), memory.partition("\n")[0]
    disappoints = {key: -weight for key, weight in _weights(notes[labels.DISAPPOINTS], 0.1).items()}
    keys, weights, kinds = _entries(
        _weights(notes[labels.CHOSEN_WITH], 0.5),
        _weights(notes[labels.PLEASES], 0.1) | disappoints,
        *[{key_of(name): 1.0}] * 4,
        *({key_of(group): 1 / len(groups) for group in groups} for groups in groups_of(name)),
    )
    numbers = [_number(notes[label]) for label in (labels.TIMES_CHOSEN, labels.RATED)]
    figures = (max(numbers[0], 0), numbers[1], *_tally(notes[labels.PLEASED]), *_tally(notes[labels.CHOSEN_AGAIN]))
    return _Compiled(figures, keys | (_LOOKED_UP[kinds] << _KEY_BITS), weights, kinds)


def _weights(notes: Sequence[Note], plain: float) -> dict[int, float]:
    """Of a subject that is noted twice, the first note stands. `plain` is for one that gives no figure."""
    return {key: plain if figure is None else figure for _, _, figure, key in reversed(notes)}


@functools.lru_cache(maxsize=256)
def _recencies(count: int) -> tuple[float, ...]:
    return tuple(_RECENCY**place * (1 - _RECENCY) / (1 - _RECENCY**count) for place in range(count))


def _entries(*kinds: dict[int, float]) -> tuple[NDArray[np.int64], Values, NDArray[np.int8]]:
    keys, weights = list[int](), list[float]()
    for kind in kinds:
        keys += kind
        weights += kind.values()
    return np.array(keys, np.int64), np.array(weights), np.arange(len(kinds), dtype=np.int8).repeat([*map(len, kinds)])


def _stacked(compiled: Iterable[_Compiled]) -> tuple[_Compiled, Numbers]:
    figures, keys, weights, kinds = zip(*compiled, strict=True)
    return _Compiled(figures, *map(np.concatenate, (keys, weights, kinds))), np.array([*map(len, keys)])


def _number(notes: Sequence[Note]) -> float:
    return float(notes[0].subject) if notes and _NUMBER.fullmatch(notes[0].subject) else 0.0


def _tally(notes: Sequence[Note]) -> tuple[float, float]:
    found = _TALLY.fullmatch(notes[0].subject) if notes else None
    return (min(float(found[1]), float(found[2])), float(found[2])) if found else (0.0, 0.0)
