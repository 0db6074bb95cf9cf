"""The search beside random search on RSBench's held-out sessions, with the embedded model, paired by seed.

Every ranking is a call, and so is every draw of the operator, even one that is turned away.
"""

import argparse

import evorec
from benchmarks._shared import paired, scratch
from evorec.metrics import mean_estimate
from evorec.results import BenchRun

# The most rankings that keep each arm within 300 calls. Screening makes the search draw more often.
FEW = {"nsga2 robust": 195, "random search": 228}


def bench(arguments: argparse.Namespace, **settings: object) -> dict[str, list[BenchRun]]:
    sweep = {"instances": arguments.instance, "seeds": list(range(arguments.seeds)), "algorithms": "nsga2"}
    with scratch() as out:
        runs = evorec.bench(data=arguments.rsbench, show="cards", out=out, **sweep, **settings).runs
    return {each.method: [run for run in runs if run.method == each.method] for each in runs}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rsbench")
    parser.add_argument("--instance", type=int, default=7)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--few", action="store_true", help="300 calls, and not 2,100 rankings")
    parser.add_argument("--protocol", default="robust")
    arguments = parser.parse_args()
    if arguments.few:
        arms = {name: bench(arguments, budget=budget)[name] for name, budget in FEW.items()}
    else:
        arms = bench(arguments, protocol=arguments.protocol)
    volumes = {name: [run.validation_hypervolume for run in runs] for name, runs in arms.items()}
    for name, runs in arms.items():
        calls = [run.rankings + run.draws for run in runs]
        lead = paired(volumes[name], volumes["random search"])
        print(f"{name}: {mean_estimate(volumes[name])} in {min(calls)} to {max(calls)} calls; {lead} on random search")
