"""A split at another time: after simulated clicks, or cut earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from evorec.arrays import Numbers
from evorec.data._dataset import ItemLists
from evorec.data._responses import Responses
from evorec.data._rows import spans
from evorec.data._split import WINDOW_SHARE, Split
from evorec.keyed import keyed_draws, stable_hash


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


class EarlierSplit(Split):
    """The training data alone, with its own latest fifth held out, or a fifth `at_random`.

    Users and items keep their numbers. A user with nothing in that fifth has a `held_counts` of 0.
    """

    def __init__(self, later: Split, *, at_random: bool = False) -> None:
        data, lengths, others = later.dataset, later.training_lengths, later.dataset.background
        users, places = spans(data.offsets[:-1], lengths)
        offsets, date = np.append(0, np.cumsum(lengths)), None
        times = None if data.times is None or at_random else data.times[places]
        held = np.minimum(np.ceil(WINDOW_SHARE * lengths), (lengths - 1).clip(0)).astype(np.int64)
        if at_random:
            key = stable_hash(later.seed, "earlier")
            draws = keyed_draws(key, later.user_keys[users], places - data.offsets[users])
            is_held = np.lexsort((draws, users)).argsort() - offsets[users] < held[users]
            places = places[np.lexsort((is_held, users))]
        elif times is not None and data.date is not None:
            date = float(np.quantile(times, 1 - WINDOW_SHARE, method="lower"))
            held = np.bincount(users[times >= date], minlength=len(lengths))
            if others and others.times is not None:
                kept = others.times < date
                before = np.append(0, np.cumsum(kept))
                others = ItemLists(before[others.offsets], others.items[kept], others.times[kept])
        elif times is not None:
            # Rows that share a time stay together, unless they are all that the user has.
            starts = times.take(offsets[1:] - held, mode="clip")
            whole = np.bincount(users[times >= starts[users]], minlength=len(lengths))
            held = np.where((held > 0) & (whole < lengths), whole, held)
        cut = replace(
            data,
            offsets=offsets,
            items=data.items[places],
            held_counts=held,
            background=others,
            is_window=True,
            times=times,
            date=date,
            spent=None if data.spent is None else data.spent[places],
            quantities=None if data.quantities is None else data.quantities[places],
            reviews=data.reviews and [data.reviews[place] for place in places.tolist()],
            given_candidates={},
            retrieved=None,
            retriever=data.retriever if isinstance(data.retriever, str) else None,  # the user's own has seen it all
        )
        super().__init__(cut, later.seed)
        self._later = later
        self.user_keys, self.item_keys = later.user_keys, later.item_keys

    @cached_property
    def responses(self) -> Responses | None:
        """Without the held-out likes, and without the latest fifth of each user's other responses."""
        if (said := self._later.responses) is None:
            return None
        is_held = self.numbers_of(said).among(self.held_pairs(np.arange(self.user_count))[0])
        return said.where(~(is_held | (said.latest(WINDOW_SHARE) & ~said.liked))) or None
