"""Baselines that learn from who chose what: their training sample, and ranking by item vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from evorec.data import Split, spans
from evorec.ease import ease_factors
from evorec.keyed import keyed_rng
from evorec.recommenders._baselines import Asked, Baseline, Scores

Rows = NDArray[np.intp]
Vectors = NDArray[np.float32]

DIMENSIONS = 64
INTERACTIONS_A_USER = 2_000  # so that a few heavy users cannot fill the sample
RECENCY_DECAY = 0.9
MOST_INTERACTIONS = 2_000_000
_EASE_SIDE = 3_000  # of the matrix that is inverted: users or items, whichever are fewer
_EASE_ITEMS = 20_000
_EASE_RIDGE = 200.0
_BPR_UPDATES = 60_000_000
_BPR_EPOCHS = 200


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
        users = keyed_rng(split.seed, "baseline users").permutation(np.flatnonzero(lengths))
        taken = np.minimum(lengths[users], INTERACTIONS_A_USER)
        kept = slice(int(np.searchsorted(np.cumsum(taken), limit)) + 1)
        chosen = items[spans(((starts + lengths)[users] - taken)[kept], taken[kept])[1]]
        numbers, rows, counts = np.unique(chosen, return_inverse=True, return_counts=True)
        return cls(numbers, rows, np.append(0, np.cumsum(taken[kept])), counts)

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
        super().__init__(split)
        self._rows = np.full(split.item_count + 1, -1)  # the last is that of an unknown item
        self._rows[sample.numbers] = np.arange(len(sample.numbers))
        self._vectors = np.ascontiguousarray(vectors)
        self._encode = encode

    def scores(self, asked: Asked) -> Scores:
        scores = asked.popularity.astype(float)
        for row, (chosen, items) in enumerate(zip(self._rows[asked.chosen], self._rows[asked.items], strict=True)):
            if len(known := chosen[chosen >= 0]):
                scores[row] = np.where(items < 0, -np.inf, self._products(items, self._encode(known)))
        return scores

    def _products(self, rows: Rows, user: Vectors) -> Vectors:
        """Unlike a matrix product, `einsum` rounds an item's score the same wherever it stands."""
        if 4 * len(rows) > len(self._vectors):  # copying so many vectors would take longer than using all
            return np.asarray(np.einsum("ij,j", self._vectors, user)[rows])
        return np.asarray(np.einsum("ij,j", self._vectors[rows], user))


def recent_mean(vectors: Vectors, chosen: Rows) -> Vectors:
    """A user's vector folded in from their items' vectors, the latest weighing most."""
    weights = RECENCY_DECAY ** np.arange(len(chosen))[::-1]
    return np.asarray(np.average(vectors[chosen], axis=0, weights=weights), dtype=np.float32)


def fit_ease(split: Split) -> Collaborative:
    """On the most chosen items. An item keeps its weight on itself, which matters only where repeats count."""
    sample = TrainingSample.draw(split, MOST_INTERACTIONS)
    most = _EASE_ITEMS if len(sample.offsets) <= _EASE_SIDE else _EASE_SIDE
    kept = np.sort(np.argsort(-sample.counts, kind="stable")[:most])
    given, vectors = (each.astype(np.float32) for each in ease_factors(sample.matrix()[:, kept], _EASE_RIDGE))
    return Collaborative(split, replace(sample, numbers=sample.numbers[kept]), vectors, partial(_summed, given))


def _summed(vectors: Vectors, chosen: Rows) -> Vectors:
    return np.asarray(vectors[chosen].sum(axis=0))


def fit_bpr(split: Split) -> Collaborative:
    """BPR-MF (Rendle et al., 2009). The learned user factors are dropped, so that any history can be ranked for."""
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    sample = TrainingSample.draw(split, MOST_INTERACTIONS)
    model = BayesianPersonalizedRanking(
        factors=DIMENSIONS,
        learning_rate=0.03,
        regularization=0.01,
        iterations=min(_BPR_EPOCHS, _BPR_UPDATES // len(sample.rows)),
        num_threads=1,  # its threads update the factors without locks, in no fixed order
        random_state=keyed_rng(split.seed, "bpr"),
    )
    model.fit(sample.matrix(), show_progress=False)
    factors = model.item_factors
    return Collaborative(split, sample, factors, partial(recent_mean, factors))
