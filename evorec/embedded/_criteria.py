"""What the embedded recommender can tell of a batch of candidates, whatever the prompt."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evorec.arrays import Marks, Numbers, Values, by_user
from evorec.embedded._grammar import GIVEN_ORDER, REVERSED_ORDER
from evorec.embedded._item_table import LENGTH, ItemTable
from evorec.keyed import keyed_draws
from evorec.models import Vectors
from evorec.text import stems

_RECENCY_DECAY = 0.7
_ERA_YEARS = 5
_LEAST_LENGTH = 0.01 * LENGTH  # less is rounding
_GATHERED = 1000  # vectors at a time, so that they stay in the processor's cache
_TIERS = np.array([0, *(first * 10**power for power in range(12) for first in (1, 3))])  # as a card shows popularity


class View:
    """Each user's `candidates` and `history`, oldest first, as rows of the table with -1 anywhere for none.

    A measure is worked out when a prompt first asks for it.
    """

    def __init__(
        self, table: ItemTable, candidates: Numbers, history: Numbers, popularity: Numbers, head: Marks
    ) -> None:
        self.table, self.candidates, self.history = table, candidates, history
        self.offered, self._known = candidates >= 0, history >= 0
        self._popularity, self._head = popularity, head
        self._later = self._known[:, ::-1].cumsum(axis=1)[:, ::-1] - 1  # how many choices came after each
        self._criteria: dict[str, Values] = {}

    def criterion(self, criterion: str) -> Values:
        """With mean 0 and deviation 1 over each user's candidates; all 0 where it cannot be told."""
        if criterion not in self._criteria:
            values = self._measure(criterion) * self.offered
            values = (values - self._mean(values)) * self.offered
            self._criteria[criterion] = values / np.maximum(np.sqrt(self._mean(values * values)), 1e-6)
        return self._criteria[criterion]

    def named_by(self, topic: frozenset[str]) -> Values:
        """1 for each candidate with a category that the topic's words name."""
        labels, member = self.table.categories
        named = [bool(label) and label <= topic for label in map(stems, labels)] or [False]
        has_one: Values = (member @ np.array(named, float)).clip(max=1)[self.candidates]
        return has_one

    @cached_property
    def overlap(self) -> Callable[[Numbers], Values]:
        """How much of each candidate repeats the one at a given place: in categories, or failing those in meaning."""
        member, users = by_user(self.table.categories[1], self.candidates), np.arange(len(self.candidates))
        sizes = np.diff(member.indptr).reshape(self.candidates.shape)
        has_categories = sizes.any(axis=1, keepdims=True)

        def repeated(places: Numbers) -> Values:
            labels = np.zeros(member.shape[1])
            labels[member[users * sizes.shape[1] + places].indices] = 1
            shared: Values = (member @ labels).reshape(sizes.shape) / np.maximum(sizes, 1)
            if has_categories.all():
                return shared
            alike = self._cosines(self.candidates[users, places, None])[..., 0].clip(min=0)
            return np.where(has_categories, shared, alike)

        return repeated

    def _measure(self, criterion: str) -> Values:
        table, known, cards = self.table, self._known, self.table.show == "cards"
        values: Values | float = 0.0
        match criterion:
            case _ if criterion in (GIVEN_ORDER, REVERSED_ORDER):
                # A retriever is surest of its first few, and hardly tells its last ones apart.
                values = np.log1p(self.offered.cumsum(axis=1)) * (-1 if criterion == GIVEN_ORDER else 1)
            case "whim":
                latest = np.where(known & (self._later == 0), self.history, -1).max(axis=1, initial=-1, keepdims=True)
                values = keyed_draws(0, table.title_keys[latest], table.title_keys[self.candidates])
            case "fit":
                values = self._likeness(known.astype(float))
            case "recency":
                values = self._likeness(known * _RECENCY_DECAY**self._later)
            case "closeness":
                values = self._cosines(self.history).max(axis=2, where=known[:, None], initial=-1)
            case "shared_categories":
                values = self._shared_categories()
            case "shared_words":
                values = self._shared_words()
            case "shared_era":
                years = table.years[self.candidates]
                for past in table.years[self.history.T, None]:
                    values += np.exp(-np.abs(years - past) / _ERA_YEARS) * (past > 0)
            case "newness":
                years = table.years[self.candidates]
                values = np.where(years, years, self._mean(years) / np.maximum(self._mean(years > 0), 1e-9))
            case "popularity" if cards:
                values = self._tiers + self._head
            case "popularity_for_strangers" if cards:
                values = (self._tiers + self._head) * ~known.any(axis=1, keepdims=True)
            case "moderation" if cards:
                values = np.where(self._head, self._mean(self._tiers * self.offered), self._tiers)
            case "purity":
                values = -np.sqrt(np.diff(table.categories[1].indptr)[self.candidates])
        return np.asarray(values)

    def _mean(self, values: Values | Marks) -> Values:
        mean: Values = values.sum(axis=1, keepdims=True) / self._counts
        return mean

    @cached_property
    def _counts(self) -> Numbers:
        counts: Numbers = np.maximum(self.offered.sum(axis=1, keepdims=True), 1)
        return counts

    @cached_property
    def _tiers(self) -> Values:
        return np.asarray(np.log1p(_TIERS)[np.searchsorted(_TIERS, self._popularity, side="right") - 1])

    def _gathered(self) -> Iterator[tuple[slice, Vectors, Vectors]]:
        """A few users' candidates as vectors, and their centre: what they all share tells none of them apart."""
        step, shares = max(1, _GATHERED // self.candidates.shape[1]), self.offered[:, None].astype(np.float32)
        counts = self._counts[:, None].astype(np.float32)
        for users in (slice(start, start + step) for start in range(0, len(shares), step)):
            vectors = self.table.vectors.take(self.candidates[users], axis=0, mode="wrap")
            yield users, vectors, np.rint(shares[users] @ vectors / counts[users])

    def _likeness(self, weights: Values) -> Values:
        """How far each candidate points from the centre as the history's weighted mean does.

        The centred candidates are never formed: two products give the same, for far less.
        """
        shares = (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1))[self._known].astype(np.float32)
        parts = shares, self.history[self._known], np.append(0, self._known.sum(axis=1).cumsum())
        past = np.rint(csr_array(parts, (len(weights), len(self.table.vectors))) @ self.table.vectors)
        both, found = np.stack([past, past], axis=1), np.empty((len(past), 2, self.candidates.shape[1]), np.float32)
        for users, vectors, centre in self._gathered():
            both[users, 1:] = centre
            np.matmul(vectors[:, None], both[users, ..., None], out=found[users, ..., None])
        (to_past, to_centre), centres = found.swapaxes(0, 1).astype(float), both[:, 1]
        middle = np.vecdot(centres, centres)[:, None]
        products = to_past - to_centre - np.vecdot(past, centres)[:, None] + middle
        lengths = np.sqrt(np.maximum(self.table.squares[self.candidates] - 2 * to_centre + middle, _LEAST_LENGTH**2))
        return np.asarray(products / lengths * self._known.any(axis=1, keepdims=True))

    def _cosines(self, others: Numbers) -> Values:
        """Of each candidate with each of the user's `others`, about the centre."""
        cosines = np.empty((*self.candidates.shape, others.shape[1]))
        for users, vectors, centre in self._gathered():
            ours, theirs = vectors - centre, self.table.vectors[others[users]] - centre
            down, across = (np.sqrt(np.vecdot(each, each)).clip(min=_LEAST_LENGTH) for each in (ours, theirs))
            cosines[users] = ours @ theirs.mT / down[..., None] / across[:, None]
        return cosines

    def _shared_categories(self) -> Values:
        """The Jaccard index of each item's categories with a past item's, summed over the history."""
        ours, theirs = self._with_history(self.table.categories[1])
        shared = (ours @ theirs.T).sorted_indices().tocoo()
        either = np.diff(ours.indptr)[shared.row] + np.diff(theirs.indptr)[shared.col] - shared.data
        return np.bincount(shared.row, shared.data / either, ours.shape[0]).reshape(self.candidates.shape).astype(float)

    def _shared_words(self) -> Values:
        """Words of each title that the history's titles have too. One that many candidates have counts for little."""
        ours, theirs = self._with_history(self.table.title_words)
        worth = (theirs.sum(axis=0) > 0) / np.maximum(ours.sum(axis=0), 1)
        shared: Values = ours @ worth / np.sqrt(np.maximum(np.diff(ours.indptr), 1))
        return shared.reshape(self.candidates.shape)

    def _with_history(self, member: csr_array) -> tuple[csr_array, csr_array]:
        rows = np.hstack([self.candidates, self.history])
        both = by_user(member, rows)
        is_candidate = np.tile(np.arange(rows.shape[1]) < self.candidates.shape[1], len(rows))
        return both[is_candidate], both[~is_candidate]
