"""Several recommenders' scores on the same users."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evorec.arrays import Numbers, Values
from evorec.errors import RunStopped
from evorec.evaluation._measure import Measure
from evorec.metrics import Estimate


@dataclass(frozen=True)
class ScoreTable:
    """`values` has the shape (contenders, users, measures). `frames` holds each contender's details."""

    measures: Sequence[Measure]
    values: Values
    users: Numbers
    frames: Sequence[pl.DataFrame] = ()

    def __post_init__(self) -> None:
        if not len(self.users):
            raise RunStopped("No user's requests were all answered, so there is nothing to compare. Check the server.")

    def of(self, name: str) -> Values:
        """One measure's values, by contender and user."""
        return self.values[..., [each.name for each in self.measures].index(name)]

    def first(self, contenders: int) -> "ScoreTable":
        return replace(self, values=self.values[:contenders])

    def beside(self, other: "ScoreTable") -> "ScoreTable":
        """Both tables' contenders, on the users whom both hold."""
        _, ours, theirs = np.intersect1d(self.users, other.users, return_indices=True)
        return ScoreTable(self.measures, np.vstack([self.values[:, ours], other.values[:, theirs]]), self.users[ours])

    def estimates(self, contender: int) -> dict[str, Estimate]:
        return {each.name: each.estimate(self.of(each.name)[contender]) for each in self.measures}

    def differences(self, contender: int, reference: int, tail: float = 0.025) -> dict[str, Estimate]:
        """Paired by user. Each interval misses on each side with a chance of `tail`."""
        ours, theirs = self.values[contender].T, self.values[reference].T
        return {each.name: each.difference(ours[at], theirs[at], tail) for at, each in enumerate(self.measures)}

    @property
    def minimised(self) -> list[str]:
        return [each.name for each in self.measures if not each.maximise]

    def scaled(self, measures: Sequence[Measure]) -> Values:
        """These measures' values, from 0 at the worst to 1 at the best."""
        return np.stack([each.scaled(self.of(each.name)) for each in measures], axis=-1)
