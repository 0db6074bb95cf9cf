"""How often simulate names a difference among five recommenders that only shuffle, each independently of the rest.

A shuffle is fixed for each user, as a model's answer is at temperature 0. So what happens to suit the users who were
drawn does so in every round and world, which is the harder case. Rounds change no other figure of a run, so each run
counts twice: as it would be without them, and whole.
"""

import argparse
from unittest.mock import patch

import numpy as np

import evorec
from benchmarks._shared import scratch
from evorec.data import Queries
from evorec.metrics import mean_estimate


class Shuffler:
    """It ranks whole batches, as the baselines do, to keep the runs cheap."""

    def __init__(self, run: int, number: int, split: evorec.data.Split) -> None:
        self.name = f"shuffle {number}"
        self._keys = np.random.default_rng([run, number]).random((split.user_count, split.item_count))

    def rank(self, query: evorec.Query) -> list[int]:
        raise NotImplementedError

    def rank_batch(self, queries: Queries) -> np.ndarray:
        offered = queries.candidates >= 0
        order = np.where(offered, self._keys[queries.users[:, None], queries.candidates], 2).argsort(axis=1)
        return np.where(np.take_along_axis(offered, order, axis=1), order, -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--users", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    data, once, whole = f"synthetic:{arguments.users}", [], []
    # Sampled candidates come shuffled, so no retriever is added as a control, which would really differ.
    settings = {"data": data, "negatives": "uniform", "audience": "all", "pages": 1, "reflections": 0}
    split = evorec.load_data(data=data)
    with scratch() as folder, patch("evorec.commands._running.write_report"):
        agents = evorec.train(data=data, out=folder / "agents", train_steps=4).agents
        for run in range(arguments.runs):
            five = [Shuffler(run, number, split) for number in range(5)]
            with scratch() as out:
                found = evorec.simulate(recommender=five, agents=agents, rounds=arguments.rounds, out=out, **settings)
            once.append(any(part.gains or part.losses for each in found.results for part in (each, *each.segments)))
            whole.append(once[-1] or any(each.long_run.gains or each.long_run.losses for each in found.results))
            print(f"{len(once)} runs: {sum(once)} name a difference without rounds, and {sum(whole)} with", flush=True)
    print(f"Shares: {mean_estimate(once, (0, 1))} without rounds, and {mean_estimate(whole, (0, 1))} with")


if __name__ == "__main__":
    main()
