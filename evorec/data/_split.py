"""Histories and held-out items, the three groups of users, and what each user could have been offered."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evorec.arrays import Marks, Numbers
from evorec.data._dataset import Dataset
from evorec.data._popularity import Timeline, head_of
from evorec.data._records import Case, Item, Negatives, Query
from evorec.data._responses import Responses
from evorec.data._rows import Pairs, best_first, padded, spans, taken
from evorec.data._sampling import Sampler, nearest
from evorec.keyed import Keys, keyed_draws, keyed_hashes, keys_of, stable_hash

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TEST_SHARE = 0.35
SELECTION_SHARE = 0.3  # of the users who are not test users
WINDOW_SHARE = 0.2
HISTORY_LIMIT = 200  # the most recent interactions that a query carries
_MATCHED_FROM = 25  # items drawn for each matched negative


class Split:
    """A data set with the latest part of each user's history held out.

    `search`, `selection` and `test` hold user numbers in a seeded order, so that any prefix is a random sample. A
    user's group follows from their id and the seed. `popularity` and `head` are those of all training rows, and
    `popularity_at` and `head_at` those of the rows before a user's cut.
    """

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset = dataset
        self.seed = seed
        self.user_count = len(dataset.user_ids)
        self.item_count = len(dataset.item_ids)
        self.has_repeats = dataset.has_repeats
        self.held_counts = np.ones(self.user_count, np.int64) if dataset.held_counts is None else dataset.held_counts
        self._ends = dataset.offsets[1:] - self.held_counts
        self.training_lengths = self._ends - dataset.offsets[:-1]
        self.is_new = self.training_lengths == 0
        self.has_own_cuts = dataset.times is not None and dataset.date is None
        self._items: dict[tuple[int, int, bool], Item] = {}

    @cached_property
    def timeline(self) -> Timeline:
        data, others = self.dataset, self.dataset.background
        is_training = np.ones(len(data.items), bool)
        is_training[spans(self._ends, self.held_counts)[1]] = False
        items, times, cuts = data.items[is_training], None, np.zeros(self.user_count)
        if self.has_own_cuts and data.times is not None:
            times = data.times[is_training]
            cuts = np.where(self.held_counts > 0, data.times.take(self._ends, mode="clip"), np.inf)
            # Where times are too coarse to part a history from its window, a user sees all that shares the time.
            is_shared = ~self.is_new & (data.times[self._ends - 1] == cuts)
            cuts[is_shared] = np.nextafter(cuts[is_shared], np.inf)
        if others:
            items = np.append(items, others.items)
            times = None if times is None or others.times is None else np.append(times, others.times)
        listed_from = np.full(self.item_count, np.inf)
        if data.is_listed is not None:
            listed_from = np.where(data.is_listed, -np.inf if data.first_seen is None else data.first_seen, np.inf)
        timeline = Timeline(items, times, cuts, listed_from)
        if len(data.launch):
            timeline.debuts[data.launch] = 0 if data.is_launched else len(cuts) + 1
        return timeline

    @property
    def training_counts(self) -> NDArray[np.int64]:
        return self.timeline.counts

    @property
    def popularity(self) -> NDArray[np.int64]:
        return self.training_counts if self.dataset.given_popularity is None else self.dataset.given_popularity

    @cached_property
    def head(self) -> Marks:
        return head_of(self.popularity) if self.dataset.given_head is None else self.dataset.given_head

    def popularity_at(self, users: Numbers, items: Numbers) -> Numbers:
        """Of a row of items for each user, as of that user's cut."""
        counts = self.timeline.counts_at(users[:, None], items) if self.has_own_cuts else self.popularity[items]
        return np.where(items < 0, 0, counts)

    def head_at(self, users: Numbers, items: Numbers) -> Marks:
        return (items >= 0) & (self.timeline.head_at(users[:, None], items) if self.has_own_cuts else self.head[items])

    @cached_property
    def _groups(self) -> list[NDArray[np.int64]]:
        """Test, selection and search users. The order has its own draw, or it would tell of the group."""
        draws = keyed_draws(stable_hash(self.seed, "groups"), self.user_keys, np.arange(3)[:, None])
        is_test = draws[0] < TEST_SHARE if self.dataset.given_test_users is None else self.dataset.given_test_users
        groups, order = np.where(is_test, 0, np.where(draws[1] < SELECTION_SHARE, 1, 2)), np.argsort(draws[2])
        if self.dataset.retrieved:
            order = order[np.diff(self.dataset.retrieved.offsets)[order] > 0]
        return [order[groups[order] == group] for group in range(3)]

    @property
    def test(self) -> NDArray[np.int64]:
        """The users who only confirm a choice."""
        return self._groups[0]

    @property
    def selection(self) -> NDArray[np.int64]:
        """The users on whom a prompt is chosen."""
        return self._groups[1]

    @property
    def search(self) -> NDArray[np.int64]:
        """The users who guide a search."""
        return self._groups[2]

    @property
    def everyone(self) -> NDArray[np.int64]:
        """All users, test users first."""
        return np.concatenate(self._groups)

    @property
    def logged(self) -> "Split":
        """The split as the data gave it, without any simulated click."""
        return self

    @cached_property
    def user_keys(self) -> Keys:
        return keys_of(self.dataset.user_ids)

    @cached_property
    def item_keys(self) -> Keys:
        return keys_of(self.dataset.item_ids)

    @cached_property
    def category_names(self) -> list[str]:
        return sorted(set().union(*self.dataset.categories))

    @cached_property
    def category_matrix(self) -> "csr_array":
        """Items by `category_names`, with a one where the item has the category."""
        from scipy.sparse import csr_array

        numbers, lists = {name: n for n, name in enumerate(self.category_names)}, self.dataset.categories
        columns = [sorted({numbers[name] for name in names}) for names in lists]
        flat = np.array([column for each in columns for column in each], np.int32)
        offsets = np.cumsum([0, *map(len, columns)])
        return csr_array((np.ones(len(flat), np.float32), flat, offsets), shape=(self.item_count, len(numbers)))

    @cached_property
    def category_counts(self) -> Numbers:
        """Of each item as it is given, so a category that it lists twice counts twice."""
        return np.array([*map(len, self.dataset.categories)])

    def item(self, number: int) -> Item:
        return self._item((number, int(self.popularity[number]), bool(self.head[number])))

    def items(self, numbers: Numbers | Sequence[int], user: int | None = None) -> tuple[Item, ...]:
        """With their popularity as of the user's cut, if one is named."""
        numbers = np.asarray(numbers, np.intp)
        if user is not None and self.has_own_cuts:
            return self.item_lists(np.array([user]), numbers[None])[0]
        keys = zip(numbers.tolist(), self.popularity[numbers].tolist(), self.head[numbers].tolist(), strict=True)
        return tuple(map(self._item, keys))

    def item_lists(self, users: Numbers, lists: Numbers) -> list[tuple[Item, ...]]:
        """`items` for a row of each user, without the padding. Each distinct one is looked up once."""
        listed = lists >= 0
        states = (self.popularity_at(users, lists) * 2 + self.head_at(users, lists))[listed].astype(np.int64)
        distinct, places = np.unique(states * self.item_count + lists[listed], return_inverse=True)
        states, numbers = np.divmod(distinct, self.item_count)
        keys = zip(numbers.tolist(), (states // 2).tolist(), (states % 2 == 1).tolist(), strict=True)
        items = tuple(np.fromiter(map(self._item, keys), object, len(distinct))[places].tolist())
        return [items[start:end] for start, end in itertools.pairwise([0, *listed.sum(axis=1).cumsum().tolist()])]

    def _item(self, key: tuple[int, int, bool]) -> Item:
        """An item at a given popularity is always the same object, by which caches find it."""
        if (item := self._items.get(key)) is None:
            data, number = self.dataset, key[0]
            described = data.item_ids[number], data.titles[number], data.categories[number]
            item = self._items[key] = Item(*described, key[1], key[2], data.item_attributes.of(number))
        return item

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
        log = self.dataset.responses
        return None if log is None else log.responses(self.catalogue) or None

    def training_items(self, user: int) -> NDArray[np.int32]:
        return self.dataset.items[self.dataset.offsets[user] : self._ends[user]]

    def held_out(self, user: int) -> NDArray[np.int32]:
        """The likes of the user's held-out window, order or request."""
        return self.dataset.items[self._ends[user] : self.dataset.offsets[user + 1]]

    def user_attributes(self, user: int) -> dict[str, str]:
        return self.dataset.user_attributes.of(user)

    def query(self, user: int, candidates: Sequence[Item]) -> Query:
        attributes = self.user_attributes(user)
        return Query(self.user_id(user), self.history(user), tuple(candidates), user_attributes=attributes)

    def liked_positions(self, user: int) -> list[int]:
        """Among `training_items(user)`. A low rating is no like, even where it counts as a choice."""
        numbers = self.training_items(user).tolist()
        rejected = {item.id for item in self.responses.rejected_by(self.user_id(user))} if self.responses else set()
        return [at for at, number in enumerate(numbers) if self.dataset.item_ids[number] not in rejected]

    def history(self, user: int) -> tuple[Item, ...]:
        return self.items(self.training_items(user)[-HISTORY_LIMIT:], user)

    def histories(self, users: Numbers, limit: int = HISTORY_LIMIT) -> Numbers:
        """The latest training items, oldest first, with the padding before them."""
        lengths, items = self.training_lengths[users], self.dataset.items
        width = min(limit, int(lengths.max(initial=0)))
        return padded(items[::-1], len(items) - self._ends[users], lengths, width)[:, ::-1]

    def training_pairs(self, users: Numbers) -> Pairs:
        rows, places = spans(self.dataset.offsets[users], self.training_lengths[users])
        return Pairs(rows, self.dataset.items[places])

    def held_pairs(self, users: Numbers) -> tuple[Pairs, Numbers]:
        """The held-out likes, and their places in the data set."""
        rows, places = spans(self._ends[users], self.held_counts[users])
        return Pairs(rows, self.dataset.items[places]), places

    def closed_pairs(self, users: Numbers) -> Pairs:
        """What is not offered again: whatever the user rated low, and their history unless repeats count."""
        starts, items = self._dislikes
        rows, places = spans(starts[users], starts[users + 1] - starts[users])
        disliked = Pairs(rows, items[places])
        return disliked if self.has_repeats else disliked.joined(self.training_pairs(users))

    @cached_property
    def _dislikes(self) -> tuple[Numbers, Numbers]:
        """Each user's first place among the items. Passing over an item of a logged list is no reason to hide it."""
        if self.dataset.has_impressions or (said := self.responses) is None:
            return np.zeros(self.user_count + 1, np.intp), np.zeros(0, np.intp)
        users, items = self.numbers_of(said)
        kept = ~said.liked & (users >= 0) & (items >= 0)
        return np.searchsorted(users[kept], np.arange(self.user_count + 1)), items[kept]

    def numbers_of(self, said: Responses) -> Pairs:
        """Each response's user and item as the split numbers them, or -1."""
        users = np.array([self.user_numbers.get(user, -1) for user in said.user_ids])
        items = np.array([self.item_numbers.get(item.id, -1) for item in said.catalogue])
        return Pairs(users[said.users], items[said.items])

    def review(self, user: int, position: int) -> str:
        """What the user wrote about `training_items(user)[position]`, if anything."""
        reviews = self.dataset.reviews
        return "" if reviews is None else reviews[int(self.dataset.offsets[user]) + position] or ""

    def targets(self, users: Numbers) -> Numbers:
        """The one like that a sampled test hides: a window's first, or an order's last, and a new one if any is."""
        (held, places), counts = self.held_pairs(users), self.held_counts[users]
        is_repeat = held.among(self.training_pairs(users))
        order = np.lexsort((places if self.dataset.is_window else -places, is_repeat, held.rows))
        return np.where(counts > 0, np.append(held.items[order], -1)[np.cumsum(counts) - counts], -1)

    def target(self, user: int) -> int:
        return int(self.targets(np.array([user]))[0])

    def case(self, user: int, negatives: Negatives = "uniform", size: int = 20) -> Case:
        """One of the user's held-out likes, hidden among sampled negatives; the same for every recommender."""
        if negatives == "given":
            given = self.dataset.given_candidates[user]
            return Case(self.query(user, self.items(given.items, user)), given.target, given.other_targets)
        numbers = [number for number in self.sampled(np.array([user]), negatives, size)[0].tolist() if number >= 0]
        return Case(self.query(user, self.items(numbers, user)), numbers.index(self.target(user)))

    def sampled(self, users: Numbers, negatives: str, size: int) -> Numbers:
        """Each user's target among items that they never chose, in random order."""
        keys = keyed_hashes(stable_hash(self.seed, "candidates", negatives), self.user_keys[users])
        seen, targets = self.training_pairs(users).joined(self.held_pairs(users)[0]), self.targets(users)[:, None]
        if negatives == "matched":
            drawn = self._negatives.many(users, keys, seen, _MATCHED_FROM * size)
            every = np.hstack([targets, drawn])
            standing = self.popularity_at(users, every) + keyed_draws(4, keys[:, None], self.item_keys[every])
            drawn = nearest(drawn, standing[:, 1:] - standing[:, :1], keys, size - 1)
        else:
            drawn = self._negatives.uniform(users, keys, seen, size - 1)
        lists = np.hstack([targets, drawn])
        return taken(lists, best_first(lists, keyed_hashes(5, keys[:, None], self.item_keys[lists])))

    @cached_property
    def spare_items(self) -> int:
        """How many negatives are left for the user who chose most."""
        user, offered = np.diff(self.dataset.offsets).argmax(), self._negatives.debuts <= self.timeline.eras.max()
        offered[self.dataset.items[slice(*self.dataset.offsets[user : user + 2])]] = False
        return int(offered.sum())

    @cached_property
    def sampler(self) -> Sampler:
        """Of the items that a retriever may offer."""
        return Sampler(self.timeline, self.timeline.debuts)

    @cached_property
    def _negatives(self) -> Sampler:
        """With an order or an item held out, negatives are any items that anyone chose, as in the papers."""
        if self.dataset.is_window:
            return self.sampler
        is_unchosen = np.bincount(self.dataset.items, minlength=self.item_count) + self.popularity == 0
        return Sampler(self.timeline, (is_unchosen & (self.timeline.listed_from < np.inf)).astype(np.intp))
