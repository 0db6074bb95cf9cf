"""How well the agents predict what users really chose, beside controls that know less."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pydantic import BaseModel

from evorec.arrays import Marks, Values
from evorec.data import Cases, Queries, compacted
from evorec.evaluation._built_in import reactions
from evorec.evaluation._measure import Measure
from evorec.evaluation._outcomes import Outcomes
from evorec.keyed import keyed_draws, stable_hash
from evorec.metrics import Estimate, mean_estimate
from evorec.recommenders import AnyRecommender, Rankings, rank_all

ODDS = (1, 3, 9)  # other items for each true one in the taste test
_THRESHOLDS = 201  # that the popularity control may try


class Agreement(BaseModel):
    """Whether engagement orders recommenders as logged accuracy does. The correlation is Spearman's."""

    correlation: Estimate | None
    recommenders: dict[str, dict[str, Estimate]]


def at_cut(measure: Measure, k: int) -> Measure:
    """Whatever the run's own K is."""
    return replace(measure, name=f"{measure.name}@{k}", values=partial(_at_cut, measure, k), signal=None)


def _at_cut(measure: Measure, k: int, outcomes: Outcomes) -> Values:
    return measure.values(replace(outcomes, k=np.full(len(outcomes.k), k)))


def _accepted(outcomes: Outcomes, *, true: bool) -> Values:
    """An agent takes an item for its user's own if that is likelier than not, or than for the list's average item."""
    chances, is_true = reactions(outcomes).appeal, outcomes.in_top(outcomes.cases.gains) > 0
    accepted = (chances >= 0.5) | (chances > chances.mean(axis=1, keepdims=True) + 1e-12)
    return np.asarray((accepted & (is_true == true)).sum(axis=1))


# Agent4Rec's taste test: which of these items is mine?
TASTE = [
    Measure(name, partial(_accepted, true=true), bounds=(0, max(ODDS)), needs=["response"])
    for name, true in (("true_accepted", True), ("others_accepted", False))
]


def taste_controls(cases: Cases) -> dict[str, Values]:
    """The `TASTE` measures of chance, and of popularity, which is flattered by the best threshold in hindsight."""
    queries, truth = cases.queries, cases.gains > 0
    split, popularity = queries.split, queries.popularity
    levels = np.unique(np.quantile(popularity, np.linspace(0, 1, _THRESHOLDS)))
    best = max(levels, key=lambda level: (popularity[truth] >= level).mean() - (popularity[~truth] >= level).mean())
    keys = split.user_keys[queries.users, None], split.item_keys[queries.candidates]

    def counts(accepted: Marks) -> Values:
        return np.column_stack([(accepted & side).sum(axis=1) for side in (truth, ~truth)]).astype(float)

    coins = keyed_draws(stable_hash(split.seed, "taste"), *keys) < 0.5
    return {"random": counts(coins), "popularity": counts(popularity >= best)}


def taste_scores(counts: Values, odds: int) -> dict[str, Estimate]:
    recall, false = counts.T
    per_user = {
        "accuracy": (recall + odds - false) / (1 + odds),
        "balanced_accuracy": (recall + 1 - false / odds) / 2,
        "recall": recall,
        "f1": 2 * recall / (1 + recall + false),
    }
    return {name: mean_estimate(values, (0, 1)) for name, values in per_user.items()}


@dataclass(frozen=True)
class Reversed:
    """A recommender's worst guesses first, to widen the spread that the agents must order."""

    recommender: AnyRecommender

    async def rank_batch(self, queries: Queries) -> Rankings:
        found = await rank_all(self.recommender, replace(queries, top=None))
        return found._replace(order=compacted(found.order[:, ::-1], found.order.shape[1]))
