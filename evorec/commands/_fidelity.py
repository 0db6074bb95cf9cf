"""The fidelity command, and the one-line version that evolve prints."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evorec.agents import OWNED_ITEMS
from evorec.data import Negatives, Split, hold_out_latest
from evorec.errors import InputError
from evorec.metrics import cand_dif, paired_estimate, rank_correlation
from evorec.progress import Progress
from evorec.prompts import DEFAULT_PROMPT, Prompt
from evorec.recommenders import Recommender, fit_baseline
from evorec.results import FidelityResult, Scores
from evorec.runtime import (
    AgentSource,
    Calls,
    Experiment,
    Plugins,
    ResponseCheck,
    RunContext,
    agent_calls,
    lost_to_controls,
    rankings,
)
from evorec.settings import FidelitySettings
from evorec.simulations import (
    MOST_CONTROLS,
    ODDS,
    Ablation,
    Agents,
    Agreement,
    Contender,
    RankingProbe,
    RealEngagement,
    ResponseScores,
    Reversed,
    World,
    built_in,
    gains,
    ndcg_estimates,
    target_rank,
    taste,
    taste_scores,
    unbeaten_controls,
)

Ranks = dict[str, list[int | None]]

_CONTROLS = {name: Contender("recommender", name) for name in ("popularity", "random")}
_EASE = {"ease": Contender("recommender", "ease")}
_SPREAD = ("random", "popularity", "bm25", "bpr", "ease")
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
_HELD_OUT_SHARE = 0.2
_REVERSED = ("popularity", "bpr")
_RETRAINED: tuple[Ablation, ...] = ("no_user_agent", "no_item_agent")
_LLMRANK = "llmrank"
_POSITION_CUT = 5


class Fidelity(Experiment[FidelitySettings]):
    result_type = FidelityResult

    def __init__(self, settings: FidelitySettings, plugins: Plugins) -> None:
        super().__init__(settings, plugins)
        split, task = self.split, settings.ranking
        self._baselines = list(dict.fromkeys([*_SPREAD, *(n for n in settings.recommender if n != _LLMRANK)]))
        self.check_recommenders(self._baselines)
        self._candidates = World(split, task.changed(negatives="uniform")).candidate_count()
        self._users = World(split, task).test_users(settings.audience)
        self._drawn: list[Negatives] = ["uniform", "matched"]
        self._given = [user for user in self._users if user in split.dataset.given_candidates]
        if task.negatives == "given" and not self._given:
            raise InputError("--negatives given needs data that fixes the candidates. Leave it out.")
        self._agents = AgentSource(settings, settings.training, split)
        self.warnings += self._agents.warnings
        self._rankers: dict[str, Agents | Contender] = {
            "agents": Agents(),
            "no_item_memory": Agents(item_memory=False),
            "no_memory": Agents(user_memory=False, item_memory=False),
            **_EASE,
            **_CONTROLS,
        }
        for name in settings.recommender:
            self._rankers[name] = (
                Contender("prompt", Prompt(DEFAULT_PROMPT)) if name == _LLMRANK else Contender("recommender", name)
            )
        if settings.ablations:
            self._rankers |= {"agents_retrieval": Agents("retrieval"), "agents_history": Agents("history")}
        self._check = self._response_check()
        # Prompts are put in order only where that is free; llmrank asks for the seed's at any price.
        self._prompts = _PROMPTS if settings.models.is_free("recommender") else _PROMPTS[: _LLMRANK in self._rankers]

    def _response_check(self) -> ResponseCheck | None:
        settings, split, free = self.settings, self.split, self.settings.models.is_free("agent")
        if settings.responses is not None:
            held_out = self.read_held_out(settings.responses)
        elif split.responses is None:
            return None
        elif settings.training.agents and not free:
            self.notes.append(
                "The given agents have learned from every response. To check them on others, add --responses."
            )
            return None
        else:
            split, held_out = hold_out_latest(split, _HELD_OUT_SHARE)
            if not split.user_count or not len(held_out):
                return None
            self.notes.append(
                "To be checked on each user's latest responses, a second audience is trained without them."
            )
        users = (split.test if settings.audience == "test" else split.everyone).tolist()
        return ResponseCheck(
            World(split, settings.ranking), held_out, users, free=free, everyone=settings.audience == "all"
        )

    def calls(self) -> list[Calls]:
        task, ablations, users = self.settings.ranking, self.settings.ablations, len(self._users)
        cases = len(self._drawn) * users + len(self._given)
        retrained = len(_RETRAINED) if ablations else 0
        variants = retrained + sum(isinstance(ranker, Agents) for ranker in self._rankers.values())
        calls = [
            *self._agents.calls(),
            agent_calls(cases * variants + users, self._candidates + (OWNED_ITEMS if ablations else 0)),
            *(agent_calls(2 * len(self._drawn) * users, odds + 1) for odds in ODDS),
            agent_calls(len(self._drawn) * users * (len(self._baselines) + len(_REVERSED)), task.top_k),
        ]
        if check := self._check:
            lists = len(check.lists)
            contenders = len(self._prompts) + len(self._baselines) + len(_REVERSED) + MOST_CONTROLS
            calls += [check.calls(), agent_calls(lists * contenders, task.top_k)]
            cases += lists
            if check.world.split is not self.split:
                calls += self._agents.calls(check.world.split)
        if _LLMRANK in self._rankers:
            calls.append(
                rankings(cases * task.shuffles, task.history_length + 1, self._candidates, len(DEFAULT_PROMPT))
            )
        return calls + self._agents.calls(self.split) * retrained if ablations else calls

    async def run(self, context: RunContext) -> FidelityResult:
        split, task, users = self.split, self.settings.ranking, self._users
        recommenders = self._spread(split, context.progress)
        _, snapshot = await self._agents.snapshot(context.run, context.factory, context.progress)
        world = World(split, task, snapshot=snapshot, recommenders=recommenders).during("fidelity")

        samples: dict[Negatives, list[int]] = dict.fromkeys(self._drawn, users)
        if self._given:
            samples["given"] = self._given
        ranks = {kind: await _ranks(context, world, self._rankers, kind, sample) for kind, sample in samples.items()}
        if self.settings.ablations:
            for its_ranks in ranks.values():
                its_ranks["no_interaction"] = its_ranks["no_memory"]
            for ablation in _RETRAINED:
                ablated = replace(
                    world, snapshot=await self._agents.afresh(context.factory, context.progress, ablation=ablation)
                )
                for kind, sample in samples.items():
                    ranks[kind] |= await _ranks(context, ablated, {ablation: Agents()}, kind, sample)
        for kind, its_ranks in ranks.items():
            self.warnings += _warning(its_ranks, f"with {kind} negatives")

        units = [(user, RankingProbe(Agents(), "uniform", target_first=True)) for user in users]
        first = await context.collect("Testing position bias", world, target_rank, units)
        responses, real = await self._against_responses(context, world)
        return FidelityResult(
            notes=self._agents.notes,
            responses=responses,
            real_engagement=real,
            users=len(users),
            ranking={kind: {name: ndcg_estimates(each) for name, each in by.items()} for kind, by in ranks.items()},
            advantage={
                kind: {
                    name: paired_estimate(gains(by["agents"], 10), gains(by[name], 10), (0, 1))
                    for name in by
                    if name != "agents"
                }
                for kind, by in ranks.items()
            },
            position_bias=cand_dif(
                gains(ranks["uniform"]["agents"], _POSITION_CUT) > 0, gains(first, _POSITION_CUT) > 0
            ),
            taste={kind: await self._taste(context, world, kind) for kind in self._drawn},
            agreement={kind: await self._agreement(context, world, kind) for kind in self._drawn},
        )

    def _spread(self, split: Split, progress: Progress) -> dict[str, Recommender]:
        recommenders = self.recommenders(self._baselines, progress, split)
        return recommenders | {f"{name}, reversed": Reversed(recommenders[name]) for name in _REVERSED}

    async def _against_responses(
        self, context: RunContext, world: World
    ) -> tuple[dict[str, ResponseScores] | None, RealEngagement | None]:
        if (check := self._check) is None:
            return None, None
        snapshot, recommenders = world.snapshot, world.recommenders
        if (split := check.world.split) is not self.split:
            snapshot = await self._agents.afresh(context.factory, context.progress, split=split)
            recommenders = self._spread(split, context.progress)
        scores = await check.scores(context, snapshot)
        self.warnings += lost_to_controls(scores)
        return scores, await check.engagement(context, snapshot, [*map(Prompt, self._prompts)], recommenders)

    async def _taste(self, context: RunContext, world: World, negatives: Negatives) -> dict[str, dict[str, Scores]]:
        # The question is which item the user chose, and not whether they would like each if they tried it.
        choosing = {name: value for name, value in world.snapshot.calibration.items() if name != "curve"}
        world = replace(world, snapshot=replace(world.snapshot, calibration=choosing))
        scores = {}
        for odds in ODDS:
            units = [(user, (negatives, odds)) for user in self._users]
            scores[f"1:{odds}"] = taste_scores(
                await context.collect(f"Taste test at 1:{odds}, {negatives}", world, taste, units)
            )
        return scores

    async def _agreement(self, context: RunContext, world: World, negatives: Negatives) -> Agreement:
        known = built_in(world.split, world.sessions, 1)
        task = world.task.changed(negatives=negatives)
        world = replace(world, task=task, objectives=[known["engagement"], known["accuracy"]])
        context.progress.start(f"Ordering recommenders, {negatives}", len(world.recommenders) * len(self._users))
        contenders = [Contender("recommender", name) for name in world.recommenders]
        table = await context.evaluator(world).table(contenders, self._users, negatives)
        return Agreement(
            correlation=rank_correlation(table.values[..., 0], table.values[..., 1]),
            recommenders={name: table.estimates(row) for row, name in enumerate(world.recommenders)},
        )


async def quick_fidelity(context: RunContext, world: World, users: Sequence[int], warnings: list[str]) -> Scores:
    """The agents' NDCG@10 beside EASE and the trivial controls, on the candidates that they will judge."""
    world = replace(
        world.during("fidelity"), recommenders={name: fit_baseline(name, world.split) for name in _EASE | _CONTROLS}
    )
    ranks = await _ranks(context, world, {"agents": Agents(), **_EASE, **_CONTROLS}, world.negatives, users)
    scores = {name: ndcg_estimates(each)["ndcg@10"] for name, each in ranks.items()}
    shown = ", ".join(f"{name} {score}" for name, score in scores.items())
    context.progress.say(f"Fidelity, as NDCG@10 on {len(users)} search users: {shown}")
    for warning in _warning(ranks, "at foreseeing real choices"):
        context.progress.say(f"Warning: {warning}")
        warnings.append(warning)
    return scores


async def _ranks(
    context: RunContext,
    world: World,
    rankers: Mapping[str, Agents | Contender],
    negatives: Negatives,
    users: Sequence[int],
) -> Ranks:
    units = [(user, RankingProbe(ranker, negatives)) for user in users for ranker in rankers.values()]
    found = await context.collect(f"Checking the agents, {negatives}", world, target_rank, units)
    return {name: found[place :: len(rankers)] for place, name in enumerate(rankers)}


def _warning(ranks: Ranks, where: str) -> list[str]:
    unbeaten = " or ".join(unbeaten_controls(ranks))
    warning = f"The agents are not surely better than {unbeaten} {where}, so trust accuracy over engagement."
    return [warning] if unbeaten else []
