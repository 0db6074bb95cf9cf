"""The search beside random search on RSBench's held-out sessions, with the embedded model, paired by seed.

`--budget` counts rankings. The calls that it prints also count every draw of the operator, even one turned away.
"""

import argparse
from collections import defaultdict

import evorec
from benchmarks._shared import paired, scratch
from evorec.metrics import mean_estimate

CONTROL = "random search"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rsbench")
    parser.add_argument("--instances", type=int, nargs="+", default=[7, 8, 9])
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--budget", type=int, default=235, help="with the operator, that is about 300 calls")
    parser.add_argument("--protocol", default="robust")
    parser.add_argument("--algorithms", default="nsga2")
    settings = vars(parser.parse_args())
    data, instances, seeds = settings.pop("rsbench"), settings.pop("instances"), list(range(settings.pop("seeds")))
    pooled = defaultdict(list)
    for instance in instances:
        volumes, calls = defaultdict(list), defaultdict(list)
        with scratch() as out:
            for run in evorec.bench(data=data, show="cards", out=out, instances=instance, seeds=seeds, **settings).runs:
                volumes[run.method].append(run.validation_hypervolume)
                calls[run.method].append(run.rankings + run.draws)
        for name, its in volumes.items():
            pooled[name] += its
            spent, lead = f"{min(calls[name])} to {max(calls[name])} calls", paired(its, volumes[CONTROL])
            print(f"{instance}, {name}: {mean_estimate(its)} in {spent}; {lead} on {CONTROL}", flush=True)
    for name, its in pooled.items():
        print(f"All, {name}: {paired(its, pooled[CONTROL])} on {CONTROL}")
