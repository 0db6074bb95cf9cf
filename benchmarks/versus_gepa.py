"""evorec beside GEPA (`pip install gepa`), with one problem, proposer and budget.

Both use the embedded recommender and its mutation with feedback. GEPA gets every user's score on
each objective, its hybrid frontier, and the product of the objectives as its scalar. Its front is
the ten of its candidates with the most hypervolume on its own validation users.
"""

import argparse
import asyncio
import itertools
import math
from pathlib import Path
from typing import Any

import gepa
import numpy as np

from benchmarks._shared import paired
from benchmarks.search import BUDGET, Embedded, arms
from evorec.commands._bench import INSTANCES
from evorec.data import Split
from evorec.evolution import Feedback
from evorec.keyed import keyed_rng
from evorec.metrics import best_subset, hypervolume, mean_estimate
from evorec.models import Gateway, UsageTag
from evorec.progress import Progress
from evorec.prompts import DEFAULT_PROMPT, Prompt
from evorec.runs import Journal, Run
from evorec.runtime import LocalExecutor, ModelFactory, Plugins
from evorec.settings import ModelSettings, RankingSettings, SessionSettings
from evorec.simulations import Contender, Evaluator, PromptProblem, World, built_in


class Adapter:
    def __init__(self, split: Split, names: tuple[str, ...]) -> None:
        known, factory = (
            built_in(split, SessionSettings(), 1),
            ModelFactory(Gateway(ModelSettings(), Journal()), split.seed, Plugins()),
        )
        self.objectives = [known[name] for name in names]
        self.evaluator = Evaluator(
            World(split, RankingSettings(), objectives=self.objectives), LocalExecutor(factory, 1), Run(), Progress()
        )
        self._problem = PromptProblem({"search": self.evaluator}, self.objectives)
        self._variation = factory.variation(
            DEFAULT_PROMPT, {each.name: each.aim for each in self.objectives}, 1200, UsageTag()
        )
        self._names, self._draws = names, (f"{split.seed}.{n}" for n in itertools.count())

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        seen = asyncio.run(self._problem.evaluate([(Prompt(candidate["prompt"]), user) for user in batch], "search"))
        by_name = [dict(zip(self._names, each.signals, strict=True)) for each in seen]
        return gepa.EvaluationBatch(by_name, [math.prod(each.signals) for each in seen], by_name, by_name)

    def make_reflective_dataset(self, candidate: dict[str, str], batch: Any, components: list[str]) -> dict[str, Any]:
        return {"prompt": batch.trajectories}

    def propose_new_texts(
        self, candidate: dict[str, str], traces: dict[str, Any], components: list[str]
    ) -> dict[str, str]:
        draw, parent = next(self._draws), candidate["prompt"]
        feedback = Feedback(traces["prompt"][0], str(keyed_rng("push", draw).choice(self._names)))
        return {"prompt": asyncio.run(self._variation.child((parent, parent), feedback, draw))}


class Silent:
    def log(self, message: str) -> None:
        pass


def gepa_hypervolume(split: Split, names: tuple[str, ...], validation: int) -> float:
    adapter = Adapter(split, names)
    result = gepa.optimize(
        {"prompt": DEFAULT_PROMPT},
        trainset=list(range(validation, len(split.search))),
        valset=list(range(validation)),
        adapter=adapter,
        frontier_type="hybrid",
        max_metric_calls=BUDGET,
        seed=split.seed,
        logger=Silent(),
    )
    chosen = best_subset([[scores[name] for name in names] for scores in result.val_aggregate_subscores], 10)
    front = [Contender("prompt", Prompt(result.candidates[index]["prompt"])) for index in chosen]
    table = asyncio.run(adapter.evaluator.table(front, split.test[:200].tolist(), "test"))
    return hypervolume(np.mean(table.values, axis=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rsbench", type=Path)
    parser.add_argument("--validation", type=int, default=30, help="users in GEPA's validation set")
    arguments = parser.parse_args()
    movie = Embedded(arguments.rsbench / "movie")
    for instance in (1, 7):
        ours = [asyncio.run(movie.hypervolume(instance, *arms("nsga2")["robust"], seed)) for seed in range(10)]
        theirs = [
            gepa_hypervolume(Split(movie.dataset, seed), INSTANCES[instance][1], arguments.validation)
            for seed in range(10)
        ]
        print(
            f"instance {instance}: evorec {mean_estimate(ours)}, GEPA {mean_estimate(theirs)}, "
            f"gain {paired(ours, theirs)}",
            flush=True,
        )
