"""Simple forecasts of a response, which agents must match to be worth anything."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from evorec.agents import ResponseCurve, ResponseStatistics, log_odds, statistics_of
from evorec.arrays import Values
from evorec.data import Responses, Split
from evorec.simulations._calibration import HeldBack

TRIVIAL_CONTROLS = ("item_mean", "user_item_mean", "popularity")
# The columns of `_evidence` that each control weighs.
_COLUMNS = {"item_mean": slice(2), "user_item_mean": slice(4), "linear": slice(5)}
_MOST_FITTED = 200_000  # responses


class Forecasts(NamedTuple):
    """One for each response. `scores` are chances if `calibrated`; `stars` are NaN where none were given."""

    scores: Values
    stars: Values
    calibrated: bool = True


def control_forecasts(split: Split, asked: Responses) -> dict[str, Forecasts]:
    """Each is calibrated as the agents are. Data with only choices has nothing but popularity to offer."""
    if split.responses is None or not len((held_back := HeldBack.of(split.responses)).later):
        popularity = np.array([asked.catalogue[item].popularity for item in asked.items.tolist()], dtype=float)
        return {"popularity": Forecasts(popularity, np.full(len(asked), np.nan), calibrated=False)}
    later = held_back.later.where(np.arange(len(held_back.later)) < _MOST_FITTED)
    tried, wanted = _evidence(held_back.statistics, later), _evidence(statistics_of(split.responses), asked)
    forecasts = {}
    for control, columns in _COLUMNS.items():
        curve = ResponseCurve.fit(tried[:, columns], later.liked, later.stars, float(later.liked.mean()))
        forecasts[control] = Forecasts(curve.chances(wanted[:, columns]), curve.expected_stars(wanted[:, columns]))
    return forecasts


def _evidence(statistics: ResponseStatistics, asked: Responses) -> Values:
    """The item's means, the user's, and all of the user's surprises passed on to the item."""
    known, (related, weights) = statistics.responses, statistics.relations
    shape = len(known.user_ids), len(known.catalogue)
    surprises = sparse.csr_array((statistics.surprises, (known.users, known.items)), shape=shape)[:, related]
    columns = np.full(shape[1], -1)
    columns[related] = np.arange(len(related))
    passed_on = np.zeros(len(asked))
    for user in np.unique(asked.users).tolist() if len(related) else ():
        rows = asked.rows_of(asked.user_ids[user])
        its = columns[asked.items[rows]]
        passed_on[rows] = np.where(its >= 0, (surprises[[user]] @ weights)[0, its], 0)
    return np.column_stack(
        [
            statistics.item_offsets[asked.items],
            log_odds(*statistics.item_tallies[asked.items].T),
            statistics.user_offsets[asked.users],
            log_odds(*statistics.user_tallies[asked.users].T),
            passed_on,
        ]
    )
