"""Candidates that the files fix: the lists that users were shown, or a paper's negatives."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evorec.arrays import Numbers
from evorec.data._dataset import GivenCandidates
from evorec.data._interactions import Interactions
from evorec.data._log import Log
from evorec.data._order import sort_by_position
from evorec.data._values import clean_ids
from evorec.keyed import keyed_uniform

GIVEN_NEGATIVES = 9  # AgentCF ranks ten candidates
_LEAST_ESTIMATE = 0.02
_FEWEST_CLICKS = 50  # to estimate anything from
_PRIOR_CLICKS = 5  # imagined for each item at the usual rate, so that rare items explain nothing away
_SWEEPS = 10


def with_propensities(shown: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """The chance that each row's place was looked at: the log's own, or else estimated, or else 1."""
    stated = shown["propensity"] if "propensity" in shown.columns else pl.repeat(None, len(shown), eager=True)
    stated, placed = stated.cast(pl.Float64), shown.drop_nulls("position")
    if not stated.has_nulls():
        notes.append("Each click is weighted by one over its propensity.")
    elif placed["clicked"].sum() < _FEWEST_CLICKS:
        notes.append("Clicks are not weighted by their place: that needs propensities, or positions and more clicks.")
    else:
        positions, chances = _estimate(placed)
        stated = stated.fill_null(shown["position"].replace_strict(positions, chances, default=None))
        notes.append(
            "Each click is weighted by one over the chance that its place was looked at, which is estimated from the "
            f"log and falls from 1 to {chances[-1]:.2f}. A propensity column would be more exact."
        )
    return shown.with_columns(propensity=stated.fill_null(1))


def _estimate(placed: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The position-based click model (Craswell et al., 2008): a click's chance is its place's times its item's.

    The two are fitted in turn, and no place may be looked at more often than the one above it.
    """
    from scipy.optimize import isotonic_regression

    cells = placed.group_by("position", "item").agg(pl.len(), pl.sum("clicked")).sort("position", "item")
    positions, places = np.unique(cells["position"].to_numpy(), return_inverse=True)
    items, views, clicks = (cells[name].to_numpy().astype(np.intp) for name in ("item", "len", "clicked"))
    appeal = np.ones(items.max() + 1)
    for _ in range(_SWEEPS):
        exposure = np.bincount(places, views * appeal[items])
        rates = isotonic_regression(np.bincount(places, clicks) / exposure, weights=exposure, increasing=False).x
        expected = np.bincount(items, views * rates[places])
        appeal = (np.bincount(items, clicks) + _PRIOR_CLICKS) / (expected + _PRIOR_CLICKS)
    return pl.Series(positions), pl.Series((rates / rates[0]).clip(_LEAST_ESTIMATE))


def logged_candidates(lists: Interactions, numbers: Numbers) -> dict[int, GivenCandidates]:
    """An item that one request lists twice is one candidate, at its first place."""
    merged = pl.min("position"), pl.max("propensity"), pl.col("clicked").any()
    lists.rows = lists.rows.group_by("user", "item").agg(*merged)
    sort_by_position(lists)
    by_user = (
        lists.rows.with_columns(item=numbers[lists.numbers("item")])
        .group_by("user", maintain_order=True)
        .agg("item", pl.col("clicked").arg_true(), weight=1 / pl.col("propensity").filter("clicked"))
    )
    # One scale for all, so that a ranking that finds every click has an accuracy of 1.
    by_user = by_user.with_columns(pl.col("weight") / pl.col("weight").list.max().mean())
    return {
        user: GivenCandidates(tuple(items), clicks[0], tuple(clicks[1:]), tuple(weights))
        for user, (_, items, clicks, weights) in enumerate(by_user.iter_rows())
    }


def fixed_negatives(logs: Sequence[Log], user_ids: pl.Series, notes: list[str]) -> list[list[str]]:
    """Enough of each user's fixed negatives to leave nine beside the target; for all users or for none."""
    by_user = {user: listed for log in logs for user, listed in log.negatives.items()}
    if not by_user:
        return []
    negatives = [list(dict.fromkeys(by_user.get(user, [])))[: GIVEN_NEGATIVES + 1] for user in user_ids]
    if lacking := sum(len(listed) < GIVEN_NEGATIVES for listed in negatives):
        notes.append(f"The fixed negatives are not used: {lacking:,} users have fewer than {GIVEN_NEGATIVES}.")
        return []
    cleaned = iter(clean_ids(pl.Series([item for listed in negatives for item in listed])))
    return [list(filter(None, [next(cleaned) for _ in listed])) for listed in negatives]


def fixed_candidates(
    negatives: Sequence[Sequence[str]], user_ids: pl.Series, item_ids: pl.Series, targets: Numbers, seed: int
) -> dict[int, GivenCandidates]:
    numbers = {item: number for number, item in enumerate(item_ids)} if negatives else {}
    given = {}
    for user, listed in enumerate(negatives):
        target = int(targets[user])
        candidates = [numbers[item] for item in listed if numbers[item] != target][:GIVEN_NEGATIVES]
        position = int(keyed_uniform(seed, "given candidates", user_ids[user]) * (len(candidates) + 1))
        candidates.insert(position, target)
        given[user] = GivenCandidates(tuple(candidates), position)
    return given
