"""What the baselines share: a ranking by score that the order of the candidates cannot sway."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evorec.data import Query, Split
from evorec.keyed import stable_hash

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
