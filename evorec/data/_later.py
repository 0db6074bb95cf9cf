"""A split after simulated clicks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from evorec.arrays import Numbers
from evorec.data._responses import Responses
from evorec.data._split import Split


def with_clicks(split: Split, users: Numbers, items: Numbers) -> Split:
    """The clicks end their users' histories, in the order given, and count towards popularity for everyone."""
    return _LaterSplit(split, users, items) if len(users) else split


def after_clicks(split: Split, clicks: Mapping[str, Sequence[str]], rounds: int = 0) -> Split:
    """Likewise by id, and with the items that are launched after so many rounds. Unknown ids are passed over."""
    pairs = [
        (split.user_numbers[user], split.item_numbers[item])
        for user, items in clicks.items()
        for item in items
        if user in split.user_numbers and item in split.item_numbers
    ]
    users, items = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    if len(split.dataset.launch) and rounds + 1 >= split.dataset.launch_round:
        return _LaterSplit(split, users, items, is_launched=True)
    return with_clicks(split, users, items)


class _LaterSplit(Split):
    def __init__(self, before: Split, users: Numbers, items: Numbers, *, is_launched: bool = False) -> None:
        data, order = before.dataset, np.argsort(users, kind="stable")
        places, given = (data.offsets[:-1] + before.training_lengths)[users[order]], data.given_popularity
        later = replace(
            data,
            items=np.insert(data.items, places, items[order]),
            offsets=data.offsets + np.append(0, np.cumsum(np.bincount(users, minlength=before.user_count))),
            times=None if data.times is None else np.insert(data.times, places, -np.inf),
            spent=None if data.spent is None else np.insert(data.spent, places, 0),
            quantities=None if data.quantities is None else np.insert(data.quantities, places, 1),
            is_launched=is_launched or data.is_launched,
            given_popularity=None if given is None else given + np.bincount(items, minlength=before.item_count),
        )
        super().__init__(later, before.seed)
        self._logged = logged = before.logged
        self._items, self._groups, self.is_new = logged._items, logged._groups, logged.is_new
        self.user_keys, self.item_keys = logged.user_keys, logged.item_keys
        self.user_numbers, self.item_numbers = logged.user_numbers, logged.item_numbers

    @property
    def logged(self) -> Split:
        return self._logged

    @cached_property
    def responses(self) -> Responses | None:
        return self._logged.responses

    @cached_property
    def _dislikes(self) -> tuple[Numbers, Numbers]:
        return self._logged._dislikes

    def review(self, user: int, position: int) -> str:
        return self._logged.review(user, position) if position < self._logged.training_lengths[user] else ""
