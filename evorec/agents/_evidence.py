"""Memories compiled into arrays, and what they say of each user beside each item.

A memory is compiled once for its text, whoever holds it. A note that cannot be read counts for nothing.
"""

import functools
import re
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evorec.agents import _notes as labels
from evorec.agents._notes import CACHED_ITEMS, CACHED_MEMORIES, Note, groups_of, key_of, read_notes
from evorec.agents._records import Meetings
from evorec.arrays import Marks, Numbers, Values

PLAIN_SURPRISES = {labels.LIKES: 1.0, labels.DISLIKES: -1.0}  # in stars, of a note that gives no figure
_RECENCY = 0.92  # the factor for each older like
_TALLY = re.compile(r"(\d{1,12}) of (\d{1,12})")
_NUMBER = re.compile(r"[+-]?\d{1,12}(?:\.\d+)?")
# What a user may say of a subject. For each match of `Evidence`, the one of these that it looks up.
_LIKED, _SURPRISE, _DISLIKED, _TIMES, _PEERS, _SHARE = range(6)
_LOOKED_UP = np.array([_LIKED, _SURPRISE, _LIKED, _DISLIKED, _TIMES, _PEERS, _SHARE, _SHARE])
_KIND_BITS, _KEY_BITS, _FILTER_BITS = 3, 47, 11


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
    """An agent's own figures, and an entry for each subject: its key, its weight, and which of the kinds it is.

    They are arrays' bytes, which are joined many times as fast as arrays.
    """

    figures: bytes
    keys: bytes
    weights: bytes
    kinds: bytes


def evidence(pairs: Meetings) -> Evidence:
    """For up to 65,536 users. No value depends on the other pairs, even in its last digit."""
    users, user_sizes, said, user_weights, _ = _stacked([_user(each.memory) for each in pairs.users])
    items, item_sizes, keys, item_weights, kinds = _stacked([_item(each.memory) for each in pairs.items])
    sizes, owners, low = item_sizes[pairs.item_rows], np.arange(len(users)).repeat(user_sizes), 2**_FILTER_BITS - 1
    pair = np.arange(len(sizes)).repeat(sizes)
    entry = np.arange(len(pair)) + (item_sizes.cumsum()[pairs.item_rows] - sizes.cumsum()).repeat(sizes)
    # Few of an item's subjects are the user's too. A Bloom filter for each user spares the others the search.
    seen, rows = np.zeros(len(users) << _FILTER_BITS, bool), pairs.user_rows.astype(np.int64)
    seen[owners << _FILTER_BITS | said & low] = True
    (tried,) = seen[(rows << _FILTER_BITS).repeat(sizes) | (keys & low)[entry]].nonzero()
    pair, entry, said = pair[tried], entry[tried], owners << _KEY_BITS | said
    found = said[:-1].searchsorted(asked := rows[pair] << _KEY_BITS | keys[entry])
    products = (said[found] == asked) * user_weights[found] * item_weights[entry]
    count = len(_LOOKED_UP)
    matches = np.bincount(pair * count + kinds[entry], products, len(sizes) * count).reshape(-1, count)
    return Evidence(*users[pairs.user_rows].T, *items[pairs.item_rows].T, *matches.T)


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
    order = (keys := keys << _KIND_BITS | kinds).argsort()
    numbers = [_number(notes[label]) for label in (labels.CHOICES, labels.RATES, labels.LATELY)]
    figures = (max(numbers[0], len(liked)), *numbers[1:], *_tally(notes[labels.PLEASED_BY]))
    return _Compiled(array("d", figures).tobytes(), *(each[order].tobytes() for each in (keys, weights, kinds)))


@functools.lru_cache(maxsize=CACHED_ITEMS)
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
    entries = keys << _KIND_BITS | _LOOKED_UP[kinds], weights, kinds
    return _Compiled(array("d", figures).tobytes(), *(each.tobytes() for each in entries))


def _weights(notes: Sequence[Note], plain: float) -> dict[int, float]:
    """Of a subject that is noted twice, the first note stands. `plain` is for one that gives no figure."""
    return {note.key: plain if note.figure is None else note.figure for note in reversed(notes)}


@functools.lru_cache(maxsize=256)
def _recencies(count: int) -> tuple[float, ...]:
    return tuple(_RECENCY**place * (1 - _RECENCY) / (1 - _RECENCY**count) for place in range(count))


def _entries(*kinds: dict[int, float]) -> tuple[Numbers, Values, Numbers]:
    keys, weights = list[int](), list[float]()
    for kind in kinds:
        keys += kind
        weights += kind.values()
    return np.array(keys, np.int64), np.array(weights), np.arange(len(kinds), dtype=np.int8).repeat([*map(len, kinds)])


def _stacked(agents: Sequence[_Compiled]) -> tuple[Values, Numbers, Numbers, Values, Numbers]:
    """Each agent's figures and number of entries, and then all their keys, weights and kinds."""
    figures, keys, weights, kinds = map(np.frombuffer, map(b"".join, zip(*agents, strict=True)), "dqdb")
    return figures.reshape(len(agents), -1), np.array([len(each.kinds) for each in agents]), keys, weights, kinds


def _number(notes: Sequence[Note]) -> float:
    return float(notes[0].subject) if notes and _NUMBER.fullmatch(notes[0].subject) else 0.0


def _tally(notes: Sequence[Note]) -> tuple[float, float]:
    found = _TALLY.fullmatch(notes[0].subject) if notes else None
    return (min(float(found[1]), float(found[2])), float(found[2])) if found else (0.0, 0.0)
