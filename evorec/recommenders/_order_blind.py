"""What the baselines share: a ranking by score that the order of the candidates cannot sway."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evorec._keyed import stable_hash
from evorec.data._records import Item, Query
from evorec.data._split import Split

Scores = NDArray[np.floating]


class Baseline(ABC):
    """A recommender that gives each candidate a score."""

    @abstractmethod
    def scores(self, query: Query) -> Scores:
        """One score a candidate; higher is better."""

    @abstractmethod
    def catalogue_scores(self, split: Split, user: int) -> Scores:
        """One score for each item of the split that the baseline was fitted on."""

    def rank(self, query: Query) -> list[int]:
        """Positions in `query.candidates`, best first."""
        # Scoring in an order fixed by the ids settles ties and rounding alike.
        order = sorted(range(len(query.candidates)), key=lambda at: stable_hash(query.candidates[at].id))
        scores = self.scores(replace(query, candidates=tuple(query.candidates[at] for at in order)))
        return [order[at] for at in np.argsort(-scores, kind="stable").tolist()]

    def top_items(self, split: Split, user: int, count: int) -> list[int]:
        """Numbers of the catalogue's best `count` items outside the user's training items, best first."""
        unseen = np.delete(np.arange(split.item_count), split.training_items(user))
        scores = self.catalogue_scores(split, user)[unseen]
        if count < len(unseen):
            contenders = scores >= np.partition(scores, -count)[-count]
            unseen, scores = unseen[contenders], scores[contenders]
        ties = np.array([stable_hash(split.dataset.item_ids[n]) for n in unseen.tolist()], dtype=np.uint64)
        return [int(number) for number in unseen[np.lexsort((ties, -scores))[:count]]]


class LearnedBaseline(Baseline):
    """A baseline that knows items by their ids and a user by the items that they chose.

    An item without a training interaction is skipped in a history and comes last among candidates.
    """

    def __init__(self, split: Split) -> None:
        self._rows = {
            split.dataset.item_ids[number]: row
            for row, number in enumerate(np.flatnonzero(split.training_counts).tolist())
        }

    @abstractmethod
    def row_scores(self, chosen: NDArray[np.intp], rows: NDArray[np.intp]) -> Scores:
        """Scores of the items in `rows` for someone who chose `chosen`, oldest first; it may be empty."""

    def scores(self, query: Query) -> Scores:
        known = np.array([item.id in self._rows for item in query.candidates], dtype=bool)
        return self._spread(query.history + query.clicks, known, self._known_rows(query.candidates))

    def catalogue_scores(self, split: Split, user: int) -> Scores:
        return self._spread(split.history(user), split.training_counts > 0, np.arange(len(self._rows)))

    def _spread(self, chosen: Sequence[Item], known: NDArray[np.bool_], rows: NDArray[np.intp]) -> Scores:
        scores = np.full(len(known), -np.inf)
        scores[known] = self.row_scores(self._known_rows(chosen), rows)
        return scores

    def _known_rows(self, items: Sequence[Item]) -> NDArray[np.intp]:
        return np.array([self._rows[item.id] for item in items if item.id in self._rows], dtype=np.intp)
