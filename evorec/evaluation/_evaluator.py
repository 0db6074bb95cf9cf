"""Scoring recommenders on users, each pair once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evorec.arrays import Numbers, Values
from evorec.evaluation._table import ScoreTable
from evorec.evaluation._trial import MeasuredWorld, Trial, score
from evorec.progress import Progress
from evorec.runs import Run, measure_column
from evorec.simulations import Executor


@dataclass(frozen=True)
class Evaluator:
    """`details` are the stored columns to hand back with the measures. `left_out` gathers the unanswered users."""

    world: MeasuredWorld
    executor: Executor
    run: Run = field(default_factory=Run)
    progress: Progress = field(default_factory=Progress)
    details: Sequence[str] = ()
    left_out: set[int] = field(default_factory=set)
    _known: dict[tuple[str, str, str], list[pl.DataFrame]] = field(default_factory=dict, init=False)

    async def scores(self, units: Sequence[tuple[Numbers, Trial]]) -> list[pl.DataFrame]:
        """For each unit a row for each of its users, from the run's record where it has one; null if unanswered."""
        wanted = [pl.Series("user", [*map(self.world.split.user_id, users.tolist())], pl.String) for users, _ in units]
        due: dict[tuple[str, str, str], tuple[Numbers, Trial]] = {}
        for (users, trial), ids in zip(units, wanted, strict=True):
            new = users[~ids.is_in(self.stored(trial)["user"].implode()).to_numpy()]
            due[_key(trial)] = np.append(due[_key(trial)][0], new) if _key(trial) in due else new, trial
        work = [(_distinct(users), trial) for users, trial in due.values()]
        self.progress.advance(sum(map(len, wanted)) - sum(len(users) for users, _ in work))

        def done(unit: int, users: Numbers, scores: pl.DataFrame) -> None:
            trial = work[unit][1]
            self.run.add_scores(*trial.contender.key, scores)
            self._known[_key(trial)].append(scores[[each for each in self._columns if each in scores]])
            self.progress.advance(len(users))

        await self.executor.run(self.world, score, work, done)
        found = [
            ids.to_frame().join(self.stored(trial), on="user", how="left", maintain_order="left")
            for ids, (_, trial) in zip(wanted, units, strict=True)
        ]
        for scores, (users, _) in zip(found, units, strict=True):
            self.left_out.update(users[scores[self._measures[0]].is_null().to_numpy()].tolist())
        return found

    async def table(self, trials: Sequence[Trial], users: Numbers) -> ScoreTable:
        """A user whom any trial left unanswered is left out of them all."""
        found = await self.scores([(users, trial) for trial in trials])
        kept = ~np.any([np.isnan(each.select(self._measures).to_numpy()).any(axis=1) for each in found], axis=0)
        users, found = users[kept], [each.filter(kept) for each in found]
        values = np.stack([self._values(trial, users, each) for trial, each in zip(trials, found, strict=True)])
        return ScoreTable(self.world.measures, values, users, found)

    def _values(self, trial: Trial, users: Numbers, scores: pl.DataFrame) -> Values:
        if not (self._has_overall and len(users)):
            return scores.select(self._measures).to_numpy()
        outcomes = self.world.restored(trial.contender, users, scores)
        return np.column_stack(
            [
                each.values(outcomes) if each.overall else scores[measure_column(each.name)]
                for each in self.world.measures
            ]
        )

    @property
    def _has_overall(self) -> bool:
        return any(each.overall for each in self.world.measures)

    @property
    def _measures(self) -> list[str]:
        return [measure_column(each.name) for each in self.world.stored_measures]

    @property
    def _details(self) -> list[str]:
        return list(dict.fromkeys([*self.details, *("ranking", "top") * self._has_overall]))

    @property
    def _columns(self) -> list[str]:
        return ["user", *self._measures, *self._details]

    def stored(self, trial: Trial) -> pl.DataFrame:
        """A row that lacks a measure is scored again, and the journal answers its calls."""
        if (key := _key(trial)) not in self._known:
            schema = {
                "user": pl.String,
                **dict.fromkeys(self._measures, pl.Float64),
                **dict.fromkeys(self._details, pl.Null),
            }
            known = pl.DataFrame(schema=schema)
            if len(stored := self.run.scores(*key, self._details)):
                known = pl.concat([known, stored], how="diagonal_relaxed")[self._columns].drop_nulls(self._measures)
            self._known[key] = [known]
        if len(parts := self._known[key]) > 1:
            parts[:] = [pl.concat(parts, how="diagonal_relaxed")]
        return parts[0]


def _key(trial: Trial) -> tuple[str, str, str]:
    return *trial.contender.key, trial.group


def _distinct(users: Numbers) -> Numbers:
    return users[np.sort(np.unique(users, return_index=True)[1])]
