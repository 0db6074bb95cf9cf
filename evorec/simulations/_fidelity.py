"""How well the agents foresee what users really did next, beside controls that know less."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from evorec.agents import RankingStrategy
from evorec.data import Case, Negatives, Queries, Query
from evorec.keyed import keyed_uniform
from evorec.metrics import Estimate, mean_estimate, ndcg, paired_estimate
from evorec.models import Ranking
from evorec.recommenders import Recommender, ranked
from evorec.simulations._simulator import Simulator
from evorec.simulations._trial import moved, respond
from evorec.simulations._world import Contender

CUTS = (1, 5, 10)
ODDS = (1, 3, 9)  # other items for each true one in the taste test
_THRESHOLDS = 201  # that the popularity control may try


class Agents(NamedTuple):
    """One way for the agents to rank: a strategy, with or without what each side has learned."""

    strategy: RankingStrategy = "basic"
    user_memory: bool = True
    item_memory: bool = True


class RankingProbe(NamedTuple):
    ranker: Agents | Contender
    negatives: Negatives
    target_first: bool = False


async def target_rank(simulator: Simulator, user: int, probe: RankingProbe) -> int | None:
    """Where the ranker puts the user's next item, counted from 0; None if it leaves it out."""
    case = simulator.case(user, probe.negatives)
    case = moved(case, 0) if probe.target_first else case
    if isinstance(probe.ranker, Contender):
        ranking = await ranked(simulator.recommender(probe.ranker), case.query)
    else:
        audience = simulator.audience(user_memory=probe.ranker.user_memory, item_memory=probe.ranker.item_memory)
        numbers = np.array([[audience.split.item_numbers[item.id] for item in case.query.candidates]])
        order = await audience.rank(Queries(audience.split, np.array([user]), numbers), probe.ranker.strategy)
        ranking = Ranking(tuple(order[0].tolist()))
    return ranking.order.index(case.target) if case.target in ranking.order else None


def gains(ranks: Sequence[int | None], k: int) -> NDArray[np.float64]:
    """Each user's NDCG at k."""
    return np.array([0.0 if rank is None else ndcg(range(k), rank, k) for rank in ranks])


def ndcg_estimates(ranks: Sequence[int | None]) -> dict[str, Estimate]:
    return {f"ndcg@{k}": mean_estimate(gains(ranks, k), (0, 1)) for k in CUTS}


class Tasting(NamedTuple):
    """One user's taste test: the true item's place, and what each judge knows of every item."""

    target: int
    accepted: dict[str, list[bool]]
    popularity: list[int]


async def taste(simulator: Simulator, user: int, test: tuple[Negatives, int]) -> Tasting:
    """Agent4Rec's test: which of these items is mine?"""
    negatives, odds = test
    split = simulator.world.split
    case: Case = split.case(user, negatives, odds + 1)
    items = case.query.candidates
    accepted = {"random": [keyed_uniform(split.seed, "taste", case.query.user, item.id) < 0.5 for item in items]}
    for judge, trained in (("agents", True), ("no_memory", False)):
        response = await respond(simulator.audience(user_memory=trained, item_memory=trained), case.query.user, items)
        accepted[judge] = [place in response.ratings for place in range(len(items))]
    return Tasting(case.target, accepted, [item.popularity for item in items])


def taste_scores(tastings: Sequence[Tasting]) -> dict[str, dict[str, Estimate]]:
    """By judge. The popularity control is flattered: it gets the best threshold in hindsight."""
    truth = np.array([np.arange(len(each.popularity)) == each.target for each in tastings])
    popularity = np.array([each.popularity for each in tastings])
    levels = np.unique(np.quantile(popularity, np.linspace(0, 1, _THRESHOLDS)))
    threshold = max(
        levels, key=lambda level: (popularity[truth] >= level).mean() - (popularity[~truth] >= level).mean()
    )
    answers = {judge: np.array([each.accepted[judge] for each in tastings]) for judge in tastings[0].accepted}
    scores = {}
    for judge, accepted in (answers | {"popularity": popularity >= threshold}).items():
        recall = accepted[truth].astype(float)
        specificity = (~accepted & ~truth).sum(axis=1) / (truth.shape[1] - 1)
        per_user = {
            "accuracy": (accepted == truth).mean(axis=1),
            "balanced_accuracy": (recall + specificity) / 2,
            "recall": recall,
            "f1": 2 * recall / (1 + accepted.sum(axis=1)),
        }
        scores[judge] = {name: mean_estimate(values, (0, 1)) for name, values in per_user.items()}
    return scores


@dataclass(frozen=True)
class Reversed:
    """A recommender's worst guesses first, to widen the spread that the agents must order."""

    recommender: Recommender

    async def rank(self, query: Query) -> list[int]:
        return list((await ranked(self.recommender, replace(query, top=None))).order[::-1])


class Agreement(BaseModel):
    """Whether engagement orders recommenders as logged accuracy does. The correlation is Spearman's."""

    correlation: Estimate | None
    recommenders: dict[str, dict[str, Estimate]]


def unbeaten_controls(ranks: Mapping[str, Sequence[int | None]]) -> list[str]:
    """The trivial controls over which the agents' paired gain in NDCG@10 might be nothing."""
    agents = gains(ranks["agents"], 10)
    controls = ("random", "popularity")
    return [name for name in controls if paired_estimate(agents, gains(ranks[name], 10), (0, 1)).low <= 0]
