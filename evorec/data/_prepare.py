"""The papers' preparation: k-cores, sessions by day, and samples of users."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._interactions import Interactions
from evorec.data._times import DAY
from evorec.errors import InputError
from evorec.keyed import keyed_rng

_DENSE_PRIOR = 5  # imagined unshared items, or the shortest histories would always look densest


def keep_k_core(found: Interactions, k: int) -> None:
    """Drop users and items with fewer than k interactions, until none is left to drop."""
    users, items = found.numbers("user"), found.numbers("item")
    places = np.arange(len(users))
    while not (kept := (np.bincount(users)[users] >= k) & (np.bincount(items)[items] >= k)).all():
        users, items, places = users[kept], items[kept], places[kept]
    in_core = np.zeros(len(found.rows), dtype=bool)
    in_core[places] = True
    found.keep(in_core, f"outside the {k}-core")


def split_by_day(found: Interactions) -> None:
    """Make each user's day a user of its own, called `user/2024-01-31`."""
    if "time" not in found.rows.columns or found.rows["time"].has_nulls():
        raise InputError(
            "--sessions-by-day needs timestamps, and this data has none. "
            "Drop it, or name their column with --columns time=NAME."
        )
    day = (pl.col("time") // DAY).clip(-700_000, 2_900_000).cast(pl.Int32).cast(pl.Date)
    rows = found.rows.with_columns(day=day)
    sessions = rows.select("user", "day").unique()
    names = found.user_ids.gather(sessions["user"]) + "/" + sessions["day"].cast(pl.String)
    sessions = sessions.with_columns(name=names).sort("name").with_row_index("session")
    numbered = rows.join(sessions.drop("name"), on=["user", "day"])
    found.rows = numbered.with_columns(user="session").drop("day", "session")
    found.user_ids = sessions["name"]


def keep_sample(found: Interactions, kind: str, size: int, seed: int) -> None:
    """AgentCF's two samples. Its paper does not say how the dense one is drawn, so `_densest` is ours."""
    users, items = found.numbers("user"), found.numbers("item")
    pool = keyed_rng(seed, "sample").permutation(np.unique(users))
    if kind == "dense":
        training = ~found.rows["held"].to_numpy()  # held-out items have no say
        pool = _densest(pool, users[training], items[training], size)
    found.keep(np.isin(users, pool[:size]), f"outside the {kind} sample")


def _densest(
    pool: NDArray[np.uint32], users: NDArray[np.uint32], items: NDArray[np.uint32], size: int
) -> NDArray[np.uint32]:
    """Drop, a quarter at a time, the users whose items are least shared with those who remain."""
    while len(pool) > size:
        shared = np.bincount(users, weights=np.log(np.bincount(items)[items]))
        overlap = shared[pool] / (np.bincount(users)[pool] + _DENSE_PRIOR)
        pool = pool[np.argsort(-overlap, kind="stable")[: max(size, len(pool) * 3 // 4)]]
        remaining = np.isin(users, pool)
        users, items = users[remaining], items[remaining]
    return pool
