"""Whether engagement orders real recommenders as real users do, beside simple judges.

The folder holds `ratings.csv.gz`, `held-out/responses.csv.gz`, and `recorded/lists.csv.gz` with each system's top
tens. Real engagement is the discounted share of a top ten that its user rated 4 or more in the held-out ratings.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import evorec
from benchmarks._shared import scratch
from evorec.ease import ease_weights
from evorec.metrics import level_error, rank_correlation

TOP, LIKE = 10, 4


def per_list(lists: pl.DataFrame, gains: np.ndarray) -> pl.Series:
    """The discounted share, beside each of a list's rows."""
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    weighted = gains * discounts[lists["place"].to_numpy()] / discounts.sum()
    return lists.select(pl.Series(weighted).alias("gain"), "recommender", "user").select(
        pl.col("gain").sum().over("recommender", "user")
    )["gain"]


def simple_judges(ratings: pl.DataFrame, lists: pl.DataFrame) -> dict[str, np.ndarray]:
    """For each row of the lists, from all the training ratings."""
    users, items = (lists[column].to_numpy() for column in ("user", "item"))
    shape = max(ratings["user"].max(), users.max()) + 1, max(ratings["item"].max(), items.max()) + 1
    rated, liked = (
        sparse.csr_array((np.ones(len(each)), (each["user"], each["item"])), shape=shape)
        for each in (ratings, ratings.filter(pl.col("rating") >= LIKE))
    )
    known = np.union1d(liked.indices, items)
    unit = liked / np.sqrt(liked.sum(axis=1).clip(1))[:, None]
    likeness = (unit @ unit.T).toarray() * (1 - np.eye(shape[0]))
    likeness[likeness < np.sort(likeness)[:, -50, None]] = 0
    scores = {
        "EASE": liked[:, known] @ ease_weights(liked[:, known], 200),
        "the nearest 50 users": likeness / likeness.sum(axis=1, keepdims=True).clip(1e-9) @ liked[:, known],
    }
    return {
        "share of users who liked it": liked.sum(axis=0)[items] / ratings["user"].n_unique(),
        "its like rate": (liked.sum(axis=0)[items] + 1) / (rated.sum(axis=0)[items] + 2),
    } | {name: table[users, np.searchsorted(known, items)] for name, table in scores.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("items", type=Path, help="MovieLens' movies.csv")
    arguments = parser.parse_args()
    data, later, listed = (
        arguments.folder / name for name in ("ratings.csv.gz", "held-out/responses.csv.gz", "recorded/lists.csv.gz")
    )
    with scratch() as folder:
        settings = {"data": data, "items": arguments.items, "min_rating": LIKE, "audience": "all", "test_users": 10**6}
        evorec.simulate(lists=listed, objectives="engagement,liking", out=folder / "run", **settings)
        scores = evorec.read_scores(folder / "run").select(
            "recommender", pl.col("user").cast(int), "engagement", "liking"
        )

    place = pl.col("position").rank("ordinal").over("recommender", "user") - 1
    lists = pl.read_csv(listed).with_columns(place=place).filter(pl.col("place") < TOP)
    real = lists.join(pl.read_csv(later), on=["user", "item"], how="left", maintain_order="left")["rating"] >= LIKE
    judges = {"real": real.fill_null(False).to_numpy()} | simple_judges(pl.read_csv(data), lists)
    table = lists.with_columns(per_list(lists, gains).alias(name) for name, gains in judges.items())
    table = table.filter(pl.col("place") == 0).join(scores, on=["recommender", "user"]).sort("recommender", "user")
    systems = table["recommender"].n_unique()
    print(table.group_by("recommender").agg(pl.mean("real", "engagement")).sort("real").write_csv(float_precision=4))
    print(f"{systems} systems, {len(table) // systems} users, real engagement {table['real'].mean():.3f}")
    for name in ("engagement", "liking", *list(judges)[1:]):
        said, truth = (table[each].to_numpy().reshape(systems, -1) for each in (name, "real"))
        figures = (
            f"{e.mean:.3f} [{e.low:.3f}, {e.high:.3f}]"
            for e in (rank_correlation(said, truth), level_error(said, truth))
        )
        print("{}: level {:.3f}, rank correlation {}, error in the level {}".format(name, said.mean(), *figures))
