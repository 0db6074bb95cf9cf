"""How often simulate names a difference among five recommenders that only shuffle, each independently of the rest.

A shuffle is fixed for each user, as a model's answer is at temperature 0. So what happens to suit the users who were
drawn does so in every round and world, which is the harder case.
"""

import argparse
import random
from unittest.mock import patch

import evorec
from benchmarks._shared import scratch
from evorec.metrics import mean_estimate


class Shuffler:
    def __init__(self, name: str) -> None:
        self.name = name

    def rank(self, query: evorec.Query) -> list[int]:
        return random.Random(f"{self.name}/{query.user}").sample(range(len(query.candidates)), len(query.candidates))


def names_a_difference(run: int, settings: dict) -> bool:
    """Overall, in any group of users or over the rounds. Sampled candidates come shuffled, so there is no control."""
    five = [Shuffler(f"{run}-{number}") for number in range(5)]
    result = evorec.simulate(recommender=five, negatives="uniform", audience="all", pages=2, pool=20, **settings)
    parts = [part for each in result.results for part in (each, *each.segments, each.long_run) if part]
    return any(part.gains or part.losses for part in parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--users", type=int, default=60)
    parser.add_argument("--rounds", type=int)
    arguments = parser.parse_args()
    settings, named = {"data": f"synthetic:{arguments.users}"}, []
    with scratch() as folder, patch("evorec.commands._running.write_report"):
        settings["agents"] = evorec.train(out=folder / "agents", train_steps=4, **settings).agents
        settings |= {"rounds": arguments.rounds, "reflections": 0} if arguments.rounds else {}
        for run in range(arguments.runs):
            with scratch() as out:
                named.append(names_a_difference(run, settings | {"out": out}))
    print(f"{sum(named)} of {len(named)} runs name a difference: a share of {mean_estimate(named, (0, 1))}")


if __name__ == "__main__":
    main()
