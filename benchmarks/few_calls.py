"""What 300 calls reach on Movie with three objectives, beside the paper's protocol and CAPO.

Every ranking is a call, and so is every draw of the operator, even one that is turned away. CAPO (`pip install
promptolution`) races on the product of the objectives. It gets the same proposer, and no examples, which the embedded
model cannot read. Its front is the population after its last step within the calls.
"""

import argparse
import asyncio
import itertools
import math
import random
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from promptolution.llms.base_llm import BaseLLM
from promptolution.optimizers.capo import CAPO
from promptolution.predictors.base_predictor import BasePredictor
from promptolution.tasks.base_task import BaseTask
from promptolution.utils.callbacks import BaseCallback

from benchmarks._shared import paired
from benchmarks.search import BUDGET, Embedded
from evorec.data import Split
from evorec.evolution import PROTOCOLS, Feedback, Method
from evorec.keyed import keyed_rng
from evorec.metrics import hypervolume, mean_estimate
from evorec.models import Gateway, UsageTag
from evorec.progress import Progress
from evorec.prompts import DEFAULT_PROMPT, Prompt
from evorec.runs import Journal, Run
from evorec.runtime import LocalExecutor, ModelFactory, Plugins, make_search
from evorec.settings import ModelSettings, SearchSettings, SessionSettings
from evorec.simulations import Contender, Evaluator, PromptProblem, World, built_in

NAMES = ("accuracy", "diversity", "fairness")
CALLS = 300
FEW = SearchSettings(budget=260)


class Movie:
    def __init__(self, split: Split) -> None:
        known = built_in(split, SessionSettings(), 1)
        objectives = [known[name] for name in NAMES]
        self.split, self.factory = split, ModelFactory(Gateway(ModelSettings(), Journal()), split.seed, Plugins())
        self.evaluator = Evaluator(
            World(split, objectives=objectives), LocalExecutor(self.factory, 1), Run(), Progress()
        )
        self.problem = PromptProblem({"search": self.evaluator, "selection": self.evaluator}, objectives)
        self.variation = self.factory.variation(
            DEFAULT_PROMPT, {each.name: each.aim for each in objectives}, 1200, UsageTag()
        )

    def held_out(self, prompts: list[str]) -> float:
        front = [Contender("prompt", Prompt(prompt)) for prompt in prompts]
        return hypervolume(
            asyncio.run(self.evaluator.table(front, self.split.test[:200].tolist(), "test")).values.mean(axis=1)
        )

    def ours(self, method: Method, settings: SearchSettings) -> tuple[float, int]:
        search = make_search(method, settings, self.problem, self.factory, settings.budget)
        front = asyncio.run(PROTOCOLS[method.protocol].run(search))
        draws = len(search.archive.individuals) - 1 + search.rejected.total()
        return self.held_out([search.archive[each].genome.text for each in front]), search.archive.spent + draws


class Capo(BaseLLM, BasePredictor, BaseCallback):
    """Plays CAPO's proposer and its predictor, and counts their calls."""

    def __init__(self, movie: Movie, allowed: int) -> None:
        BaseLLM.__init__(self)
        BasePredictor.__init__(self, self)
        self._movie, self._allowed, self._draws = movie, allowed, (f"{movie.split.seed}.{n}" for n in itertools.count())
        self._first = [DEFAULT_PROMPT, *(self._written(None) for _ in range(FEW.population - 1))]
        self._calls = FEW.population - 1
        self._last = self._first, self._calls

    def run(self) -> tuple[float, int]:
        random.seed(self._movie.split.seed)
        users = pd.DataFrame({"user": map(str, range(len(self._movie.split.search)))})
        task = Scores(users, "user", task_description="Rank.", n_subsamples=5, eval_strategy="sequential_block")
        templates = {"crossover_template": "<mother>\t<father>", "mutation_template": "<instruction>"}
        # At these budgets a race of its default length would leave no second step.
        sizes = {"upper_shots": 0, "max_n_blocks_eval": 3 if self._allowed <= CALLS else 10}
        CAPO(self, task, self, self._first, df_few_shots=users[:0], callbacks=[self], **templates, **sizes).optimize(
            999
        )
        return self._movie.held_out(self._last[0]), self._last[1]

    def on_step_end(self, optimizer: Any) -> bool:
        if self._calls <= self._allowed:
            self._last = [prompt.instruction for prompt in optimizer.prompts], self._calls
        return self._calls < self._allowed

    def predict(self, prompts: list[str], xs: list[str], system_prompts: object = None) -> tuple[list[str], list[str]]:
        self._calls += len(xs)
        trials = [(Prompt(prompt.strip()), int(user)) for prompt, user in zip(prompts, xs, strict=True)]
        scores = [str(math.prod(each.signals)) for each in asyncio.run(self._movie.problem.evaluate(trials, "search"))]
        return scores, scores

    def _extract_preds(self, preds: list[str]) -> list[str]:
        return preds

    def _get_response(self, prompts: list[str], system_prompts: list[str]) -> list[str]:
        """The proposer crosses and mutates in one call, so CAPO's own second call changes nothing and is free."""
        self._calls += sum("\t" in prompt for prompt in prompts)
        return [f"<prompt>{self._written(each) if chr(9) in each else each}</prompt>" for each in prompts]

    def _written(self, parents: str | None) -> str:
        draw, variation = next(self._draws), self._movie.variation
        if parents is None:
            return asyncio.run(variation.initial(draw))
        feedback = Feedback({}, str(keyed_rng("push", draw).choice(NAMES)))
        return asyncio.run(variation.child(tuple(parents.split("\t")), feedback, draw))


class Scores(BaseTask):
    def _evaluate(self, xs: list[str], ys: list[str], preds: list[str]) -> np.ndarray:
        return np.array(preds, dtype=float)


ARMS = {
    "paper": lambda movie: movie.ours(Method("nsga2", "paper"), SearchSettings(budget=BUDGET)),
    "robust": lambda movie: movie.ours(Method("nsga2", "robust", feedback=True), FEW),
    "capo": lambda movie: Capo(movie, CALLS).run(),
    "capo_2100": lambda movie: Capo(movie, BUDGET).run(),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rsbench", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--arms", nargs="+", default=["paper", "robust", "capo"], choices=ARMS)
    arguments = parser.parse_args()
    dataset, volumes = Embedded(arguments.rsbench / "movie").dataset, {}
    for arm in arguments.arms:
        volumes[arm], calls = zip(
            *(ARMS[arm](Movie(Split(dataset, seed))) for seed in range(arguments.seeds)), strict=True
        )
        gains = (f"{paired(volumes[arm], volumes[other])} on {other}" for other in volumes if other != arm)
        print(
            f"{arm}: {mean_estimate(volumes[arm])} in {min(calls)} to {max(calls)} calls", *gains, sep="; ", flush=True
        )
