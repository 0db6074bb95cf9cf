"""Scoring recommenders on users, each pair once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec._progress import Progress
from evorec.agents._mind import Visit
from evorec.data._records import Case
from evorec.evolution._seams import Group, Observation
from evorec.metrics._intervals import Estimate, mean_estimate
from evorec.metrics._paired import paired_estimate
from evorec.recommenders._protocol import ranked
from evorec.runs._run import Run, ScoreRow
from evorec.simulations._objectives import Objective, Outcome, measured, scaled
from evorec.simulations._sessions import Session, browse
from evorec.simulations._stage import Contender, Executor, Stage, World

TRANSCRIBED_USERS = 200


class Trial(NamedTuple):
    contender: Contender
    group: str
    transcript: bool = False
    memory: bool = False  # whether to keep the agent's memory after its sessions


def moved(case: Case, place: int) -> Case:
    """The same case with the target listed at another place."""
    others = list(case.query.candidates)
    others.insert(place, others.pop(case.target))
    return Case(replace(case.query, candidates=tuple(others)), place)


async def score(stage: Stage, user: int, trial: Trial) -> ScoreRow:
    """The agent is shown the recommended items and nothing else of the recommender."""
    world, (kind, text) = stage.world, trial.contender
    needs = {objective._needs for objective in world.objectives}
    case, recommender = stage.case(user), stage.recommender(trial.contender)
    ranking = await ranked(recommender, case.query)
    outcome = Outcome(
        case.query, ranking.order, case.target, world.task.top_k, text * (kind == "prompt"), ranking.faults
    )
    detail: dict[str, Any] = {"ranking": ranking.order}
    if trial.transcript:
        detail |= {"top": [item.title for item in outcome.top], "target": case.query.candidates[case.target].title}
    if "response" in needs and ranking.order:
        page = [stage.audience.item(item) for item in outcome.top]
        response = await stage.mind.browse(stage.audience.persona(user), page, Visit())
        outcome, detail["note"] = replace(outcome, _response=response), response.reason
    if "target_first" in needs:
        outcome = replace(outcome, _target_first=(await ranked(recommender, moved(case, 0).query)).order)
    if "sessions" in needs:
        sessions = await browse(stage, recommender, user)
        outcome = replace(outcome, _sessions=sessions)
        detail = _session_detail(sessions, trial) | detail

    values = {each.name: measured(each, each.measure, outcome) for each in world.objectives}
    detail["signals"] = {each.name: measured(each, each.signal, outcome) for each in world.objectives if each.signal}
    detail["faults"] = ranking.faults
    return ScoreRow(kind, text, trial.group, case.query.user, values, detail)


def _session_detail(sessions: Sequence[Session], trial: Trial) -> dict[str, Any]:
    pages = [page for session in sessions for page in session.pages]
    detail: dict[str, Any] = {"exposed": [item.id for page in pages for item in page.items]}
    if pages:
        detail["note"] = pages[-1].response.reason
    if trial.memory:
        detail["memory"] = sessions[-1].memory
    if trial.transcript:
        detail["visits"] = [
            {
                "satisfaction": session.satisfaction,
                "memory": session.memory,
                "pages": [
                    {
                        "items": [
                            {"title": item.title, "rating": page.response.ratings.get(place)}
                            for place, item in enumerate(page.items)
                        ],
                        "reason": page.response.reason,
                        "left": page.response.leaves,
                    }
                    for page in session.pages
                ],
            }
            for session in sessions
        ]
    return detail


@dataclass(frozen=True)
class Evaluator:
    world: World
    executor: Executor
    run: Run
    progress: Progress

    async def scores(self, units: Sequence[tuple[int, Trial]]) -> list[ScoreRow]:
        """Scores for each (user, trial), from the run's record where it has them."""
        user_id = self.world.split.user_id
        known = {unit: self.run.score(*unit[1].contender, unit[1].group, user_id(unit[0])) for unit in units}
        # One user's trials side by side, so that they share cached work and travel together.
        # A row that an earlier release stored may lack a measure; the journal then answers its calls.
        names = {objective.name for objective in self.world.objectives}
        due = [unit for unit, row in known.items() if row is None or names - row.objectives.keys()]
        due.sort(key=lambda unit: unit[0])
        self.progress.advance(len(units) - len(due))

        def done(finished: dict[int, ScoreRow]) -> None:
            self.run.add_scores(finished.values())
            known.update({due[index]: row for index, row in finished.items()})
            self.progress.advance(len(finished))

        await self.executor.run(self.world, score, due, done)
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

    evaluator: Evaluator
    searched: Sequence[Objective]
    watched: Sequence[tuple[Objective, bool]] = ()  # each with whether its smooth signal will do

    @property
    def objectives(self) -> list[str]:
        return [objective.name for objective in self.searched]

    def user_count(self, group: Group) -> int:
        return len(getattr(self.evaluator.world.split, group))

    async def evaluate(self, trials: Sequence[tuple[str, int]], group: Group) -> list[Observation]:
        users = getattr(self.evaluator.world.split, group)
        units = [(int(users[user]), Trial(Contender("prompt", prompt), group)) for prompt, user in trials]
        return [self._observation(row) for row in await self.evaluator.scores(units)]

    def _observation(self, row: ScoreRow) -> Observation:
        signals = {**row.objectives, **row.detail["signals"]}
        return Observation(
            tuple(scaled(each, row.objectives[each.name]) for each in self.searched),
            tuple(scaled(each, signals[each.name]) for each in self.searched),
            tuple(scaled(each, (signals if smooth else row.objectives)[each.name]) for each, smooth in self.watched),
            row.detail.get("note", ""),
        )
