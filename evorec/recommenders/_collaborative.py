"""Baselines that learn from who chose what: their training sample, and ranking by item vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from evorec.data import Item, Query, Split
from evorec.keyed import keyed_rng
from evorec.recommenders._order_blind import Baseline, Scores

Rows = NDArray[np.intp]
Vectors = NDArray[np.float32]

DIMENSIONS = 64
INTERACTIONS_A_USER = 2_000  # so that a few heavy users cannot fill the sample
RECENCY_DECAY = 0.9


@dataclass(frozen=True)
class TrainingSample:
    """Training interactions in time order: sampled user `u` chose `rows[offsets[u]:offsets[u + 1]]`.

    Only items that occur have a row; `numbers[row]` is the item's number in the split.
    """

    numbers: NDArray[np.int32]
    rows: Rows
    offsets: NDArray[np.int64]
    counts: NDArray[np.intp]

    @classmethod
    def draw(cls, split: Split, limit: int) -> Self:
        """Everyone's interactions, or those of random users who together have about `limit`."""
        starts, lengths, items = split.dataset.offsets[:-1], split.training_lengths, split.dataset.items
        if others := split.dataset.background:
            starts = np.append(starts, len(items) + others.offsets[:-1])
            lengths, items = np.append(lengths, np.diff(others.offsets)), np.append(items, others.items)
        users = keyed_rng(split.seed, "baseline users").permutation(len(starts))
        ends = np.cumsum(np.minimum(lengths, INTERACTIONS_A_USER)[users])
        kept = int(np.searchsorted(ends, limit)) + 1
        chosen = np.concatenate([items[starts[u] :][: lengths[u]][-INTERACTIONS_A_USER:] for u in users[:kept]])
        numbers, rows, counts = np.unique(chosen, return_inverse=True, return_counts=True)
        return cls(numbers, rows, np.append(0, ends[:kept]), counts)

    def matrix(self) -> csr_matrix:
        """Users by rows, with a one for each pair that occurs."""
        matrix = csr_matrix((np.ones(len(self.rows), np.float32), self.rows, self.offsets), copy=True)
        matrix.sum_duplicates()
        return matrix.sign()


class Collaborative(Baseline):
    """Scores an item by the product of its vector and one made from the history and the clicks.

    Items outside the training sample are skipped in a history and come last among candidates.
    With no known item to go by, the most popular come first.
    """

    def __init__(
        self, split: Split, sample: TrainingSample, vectors: Vectors, encode: Callable[[Rows], Vectors]
    ) -> None:
        ids = split.dataset.item_ids
        self._rows = {ids[number]: row for row, number in enumerate(sample.numbers.tolist())}
        self._numbers = sample.numbers
        self._vectors = vectors
        self._encode = encode

    def scores(self, query: Query) -> Scores:
        chosen = self._known_rows(query.history + query.clicks)
        if not len(chosen):
            return np.array([item.popularity for item in query.candidates], dtype=float)
        scores = np.full(len(query.candidates), -np.inf)
        known = [at for at, item in enumerate(query.candidates) if item.id in self._rows]
        scores[known] = self._vectors[self._known_rows(query.candidates)] @ self._encode(chosen)
        return scores

    def catalogue_scores(self, split: Split, user: int) -> Scores:
        chosen = self._known_rows(split.history(user))
        if not len(chosen):
            return split.popularity.astype(float)
        scores = np.full(split.item_count, -np.inf)
        scores[self._numbers] = self._vectors @ self._encode(chosen)
        return scores

    def _known_rows(self, items: Sequence[Item]) -> Rows:
        return np.array([self._rows[item.id] for item in items if item.id in self._rows], dtype=np.intp)


def recent_mean(vectors: Vectors, chosen: Rows) -> Vectors:
    """A user's vector folded in from their items' vectors, the latest weighing most."""
    weights = RECENCY_DECAY ** np.arange(len(chosen))[::-1]
    return np.asarray(np.average(vectors[chosen], axis=0, weights=weights), dtype=np.float32)
