"""Putting a batch to a policy that meets one user at a time, and checking what it answers."""

import operator
from collections.abc import Sequence

import numpy as np

from evorec.agents._choice_model import MOST_STARS
from evorec.agents._policy import AgentPolicy
from evorec.agents._records import ItemAgent, Reactions, Response, Reviews, SessionReview, UserAgent, Visit
from evorec.arrays import Numbers, from_lists
from evorec.concurrency import resolved
from evorec.errors import InputError
from evorec.models import for_each_user

_NO_RESPONSE = Response({}, (), leaves=True)


async def browse_each(
    policy: AgentPolicy,
    users: Sequence[UserAgent],
    pages: Sequence[Sequence[ItemAgent]],
    visits: Sequence[Visit],
    lists: Numbers,
) -> Reactions:
    async def browse(row: int) -> Response:
        if not (page := pages[row]):
            return _NO_RESPONSE
        response = await resolved(policy.browse(users[row], page, visits[row]))
        if not isinstance(response, Response) or not all(0 <= place < len(page) for place in response.ratings):
            raise InputError(f"{type(policy).__name__}.browse must return a Response that rates places on the page.")
        return response

    answers = await for_each_user(users, browse)
    responses = [answer or _NO_RESPONSE for answer in answers]
    (appeal, engagement, liking), stars = np.zeros((3, *lists.shape)), np.zeros(lists.shape, np.int8)
    for row, response in enumerate(responses):
        places = np.flatnonzero(lists[row] >= 0)
        stars[row, places[list(response.ratings)]] = np.clip(list(response.ratings.values()), 1, MOST_STARS)
        appeal[row, places[: len(response.appeal)]] = response.appeal[: len(places)]
        engagement[row] = liking[row] = appeal[row] if response.calibrated else stars[row] > 0
        liking[row, places[: len(response.liking)]] = response.liking[: len(places)]
    return Reactions(
        engagement,
        appeal,
        liking,
        stars,
        np.array([each.leaves for each in responses], bool),
        np.array([each is None for each in answers], bool),
        {row: each.faults for row, each in enumerate(responses) if each.faults},
        responses.__getitem__,
    )


async def review_each(policy: AgentPolicy, users: Sequence[UserAgent], visits: Sequence[Visit]) -> Reviews:
    async def review(row: int) -> SessionReview:
        if not visits[row].pages:
            return SessionReview(0.0, users[row].memory)
        return await resolved(policy.end_session(users[row], visits[row]))

    answers = await for_each_user(users, review)
    reviews = [answer or SessionReview(0.0, user.memory) for answer, user in zip(answers, users, strict=True)]
    return Reviews(
        np.array([each.satisfaction for each in reviews], float),
        np.array([each is None for each in answers], bool),
        {row: each.faults for row, each in enumerate(reviews) if each.faults},
        lambda: {("short_term", user.id): each.memory for user, each in zip(users, reviews, strict=True)},
    )


async def rank_each(
    policy: AgentPolicy, users: Sequence[UserAgent], candidates: Sequence[Sequence[ItemAgent]], width: int
) -> Numbers:
    """An unanswered user's order is empty."""

    async def rank(row: int) -> list[int]:
        answer = await resolved(policy.rank(users[row], candidates[row])) if candidates[row] else ()
        try:
            order = [operator.index(position) for position in answer]
        except TypeError:
            order = [-1]
        if len(set(order).intersection(range(len(candidates[row])))) < len(order):
            raise InputError(
                f"{type(policy).__name__}.rank must return positions among the candidates, counted from 0, each once."
            )
        return order

    return from_lists([order or [] for order in await for_each_user(users, rank)], width)
