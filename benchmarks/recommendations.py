"""What the default run recommends over several seeds, and what that costs on its test users."""

import argparse

import evorec
from benchmarks._shared import scratch
from evorec.metrics import mean_estimate

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--min-rating", type=float)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    changes = []
    for seed in range(arguments.seeds):
        with scratch() as folder:
            result = evorec.evolve(data=arguments.data, min_rating=arguments.min_rating, seed=seed, out=folder)
        shipped = next((each for each in result.front if each.id == result.recommended.id), result.seed)
        changes.append({name: shipped.test[name].mean / own.mean - 1 for name, own in result.seed.test.items()})
        shown = ", ".join(f"{name} {change:+.1%}" for name, change in changes[-1].items())
        lowest = min(each.test["accuracy"].mean for each in result.front)
        print(f"seed {seed}: prompt {result.recommended.id}, {result.verdict}; {shown}")
        print(f"  accuracy: the seed's {result.seed.test['accuracy'].mean:.3f}, the front's lowest {lowest:.3f}")
        print(f"  {result.summary}\n  {result.recommended.prompt}", flush=True)
    print(f"{sum(any(each.values()) for each in changes)} of {arguments.seeds} recommend something other than the seed")
    for name in changes[0]:
        relative = [each[name] for each in changes]
        print(f"{name}: relative change {mean_estimate(relative)}, at worst {min(relative):+.3f}")
