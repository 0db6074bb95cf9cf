"""The agents beside real responses that nothing has learned from: item by item, and list by list."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from evorec.agents import Response
from evorec.arrays import Values
from evorec.data import Item, Query, Responses
from evorec.keyed import keyed_rng, stable_hash
from evorec.metrics import (
    CalibrationBin,
    Estimate,
    ForecastScorer,
    discounted_share,
    level_error,
    mean_estimate,
    rank_correlation,
    resampled_estimate,
)
from evorec.recommenders import ranked
from evorec.simulations._built_in import engagement_of
from evorec.simulations._controls import TRIVIAL_CONTROLS, Forecasts
from evorec.simulations._simulator import Simulator
from evorec.simulations._trial import respond
from evorec.simulations._world import Contender, World

JUDGED_PAGE = 10  # items that an agent is asked about at once
_SHORTEST_LIST = 4  # of candidates, so that a top two can be chosen


class ResponseScores(BaseModel):
    """How well one judge foretells real responses. A figure is null where it is undefined.

    `auc` is over all responses and `user_auc` within each user; each `lead` is the agents' paired lead over this
    judge. `stars_error` is the mean distance from the real stars, on the items that the agents clicked.
    """

    responses: int
    users: int
    auc: Estimate | None
    user_auc: Estimate | None
    auc_lead: Estimate | None
    user_auc_lead: Estimate | None
    brier: Estimate | None
    stars_error: Estimate | None
    calibration: list[CalibrationBin]


class EngagementFidelity(BaseModel):
    """One judge's engagement against the real one, over recommenders: Spearman's correlation, and the mean gap."""

    correlation: Estimate | None
    level_error: Estimate | None


class RealEngagement(BaseModel):
    """Recommenders rank items that the user has really responded to, so the real engagement of a list is known."""

    users: int
    judges: dict[str, EngagementFidelity]
    recommenders: dict[str, dict[str, Estimate]]  # "simulated" and "real"


async def judge_page(simulator: Simulator, _: int, asked: tuple[str, Sequence[Item]]) -> Response:
    return await respond(simulator.audience(), *asked)


def response_scores(asked: Responses, judges: Mapping[str, Forecasts]) -> dict[str, ResponseScores]:
    scorer = ForecastScorer(asked.users, asked.liked)
    overall = {name: scorer.auc(each.scores) for name, each in judges.items()}
    within = {name: scorer.user_auc(each.scores) for name, each in judges.items()}
    rated = np.isfinite(judges["agents"].stars) & (not asked.scale.is_clicks)
    return {
        name: ResponseScores(
            responses=len(asked),
            users=len(np.unique(asked.users)),
            auc=resampled_estimate(overall[name]),
            user_auc=resampled_estimate(within[name]),
            auc_lead=None if name == "agents" else resampled_estimate(overall["agents"] - overall[name]),
            user_auc_lead=None if name == "agents" else resampled_estimate(within["agents"] - within[name]),
            brier=resampled_estimate(scorer.brier(each.scores)) if each.calibrated else None,
            stars_error=resampled_estimate(
                scorer.mean(np.abs(each.stars - asked.stars), rated & np.isfinite(each.stars))
            ),
            calibration=scorer.calibration(each.scores) if each.calibrated else [],
        )
        for name, each in judges.items()
    }


def losses_to_controls(scores: Mapping[str, ResponseScores]) -> list[str]:
    """The trivial controls that surely beat the agents, overall or within users."""
    return [
        name
        for name, each in scores.items()
        if name in TRIVIAL_CONTROLS and any(lead and lead.high < 0 for lead in (each.auc_lead, each.user_auc_lead))
    ]


class KnownList(NamedTuple):
    """Candidates whose real responses are these `rows` of the held-out ones. The top `k` is scored."""

    user: int
    rows: NDArray[np.intp]
    items: tuple[Item, ...]
    k: int

    def engagement(self, top: Sequence[int], gains: Values | NDArray[np.bool_]) -> float:
        """Of these places, where `gains` holds a like or its chance for each held-out response."""
        return discounted_share(gains[self.rows[list(top)]].tolist(), self.k)


def known_lists(world: World, held_out: Responses, users: Iterable[int]) -> list[KnownList]:
    """For the first --test-users of those who have enough responses. No top is more than half of its candidates."""
    split, lists = world.split, list[KnownList]()
    for user in users:
        if len(lists) == world.task.test_users:
            break
        rows = np.r_[held_out.rows_of(split.user_id(user))]
        if len(rows) >= _SHORTEST_LIST:
            rows = keyed_rng(split.seed, "known", split.user_id(user)).permutation(rows)[: world.task.candidates]
            items = tuple(held_out.catalogue[item] for item in held_out.items[rows].tolist())
            lists.append(KnownList(user, rows, items, min(world.task.top_k, len(rows) // 2)))
    return lists


class Served(NamedTuple):
    top: tuple[int, ...]
    simulated: float


async def serve_known(simulator: Simulator, user: int, trial: tuple[Contender, KnownList, bool]) -> Served:
    """The trial's last part says whether the agent is asked too."""
    contender, known, simulate = trial
    split = simulator.world.split
    query = split.query(user, known.items)
    top = (await ranked(simulator.recommender(contender), query)).order[: known.k]
    if not simulate:
        return Served(top, 0.0)
    response = await respond(simulator.audience(), query.user, [known.items[place] for place in top])
    return Served(
        top, discounted_share(response.liking, known.k) if response.liking else engagement_of(response, known.k)
    )


def real_engagement(
    lists: Sequence[KnownList],
    served: Mapping[str, Sequence[Served]],
    held_out: Responses,
    controls: Mapping[str, Forecasts],
) -> RealEngagement:
    def table(gains: Values | NDArray[np.bool_]) -> Values:
        return np.array(
            [
                [known.engagement(each.top, gains) for known, each in zip(lists, its, strict=True)]
                for its in served.values()
            ]
        )

    real, simulated = table(held_out.liked), np.array([[each.simulated for each in its] for its in served.values()])
    judges = {"agents": simulated} | {name: table(each.scores) for name, each in controls.items() if each.calibrated}
    return RealEngagement(
        users=len(lists),
        judges={
            name: EngagementFidelity(correlation=rank_correlation(its, real), level_error=level_error(its, real))
            for name, its in judges.items()
        },
        recommenders={
            name: {"simulated": mean_estimate(simulated[row], (0, 1)), "real": mean_estimate(real[row], (0, 1))}
            for row, name in enumerate(served)
        },
    )


@dataclass(frozen=True)
class ByForecast:
    """A control as a recommender, for the pairs of user and item id that it has scored."""

    scores: Mapping[tuple[str, str], float]

    @classmethod
    def of(cls, held_out: Responses, lists: Sequence[KnownList], forecasts: Forecasts) -> "ByForecast":
        rows = (row for known in lists for row in known.rows.tolist())
        user_ids, catalogue = held_out.user_ids, held_out.catalogue
        return cls(
            {(user_ids[held_out.users[row]], catalogue[held_out.items[row]].id): forecasts.scores[row] for row in rows}
        )

    def rank(self, query: Query) -> list[int]:
        keys = [(-self.scores[query.user, item.id], stable_hash(item.id)) for item in query.candidates]
        return sorted(range(len(keys)), key=keys.__getitem__)
