"""The moment from which each user's behaviour is held out."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._interactions import Interactions
from evorec.data._order import with_ties_broken


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """`moments` has a row for each user who has one, with the columns that order rows. `date` holds for everyone."""

    moments: pl.DataFrame
    date: float | None = None

    @classmethod
    def at(cls, found: Interactions, places: NDArray[np.integer], date: float | None = None) -> "Cutoffs":
        return cls(found.rows.select("user", *found.order_columns)[places], date)

    def compare(self, found: Interactions) -> NDArray[np.int8]:
        """For each row, -1 if it may be learned from, 0 if it is at its user's moment, and 1 if it is later."""
        users, known = found.numbers("user"), self.moments["user"].to_numpy()
        places = np.full(len(found.user_ids), -1)
        places[known] = np.arange(len(known))
        sides = np.where(places[users] < 0, -1, 0).astype(np.int8)
        for column in found.order_columns:
            tied = np.flatnonzero(sides == 0)
            ours = found.rows[column].fill_null(0).to_numpy()[tied]
            theirs = self.moments[column].fill_null(0).to_numpy()[places[users[tied]]]
            sides[tied] = (ours > theirs).astype(np.int8) - (ours < theirs)
        if self.date is not None:
            sides[(sides < 0) & (found.rows["time"] >= self.date).fill_null(False).to_numpy()] = 1
        return sides

    def before(self, found: Interactions) -> Interactions:
        """The rows that may be learned from."""
        compared = with_ties_broken(found) if "tie" in self.moments.columns else found
        return replace(found, rows=found.rows.filter(self.compare(compared) < 0))
