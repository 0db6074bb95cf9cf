"""The simulate command: given prompts or recommenders before the test users."""

from collections.abc import Sequence
from dataclasses import replace

from evorec.agents import AgentPolicy, Audience, appended
from evorec.errors import InputError
from evorec.memory import Address, Change, Snapshot
from evorec.prompts import DEFAULT_PROMPT
from evorec.reports import transcript_text
from evorec.results import SimulatedPrompt, SimulateResult, Transcript
from evorec.runs import ScoreRow, shown_items
from evorec.runtime import (
    AgentSource,
    Calls,
    Experiment,
    Plugins,
    RunContext,
    TrialCost,
    choose_objectives,
    default_objectives,
    save_snapshot,
)
from evorec.settings import SimulateSettings
from evorec.simulations import TRANSCRIBED_USERS, Contender, ScoreTable, Trial, World, built_in, needs_agents

DEFAULT_OBJECTIVES = (
    *("engagement", "accuracy", "diversity", "fairness", "ild"),
    *("click_rate", "satisfaction", "pages_seen", "tail_exposure"),
)
_EXAMPLES = 2


class Simulate(Experiment[SimulateSettings]):
    result_type = SimulateResult

    def __init__(self, settings: SimulateSettings, plugins: Plugins, revision: int) -> None:
        super().__init__(settings, plugins, revision)
        split, sessions = self.split, settings.sessions
        prompts = settings.prompt or (() if settings.recommender else (DEFAULT_PROMPT,))
        self._contenders = [Contender("prompt", text) for text in prompts]
        self._contenders += [Contender("recommender", name) for name in settings.recommender]
        self.check_recommenders(settings.recommender)
        longest = max(map(len, prompts), default=1)
        default = default_objectives("simulate", revision) or DEFAULT_OBJECTIVES
        objectives = choose_objectives(settings.objectives, default, split, sessions, longest, plugins)
        if "accuracy" not in [objective.name for objective in objectives]:
            objectives.append(built_in(split, sessions, longest)["accuracy"])
        self._world = World(split, settings.ranking, sessions, objectives=objectives).during("test")
        self._cost = TrialCost(self._world, self._world.candidate_count(), longest)
        self._users = self._world.test_users(settings.audience)
        wanted = min(settings.ranking.test_users, split.user_count)
        if "test_users" in settings.ranking.model_fields_set and len(self._users) < wanted:
            self.notes.append(f"There are {len(self._users)} test users. --audience all draws on the others too.")
        if not self._cost.needs("sessions"):
            if settings.save_memories or settings.transcripts:
                raise InputError("--save-memories and --transcripts need sessions. Add click_rate to --objectives.")
        elif split.item_count < sessions.pool:
            self.warnings.append(f"With only {split.item_count} items, all recommenders will show much the same ones.")
        if settings.save_memories and len(self._contenders) > 1:
            raise InputError("--save-memories keeps the memories that one recommender left. Name only one.")
        self._agents = AgentSource(settings, settings.training, split) if needs_agents(objectives) else None
        self.warnings += self._agents.warnings if self._agents else []

    def calls(self) -> list[Calls]:
        prompts = sum(contender.kind == "prompt" for contender in self._contenders)
        calls = self._cost.calls(prompts * len(self._users), len(self.settings.recommender) * len(self._users))
        return calls + (self._agents.calls() if self._agents else [])

    async def run(self, context: RunContext) -> SimulateResult:
        settings, users = self.settings, self._users
        world = replace(self._world, recommenders=self.recommenders(settings.recommender, context.progress))
        parent = saved = None
        if self._agents:
            parent, snapshot = await self._agents.snapshot(context.run, context.factory, context.progress)
            world = replace(world, snapshot=snapshot)
        context.progress.start("Simulating", len(self._contenders) * len(users))
        rows = await context.evaluator(world).scores(
            [
                (user, Trial(contender, "test", transcript=place < TRANSCRIBED_USERS, memory=settings.save_memories))
                for contender in self._contenders
                for place, user in enumerate(users)
            ]
        )
        table = ScoreTable.of(rows, len(self._contenders), world.objectives)
        by_contender = [rows[start : start + len(users)] for start in range(0, len(rows), len(users))]
        audience = Audience(self.split, world.snapshot.memories, AgentPolicy())
        if self._cost.needs("sessions"):
            audience = replace(audience, policy=context.factory.policy(world.snapshot.calibration, world.booking))
        transcripts = [
            Transcript(
                recommender=row.recommender,
                user=row.user,
                memory=audience.user(row.user).memory,
                visits=row.detail["visits"],
            )
            for place in range(min(len(users), TRANSCRIBED_USERS))
            for its_rows in by_contender
            if "visits" in (row := its_rows[place]).detail
        ]
        if transcripts:
            (context.folder / "transcripts.txt").write_text(
                "\n".join(map(transcript_text, transcripts)), encoding="utf-8"
            )
        if self._agents and settings.save_memories:
            after, changes = _after_sessions(world.snapshot, audience, rows)
            saved = save_snapshot(context.run, "sessions", after, parent, changes)
        return SimulateResult(
            notes=self._agents.notes if self._agents else [],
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
        shown = {event.item for row in rows for event in shown_items(row) if event.visit is not None}
        return len(shown) / self.split.item_count


def _after_sessions(snapshot: Snapshot, audience: Audience, rows: Sequence[ScoreRow]) -> tuple[Snapshot, list[Change]]:
    writes: dict[Address, str] = {}
    changes = []
    for row in rows:
        before, after = audience.user(row.user).memory, row.detail["memory"]
        if after != before:
            writes["short_term", row.user] = after
            writes["long_term", row.user] = appended(snapshot.memories.get(("long_term", row.user), ""), before, after)
            changes.append(
                Change.between(("short_term", row.user), before, after, row.user, "", "A simulated session.")
            )
    return snapshot.fork(writes), changes
