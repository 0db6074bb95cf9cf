"""Scoring recommenders on users, each pair once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evorec.evolution import Group, Observation
from evorec.metrics import Estimate, mean_estimate, paired_estimate
from evorec.progress import Progress
from evorec.prompts import Prompt
from evorec.runs import Run, ScoreRow
from evorec.simulations._objective import Objective, scaled
from evorec.simulations._simulator import Executor, singly
from evorec.simulations._trial import Trial, score
from evorec.simulations._world import Contender, World

TRANSCRIBED_USERS = 200


@dataclass(frozen=True)
class Evaluator:
    world: World
    executor: Executor
    run: Run
    progress: Progress

    async def scores(self, units: Sequence[tuple[int, Trial]]) -> list[ScoreRow]:
        """Scores for each (user, trial), from the run's record where it has them."""
        user_id = self.world.split.user_id
        known = {unit: self.run.score(*unit[1].contender.key, unit[1].group, user_id(unit[0])) for unit in units}
        # One user's trials side by side, so that they share cached work and travel together.
        # A row that an earlier release stored may lack a measure; the journal then answers its calls.
        names = {objective.name for objective in self.world.objectives}
        due = [unit for unit, row in known.items() if row is None or names - row.objectives.keys()]
        due.sort(key=lambda unit: unit[0])
        self.progress.advance(len(units) - len(due))

        finished: list[ScoreRow] = []

        def done(unit: int, _: object, row: ScoreRow) -> None:
            finished.append(row)
            known[due[unit]] = row
            self.progress.advance()

        try:
            await self.executor.run(self.world, singly, [(np.array([u]), (score, trial)) for u, trial in due], done)
        finally:
            self.run.add_rows(finished)
        return [row for unit in units if (row := known[unit])]

    async def table(self, contenders: Sequence[Contender], users: Sequence[int], group: str) -> "ScoreTable":
        trials = [
            (user, Trial(each, group, transcript=group == "test" and place < TRANSCRIBED_USERS))
            for each in contenders
            for place, user in enumerate(users)
        ]
        rows = await self.scores(trials)
        return ScoreTable.of(rows, len(contenders), self.world.objectives)


@dataclass(frozen=True)
class ScoreTable:
    """`values` has the shape (contenders, users, objectives); all contenders met the same users."""

    objectives: Sequence[Objective]
    values: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Sequence[ScoreRow], contenders: int, objectives: Sequence[Objective]) -> "ScoreTable":
        values = np.array([[row.objectives[each.name] for each in objectives] for row in rows])
        return cls(objectives, values.reshape(contenders, -1, len(objectives)))

    def estimates(self, contender: int) -> dict[str, Estimate]:
        columns = zip(self.objectives, self.values[contender].T, strict=True)
        return {each.name: mean_estimate(values, each.bounds) for each, values in columns}

    def differences(self, contender: int, reference: int) -> dict[str, Estimate]:
        """Paired by user."""
        columns = zip(self.objectives, self.values[contender].T, self.values[reference].T, strict=True)
        return {each.name: paired_estimate(ours, theirs, each.bounds) for each, ours, theirs in columns}

    def scaled(self, objectives: Sequence[Objective]) -> NDArray[np.float64]:
        """These objectives' values, from 0 at the worst to 1 at the best."""
        names = [each.name for each in self.objectives]
        return np.stack([scaled(each, self.values[..., names.index(each.name)]) for each in objectives], axis=-1)


@dataclass(frozen=True)
class PromptProblem:
    """Prompts as the genomes of a search. The search's floors apply to the `watched` measures."""

    evaluators: Mapping[Group, Evaluator]
    searched: Sequence[Objective]
    watched: Sequence[tuple[Objective, bool]] = ()  # each with whether its smooth signal will do

    @property
    def objectives(self) -> list[str]:
        return [objective.name for objective in self.searched]

    def user_count(self, group: Group) -> int:
        return len(self._users(group))

    async def evaluate(self, trials: Sequence[tuple[Prompt, int]], group: Group) -> list[Observation]:
        users = self._users(group)
        units = [(int(users[user]), Trial(Contender("prompt", prompt), group)) for prompt, user in trials]
        return [self._observation(row) for row in await self.evaluators[group].scores(units)]

    def _users(self, group: Group) -> NDArray[np.int64]:
        split = self.evaluators[group].world.split
        return split.search if group == "search" else split.selection

    def _observation(self, row: ScoreRow) -> Observation:
        signals = {**row.objectives, **row.detail["signals"]}
        return Observation(
            tuple(scaled(each, row.objectives[each.name]) for each in self.searched),
            tuple(scaled(each, signals[each.name]) for each in self.searched),
            tuple(scaled(each, (signals if smooth else row.objectives)[each.name]) for each, smooth in self.watched),
            row.detail.get("note", ""),
            row.detail.get("miss", ""),
        )
