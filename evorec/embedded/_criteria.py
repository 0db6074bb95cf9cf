"""What the embedded recommender can tell of a batch of candidates, whatever the prompt."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evorec.arrays import Marks, Numbers, Values, by_user
from evorec.embedded._grammar import GIVEN_ORDER, REVERSED_ORDER
from evorec.embedded._item_table import LENGTH, ItemTable, stems
from evorec.keyed import keyed_draws
from evorec.models import Vectors

_RECENCY_DECAY = 0.7
_ERA_YEARS = 5
_LEAST_SQUARE = 1e-4 * LENGTH**2  # of a length; less is rounding
_GATHERED = 256  # vectors at a time, so that they stay in the processor's cache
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

    # Vectors are compared about the candidates' centre, because what they all share tells none of them apart.
    # The centred vectors are never formed: a few products with the centre give the same, for far less.

    @cached_property
    def _centre(self) -> Vectors:
        return np.rint(self._summed(self.candidates, self.offered) / self._counts).astype(np.float32)

    def _likeness(self, weights: Values) -> Values:
        """Each candidate's cosines with the history, weighted and summed."""
        centre = self._centre
        to_centre = self._products(self.history, centre[:, None])[..., 0]
        shares = weights / self._lengths(self.history, to_centre)
        past = self._summed(self.history, shares) - shares.sum(axis=1, keepdims=True).astype(np.float32) * centre
        past = np.rint(past * (LENGTH / np.maximum(np.linalg.norm(past, axis=1, keepdims=True), 1e-3)))
        products = self._products(self.candidates, np.stack([past, centre], axis=1))
        likeness: Values = products[..., 0] - np.vecdot(past, centre)[:, None]
        return likeness / self._lengths(self.candidates, products[..., 1])

    def _cosines(self, others: Numbers) -> Values:
        """Of each candidate with each of the user's `others`."""
        centre = self._centre[:, None]
        ours = self._products(self.candidates, np.concatenate([centre, self.table.vectors[others]], axis=1))
        theirs = self._products(others, centre)[..., 0]
        products = ours[..., 1:] - ours[..., :1] - theirs[:, None] + np.vecdot(centre, centre)[..., None]
        lengths = self._lengths(self.candidates, ours[..., 0])[..., None] * self._lengths(others, theirs)[:, None]
        cosines: Values = products / lengths
        return cosines

    def _lengths(self, rows: Numbers, to_centre: Values) -> Values:
        squares = self.table.squares[rows] - 2 * to_centre + np.vecdot(self._centre, self._centre)[:, None]
        lengths: Values = np.sqrt(np.maximum(squares, _LEAST_SQUARE))
        return lengths

    def _summed(self, rows: Numbers, weights: Values | Marks) -> Vectors:
        used, vectors = rows >= 0, self.table.vectors
        parts = weights[used].astype(np.float32), rows[used], np.append(0, used.sum(axis=1).cumsum())
        total: Vectors = csr_array(parts, (len(rows), len(vectors))) @ vectors
        return total

    def _products(self, rows: Numbers, vectors: Vectors) -> Values:
        """Of each of a user's rows with each of their vectors."""
        products, step = np.empty((*rows.shape, vectors.shape[1])), max(1, _GATHERED // max(1, rows.shape[1]))
        for start in range(0, len(rows), step):
            users = slice(start, start + step)
            products[users] = self.table.vectors.take(rows[users], axis=0) @ vectors[users].mT
        return products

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
