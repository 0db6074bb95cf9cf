"""The simulate command: given prompts or recommenders before the test users."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evorec.agents import AgentPolicy, Audience
from evorec.commands._round_study import RoundStudy
from evorec.commands._stored_side import StoredSide
from evorec.data import after_clicks
from evorec.decisions import gate, groups_of, parse_limits, refuse_lone_seed, segments, unscored
from evorec.errors import InputError
from evorec.memory import Change, Past, Snapshot
from evorec.prompts import DEFAULT_PROMPT, Prompt, parse_prompts
from evorec.reports import transcript_text
from evorec.results import Serving, SimulatedPrompt, SimulateResult, Transcript
from evorec.runs import Attempt, ScoreRow, total_cost
from evorec.runtime import (
    AgentSource,
    Calls,
    Experiment,
    Plugins,
    RequestLimits,
    RunContext,
    TrialCost,
    choose_objectives,
    save_snapshot,
)
from evorec.settings import SimulateSettings
from evorec.simulations import (
    ROUND_MEASURES,
    TRANSCRIBED_USERS,
    Contender,
    ScoreTable,
    Trial,
    World,
    built_in,
    is_goal,
    needs_agents,
    remember,
)

DEFAULT_OBJECTIVES = (
    *("engagement", "accuracy", "diversity", "fairness", "ild"),
    *("click_rate", "satisfaction", "pages_seen", "tail_exposure"),
)
_EXAMPLES = 2
_SESSION = "A simulated session."
_THOUSAND = 1000


class Simulate(Experiment[SimulateSettings]):
    result_type = SimulateResult

    def __init__(self, settings: SimulateSettings, plugins: Plugins) -> None:
        self._stored = None if settings.against is None else StoredSide.read(Path(settings.against))
        super().__init__(self._stored.fill_in(settings) if self._stored else settings, plugins)
        pipelines = [name for name in settings.recommender if plugins.is_pipeline(name)]
        prompts = parse_prompts(settings.prompt, settings.template)
        self.take_requests(prompts, pipelines)
        settings, split, sessions = self.settings, self.split, self.settings.sessions
        self._baselines = [name for name in settings.recommender if name not in pipelines]
        has_default = pipelines or settings.models.compared or not self._baselines
        self._prompts = prompts = prompts or ([Prompt(DEFAULT_PROMPT)] if has_default else [])
        self._contenders = [self._stored.contender] if self._stored else []
        self._contenders += [Contender("prompt", each, model) for model in self._models for each in prompts]
        self._contenders += [Contender("recommender", name) for name in self._baselines]
        self.check_recommenders(self._baselines)
        longest = max((len(each.text) for each in prompts), default=1)
        default = settings.default_objectives or DEFAULT_OBJECTIVES
        self.check_overrides(prompts)
        serving = RequestLimits(settings.models, settings.ranking, self.own_request)
        given = (split, sessions, longest, plugins, serving, settings.long_run)
        objectives = choose_objectives(settings.objectives, default, *given)
        if not settings.objectives:
            self.settings = self.settings.changed(default_objectives=[each.name for each in objectives])
        by_round = list(ROUND_MEASURES) if settings.long_run.rounds else []
        limited = unscored(settings.require, [*(each.name for each in objectives), *by_round])
        objectives += choose_objectives(limited, (), *given)
        if "accuracy" not in [objective.name for objective in objectives]:
            objectives.append(built_in(split, sessions, longest)["accuracy"])
        self._world = World(split, settings.ranking, sessions, objectives=objectives).during("test")
        self._cost = TrialCost(self._world, self._world.candidate_count(), longest)
        self._users = self._world.test_users(settings.audience)
        self._limits = parse_limits(settings.require, [*(each.name for each in objectives), *by_round])
        refuse_lone_seed(self._limits, len(self._contenders))
        self._groups = groups_of(split, self._users, settings.segment)
        self.reads_attributes |= bool(settings.segment) or any(is_goal(each.name) for each in objectives)
        ids = list(map(split.user_id, self._users))
        self._stored_rows = self._stored.scores(settings, self.fingerprint, ids, objectives) if self._stored else []
        wanted = min(settings.ranking.test_users, split.user_count)
        if "test_users" in settings.ranking.model_fields_set and len(self._users) < wanted:
            self.notes.append(f"There are {len(self._users)} test users. --audience all draws on the others too.")
        rounds = settings.long_run.rounds
        if not self._cost.needs("sessions"):
            if (settings.save_memories and not rounds) or settings.transcripts:
                raise InputError("--save-memories and --transcripts need sessions. Add click_rate to --objectives.")
        elif split.item_count < sessions.pool:
            self.warnings.append(f"With only {split.item_count} items, all recommenders will show much the same ones.")
        if settings.save_memories and len(self._contenders) > 1:
            raise InputError("--save-memories keeps the memories that one recommender left. Name only one.")
        self._agents = AgentSource(settings, settings.training, split) if rounds or needs_agents(objectives) else None
        self._study = RoundStudy.planned(self, settings.long_run, self._agents, self._users, objectives)
        if rounds and self._stored:
            raise InputError("--against holds no rounds to compare with. Name both recommenders in this run instead.")
        self.warnings += self._agents.warnings if self._agents else []
        if self._agents and self._stored:
            self._stored.refuse_other_agents(settings)
        if self._agents and settings.models.compared:
            self.notes.append(
                f"For every model, {settings.models.model_for('agent')} plays the agents (--agent-model)."
            )

    @property
    def _models(self) -> list[str]:
        """Empty for the run's own."""
        models = self.settings.models
        return ["", *(name for name in dict.fromkeys(models.compared) if name != models.model_for("recommender"))]

    def calls(self) -> list[Calls]:
        users, calls = len(self._users), self._agents.calls() if self._agents else []
        for model in self._models:
            its = self._cost.calls(len(self._prompts) * users, 0 if model else len(self._baselines) * users)
            if self._study:
                its += self._study.calls(self._cost, len(self._prompts), 0 if model else len(self._baselines))
            calls += [each._replace(model=model) if each.role == "recommender" else each for each in its]
        return calls

    async def run(self, context: RunContext) -> SimulateResult:
        settings, users = self.settings, self._users
        world = replace(self._world, recommenders=self.recommenders(self._baselines, context.progress))
        context.run.add_rows(self._stored_rows)
        parent = saved = None
        if self._agents:
            parent, snapshot = await self._agents.snapshot(context.run, context.factory, context.progress)
            world = replace(world, snapshot=snapshot)
        context.progress.start("Simulating", len(self._contenders) * len(users))
        saves_sessions = settings.save_memories and not self._study
        rows = await context.evaluator(world).scores(
            [
                (user, Trial(contender, "test", transcript=place < TRANSCRIBED_USERS, memory=saves_sessions))
                for contender in self._contenders
                for place, user in enumerate(users)
            ]
        )
        table = ScoreTable.of(rows, len(self._contenders), world.objectives)
        by_contender = [rows[start : start + len(users)] for start in range(0, len(rows), len(users))]
        audience = Audience(
            after_clicks(self.split, world.snapshot.past.clicks), world.snapshot.memories, AgentPolicy()
        )
        if self._cost.needs("sessions"):
            audience = replace(audience, policy=context.factory.policy(world.snapshot.calibration, world.tag))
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
            context.run.write_file("transcripts.txt", "\n".join(map(transcript_text, transcripts)))
        if saves_sessions:
            after, changes = _after_sessions(world.snapshot, audience, rows)
            saved = save_snapshot(context.run, "sessions", after, parent, changes)
        attempts = context.run.journal.attempts()
        result = SimulateResult(
            notes=self._agents.notes if self._agents else [],
            results=[
                SimulatedPrompt(
                    prompt=contender.text,
                    **self._origin(contender, attempts),
                    segments=segments(table, place, self._groups) if place else [],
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
        if self._study:
            entries = list(zip(self._contenders, result.results, strict=True))
            await self._study.follow(context, world, entries, keep=settings.save_memories)
            result.snapshot = self._study.save(context, parent) if settings.save_memories else None
        if self._limits:
            long_runs = [each.long_run for each in result.results if each.long_run]
            result.gate = gate(table, self._limits, long_runs, self.split.user_count, stored=bool(self._stored))
        return result

    def _origin(self, contender: Contender, attempts: Sequence[Attempt]) -> dict[str, Any]:
        if (stored := self._stored) and contender.kind == "stored":
            return {"kind": stored.result["kind"], "model": stored.model, "stored": True, "serving": stored.serving}
        if contender.kind == "recommender":
            return {"kind": contender.kind}
        model = contender.model or self.settings.models.model_for("recommender")
        billed = (each for each in attempts if each.confirmed and each.tokens)
        charges = [each for each in billed if each.id.startswith(contender.account)]
        return {"kind": contender.kind, "model": model, "serving": self._serving(charges) if charges else None}

    def _serving(self, charges: Sequence[Attempt]) -> Serving:
        scale, cost = (
            _THOUSAND * self.settings.ranking.shuffles / len(charges),
            total_cost(each.cost for each in charges),
        )
        return Serving(tokens=scale * sum(each.tokens for each in charges), cost=cost and scale * cost)

    def _coverage(self, rows: Sequence[ScoreRow]) -> float | None:
        if not self._cost.needs("sessions"):
            return None
        shown = {item for row in rows for _, _, items, _ in row.detail["shown"][1:] for item in items}
        return len(shown) / self.split.item_count


def _after_sessions(snapshot: Snapshot, audience: Audience, rows: Sequence[ScoreRow]) -> tuple[Snapshot, list[Change]]:
    memories, changes = dict(snapshot.memories), []
    visits: defaultdict[int, defaultdict[str, list[list[tuple[str, int]]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        changes += remember(memories, row.user, audience.user(row.user).memory, row.detail["memory"], _SESSION)
        for visit, _, items, stars in row.detail["shown"]:
            if visit is not None:
                visits[visit][row.user].append(list(zip(items, stars, strict=True)))
    past = functools.reduce(Past.then, (dict(visits[number]) for number in sorted(visits)), snapshot.past)
    return replace(snapshot, memories=memories, past=past), changes
