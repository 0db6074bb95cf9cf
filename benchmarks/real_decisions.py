"""Whether evolving against the agents ships a better prompt than evolving on logged accuracy, by real responses.

It takes a folder with Jester's ratings.csv, items.csv and held-out/responses.csv. No run sees the last.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import evorec
from benchmarks._shared import paired, scratch
from evorec.data import Split
from evorec.metrics import discounted_share, mean_estimate

LIKE = 5
CANDIDATES, TOP = 20, 10
ARMS = {"agents": "engagement", "logged accuracy": "accuracy"}


def real_engagement(ranker: evorec.ExportedRanker, split: Split, held_out: pl.DataFrame) -> float:
    """Over the test users, each offered items that they have really rated."""
    ratings, shares = held_out.rows_by_key("user"), []
    for user in split.test.tolist():
        rated = {item: rating for item, rating in ratings[split.user_id(user)] if item in split.catalogue}
        offered = np.random.default_rng([split.seed, user]).permutation(sorted(rated))[:CANDIDATES]
        top = ranker.rank(split.history(user), [split.catalogue[item] for item in offered])[:TOP]
        shares.append(discounted_share([rated[item.id] >= LIKE for item in top], TOP))
    return float(np.mean(shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    held_out = pl.read_csv(
        arguments.folder / "held-out/responses.csv",
        new_columns=["user", "item", "rating"],
        schema_overrides=[pl.String, pl.String, pl.Float64],
    )
    real: dict[str, list[float]] = {name: [] for name in ("seed prompt", *ARMS)}
    changed = dict.fromkeys(ARMS, 0)
    for seed in range(arguments.seeds):
        data = {"data": arguments.folder, "min_rating": LIKE, "seed": seed}
        split = evorec.load_data(**data)
        with scratch() as folder:
            for arm, objective in ARMS.items():
                result = evorec.evolve(objectives=objective, out=folder / arm, **data)
                changed[arm] += bool(result.recommended.id)
                real[arm].append(real_engagement(evorec.load_export(evorec.export(result.out).export), split, held_out))
            unchanged = evorec.load_export(evorec.export(result.out, prompt_id=0).export)
            real["seed prompt"].append(real_engagement(unchanged, split, held_out))
        print(f"seed {seed}:", ", ".join(f"{name} {each[-1]:.3f}" for name, each in real.items()), flush=True)
    print(f"seed prompt: {mean_estimate(real['seed prompt'])}")
    for arm in ARMS:
        gain = paired(real[arm], real["seed prompt"])
        print(f"{arm}: {mean_estimate(real[arm])}, {gain} on the seed; {changed[arm]} runs recommend another prompt")
    print(f"agents less logged accuracy: {paired(*(real[arm] for arm in ARMS))}")
