"""What recommenders see of a batch of users, and the held-out truth beside it. Each array has a row for each user."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evorec.arrays import Marks, Numbers, Values
from evorec.data._records import Case, Query
from evorec.data._rows import best_first, padded, taken
from evorec.data._split import Split
from evorec.keyed import keyed_hashes, stable_hash


@dataclass(frozen=True, eq=False)
class Queries:
    """`candidates` and `clicks`, those of the visit so far, hold item numbers, with -1 anywhere for none.

    `unshuffled` holds the candidates' places in the logged order, if they were shuffled. Only the control reads it.
    """

    split: Split
    users: Numbers
    candidates: Numbers
    clicks: Numbers | None = None
    top: int | None = None
    unshuffled: Numbers | None = None
    remarks: NDArray[np.object_] | None = None  # a tuple of texts for each user

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def sizes(self) -> Numbers:
        """How many candidates each user has, which may be none."""
        return np.asarray(np.count_nonzero(self.candidates >= 0, axis=1))

    @cached_property
    def history(self) -> Numbers:
        """Oldest first, with the padding before them: the last column holds everyone's latest choice."""
        return self.split.histories(self.users)

    @cached_property
    def popularity(self) -> Numbers:
        """Of each candidate, as of its user's cut."""
        return self.split.popularity_at(self.users, self.candidates)

    @cached_property
    def head(self) -> Marks:
        return self.split.head_at(self.users, self.candidates)

    @property
    def given_order(self) -> Numbers:
        """The candidates' places in the retriever's or the logged order."""
        return best_first(self.candidates) if self.unshuffled is None else self.unshuffled

    def query(self, row: int) -> Query:
        """One user's, without the padding."""
        user, candidates = int(self.users[row]), self.candidates[row]
        clicks = () if self.clicks is None else self.split.items(self.clicks[row][self.clicks[row] >= 0], user)
        query = self.split.query(user, self.split.items(candidates[candidates >= 0], user))
        return replace(query, clicks=clicks, top=self.top, remarks=() if self.remarks is None else self.remarks[row])

    def __iter__(self) -> Iterator[Query]:
        """Every user's `query`, made together."""
        split, clicks = self.split, self.candidates[:, :0] if self.clicks is None else self.clicks
        lists = split.item_lists(self.users, np.hstack([self.history, self.candidates, clicks]))
        lengths, remarks = (self.history >= 0).sum(axis=1), [()] * len(self) if self.remarks is None else self.remarks
        rows = zip(self.users.tolist(), lists, lengths.tolist(), (lengths + self.sizes).tolist(), remarks, strict=True)
        for user, its, start, end, said in rows:
            items = its[:start], its[start:end], its[end:]
            yield Query(split.user_id(user), *items, self.top, split.user_attributes(user), said)

    def where(self, rows: Marks | Numbers | slice) -> Self:
        names = ("users", "candidates", "clicks", "unshuffled", "remarks")
        return replace(self, **{name: each[rows] for name in names if (each := getattr(self, name)) is not None})


@dataclass(frozen=True, eq=False)
class Cases:
    """`held` counts each user's held-out likes, among the candidates or not. The rest is shaped like the candidates.

    `gains` is 0, or the weight of a held-out like: 1, or in a logged list one over the chance that its place was
    looked at. `repeats` marks what is already in the history, `quantity` counts the units of a held-out like, and
    `spent` is what they cost.
    """

    queries: Queries
    gains: Values
    held: Numbers
    repeats: Marks
    spent: Values
    quantity: Values

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def given_order(self) -> Numbers:
        return self.queries.given_order

    @property
    def has_like(self) -> Marks:
        return np.asarray(self.gains.any(axis=1))

    def case(self, row: int) -> Case:
        """One user's. The target is -1 if no candidate is a held-out like."""
        first, *others = np.flatnonzero(self.gains[row][self.queries.candidates[row] >= 0]).tolist() or [-1]
        return Case(self.queries.query(row), first, tuple(others))

    def where(self, rows: Marks | Numbers | slice) -> "Cases":
        arrays = self.gains[rows], self.held[rows], self.repeats[rows], self.spent[rows], self.quantity[rows]
        return Cases(self.queries.where(rows), *arrays)


def cases_of(split: Split, users: Numbers, lists: Numbers) -> Cases:
    """From a row of item numbers for each user. Every held-out like counts."""
    users = np.asarray(users, np.intp)
    held, places = split.held_pairs(users)
    spent, quantities = split.dataset.spent, split.dataset.quantities
    return Cases(
        Queries(split, users, lists),
        held.within(lists).astype(float),
        np.bincount(np.unique((held.rows.astype(np.int64) << 32) + held.items) >> 32, minlength=len(users)),
        split.training_pairs(users).within(lists),
        np.zeros(lists.shape) if spent is None else held.totals(lists, spent[places]),
        held.totals(lists, None if quantities is None else quantities[places]),
    )


def sampled_cases(split: Split, users: Numbers, negatives: str, width: int) -> Cases:
    """One held-out like for each user, hidden among items that they never chose."""
    users = np.asarray(users, np.intp)
    return replace(cases_of(split, users, split.sampled(users, negatives, width)), held=np.ones(len(users), np.intp))


def given_cases(split: Split, users: Numbers, width: int) -> Cases:
    """The lists that the data fixes. Logged ones are shuffled, or repeating their order would pass for taste."""
    users = np.asarray(users, np.intp)
    given = [split.dataset.given_candidates[user] for user in users.tolist()]
    lengths = np.array([len(each.items) for each in given], np.intp)
    items = np.array([item for each in given for item in each.items], np.int32)
    lists, gains = padded(items, np.cumsum(lengths) - lengths, lengths, width), np.zeros((len(users), width))
    for row, each in enumerate(given):
        gains[row, [each.target, *each.other_targets]] = each.weights or 1
    unshuffled = None
    if split.dataset.has_impressions:
        key = stable_hash(split.seed, "logged lists")
        order = best_first(lists, keyed_hashes(key, split.user_keys[users, None], split.item_keys[lists]))
        lists, gains = taken(lists, order), np.take_along_axis(gains, order, axis=1) * (order >= 0)
        unshuffled = best_first(lists, order)
    cases = cases_of(split, users, lists)
    queries = replace(cases.queries, unshuffled=unshuffled)
    return replace(cases, queries=queries, gains=gains, held=np.count_nonzero(gains, axis=1))
