"""The moment from which each user's behaviour is held out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.arrays import Marks, Numbers
from evorec.data._interactions import Interactions
from evorec.data._order import with_ties_broken


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """`moments` has a row for each user who has one, with the columns that order rows. `date` holds for everyone."""

    moments: pl.DataFrame
    date: float | None = None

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
            sides[(sides < 0) & found.is_from(self.date)] = 1
        return sides

    def before(self, found: Interactions) -> Interactions:
        """The rows that may be learned from."""
        compared = with_ties_broken(found) if "tie" in self.moments.columns else found
        return replace(found, rows=found.rows.filter(self.compare(compared) < 0))


class Histories:
    """Places among sorted rows. A moment is a user's rows of one order or time; a row with neither stands alone."""

    def __init__(self, found: Interactions) -> None:
        self._found, users = found, found.numbers("user")
        self.starts = np.flatnonzero(np.append(True, users[1:] != users[:-1]))
        self.ends = np.append(self.starts[1:], len(users))
        self.lengths = self.ends - self.starts

    @cached_property
    def _moments(self) -> Numbers:
        alike = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("user", *self._found.order_columns)]
        goes_on = self._found.rows.select(pl.all_horizontal(*alike, self._found.has_moment)).to_series()
        return np.flatnonzero(np.append(~goes_on.to_numpy(), True))

    def moment_start(self, places: Numbers) -> Numbers:
        return self._moments[np.searchsorted(self._moments, places, side="right") - 1]

    def moment_end(self, places: Numbers) -> Numbers:
        return self._moments.take(np.searchsorted(self._moments, places, side="right"), mode="clip")

    def span(self, marked: Marks) -> tuple[Numbers, Numbers]:
        """Each user's first and last marked row. Without any, their end and the place before their start."""
        after = np.flatnonzero(np.concatenate([[True], marked, [True]]))  # the place after each mark
        first = after[np.searchsorted(after, self.starts, side="right")] - 1
        last = after[np.searchsorted(after, self.ends, side="right") - 1] - 1
        return np.minimum(first, self.ends), np.maximum(last, self.starts - 1)

    def hold_from(self, cuts: Numbers, date: float | None = None) -> Cutoffs:
        """Marks as "held" each user's rows from their place in `cuts` on."""
        found, lengths = self._found, np.column_stack([cuts - self.starts, self.ends - cuts]).ravel()
        found.rows = found.rows.with_columns(held=np.repeat(np.tile([False, True], len(cuts)), lengths))
        return Cutoffs(found.rows.select("user", *found.order_columns)[cuts[cuts < self.ends]], date)
