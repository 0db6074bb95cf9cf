"""The simulate command: given prompts, recommenders or finished lists before the test users."""

import functools
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evorec.agents import Audience
from evorec.commands._lists import FinishedLists
from evorec.commands._measures import MeasureCatalogue
from evorec.commands._round_study import RoundStudy
from evorec.commands._scoring import Scoring
from evorec.commands._stored_side import StoredSide
from evorec.decisions import (
    OVER_ROUNDS,
    compared,
    gate,
    groups_of,
    no_reranking,
    parse_limits,
    refuse_lone_seed,
    tail_of,
    unscored,
)
from evorec.errors import InputError
from evorec.evaluation import TRANSCRIBED_USERS, Measure, MeasuredWorld, ScoreTable, Trial, needs_of
from evorec.memory import Change, Past, Snapshot
from evorec.prompts import default_prompt, parse_prompts
from evorec.reports import transcript_text
from evorec.results import Serving, SimulatedPrompt, SimulateResult, Transcript
from evorec.runs import Attempt, Run
from evorec.runtime import AgentSource, Experiment, Plugins, RunContext, save_snapshot
from evorec.settings import SimulateSettings
from evorec.simulations import ROUND_MEASURES, Contender, Simulator, remember

_OF_LISTS = ("engagement", "accuracy", "diversity", "fairness", "ild")
DEFAULT_OBJECTIVES = (*_OF_LISTS, "click_rate", "satisfaction", "pages_seen", "tail_exposure")
_EXAMPLES = 2
_SESSION = "A simulated session."


class Simulate(Experiment[SimulateSettings]):
    result_type = SimulateResult
    needs_log = False

    def __init__(self, settings: SimulateSettings, plugins: Plugins) -> None:
        self._stored = None if settings.against is None else StoredSide(Path(settings.against))
        super().__init__(self._stored.fill_in(settings) if self._stored else settings, plugins)
        lists = None if settings.lists is None else FinishedLists.read(self, settings.lists)
        self._named = named = [*(lists.contenders if lists else ()), *self._recommenders(has_lists=bool(lists))]
        measures = self._measures(has_lists=bool(lists))
        settings, split, rounds = self.settings, self.split, self.settings.long_run.rounds
        world = MeasuredWorld(self.candidates, settings.ranking, settings.sessions, measures=measures).during("test")
        world = replace(world, lists=lists.by_name) if lists else world
        users = lists.users(self) if lists else world.test_users(settings.audience)
        groups_of(split, users[:1000], settings.segment)  # to refuse an unknown column before anything is spent
        self.reads_attributes |= bool(settings.segment)
        wanted = min(settings.ranking.test_users, split.user_count)
        expects_more = "test_users" in settings.ranking.model_fields_set or split.dataset.is_rehearsal
        if expects_more and len(users) < wanted and settings.audience == "test":
            self.notes.append(f"There are {len(users)} test users. --audience all draws on the others too.")
        self._has_visits = "sessions" in needs_of(measures)
        self._refuse_misfits(has_lists=bool(lists))

        self._agents = None
        if rounds or any(each.is_simulated for each in measures):
            self._agents = self.planned(AgentSource(settings, settings.training, split))
            self.warnings += self._agents.warnings
            if settings.models.compared:
                self.notes.append(
                    f"For every model, {settings.models.model_for('agent')} plays the agents (--agent-model)."
                )
        if self._stored:
            users = self._stored.plan(self, world, self._agents, users if lists else split.everyone)
        controls = [each for name in self.controls if (each := Contender("recommender", name)) not in named]
        transcribed, keeps = frozenset(users[:TRANSCRIBED_USERS].tolist()), settings.save_memories and not rounds
        trials = [Trial(each, "test", transcribed, keeps) for each in (*named, *controls)]
        self._scoring = self.planned(Scoring("Simulating", world, trials, users, ["transcript"]))
        self._study = RoundStudy.planned(self, world, self._agents, users, named)

    def _recommenders(self, *, has_lists: bool) -> list[Contender]:
        settings = self.settings
        pipelines = [name for name in settings.recommender if self.plugins.is_pipeline(name)]
        baselines = [name for name in settings.recommender if name not in pipelines]
        prompts = parse_prompts(settings.prompt, settings.template)
        self.take_requests(prompts, pipelines)
        self.check_overrides(prompts)
        self.check_recommenders(baselines)
        models = self.settings.models
        if not prompts and (pipelines or models.compared or not (baselines or has_lists)):
            prompts = [default_prompt(self.candidates.kind)]
        others = [name for name in dict.fromkeys(models.compared) if name != models.model_for("recommender")]
        return [
            *([self._stored.contender] if self._stored else []),
            *(Contender("prompt", each, model) for model in ("", *others) for each in prompts),
            *(Contender("recommender", name) for name in baselines),
        ]

    def _measures(self, *, has_lists: bool) -> list[Measure]:
        longest = max((len(each.prompt.text) for each in self._named if each.kind == "prompt"), default=1)
        catalogue, settings = MeasureCatalogue(self, longest), self.settings
        default = _OF_LISTS if has_lists else (*DEFAULT_OBJECTIVES, *["heeding"] * settings.sessions.remarks)
        measures = catalogue.besides(catalogue.chosen(default), [])
        by_round = list(ROUND_MEASURES) if settings.long_run.rounds else []
        measures = catalogue.besides(
            measures, unscored(settings.require, [*(each.name for each in measures), *by_round])
        )
        self._limits = parse_limits(settings.require, [*(each.name for each in measures), *by_round])
        refuse_lone_seed(self._limits, len(self._named))
        return measures

    def _refuse_misfits(self, *, has_lists: bool) -> None:
        settings, rounds = self.settings, self.settings.long_run.rounds
        if has_lists and (self._has_visits or rounds):
            raise InputError(
                "A finished list cannot fill the pages of a visit. Leave out rounds and session objectives."
            )
        if not self._has_visits and ((settings.save_memories and not rounds) or settings.transcripts):
            raise InputError("--save-memories and --transcripts need sessions. Add click_rate to --objectives.")
        if settings.save_memories and len(self._named) > 1:
            raise InputError("--save-memories keeps the memories that one recommender left. Name only one.")
        if rounds and self._stored:
            raise InputError("--against holds no rounds to compare with. Name both recommenders in this run instead.")
        if self._has_visits and (count := self.split.item_count) < settings.sessions.pool:
            self.warnings.append(f"With only {count} items, all recommenders will show much the same ones.")

    async def run(self, context: RunContext) -> SimulateResult:
        settings, named, contenders = self.settings, self._named, [each.contender for each in self._scoring.trials]
        parent, snapshot = None, Snapshot()
        if self._agents:
            parent, snapshot = await self._agents.snapshot(context.run, context.factory, context.progress)
        if self._stored:
            table = await self._stored.score_beside(self._scoring, context, snapshot)
        else:
            table = await self._scoring.run(context, snapshot)
        world = context.ready(
            self._scoring.world, [each.text for each in named if each.kind == "recommender"], snapshot
        )
        groups, attempts = groups_of(self.split, table.users, settings.segment), context.run.journal.attempts()
        others = len(contenders) - 1
        comparisons = others + (self._stored.other_uses(table.values[1 : len(named)]) if self._stored else 0)
        result = SimulateResult(
            notes=self._agents.notes if self._agents else [],
            results=[
                SimulatedPrompt(
                    prompt=contender.text,
                    **self._origin(contender, attempts),
                    control=place >= len(named),
                    same_lists=not self._stored and _same_lists(context.run, table, contenders, place),
                    **compared(table, place, groups, comparisons),
                    coverage=self._coverage(context.run, contender) if self._has_visits else None,
                )
                for place, contender in enumerate(contenders)
            ],
            test_users=len(table.users),
            transcripts=[],
            minimised=table.minimised,
            comparisons=comparisons,
            retrieval=self.retrieval(table.users),
        )
        if len(contenders) > len(named):
            best = int(table.of("ndcg")[: len(named)].mean(axis=1).argmax())
            measures, tail = [each.name for each in table.measures], tail_of(table, comparisons)
            result.no_reranking = no_reranking(table, len(named), range(len(named)), best, measures, tail)
        if self._has_visits:
            audience = Simulator(world, context.factory).audience()
            transcripts = _transcripts(table, named, audience)
            context.run.write_file("transcripts.txt", "\n".join(map(transcript_text, transcripts)))
            result.transcripts = transcripts[: max(_EXAMPLES, settings.transcripts) * len(named)]
            if self._scoring.trials[0].memory:
                visited = _details(context.run, named[0], "shown", "memory").sort("user")
                after, changes = _after_sessions(snapshot, audience, visited)
                result.snapshot = save_snapshot(context.run, "sessions", after, parent, changes)
        rounds = []
        if self._study:
            entries = list(zip(named, result.results, strict=False))
            rounds = await self._study.follow(context, world, entries, OVER_ROUNDS, settings.save_memories)
            result.snapshot = self._study.save(context, parent) if settings.save_memories else None
        if self._limits:
            users = self.split.user_count
            result.gate = gate(table.first(len(named)), self._limits, rounds, users, stored=bool(self._stored))
        return result

    def _origin(self, contender: Contender, attempts: Sequence[Attempt]) -> dict[str, Any]:
        if (stored := self._stored) and contender.kind == "stored":
            return {"kind": stored.kind, "model": stored.model, "stored": True, "serving": stored.serving}
        if contender.kind != "prompt":
            return {"kind": contender.kind}
        model = contender.model or self.settings.models.model_for("recommender")
        charges = (each for each in attempts if each.id.startswith(contender.account))
        return {"kind": contender.kind, "model": model, "serving": Serving.of(charges, self.settings.ranking.shuffles)}

    def _coverage(self, run: Run, contender: Contender) -> float:
        shown = _details(run, contender, "shown")["shown"].explode().struct.field("item")
        return shown.drop_nulls().n_unique() / self.split.item_count


def _details(run: Run, contender: Contender, *columns: str) -> pl.DataFrame:
    return run.scores(*contender.key, "test", columns)


def _same_lists(run: Run, table: ScoreTable, contenders: Sequence[Contender], place: int) -> bool:
    """As the first contender's. The lists are read only if no score tells them apart."""
    if not place or not np.array_equal(table.values[0], table.values[place], equal_nan=True):
        return False
    first, other = (_details(run, contenders[at], "top").sort("user")["top"] for at in (0, place))
    return first.equals(other)


def _transcripts(table: ScoreTable, contenders: Sequence[Contender], audience: Audience) -> list[Transcript]:
    """User by user."""
    return [
        Transcript(recommender=contender.text, user=user, memory=audience.user(user).memory, visits=json.loads(visits))
        for place in range(min(len(table.users), TRANSCRIBED_USERS))
        for contender, frame in zip(contenders, table.frames, strict=False)
        for user, visits in [(frame["user"][place], frame["transcript"][place])]
        if visits
    ]


def _after_sessions(snapshot: Snapshot, audience: Audience, visited: pl.DataFrame) -> tuple[Snapshot, list[Change]]:
    memories, changes = dict(snapshot.memories), []
    visits: defaultdict[int, defaultdict[str, list[list[tuple[str, int]]]]] = defaultdict(lambda: defaultdict(list))
    for user, memory, shown in visited.select("user", "memory", "shown").iter_rows():
        changes += remember(memories, user, audience.user(user).memory, memory, _SESSION)
        for event in shown:
            pages = visits[event["visit"]][user]
            pages += [] if event["position"] else [[]]
            pages[-1].append((event["item"], event["stars"]))
    past = functools.reduce(Past.then, (dict(visits[number]) for number in sorted(visits)), snapshot.past)
    return replace(snapshot, memories=memories, past=past), changes
