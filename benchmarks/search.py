"""The robust protocol beside the paper's, on RSBench's held-out sessions, paired by seed.

Both arms see item cards and spend the same rankings, selection included, on fronts of at most ten.
"""

import argparse
import asyncio
import functools
import itertools
from pathlib import Path

from benchmarks._shared import paired
from benchmarks.numeric import NumericProblem, held_out_hypervolume
from evorec.data._load import load_dataset
from evorec.data._settings import DataSettings
from evorec.data._split import Split
from evorec.experiments._bench import INSTANCES, Cell, run_cell
from evorec.experiments._cast import ModelCast
from evorec.experiments._experiment import task_of
from evorec.experiments._searching import Method
from evorec.experiments._settings import BenchSettings
from evorec.metrics._intervals import mean_estimate
from evorec.models._encoder import load_encoder
from evorec.models._gateway import Gateway
from evorec.runs._journal import Journal
from evorec.simulations._stage import LocalExecutor, World

BUDGET = 2100


def arms(algorithm: str) -> dict[str, tuple[Method, int]]:
    robust = Method(algorithm, "robust", feedback=True)
    return {
        "paper": (Method(algorithm, "paper"), BUDGET),
        "robust": (robust, BUDGET),
        "half": (robust, BUDGET // 2),
        "fourfold": (robust, BUDGET * 4),
        "no_feedback": (robust._replace(feedback=False), BUDGET),
        "random": (robust._replace(feedback=False, inherit=False), BUDGET),
    }


class Embedded:
    """The runs that `bench --show cards` makes."""

    def __init__(self, folder: Path) -> None:
        self.dataset = load_dataset(DataSettings(data=str(folder)))

    async def hypervolume(self, instance: int, method: Method, budget: int, seed: int) -> float:
        settings = BenchSettings(show="cards", budget=budget)
        cast = ModelCast(Gateway(settings, Journal()), seed, {})
        world = World(Split(self.dataset, seed), task_of(settings))
        run = await run_cell(Cell(instance, "", method, seed, settings), world, cast, LocalExecutor(cast, 1))
        return run.validation_hypervolume


class Numeric(Embedded):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.features = {}
        load_encoder().prepare(self.dataset.titles)

    async def hypervolume(self, instance: int, method: Method, budget: int, seed: int) -> float:
        problem = NumericProblem(Split(self.dataset, seed), INSTANCES[instance][1], self.features)
        return await held_out_hypervolume(problem, method, budget, seed)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rsbench", type=Path)
    parser.add_argument("--model", choices=["embedded", "numeric"], default="embedded")
    parser.add_argument("--instances", default="1,7")
    parser.add_argument("--algorithms", default="nsga2")
    parser.add_argument("--arms", default="robust", help=f"besides paper, any of {', '.join(arms('nsga2'))}")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    model = functools.cache(Embedded if arguments.model == "embedded" else Numeric)
    for instance, algorithm in itertools.product(
        map(int, arguments.instances.split(",")), arguments.algorithms.split(",")
    ):
        scorer, volumes = model(arguments.rsbench / INSTANCES[instance][0]), {}
        for arm in ("paper", *arguments.arms.split(",")):
            volumes[arm] = [
                await scorer.hypervolume(instance, *arms(algorithm)[arm], seed) for seed in range(arguments.seeds)
            ]
            gains = (
                f"{paired(volumes[arm], volumes[other])} on {other}"
                for other in ("paper", "robust")
                if other in volumes and other != arm
            )
            print(f"instance {instance} {algorithm} {arm}: {mean_estimate(volumes[arm])}", *gains, sep="; ", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
