"""Whether the default advice really gains, by the test users' real ratings of what it serves.

It takes a folder with ratings.csv, items.csv and held-out/responses.csv. No run sees the last. Jester's users rated
every item, so any list's worth is known. Elsewhere an item that a user never rated counts as no like.
"""

import argparse
from pathlib import Path

import polars as pl

import evorec
from benchmarks._shared import paired, scratch
from evorec.metrics import mean_estimate

CONTROLS = {
    "seed": "the seed prompt",
    "popularity": "most liked first",
    "retriever": "no re-ranking",
    "random": "a shuffle",
}


def real_engagement(folder: str, likes: pl.DataFrame) -> dict[str, float]:
    """Of each recommender's top K, over the test users."""
    shown = evorec.read_events(folder).filter(group="test").join(likes, on=["user", "item"], how="left")
    weight = 1 / (pl.col("position") + 2).log(2)
    by_user = shown.group_by("label", "user").agg(share=(weight * pl.col("liked")).sum() / weight.sum())
    return dict(by_user.group_by("label").agg(pl.mean("share")).rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--like", type=float, default=5, help="the lowest rating that is a like")
    parser.add_argument("--objectives", default=(), help="in place of the default ones")
    arguments = parser.parse_args()
    columns = {"new_columns": ["user", "item", "rating"], "schema_overrides": [pl.String, pl.String, pl.Float64]}
    ratings = pl.concat(
        pl.read_csv(arguments.folder / name, **columns) for name in ("ratings.csv", "held-out/responses.csv")
    )
    likes = ratings.group_by("user", "item").agg(liked=pl.max("rating") >= arguments.like)
    real: dict[str, list[float]] = {name: [] for name in ("advice", *CONTROLS)}
    new = 0
    for seed in range(arguments.seeds):
        with scratch() as folder:
            result = evorec.evolve(data=arguments.folder, seed=seed, out=folder, objectives=arguments.objectives)
            found = real_engagement(result.out, likes)
        new += bool(number := result.recommended.id)
        found["advice"] = found[f"prompt {number}" if number else "seed"]
        for name, values in real.items():
            values.append(found[name])
        print(f"seed {seed}:", ", ".join(f"{name} {each[-1]:.3f}" for name, each in real.items()), flush=True)
    print(f"The advice: {mean_estimate(real['advice'])}; {new} runs recommend a new prompt")
    for name, words in CONTROLS.items():
        print(f"{words}: {mean_estimate(real[name])}; the advice leads by {paired(real['advice'], real[name])}")
