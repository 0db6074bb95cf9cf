"""The simulate command: given prompts or recommenders before the test users."""

from collections.abc import Sequence
from dataclasses import replace

from evorec._errors import InputError
from evorec.agents._audience import Audience
from evorec.agents._notes import appended
from evorec.evolution._prompt_rules import DEFAULT_PROMPT
from evorec.experiments._agents import AgentSource
from evorec.experiments._experiment import Experiment, Lab, candidate_count, task_of, test_users
from evorec.experiments._forecast import Calls
from evorec.experiments._plugins import Plugins
from evorec.experiments._revisions import default_objectives
from evorec.experiments._scoring import TrialCost, choose_objectives
from evorec.experiments._settings import SimulateSettings
from evorec.memory._snapshot import Address, Change, Snapshot
from evorec.reports._results import SimulatedPrompt, SimulateResult, Transcript
from evorec.reports._transcripts import transcript_text
from evorec.runs._run import ScoreRow
from evorec.simulations._evaluation import TRANSCRIBED_USERS, Evaluator, ScoreTable, Trial
from evorec.simulations._objectives import built_in, needs_agents
from evorec.simulations._stage import Contender, World

DEFAULT_OBJECTIVES = (
    *("engagement", "accuracy", "diversity", "fairness", "ild"),
    *("click_rate", "satisfaction", "pages_seen", "tail_exposure"),
)
_EXAMPLES = 2


class Simulate(Experiment[SimulateSettings]):
    result_type = SimulateResult

    def __init__(self, settings: SimulateSettings, plugins: Plugins, revision: int) -> None:
        super().__init__(settings, plugins, revision)
        split, task = self.split, task_of(settings)
        prompts = settings.prompt or (() if settings.recommender else (DEFAULT_PROMPT,))
        self._contenders = [Contender("prompt", text) for text in prompts]
        self._contenders += [Contender("recommender", name) for name in settings.recommender]
        self.check_recommenders(settings.recommender)
        longest = max(map(len, prompts), default=1)
        default = default_objectives("simulate", revision) or DEFAULT_OBJECTIVES
        objectives = choose_objectives(settings.objectives, default, split, task, longest, plugins)
        if "accuracy" not in [objective.name for objective in objectives]:
            objectives.append(built_in(split, task, longest)["accuracy"])
        self._world = World(split, task, objectives=objectives)
        self._cost = TrialCost(objectives, task, candidate_count(split, task), longest)
        self._users = test_users(split, settings, settings.audience)
        if "test_users" in settings.model_fields_set and len(self._users) < min(settings.test_users, split.user_count):
            self.notes.append(f"There are {len(self._users)} test users. --audience all draws on the others too.")
        if not self._cost.needs("sessions"):
            if settings.save_memories or settings.transcripts:
                raise InputError("--save-memories and --transcripts need sessions. Add click_rate to --objectives.")
        elif split.item_count < task.pool:
            self.warnings.append(f"With only {split.item_count} items, all recommenders will show much the same ones.")
        if settings.save_memories and len(self._contenders) > 1:
            raise InputError("--save-memories keeps the memories that one recommender left. Name only one.")
        self._agents = AgentSource(settings, split) if needs_agents(objectives) else None
        self.warnings += self._agents.warnings if self._agents else []

    def calls(self) -> list[Calls]:
        prompts = sum(contender.kind == "prompt" for contender in self._contenders)
        calls = self._cost.calls(prompts * len(self._users), len(self.settings.recommender) * len(self._users))
        return calls + (self._agents.calls() if self._agents else [])

    async def run(self, lab: Lab) -> SimulateResult:
        settings, users = self.settings, self._users
        world = replace(self._world, recommenders=self.recommenders(settings.recommender, lab.progress))
        parent = saved = None
        if self._agents:
            parent, snapshot = await self._agents.snapshot(lab)
            world = replace(world, snapshot=snapshot)
        lab.begin("test", "Simulating", len(self._contenders) * len(users))
        rows = await Evaluator(world, lab.executor, lab.run, lab.progress).scores(
            [
                (user, Trial(contender, "test", transcript=place < TRANSCRIBED_USERS, memory=settings.save_memories))
                for contender in self._contenders
                for place, user in enumerate(users)
            ]
        )
        table = ScoreTable.of(rows, len(self._contenders), world.objectives)
        by_contender = [rows[start : start + len(users)] for start in range(0, len(rows), len(users))]
        audience = Audience(self.split, world.snapshot.memories)
        transcripts = [
            Transcript(
                recommender=row.recommender,
                user=row.user,
                memory=audience.persona(user).memory,
                visits=row.detail["visits"],
            )
            for place, user in enumerate(users[:TRANSCRIBED_USERS])
            for its_rows in by_contender
            if "visits" in (row := its_rows[place]).detail
        ]
        if transcripts:
            (lab.folder / "transcripts.txt").write_text("\n".join(map(transcript_text, transcripts)), encoding="utf-8")
        if self._agents and settings.save_memories:
            after, changes = _after_sessions(world.snapshot, audience, users, rows)
            saved = self._agents.save(lab, "sessions", after, parent, changes)
        return SimulateResult(
            results=[
                SimulatedPrompt(
                    prompt=contender.text,
                    kind=contender.kind,
                    test=table.estimates(place),
                    difference=table.differences(place, 0) if place else None,
                    coverage=self._coverage(by_contender[place]),
                )
                for place, contender in enumerate(self._contenders)
            ],
            test_users=len(users),
            transcripts=transcripts[: max(_EXAMPLES, settings.transcripts) * len(self._contenders)],
            snapshot=saved,
        )

    def _coverage(self, rows: Sequence[ScoreRow]) -> float | None:
        if not self._cost.needs("sessions"):
            return None
        return len({item for row in rows for item in row.detail["exposed"]}) / self.split.item_count


def _after_sessions(
    snapshot: Snapshot, audience: Audience, users: Sequence[int], rows: Sequence[ScoreRow]
) -> tuple[Snapshot, list[Change]]:
    writes: dict[Address, str] = {}
    changes = []
    for user, row in zip(users, rows, strict=True):
        before, after = audience.persona(user).memory, row.detail["memory"]
        if after != before:
            writes["short_term", row.user] = after
            writes["long_term", row.user] = appended(snapshot.memories.get(("long_term", row.user), ""), before, after)
            changes.append(
                Change.between(("short_term", row.user), before, after, row.user, "", "A simulated session.")
            )
    return snapshot.fork(writes), changes
