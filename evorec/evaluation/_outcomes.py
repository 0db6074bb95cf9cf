"""What came of one recommender's lists for a batch of users. Each array has a row for each user."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorec.agents import Reactions
from evorec.arrays import Numbers, Values
from evorec.data import Cases, Split, taken
from evorec.evaluation._objective import Outcome
from evorec.recommenders import Rankings
from evorec.simulations import Visits


@dataclass(eq=False)
class Outcomes:
    """`k` is how many places of each list are scored. The parts after `prompt` are there if a measure needs them."""

    cases: Cases
    rankings: Rankings
    k: Numbers
    prompt: str = ""
    reactions: Reactions | None = None
    visits: Sequence[Visits] = ()
    target_first: Rankings | None = None
    requests: Values | None = None  # tokens and dollars

    @property
    def split(self) -> Split:
        return self.cases.queries.split

    @cached_property
    def places(self) -> Numbers:
        """Those of the top k among the candidates, with -1 where the list is short."""
        order = self.rankings.order[:, : self.k.max(initial=1)]
        return np.where(np.arange(order.shape[1]) < self.k[:, None], order, -1)

    @cached_property
    def top(self) -> Numbers:
        return taken(self.cases.queries.candidates, self.places)

    def in_top(self, of_candidates: NDArray[Any]) -> Values:
        """A figure of each candidate, in the order of the top k, and 0 for an empty place."""
        return np.where(self.places < 0, 0.0, np.take_along_axis(of_candidates, self.places, axis=1))

    def of_top(self, of_items: NDArray[Any]) -> Values:
        """Likewise, from a figure for each item of the catalogue."""
        return np.where(self.top < 0, 0.0, of_items[self.top])

    def outcome(self, row: int) -> Outcome:
        """One user's, as their own objective reads it."""
        candidates = self.cases.queries.candidates[row]
        unpadded = np.cumsum(candidates >= 0) - 1

        def positions(places: Numbers) -> tuple[int, ...]:
            return tuple(unpadded[places[places >= 0]].tolist())

        targets = positions(np.flatnonzero(self.cases.gains[row]))
        tokens, cost = (0, 0.0) if self.requests is None else self.requests[row].tolist()
        return Outcome(
            self.cases.queries.query(row),
            positions(self.rankings.order[row]),
            next(iter(targets), None),
            int(self.k[row]),
            self.prompt,
            self.rankings.faults.get(row, ()),
            self.reactions.response(row) if self.reactions else None,
            tuple(each.session(row) for each in self.visits),
            positions(self.target_first.order[row]) if self.target_first else (),
            int(tokens),
            cost,
            targets[1:],
        )

    @cached_property
    def singly(self) -> list[Outcome | None]:
        """None for a user whose request failed."""
        return [None if failed else self.outcome(row) for row, failed in enumerate(self.unanswered.tolist())]

    @property
    def unanswered(self) -> NDArray[np.bool_]:
        parts = (self.rankings, self.reactions, self.target_first, *self.visits)
        return np.asarray(np.any([each.unanswered for each in parts if each is not None], axis=0))
