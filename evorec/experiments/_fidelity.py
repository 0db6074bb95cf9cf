"""The fidelity command, and the one-line version that evolve prints."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evorec._errors import InputError
from evorec.data._records import Negatives
from evorec.evolution._prompt_rules import DEFAULT_PROMPT
from evorec.experiments._agents import AgentSource
from evorec.experiments._experiment import Experiment, Lab, candidate_count, task_of, test_users
from evorec.experiments._forecast import Calls, agent_calls, rankings
from evorec.experiments._plugins import Plugins
from evorec.experiments._settings import FidelitySettings
from evorec.memory._snapshot import Snapshot
from evorec.metrics._beyond_utility import cand_dif
from evorec.metrics._paired import paired_estimate
from evorec.recommenders._baselines import fit_baseline
from evorec.reports._results import FidelityResult, Scores
from evorec.simulations._evaluation import Evaluator
from evorec.simulations._fidelity import (
    ODDS,
    Agents,
    Agreement,
    Probe,
    Reversed,
    gains,
    ndcg_estimates,
    rank_correlation,
    target_rank,
    taste,
    taste_scores,
    unbeaten_controls,
)
from evorec.simulations._objectives import built_in
from evorec.simulations._stage import Contender, World, collect
from evorec.simulations._training import Ablation

Ranks = dict[str, list[int | None]]

_CONTROLS = {name: Contender("recommender", name) for name in ("popularity", "random")}
_SPREAD = ("random", "popularity", "bm25", "bpr")
_REVERSED = ("popularity", "bpr")
_RETRAINED: tuple[Ablation, ...] = ("no_user_agent", "no_item_agent")
_LLMRANK = "llmrank"
_POSITION_CUT = 5


class Fidelity(Experiment[FidelitySettings]):
    result_type = FidelityResult

    def __init__(self, settings: FidelitySettings, plugins: Plugins, revision: int) -> None:
        super().__init__(settings, plugins, revision)
        split, task = self.split, task_of(settings)
        self._baselines = list(dict.fromkeys([*_SPREAD, *(n for n in settings.recommender if n != _LLMRANK)]))
        self.check_recommenders(self._baselines)
        self._candidates = candidate_count(split, task.model_copy(update={"negatives": "uniform"}))
        self._users = test_users(split, settings, settings.audience)
        self._drawn: list[Negatives] = ["uniform", "matched"]
        self._given = [user for user in self._users if user in split.dataset.given_candidates]
        if settings.negatives == "given" and not self._given:
            raise InputError("--negatives given needs data that fixes the candidates. Leave it out.")
        self._agents = AgentSource(settings, split)
        self.warnings += self._agents.warnings
        self._rankers: dict[str, Agents | Contender] = {
            "agents": Agents(),
            "no_item_memory": Agents(item_memory=False),
            "no_memory": Agents(user_memory=False, item_memory=False),
            **_CONTROLS,
        }
        for name in settings.recommender:
            self._rankers[name] = (
                Contender("prompt", DEFAULT_PROMPT) if name == _LLMRANK else Contender("recommender", name)
            )
        if settings.ablations:
            self._rankers |= {"agents_retrieval": Agents("retrieval"), "agents_history": Agents("history")}

    def calls(self) -> list[Calls]:
        settings, users = self.settings, len(self._users)
        cases = len(self._drawn) * users + len(self._given)
        minds = sum(isinstance(ranker, Agents) for ranker in self._rankers.values())
        calls = [
            *self._agents.calls(),
            agent_calls(
                cases * (minds + settings.ablations * len(_RETRAINED)) + users,
                self._candidates + 8 * settings.ablations,
            ),
            *(agent_calls(2 * len(self._drawn) * users, odds + 1) for odds in ODDS),
            agent_calls(len(self._drawn) * users * (len(self._baselines) + len(_REVERSED)), settings.top_k),
            rankings(
                cases * settings.shuffles * (_LLMRANK in self._rankers),
                settings.history_length + 1,
                self._candidates,
                len(DEFAULT_PROMPT),
            ),
        ]
        return (
            calls + self._agents.calls(self._agents.plan(Snapshot())) * len(_RETRAINED) if settings.ablations else calls
        )

    async def run(self, lab: Lab) -> FidelityResult:
        split, task, users = self.split, task_of(self.settings), self._users
        recommenders = self.recommenders(self._baselines, lab.progress)
        recommenders |= {f"{name}, reversed": Reversed(recommenders[name]) for name in _REVERSED}
        world = World(split, task, (await self._agents.snapshot(lab))[1], recommenders=recommenders)

        samples: dict[Negatives, list[int]] = dict.fromkeys(self._drawn, users)
        if self._given:
            samples["given"] = self._given
        ranks = {kind: await _ranks(lab, world, self._rankers, kind, sample) for kind, sample in samples.items()}
        if self.settings.ablations:
            for its_ranks in ranks.values():
                its_ranks["no_interaction"] = its_ranks["no_memory"]
            for ablation in _RETRAINED:
                ablated = replace(world, snapshot=await self._agents.ablated(lab, ablation))
                for kind, sample in samples.items():
                    ranks[kind] |= await _ranks(lab, ablated, {ablation: Agents()}, kind, sample)
        for kind, its_ranks in ranks.items():
            self.warnings += _warning(its_ranks, f"with {kind} negatives")

        lab.begin("fidelity", "Testing position bias", len(users))
        units = [(user, Probe(Agents(), "uniform", target_first=True)) for user in users]
        first = await collect(lab.executor, world, target_rank, units, lab.progress.advance)
        return FidelityResult(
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
            taste={kind: await self._taste(lab, world, kind) for kind in self._drawn},
            agreement={kind: await self._agreement(lab, world, kind) for kind in self._drawn},
        )

    async def _taste(self, lab: Lab, world: World, negatives: Negatives) -> dict[str, dict[str, Scores]]:
        lab.begin("fidelity", f"Taste test, {negatives}", len(ODDS) * len(self._users))
        scores = {}
        for odds in ODDS:
            units = [(user, (negatives, odds)) for user in self._users]
            scores[f"1:{odds}"] = taste_scores(await collect(lab.executor, world, taste, units, lab.progress.advance))
        return scores

    async def _agreement(self, lab: Lab, world: World, negatives: Negatives) -> Agreement:
        known = built_in(world.split, world.task, 1)
        task = world.task.model_copy(update={"negatives": negatives})
        world = replace(world, task=task, objectives=[known["engagement"], known["accuracy"]])
        lab.begin("fidelity", f"Ordering recommenders, {negatives}", len(world.recommenders) * len(self._users))
        contenders = [Contender("recommender", name) for name in world.recommenders]
        table = await Evaluator(world, lab.executor, lab.run, lab.progress).table(contenders, self._users, negatives)
        return Agreement(
            correlation=rank_correlation(table.values[..., 0], table.values[..., 1]),
            recommenders={name: table.estimates(row) for row, name in enumerate(world.recommenders)},
        )


async def quick_fidelity(lab: Lab, world: World, users: Sequence[int], warnings: list[str]) -> Scores:
    """The agents' NDCG@10 beside the trivial controls, on the candidates that they will judge."""
    world = replace(world, recommenders={name: fit_baseline(name, world.split) for name in _CONTROLS})
    ranks = await _ranks(lab, world, {"agents": Agents(), **_CONTROLS}, world.negatives, users)
    scores = {name: ndcg_estimates(each)["ndcg@10"] for name, each in ranks.items()}
    shown = ", ".join(f"{name} {score}" for name, score in scores.items())
    lab.progress.say(f"Fidelity, as NDCG@10 on {len(users)} search users: {shown}")
    for warning in _warning(ranks, "at foreseeing real choices"):
        lab.progress.say(f"Warning: {warning}")
        warnings.append(warning)
    return scores


async def _ranks(
    lab: Lab, world: World, rankers: Mapping[str, Agents | Contender], negatives: Negatives, users: Sequence[int]
) -> Ranks:
    lab.begin("fidelity", f"Checking the agents, {negatives}", len(rankers) * len(users))
    units = [(user, Probe(ranker, negatives)) for user in users for ranker in rankers.values()]
    found = await collect(lab.executor, world, target_rank, units, lab.progress.advance)
    return {name: found[place :: len(rankers)] for place, name in enumerate(rankers)}


def _warning(ranks: Ranks, where: str) -> list[str]:
    unbeaten = " or ".join(unbeaten_controls(ranks))
    warning = f"The agents are not surely better than {unbeaten} {where}, so trust accuracy over engagement."
    return [warning] if unbeaten else []
