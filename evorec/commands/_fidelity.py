"""The fidelity command, and the one-line version that evolve prints."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from evorec.arrays import Numbers
from evorec.commands._lists import FinishedLists
from evorec.commands._response_check import ResponseCheck, lost_to_controls
from evorec.commands._scoring import Scoring
from evorec.data import Negatives, Split
from evorec.evaluation import (
    ODDS,
    REAL,
    TASTE,
    Agreement,
    MeasuredWorld,
    RealEngagement,
    ResponseScores,
    ScoreTable,
    Trial,
    at_cut,
    built_in,
    real_engagement,
    taste_controls,
    taste_scores,
)
from evorec.memory import Snapshot
from evorec.metrics import cand_dif, rank_correlation
from evorec.prompts import DEFAULT_PROMPT, Prompt
from evorec.recommenders import CandidateSource, candidate_source
from evorec.results import FidelityResult, Scores
from evorec.runtime import REVERSED, AgentSource, Calls, Experiment, Plugins, RunContext, load_split
from evorec.settings import FidelitySettings
from evorec.simulations import Ablation, Contender

_AGENTS = Contender("agents", "agents")
_GIVEN_ORDER = Contender("recommender", "retriever")
_TRIVIAL = ("popularity", "random")
_SPREAD = ("random", "popularity", "bm25", "bpr", "ease", f"popularity{REVERSED}", f"bpr{REVERSED}")
# Prompts from good to bad, for the agents to put in order.
_PROMPTS = (
    DEFAULT_PROMPT,
    "Strongly prefer popular items.",
    "Prefer popular items that match the user's taste.",
    "Strongly prefer niche items from the long tail.",
    "Slightly prefer niche items. Favour the user's latest interests.",
    "Strongly prefer items unlike the user's history.",
    "Prefer moderately popular items. Keep the list diverse.",
    "Favour keywords from the user's history. Slightly favour well-known hits.",
)
_CUTS = (1, 5, 10)
_POSITION_CUT = 5
_SAMPLED: tuple[Negatives, ...] = ("uniform", "matched")
_LLMRANK = "llmrank"


class Retraining(NamedTuple):
    """The step that trains agents anew, on other data or with one part of AgentCF left out."""

    agents: AgentSource
    split: Split
    ablation: Ablation | None = None

    def calls(self) -> list[Calls]:
        return self.agents.calls(self.split)

    async def run(self, context: RunContext) -> Snapshot:
        return await self.agents.afresh(context.factory, context.progress, split=self.split, ablation=self.ablation)


class Fidelity(Experiment[FidelitySettings]):
    result_type = FidelityResult

    def __init__(self, settings: FidelitySettings, plugins: Plugins) -> None:
        super().__init__(settings, plugins)
        named = [name for name in settings.recommender if name != _LLMRANK]
        self.check_recommenders(named)
        self._spread = _baselines([*_SPREAD, *named])
        self._agents = self.planned(AgentSource(settings, settings.training, self.split))
        self.warnings += self._agents.warnings
        world = MeasuredWorld(self.candidates, settings.ranking).during("fidelity")
        self._users = users = world.test_users(settings.audience)
        worlds = {world.candidates.kind: world}
        for kind in (kind for kind in _SAMPLED if kind not in worlds):
            worlds[kind] = replace(world, candidates=candidate_source(self.split, world.task.changed(negatives=kind)))

        variants = ["no_item_memory", "no_memory", *(["agents_retrieval", "agents_history"] * settings.ablations)]
        self._rankers = {each.text: each for each in (_AGENTS, *(Contender("agents", name) for name in variants))}
        self._rankers |= {each.text: each for each in _baselines(["ease", *_TRIVIAL, *named])}
        if _LLMRANK in settings.recommender:
            self._rankers[_LLMRANK] = Contender("prompt", Prompt(DEFAULT_PROMPT))
        self._ranks = {kind: self.planned(ranking_step(its, self._rankers, users)) for kind, its in worlds.items()}
        self._ablations = {
            name: (
                self.planned(Retraining(self._agents, self.split, name)),
                {
                    kind: self.planned(ranking_step(its, {name: Contender("agents", name)}, users))
                    for kind, its in worlds.items()
                },
            )
            for name in (get_args(Ablation) if settings.ablations else ())
        }
        first = [Trial(_AGENTS, "uniform, target first", target_at=0)]
        self._position = self.planned(replace(self._ranks["uniform"], task="Testing position bias", trials=first))
        self._taste = {
            (kind, odds): [
                self.planned(_taste_step(worlds[kind], odds, judge, users)) for judge in ("agents", "no_memory")
            ]
            for kind in _SAMPLED
            for odds in ODDS
        }
        self._agreement = {kind: self.planned(self._agreement_step(its)) for kind, its in worlds.items()}
        self._plan_responses(world)

    def _agreement_step(self, world: MeasuredWorld) -> Scoring:
        known, kind = built_in(world.candidates), world.candidates.kind
        trials = [Trial(each, f"{kind}, agreement") for each in self._spread]
        world = replace(world, measures=[known["engagement"], known["accuracy"]])
        return Scoring(f"Ordering recommenders, {kind}", world, trials, self._users)

    def _plan_responses(self, world: MeasuredWorld) -> None:
        settings, free = self.settings, self.settings.models.is_free("agent")
        self._check = self._second_audience = self._known = self._finished = None
        if settings.responses is not None:
            self.read_held_out(settings.responses)
        if settings.lists is not None:
            lists = FinishedLists.read(self, settings.lists, self.held_out)
            world_of_lists = replace(
                world, measures=[REAL, built_in(world.candidates)["engagement"]], lists=lists.by_name
            )
            trials = [Trial(each, "lists") for each in lists.contenders]
            self._finished = self.planned(Scoring("Judging the lists", world_of_lists, trials, lists.users(self)))
        if (held_out := self.held_out) is None:
            split = self.split
            if split.responses and not split.dataset.is_window:
                if settings.training.agents and not free:
                    self.notes.append("To check the given agents on responses that they have not met, add --responses.")
                    return
                self.notes.append("To be checked on a window of responses, a second audience is trained without them.")
                split = load_split(settings.dataset.changed(hold_out="window"), self.plugins)
                self._second_audience = self.planned(Retraining(self._agents, split))
                candidates = CandidateSource(split, "given", world.task.candidates, world.task.top_k)
                world = replace(world, candidates=candidates)
            log = split.dataset.responses
            if not (log and split.responses and (held_out := log.held_out(split.responses))):
                return
        users = world.split.test if settings.audience == "test" else world.split.everyone
        self._check = self.planned(ResponseCheck(world, held_out, users, free))
        # Prompts are put in order only where that is free; llmrank asks for the seed's at any price.
        prompts = _PROMPTS if settings.models.is_free("recommender") else _PROMPTS[: _LLMRANK in self._rankers]
        contenders = [*(Contender("prompt", Prompt(each)) for each in prompts), *self._spread]
        known = self._check.rankings(contenders, "known responses", judged=True)
        self._known = self.planned(known) if len(known.users) > 1 and not self._finished else None

    async def run(self, context: RunContext) -> FidelityResult:
        _, snapshot = await self._agents.snapshot(context.run, context.factory, context.progress)
        ranks = {kind: await ranks_of(step, context, snapshot) for kind, step in self._ranks.items()}
        for retraining, steps in self._ablations.values():
            ablated = await retraining.run(context)
            for kind, step in steps.items():
                ranks[kind] |= await ranks_of(step, context, ablated) | {"no_interaction": ranks[kind]["no_memory"]}
        leads = {kind: _leads(tables) for kind, tables in ranks.items()}
        for kind, its in leads.items():
            self.warnings += _warning(its, f"with {kind} candidates")
        hits = (
            ranks["uniform"]["agents"].beside(await self._position.run(context, snapshot)).of(f"ndcg@{_POSITION_CUT}")
        )
        responses, real = await self._against_responses(context, snapshot)
        return FidelityResult(
            notes=self._agents.notes,
            responses=responses,
            real_engagement=real,
            users=len(self._users),
            ranking={kind: {name: each.estimates(0) for name, each in by.items()} for kind, by in ranks.items()},
            advantage=leads,
            position_bias=cand_dif(hits[0] > 0, hits[1] > 0),
            taste={
                kind: {f"1:{odds}": await _tasted(self._taste[kind, odds], context, snapshot) for odds in ODDS}
                for kind in _SAMPLED
            },
            agreement={kind: await _agreed(step, context, snapshot) for kind, step in self._agreement.items()},
        )

    async def _against_responses(
        self, context: RunContext, snapshot: Snapshot
    ) -> tuple[dict[str, ResponseScores] | None, RealEngagement | None]:
        checked = await self._second_audience.run(context) if self._second_audience else snapshot
        scores = await self._check.run(context, checked) if self._check else None
        self.warnings += lost_to_controls(scores)
        if not (step := self._finished or self._known):
            return scores, None
        table = await step.run(context, snapshot if self._finished else checked)
        return scores, real_engagement(table, [each.contender.text for each in step.trials])


def ranking_step(world: MeasuredWorld, rankers: Mapping[str, Contender], users: Numbers) -> Scoring:
    """Where the candidates come in an order, that is a control too."""
    source, contenders = world.candidates, list(rankers.values())
    contenders += [_GIVEN_ORDER] * (source.kind not in _SAMPLED and _GIVEN_ORDER not in contenders)
    world = replace(world.during("fidelity"), measures=[at_cut(built_in(source)["ndcg"], k) for k in _CUTS])
    return Scoring(
        f"Checking the agents, {source.kind}", world, [Trial(each, source.kind) for each in contenders], users
    )


def quick_step(world: MeasuredWorld, users: Numbers) -> Scoring:
    return ranking_step(world, {each.text: each for each in (_AGENTS, *_baselines(["ease", *_TRIVIAL]))}, users)


async def quick_fidelity(step: Scoring, context: RunContext, snapshot: Snapshot, warnings: list[str]) -> Scores:
    """The agents' NDCG@10 beside the controls, on the candidates that they will judge."""
    tables = await ranks_of(step, context, snapshot)
    scores = {name: each.estimates(0)["ndcg@10"] for name, each in tables.items()}
    shown = ", ".join(f"{name} {score.mean:.3f}" for name, score in scores.items())
    context.progress.say(f"Fidelity, as NDCG@10 on {len(step.users)} search users: {shown}")
    warnings += _warning(_leads(tables), "at predicting real choices")
    return scores


async def ranks_of(step: Scoring, context: RunContext, snapshot: Snapshot) -> dict[str, ScoreTable]:
    """A table for each ranker."""
    table = await step.run(context, snapshot)
    names = (_LLMRANK if each.contender.kind == "prompt" else each.contender.text for each in step.trials)
    return {name: replace(table, values=table.values[[row]], frames=()) for row, name in enumerate(names)}


def _baselines(names: Iterable[str]) -> list[Contender]:
    return [Contender("recommender", name) for name in dict.fromkeys(names)]


def _leads(tables: Mapping[str, ScoreTable]) -> Scores:
    """The agents' paired lead in NDCG@10 over each other ranker."""
    others = {name: each for name, each in tables.items() if name != "agents"}
    return {name: tables["agents"].beside(each).differences(0, 1)["ndcg@10"] for name, each in others.items()}


def _warning(leads: Scores, where: str) -> list[str]:
    unbeaten = " or ".join(name for name in _TRIVIAL[::-1] if leads[name].low <= 0)
    warning = f"The agents are not significantly better than {unbeaten} {where}, so trust accuracy over engagement."
    return [warning] if unbeaten else []


def _taste_step(world: MeasuredWorld, odds: int, judge: str, users: Numbers) -> Scoring:
    source = replace(world.candidates, width=odds + 1, top=odds + 1)
    trial = Trial(_GIVEN_ORDER, f"{source.kind}, taste at 1:{odds}, {judge}", judge=judge)
    world = replace(world, candidates=source, measures=TASTE)
    return Scoring(f"Taste test at 1:{odds}, {source.kind}", world, [trial], users)


async def _tasted(steps: Sequence[Scoring], context: RunContext, snapshot: Snapshot) -> dict[str, Scores]:
    source = steps[0].world.candidates
    counts = {step.trials[0].judge: (await step.run(context, snapshot)).values[0] for step in steps}
    counts |= taste_controls(source.cases(steps[0].users))
    return {judge: taste_scores(each, source.width - 1) for judge, each in counts.items()}


async def _agreed(step: Scoring, context: RunContext, snapshot: Snapshot) -> Agreement:
    table = await step.run(context, snapshot)
    return Agreement(
        correlation=rank_correlation(table.of("engagement"), table.of("accuracy")),
        recommenders={each.contender.text: table.estimates(row) for row, each in enumerate(step.trials)},
    )
