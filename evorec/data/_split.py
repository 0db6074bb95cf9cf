"""Histories and held-out items, the three groups of users, and each user's candidates."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evorec.data._dataset import Dataset
from evorec.data._records import Case, Item, Negatives, Query
from evorec.data._responses import Responses
from evorec.errors import InputError
from evorec.keyed import keyed_rng

HEAD_SHARE = 0.2
TEST_SHARE = 0.35
SELECTION_SHARE = 0.3  # of the users who are not test users
HISTORY_LIMIT = 200  # the most recent interactions that a query carries


class _Items(dict[int, Item]):
    """Each is made when it is first asked for, and is the same object ever after."""

    def __init__(self, dataset: Dataset, popularity: NDArray[np.int64], head: NDArray[np.bool_]) -> None:
        self._columns = dataset.item_ids, dataset.titles, dataset.categories, popularity, head
        self._attributes = dataset.item_attributes

    def __missing__(self, number: int) -> Item:
        ids, titles, categories, popularity, head = self._columns
        self[number] = Item(
            ids[number],
            titles[number],
            categories[number],
            int(popularity[number]),
            bool(head[number]),
            self._attributes.of(number),
        )
        return self[number]


class Split:
    """A data set with each user's last order, request or interaction held out.

    `search`, `selection` and `test` hold user numbers in a seeded order, so that any prefix is a
    random sample. Nothing but `case`, `target`, `held_out` and `draw_negatives` reads a held-out item.
    """

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset = dataset
        self.seed = seed
        self.user_count = len(dataset.user_ids)
        self.item_count = len(dataset.item_ids)
        counts = np.ones(self.user_count, np.int64) if dataset.held_counts is None else dataset.held_counts
        self._ends = dataset.offsets[1:] - counts
        self.training_lengths = self._ends - dataset.offsets[:-1]
        held = np.repeat(dataset.offsets[1:] - np.cumsum(counts), counts) + np.arange(counts.sum())
        self.training_counts = np.bincount(dataset.items, minlength=self.item_count)
        self.training_counts -= np.bincount(dataset.items[held], minlength=self.item_count)
        if dataset.background:
            self.training_counts += np.bincount(dataset.background.items, minlength=self.item_count)
        given = dataset.given_popularity
        self.popularity = self.training_counts if given is None else given
        self.head = _head(self.popularity) if dataset.given_head is None else dataset.given_head

        order = keyed_rng(seed, "groups").permutation(self.user_count)
        if dataset.given_test_users is None:
            self.test, rest = np.split(order, [math.ceil(TEST_SHARE * self.user_count)])
        else:
            is_test = dataset.given_test_users[order]
            self.test, rest = order[is_test], order[~is_test]
        self.selection, self.search = np.split(rest, [int(SELECTION_SHARE * len(rest))])
        self._items: dict[int, Item] = _Items(dataset, self.popularity, self.head)

    @property
    def logged(self) -> "Split":
        """The split as the data gave it, without any simulated click."""
        return self

    @property
    def everyone(self) -> NDArray[np.int64]:
        """All users, test users first."""
        return np.concatenate([self.test, self.selection, self.search])

    def item(self, number: int) -> Item:
        return self._items[number]

    def items(self, numbers: NDArray[np.integer] | Sequence[int]) -> tuple[Item, ...]:
        return tuple(map(self._items.__getitem__, numbers.tolist() if isinstance(numbers, np.ndarray) else numbers))

    def user_id(self, user: int) -> str:
        return self.dataset.user_ids[user]

    @cached_property
    def user_numbers(self) -> dict[str, int]:
        """By id."""
        return {user_id: user for user, user_id in enumerate(self.dataset.user_ids)}

    @cached_property
    def item_numbers(self) -> dict[str, int]:
        """By id."""
        return {item_id: number for number, item_id in enumerate(self.dataset.item_ids)}

    @cached_property
    def catalogue(self) -> dict[str, Item]:
        """By id."""
        return {item.id: item for item in map(self.item, range(self.item_count))}

    @cached_property
    def responses(self) -> Responses | None:
        """The ratings or clicks that may be learned from, if the data has any."""
        if (log := self.dataset.responses) is None:
            return None
        held_out = {self.user_id(user): self.dataset.item_ids[self.target(user)] for user in range(self.user_count)}
        return log.responses(self.catalogue, held_out) or None

    def training_items(self, user: int) -> NDArray[np.int32]:
        return self.dataset.items[self.dataset.offsets[user] : self._ends[user]]

    def held_out(self, user: int) -> NDArray[np.int32]:
        """The new items of the user's held-out order, or the clicks of their held-out request."""
        return self.dataset.items[self._ends[user] : self.dataset.offsets[user + 1]]

    def user_attributes(self, user: int) -> dict[str, str]:
        return self.dataset.user_attributes.of(user)

    def query(self, user: int, candidates: Sequence[Item]) -> Query:
        attributes = self.user_attributes(user)
        return Query(self.user_id(user), self.history(user), tuple(candidates), user_attributes=attributes)

    def liked_positions(self, user: int) -> list[int]:
        """Among `training_items(user)`. A low rating is no like, even where it counts as a choice."""
        numbers = self.training_items(user).tolist()
        if self.responses is None:
            return list(range(len(numbers)))
        rejected = {item.id for item in self.responses.rejected_by(self.user_id(user))}
        return [at for at, number in enumerate(numbers) if self.dataset.item_ids[number] not in rejected]

    def history(self, user: int) -> tuple[Item, ...]:
        return self.items(self.training_items(user)[-HISTORY_LIMIT:])

    def review(self, user: int, position: int) -> str:
        """What the user wrote about `training_items(user)[position]`, if anything."""
        reviews = self.dataset.reviews
        return "" if reviews is None else reviews[int(self.dataset.offsets[user]) + position] or ""

    def target(self, user: int) -> int:
        return int(self.dataset.items[self.dataset.offsets[user + 1] - 1])

    def case(self, user: int, negatives: Negatives = "uniform", size: int = 20) -> Case:
        """The user's held-out item, hidden among negatives; the same for every recommender."""
        if negatives == "given":
            given = self.dataset.given_candidates[user]
            return Case(self.query(user, self.items(given.items)), given.target, given.other_targets)
        rng = keyed_rng(self.seed, "candidates", negatives, self.user_id(user))
        numbers = self.draw_negatives(user, negatives, size - 1, rng)
        target = int(rng.integers(size))
        numbers.insert(target, self.target(user))
        return Case(self.query(user, self.items(numbers)), target)

    def draw_negatives(self, user: int, negatives: Negatives, count: int, rng: np.random.Generator) -> list[int]:
        """Items that the user never chose, in random order."""
        seen = {*self.training_items(user).tolist(), *self.held_out(user).tolist()}
        if self.item_count - len(seen) < count:
            raise InputError(
                f"User {self.user_id(user)} has chosen all but {self.item_count - len(seen)} of the "
                f"{self.item_count} items, too few for {count + 1} candidates. "
                "Lower --candidates or use data with more items."
            )
        if negatives == "matched":
            return self._draw_matched(self.target(user), seen, count, rng)
        return self.draw_uniform(seen, count, rng)

    def draw_uniform(self, excluded: Collection[int], count: int, rng: np.random.Generator) -> list[int]:
        """Up to `count` distinct items outside `excluded`."""
        drawn = rng.choice(self.item_count, min(self.item_count, count + len(excluded)), replace=False)
        return [number for number in drawn.tolist() if number not in excluded][:count]

    def draw_popular(self, excluded: Collection[int], count: int, rng: np.random.Generator) -> list[int]:
        """Up to `count` distinct items outside `excluded`, in proportion to training interactions."""
        cumulative = self._cumulative_counts
        drawn = np.searchsorted(cumulative, rng.random(4 * count + 28) * cumulative[-1], side="right")
        return [number for number in dict.fromkeys(drawn.tolist()) if number not in excluded][:count]

    def _draw_matched(self, target: int, seen: set[int], count: int, rng: np.random.Generator) -> list[int]:
        """Neighbours in popularity, split at random between more and less popular ones.

        A window centred on the target would give it away as the candidate of median popularity.
        """
        order, places = self._by_popularity
        place, reach = int(places[target]), 2 * count + len(seen)
        above = [n for n in order[place + 1 : place + 1 + reach].tolist() if n not in seen]
        below = [n for n in order[max(0, place - reach) : place][::-1].tolist() if n not in seen]
        from_above = int(np.clip(rng.integers(count + 1), count - len(below), len(above)))
        drawn = [
            *rng.permutation(above[: 2 * from_above])[:from_above].tolist(),
            *rng.permutation(below[: 2 * (count - from_above)])[: count - from_above].tolist(),
        ]
        rng.shuffle(drawn)
        return drawn

    @cached_property
    def _cumulative_counts(self) -> NDArray[np.int64]:
        return np.cumsum(self.training_counts)

    @cached_property
    def _by_popularity(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        # Ties are shuffled: neighbours by id are often alike in age or kind.
        order = np.lexsort((keyed_rng(self.seed, "ties").random(self.item_count), self.popularity))
        return order, np.argsort(order)


def _head(popularity: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The most popular fifth of the items seen in training; ties go to the earlier id."""
    head = np.zeros(len(popularity), dtype=bool)
    size = math.ceil(HEAD_SHARE * np.count_nonzero(popularity))
    head[np.argsort(-popularity, kind="stable")[:size]] = True
    return head
