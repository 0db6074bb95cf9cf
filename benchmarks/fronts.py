"""Whether each algorithm's front beats its own initial population on the test users.

It also checks the embedded judge for circularity: among a run's prompts, does engagement rise
with logged accuracy?
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import evorec
from benchmarks._shared import scratch
from evorec.keyed import keyed_rng
from evorec.metrics import Estimate, hypervolume, rank_correlation
from evorec.runs import read_run

OBJECTIVES = ("engagement", "diversity", "fairness", "accuracy")
SAMPLED_PROMPTS = 30
RESAMPLES = 1000


def hypervolume_gain(front: np.ndarray, other: np.ndarray) -> Estimate:
    """How far one set's hypervolume exceeds another's, by a paired bootstrap over users.

    Both arguments have the shape (prompts, users, objectives).
    """
    users = front.shape[1]

    def gain(weights: np.ndarray) -> float:
        return hypervolume(weights @ front) - hypervolume(weights @ other)

    even = np.full(users, 1 / users)
    resampled = keyed_rng("hypervolume").multinomial(users, even, RESAMPLES) / users
    low, high = np.quantile([gain(weights) for weights in resampled], [0.025, 0.975])
    mean = gain(even)
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean))


def per_user(prompts: list[str], folder: Path, settings: dict[str, Any]) -> np.ndarray:
    """With the shape (prompts, test users, objectives)."""
    evorec.simulate(prompt=prompts, objectives=OBJECTIVES, out=folder, **settings)
    with read_run(folder) as run:
        rows = list(run.scores("test"))
    return np.array(
        [[[row.objectives[name] for name in OBJECTIVES] for row in rows if row.recommender == text] for text in prompts]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--min-rating", type=float)
    parser.add_argument("--algorithms", default="nsga2,moead,ibea")
    parser.add_argument("--circularity", action="store_true")
    arguments = parser.parse_args()
    with scratch() as folder:
        settings = {"data": arguments.data, "min_rating": arguments.min_rating}
        settings["agents"] = evorec.train(out=folder / "agents", **settings).agents
        for algorithm in arguments.algorithms.split(","):
            result = evorec.evolve(algorithm=algorithm, out=folder / algorithm, **settings)
            with read_run(folder / algorithm) as run:
                written = run.prompts()
            front, initial = (
                [each.prompt for each in result.front],
                [each.text for each in written if each.generation == 0],
            )
            scores = per_user(front + initial, folder / f"{algorithm}-test", settings)[..., :3]
            gain = hypervolume_gain(scores[: len(front)], scores[len(front) :])
            print(
                f"{algorithm}: {len(front)} prompts, test hypervolume {result.hypervolume.test:.3f}, "
                f"gain {gain}, {result.verdict}"
            )
            for negatives in ("uniform", "matched") if arguments.circularity else ():
                spread = [each.text for each in written[:: max(1, len(written) // SAMPLED_PROMPTS)]]
                scores = per_user(
                    [*front, *spread], folder / f"{algorithm}-{negatives}", settings | {"negatives": negatives}
                )
                for label, part in (("front", scores[: len(front)]), (f"{len(spread)} of all", scores[len(front) :])):
                    print(f"  {negatives}, {label}: rank correlation {rank_correlation(part[..., 0], part[..., 3])}")


if __name__ == "__main__":
    main()
