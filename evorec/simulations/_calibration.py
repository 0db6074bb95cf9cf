"""Fitting the agents' chances to real behaviour that their memories do not hold: the latest of the training data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evorec.agents import (
    FLOORS,
    TWINS,
    AgentPolicy,
    Audience,
    BatchPolicy,
    ChoiceModel,
    Evidence,
    ItemAgent,
    Meetings,
    ResponseCurve,
    ResponseStatistics,
    Summary,
    UserAgent,
    choice_model,
    evidence,
    fit_logistic,
    for_liking,
    for_picking,
    likes_of,
    liking_of,
    logistic,
    summary_of,
    with_notes,
)
from evorec.arrays import Marks, Numbers, Values
from evorec.data import EarlierSplit, Responses, Split, name
from evorec.keyed import keyed_hashes, stable_hash
from evorec.models import for_each_user
from evorec.progress import Progress
from evorec.recommenders import CandidateSource

HELD_BACK_SHARE = 0.2  # of each user's responses, the latest
CALIBRATION_PAGE = 10  # of one user's items, for a model that is asked one user at a time
_FEWEST_USERS, _MOST_USERS = 300, 1000
_RESPONSES = 100  # of one user
_FEWEST_RESPONSES = 30
# Items drawn by popularity and the user's own stand beside the retriever's, since lists from elsewhere hold them.
_RETRIEVED, _POPULAR, _OWN = 30, 6, 2
_RIDGE = 10.0  # a few dozen likes outweigh the weights that a fit starts from
_LEAST_TRUST = 0.1  # in the encoder's reading, which is all that free text has
_FIRM = 1000.0  # holds the notes' weights while a small sample gives the model's judgement its own


class HeldBack(NamedTuple):
    """Statistics of the earlier responses, and the later ones for them to be tried on."""

    statistics: ResponseStatistics
    later: Responses

    @classmethod
    def of(cls, responses: Responses) -> "HeldBack":
        latest = responses.latest(HELD_BACK_SHARE)
        return cls(ResponseStatistics.of(responses.where(~latest)), responses.where(latest))


class _Trial(NamedTuple):
    """Agents who know only the earlier data, each with a page, and what really came of each meeting."""

    meetings: Meetings
    liked: Marks

    async def judged(self, model: ChoiceModel, users: int) -> tuple[Evidence, Values, Marks]:
        """The start of the first users' pages, put to a language model one at a time."""
        agents, items, owners, shown = self.meetings
        rows = [np.flatnonzero(owners == row)[:CALIBRATION_PAGE] for row in range(min(users, len(agents)))]
        pages = [[items[item] for item in shown[its]] for its in rows]
        said = await for_each_user(rows, lambda row: model.judge(Meetings.of([agents[row]], [pages[row]])))
        kept = np.concatenate([its[: 0 if answer is None else None] for its, answer in zip(rows, said, strict=True)])
        judgements = np.vstack([np.zeros((0, 1)), *(answer for answer in said if answer is not None)])
        return evidence(Meetings(agents, items, owners[kept], shown[kept])), judgements, self.liked[kept]


async def calibrate(split: Split, policy: AgentPolicy, judged: int, progress: Progress) -> dict[str, Any]:
    """The weights of both steps. The notes are weighed on many users, which costs nothing.

    A model that takes batches judges them all, so they number about `judged`: it must read all their items. Any
    other then judges a page of each step for `judged` users.
    """
    model, responses, is_free = choice_model(policy), split.responses, isinstance(policy, BatchPolicy)
    assert model
    count = min(max(judged, _FEWEST_USERS), _MOST_USERS) if is_free else _MOST_USERS

    async def seen(trial: _Trial) -> tuple[Evidence, Values]:
        judgements = await model.judge(trial.meetings) if is_free else np.zeros((len(trial.liked), 0))
        return evidence(trial.meetings), judgements

    progress.start("Calibrating agents", 2)
    tried, curve, picking = None, None, [*model.picking]
    if responses and (held := HeldBack.of(responses)) and len(held.later) >= _FEWEST_RESPONSES:
        (tried, stars), rate = _later_responses(held, count), float(held.statistics.responses.liked.mean())
        curve = ResponseCurve.fit(for_liking(*await seen(tried), rate), tried.liked, stars, rate, TWINS)
    progress.advance()
    # Where the log holds what was shown and not clicked, those are the served lists.
    served = tried if tried and responses and responses.scale.is_clicks else _served_lists(split, count)
    if served:
        noted, judgements = await seen(served)
        columns = for_picking(noted, judgements, liking := liking_of(noted, judgements, curve))
        floors = [*FLOORS, *[_LEAST_TRUST] * judgements.shape[1]]
        picking = fit_logistic(columns, served.liked, picking[: len(floors) + 1], _RIDGE, liking, floors)
    if tried and curve and judged and not is_free:
        noted, judgements, liked = await tried.judged(model, judged)
        curve = curve._replace(odds=_with_judgement(curve.odds, for_liking(noted, judgements, curve.like_rate), liked))
    if served and judged and not is_free:
        noted, judgements, liked = await served.judged(model, judged)
        liking = liking_of(noted, judgements, curve)
        picking = _with_judgement(picking, for_picking(noted, judgements, liking), liked, liking)
    progress.advance()
    usual = {"usual_chance": round(float(served.liked.sum() / (len(served.liked) + 1)), 6)} if served else {}
    return {"picking": picking, **usual, **({"curve": curve._asdict()} if curve else {})}


async def assumed_weights(audience: Audience, judged: int, rate: float, focus: float) -> dict[str, Any]:
    """With no behaviour to fit: users take a `rate` of random items, and a deviation of fit adds `focus` log odds."""
    from scipy.optimize import brentq

    split, model, is_free = audience.split, choice_model(audience.policy), isinstance(audience.policy, BatchPolicy)
    assert model
    users = split.everyone[: _FEWEST_USERS if is_free else judged]
    keys = keyed_hashes(stable_hash(split.seed, "calibration"), split.user_keys[users])
    lists = split.sampler.uniform(users, keys, split.closed_pairs(users), _RETRIEVED)
    pages = [[*map(audience.item, split.items(row[row >= 0]))] for row in lists]
    meetings = Meetings.of(audience.users([*map(split.user_id, users.tolist())]), pages)
    trial = _Trial(meetings, np.zeros(len(meetings.items), bool))
    fit = (await model.judge(meetings) if is_free else (await trial.judged(model, judged))[1])[:, -1]
    weight = focus / fit.std() if len(fit) and fit.std() > 1e-6 else 0.0
    odds = weight * fit if weight else np.zeros(1)
    intercept = brentq(lambda start: logistic(start + odds).mean() - rate, -50 - odds.max(), 50 - odds.min())
    others = [0.0] * (len(model.picking) - len(FLOORS) - 2)
    picking = [round(intercept, 5), *model.picking[1 : len(FLOORS) + 1], *others, round(float(weight), 5)]
    return {"picking": picking, "usual_chance": rate}


def _with_judgement(weights: list[float], columns: Values, liked: Marks, ceiling: Values | float = 1.0) -> list[float]:
    ridge, floors = [*[_FIRM] * len(weights), 1.0], [*[-np.inf] * (len(weights) - 1), 0.0]
    return fit_logistic(columns, liked, weights, ridge, ceiling, floors) if len(liked) else weights


def _later_responses(held: HeldBack, count: int) -> tuple[_Trial, Values]:
    """With their stars."""
    (statistics, later), responses = held, held.statistics.responses
    ids = sorted((responses.user_ids[user] for user in np.unique(later.users)), key=stable_hash)[:count]
    pages = [np.r_[later.rows_of(user)][:_RESPONSES] for user in ids]
    likes, rows = responses.where(responses.liked), np.concatenate(pages)
    summary = Summary(responses.catalogue, np.split(likes.items, np.flatnonzero(np.diff(likes.users)) + 1), statistics)
    owners = np.repeat(np.arange(len(ids)), [*map(len, pages)])
    meetings = _met(summary, ids, [likes.items[likes.rows_of(user)] for user in ids], owners, later.items[rows])
    return _Trial(meetings, later.liked[rows]), later.stars[rows]


def _served_lists(split: Split, count: int) -> _Trial | None:
    """A retriever's candidates at an earlier cut. What the user went on to like is what they picked and liked."""
    # People rate in bursts, from memory, so the time of a rating does not tell what they chose next.
    earlier = EarlierSplit(split, at_random=split.responses is not None)
    if not len(users := earlier.everyone[earlier.held_counts[earlier.everyone] > 0][:count]):
        return None
    keys = keyed_hashes(stable_hash(split.seed, "calibration"), earlier.user_keys[users])
    lists = np.hstack(
        [
            CandidateSource(earlier, "retrieved", _RETRIEVED, 1).cases(users).queries.candidates,
            earlier.sampler.popular(users, keys, earlier.closed_pairs(users), _POPULAR),
            earlier.histories(users, _OWN),
        ]
    )
    ids, histories = [*map(split.user_id, users.tolist())], [likes_of(earlier, user) for user in users.tolist()]
    meetings = _met(summary_of(earlier), ids, histories, (lists >= 0).nonzero()[0], lists[lists >= 0])
    liked = earlier.held_pairs(users)[0].within(lists)[lists >= 0]
    return _Trial(meetings, liked) if liked.any() else None


def _met(
    summary: Summary, ids: Sequence[str], histories: Sequence[Numbers], owners: Numbers, shown: Numbers
) -> Meetings:
    numbers, item_rows = np.unique(shown, return_inverse=True)
    noted = zip(ids, summary.user_notes(ids, histories), strict=True)
    items = zip([summary.catalogue[number] for number in numbers.tolist()], summary.item_notes(numbers), strict=True)
    return Meetings(
        [UserAgent(user, with_notes("", notes, replacing=True)) for user, notes in noted],
        [ItemAgent(item, with_notes(name(item), notes, replacing=True)) for item, notes in items],
        owners,
        item_rows,
    )
