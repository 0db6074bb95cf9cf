"""A split after simulated clicks."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from evorec.data._records import Item
from evorec.data._responses import Responses
from evorec.data._split import Split

# An item at a given popularity is one object in every round, since the embedded model finds vectors by identity.
_KNOWN: weakref.WeakKeyDictionary[Split, dict[tuple[int, int, bool], Item]] = weakref.WeakKeyDictionary()


def after_clicks(split: Split, clicks: Mapping[str, Sequence[str]]) -> Split:
    """The clicks end each user's history and count towards popularity. Ids that the data lacks are passed over."""
    return _LaterSplit(split, clicks) if clicks else split


class _LaterSplit(Split):
    def __init__(self, logged: Split, clicks: Mapping[str, Sequence[str]]) -> None:
        dataset, user_numbers, item_numbers = logged.dataset, logged.user_numbers, logged.item_numbers
        pairs = [
            (user_numbers[user], item_numbers[item])
            for user in sorted(clicks.keys() & user_numbers.keys(), key=user_numbers.__getitem__)
            for item in clicks[user]
            if item in item_numbers
        ]
        users, items = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        added = np.cumsum(np.bincount(users, minlength=logged.user_count))
        later = replace(
            dataset,
            items=np.insert(dataset.items, (dataset.offsets[:-1] + logged.training_lengths)[users], items),
            offsets=dataset.offsets + np.append(0, added),
            given_popularity=logged.popularity + np.bincount(items, minlength=logged.item_count),
        )
        super().__init__(later, logged.seed)
        self._logged = logged
        self._items = _MovedItems(logged, self)

    @property
    def logged(self) -> Split:
        return self._logged

    @cached_property
    def responses(self) -> Responses | None:
        return self._logged.responses

    def review(self, user: int, position: int) -> str:
        return self._logged.review(user, position) if position < self._logged.training_lengths[user] else ""


class _MovedItems(dict[int, Item]):
    def __init__(self, logged: Split, later: Split) -> None:
        self._logged, self._popularity, self._head = logged, later.popularity, later.head
        self._known = _KNOWN.setdefault(logged, {})

    def __missing__(self, number: int) -> Item:
        item, popularity, head = self._logged.item(number), int(self._popularity[number]), bool(self._head[number])
        if (popularity, head) != (item.popularity, item.head):
            moved = replace(item, popularity=popularity, head=head)
            item = self._known.setdefault((number, popularity, head), moved)
        self[number] = item
        return item
