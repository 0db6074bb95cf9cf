"""The agents beside real responses that nothing has learned from: item by item, and list by list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from evorec.arrays import Numbers, Values
from evorec.data import Queries, Responses, Split, best_first, padded
from evorec.evaluation._built_in import discounted
from evorec.evaluation._measure import Measure
from evorec.evaluation._outcomes import Outcomes
from evorec.evaluation._table import ScoreTable
from evorec.evaluation._trial import FixedLists, MeasuredWorld
from evorec.keyed import keyed_hashes, stable_hash
from evorec.metrics import CalibrationBin, Estimate, ForecastScorer, level_error, rank_correlation, resampled_estimate
from evorec.simulations import TRIVIAL_CONTROLS, Forecasts, Simulator

JUDGED_PAGE = 10  # items that an agent is asked about at once
REAL = Measure("real", lambda outcomes: discounted(outcomes, outcomes.in_top(outcomes.cases.gains)), logged=True)


class ResponseScores(BaseModel):
    """How well one judge predicts real responses. A figure is null where it is undefined.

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
    """Lists whose real engagement is known: finished ones, or rankings of items that the user has responded to.

    Every item of the second kind was tried, so the simulated figure is then `liking`.
    """

    users: int
    judges: dict[str, EngagementFidelity]
    recommenders: dict[str, dict[str, Estimate]]  # "simulated" and "real"


@dataclass(frozen=True, eq=False)
class KnownResponses:
    """Some users' held-out responses as lists. `rows` holds each one's place among all of them, or -1."""

    lists: FixedLists
    rows: Numbers
    users: Numbers  # in the order in which they were taken

    @classmethod
    def of(
        cls, split: Split, held_out: Responses, users: Numbers, *, count: int, fewest: int, most: int, top: int
    ) -> Self:
        """Of the first `count` users who have the `fewest`, a sample of at `most`. No top is over half of a list."""
        items = np.array([split.item_numbers.get(item.id, -1) for item in held_out.catalogue])[held_out.items]
        owners = np.array([split.user_numbers.get(user, -1) for user in held_out.user_ids])[held_out.users]
        usable = np.flatnonzero((items >= 0) & (owners >= 0))
        key = stable_hash(split.seed, "known responses")
        draws = keyed_hashes(key, split.user_keys[owners[usable]], split.item_keys[items[usable]])
        usable = usable[np.lexsort((draws, owners[usable]))]
        lengths = np.bincount(owners[usable], minlength=split.user_count)
        taken = users[lengths[users] >= fewest][:count]
        ascending = np.sort(taken)
        sizes = lengths[ascending].clip(max=most)
        rows = padded(usable, (lengths.cumsum() - lengths)[ascending], sizes, int(sizes.max(initial=1)))
        gains = np.where(rows < 0, 0.0, held_out.liked[rows])
        return cls(
            FixedLists(ascending, np.where(rows < 0, -1, items[rows]), (sizes // 2).clip(1, top), gains), rows, taken
        )

    @property
    def pages(self) -> int:
        return int(np.ceil((self.rows >= 0).sum(axis=1) / JUDGED_PAGE).sum())


async def judge_pages(simulator: Simulator, users: Numbers, _: None) -> Values:
    """The chance of a like and the stars for each item of the users' lists; NaN where there is none."""
    assert isinstance(simulator.world, MeasuredWorld)
    lists = simulator.world.lists[""]
    items = lists.items[lists.rows(users)]
    chances, stars = said = np.full((2, *items.shape), np.nan)
    for start in range(0, items.shape[1], JUDGED_PAGE):
        if len(rows := np.flatnonzero(items[:, start] >= 0)):
            page = np.s_[rows, start : start + JUDGED_PAGE]
            reactions = await simulator.audience().respond(users[rows], items[page])
            chances[page] = np.where((items[page] < 0) | reactions.unanswered[:, None], np.nan, reactions.liking)
            stars[page] = np.where(reactions.stars > 0, reactions.stars, np.nan)
    return said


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
    """The trivial controls that significantly beat the agents, overall or within users."""
    return [
        name
        for name, each in scores.items()
        if name in TRIVIAL_CONTROLS and any(lead and lead.high < 0 for lead in (each.auc_lead, each.user_auc_lead))
    ]


@dataclass(frozen=True, eq=False)
class ByForecast:
    """A control as a recommender and as a judge. `scores` is shaped like the lists."""

    lists: FixedLists
    scores: Values

    def rank_batch(self, queries: Queries) -> Numbers:
        keys = queries.split.item_keys[queries.candidates]
        return best_first(queries.candidates, -self.scores[self.lists.rows(queries.users)], keys)

    def judged(self, outcomes: Outcomes) -> Values:
        return discounted(outcomes, outcomes.in_top(self.scores[self.lists.rows(outcomes.cases.queries.users)]))


def real_engagement(table: ScoreTable, names: Sequence[str]) -> RealEngagement:
    """The table's first measure is the real one, the second the agents', and any others are controls'."""
    real, agents, *controls = table.measures
    judges = {"agents": table.of(agents.name)} | {each.name: table.of(each.name) for each in controls}
    truth = table.of(real.name)
    return RealEngagement(
        users=len(table.users),
        judges={
            name: EngagementFidelity(correlation=rank_correlation(its, truth), level_error=level_error(its, truth))
            for name, its in judges.items()
        },
        recommenders={
            name: {"simulated": agents.estimate(judges["agents"][row]), "real": real.estimate(truth[row])}
            for row, name in enumerate(names)
        },
    )
