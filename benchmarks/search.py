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
from evorec.commands._bench import INSTANCES, Cell, run_cell
from evorec.data import Split, load_dataset
from evorec.evolution import Method
from evorec.metrics import mean_estimate
from evorec.models import Gateway, load_encoder
from evorec.runs import Journal
from evorec.runtime import LocalExecutor, ModelFactory, Plugins
from evorec.settings import BenchSettings, DataSettings
from evorec.simulations import World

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
        settings = BenchSettings.from_flat({"show": "cards", "budget": budget})
        factory = ModelFactory(Gateway(settings.models, Journal()), seed, Plugins())
        world = World(Split(self.dataset, seed), settings.ranking)
        run = await run_cell(Cell(instance, "", method, seed, settings), world, factory, LocalExecutor(factory, 1))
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
