"""Searches of the default size on scripted recommenders, where the truth about each sentence is known.

No data set or evaluator is loaded. The choice meets 200 test users, and is judged and credited by evolve's rules.
`sixty` needs `pip install gepa`.
"""

import argparse
import itertools
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks._shared import paired
from evorec.embedded import EmbeddedVariation
from evorec.evolution import by_credit
from evorec.keyed import keyed_uniform
from evorec.metrics import judge, mean_estimate, paired_estimate
from evorec.models import load_encoder
from evorec.prompts import DEFAULT_PROMPT
from tests.evolution.scripted import START, Planted, Shuffler, Sixty, search

BUDGET = 2100
TEST_USERS = 200


class Popular(Planted):
    word, start = "popular", DEFAULT_PROMPT


class Null(Popular):
    def hit(self, text: str, user: str) -> float:
        return float(keyed_uniform(self.seed, text, user) < 0.6)


class Run:
    """`gains` says whether test users find a gain anywhere on the front. `named` holds the credited changes."""

    def __init__(self, problem: Sixty, **options: Any) -> None:
        made, front, choice = search(problem, **options)
        archive, self._problem = made.archive, problem
        prompt, self.changes = archive[choice].genome, by_credit(archive, choice)
        self.truth = problem.truth(prompt.text)
        scores = np.array([self._hits(archive[each].genome.text) for each in (0, *front)])[..., None]
        found = judge(scores[1:], scores[0], 1, np.array([0.03]), list(front).index(choice) if choice else None)
        self.gains = bool(found.gains.any())
        self.ships = bool(choice and found.gains[list(front).index(choice)].any())
        tested = self.changes[: 3 + made.algorithm.size - len(front)] if self.ships else []
        without = {each.text: archive.edits.undone(prompt, [each]) or made.start for each in tested}
        ours, tail = self._hits(prompt.text), 0.05 / max(2, len(tested))
        self.named = {
            text
            for text, other in without.items()
            if len(self.changes) == 1 or paired_estimate(ours, self._hits(other.text), (0, 1), tail).low > 0
        }

    def _hits(self, text: str) -> list[float]:
        return [self._problem.hit(text, f"test {user}") for user in range(TEST_USERS)]


class Gepa:
    """GEPA's adapter, and its logger. It mutates with the same operator."""

    def __init__(self, problem: Sixty) -> None:
        self._problem, self._draws = problem, itertools.count()

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        import gepa

        hits = [self._problem.hit(candidate["prompt"], f"search {user}") for user in batch]
        return gepa.EvaluationBatch(hits, hits, hits)

    def make_reflective_dataset(self, candidate: dict[str, str], batch: Any, components: list[str]) -> dict[str, Any]:
        return {"prompt": [{"hit": each} for each in batch.scores]}

    def propose_new_texts(self, candidate: dict[str, str], *_: object) -> dict[str, str]:
        return {
            "prompt": Shuffler().child([candidate["prompt"]] * 2, None, f"{self._problem.seed}.{next(self._draws)}")
        }

    def log(self, message: str) -> None:
        if "Exception" in message:  # GEPA would go on, and never leave the seed
            raise SystemExit(message)

    def truth(self, validation: int, minibatch: int) -> float:
        import gepa

        users = {"valset": list(range(validation)), "trainset": list(range(validation, 430))}
        sizes = {"max_metric_calls": BUDGET, "reflection_minibatch_size": minibatch}
        result = gepa.optimize({"prompt": START}, adapter=self, logger=self, seed=self._problem.seed, **users, **sizes)
        return self._problem.truth(result.best_candidate["prompt"])


def share(flags: Any) -> str:
    flags = [*map(float, flags)]
    return f"{sum(flags):.0f} of {len(flags)}, {mean_estimate(flags, (0, 1))}"


def planted(seeds: range) -> None:
    aim = "match the user's taste; the user's most recent choices; prefer popular items"
    operator = EmbeddedVariation(load_encoder(), DEFAULT_PROMPT, {"accuracy": aim})
    runs = [Run(Popular(seed), operator=operator) for seed in seeds]
    print(f"The planted gain is shipped in {share(each.ships and each.truth == 0.8 for each in runs)}")
    print(f"as one change in {share(each.ships and len(each.changes) == 1 for each in runs)}", flush=True)
    print(f"A false gain is reported in {share(Run(Null(seed), operator=operator).gains for seed in seeds)}")


def sixty(seeds: range) -> None:
    problems = [*map(Sixty, seeds)]
    tried = {sizes: [Gepa(each).truth(*sizes) for each in problems] for sizes in itertools.product((30, 100), (3, 12))}
    sizes = max(tried, key=lambda each: fmean(tried[each]))
    controls = {f"GEPA {sizes}": tried[sizes], "random search": [Run(each, inherit=False).truth for each in problems]}
    print(*(f"{name}: {mean_estimate(truths)}" for name, truths in controls.items()), sep="\n", flush=True)
    for algorithm in ("nsga2", "moead"):  # with one objective, IBEA selects just as NSGA-II does
        runs = [Run(each, algorithm=algorithm) for each in problems]
        truths, helpful = [each.truth for each in runs], [each.alone | each.pair for each in problems]
        leads = (f"{paired(truths, theirs)} on {name}" for name, theirs in controls.items())
        print(f"{algorithm}: {mean_estimate(truths)}", *leads, sep="; ")
        pairs = list(zip(runs, helpful, strict=True))
        print(f"  names a helpful sentence in {share(bool(run.named & its) for run, its in pairs)}")
        print(f"  names any other in {share(bool(run.named - its) for run, its in pairs)}")
        shipped = [(run, each.text in its, each.text) for run, its in pairs for each in run.changes]
        print(f"  names {share(text in run.named for run, helps, text in shipped if helps)} helpful ones that it holds")
        print(
            f"  holds {len(shipped) / len(runs):.1f} changes, {fmean(each[1] for each in shipped):.0%} helpful",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=["planted", "sixty"])
    parser.add_argument("--seeds", type=int, help="default: 100 planted, and 20 of sixty")
    arguments = parser.parse_args()
    run, count = (planted, 100) if arguments.problem == "planted" else (sixty, 20)
    run(range(arguments.seeds or count))
