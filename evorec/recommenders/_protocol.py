"""The seam between recommenders and whatever evaluates them."""

import operator
from collections.abc import Awaitable, Iterable, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from evorec.arrays import Marks, Numbers
from evorec.concurrency import resolved
from evorec.data import Queries, Query
from evorec.errors import InputError
from evorec.models import Ranking, clean_ranking, for_each_user


class Recommender(Protocol):
    """Anything with a `rank` method, plain or async."""

    def rank(self, query: Query, /) -> Iterable[int] | Awaitable[Iterable[int]]:
        """Positions in `query.candidates`, counted from 0, best first."""


@runtime_checkable
class BatchRecommender(Protocol):
    def rank_batch(self, queries: Queries, /) -> "Numbers | Rankings | Awaitable[Numbers | Rankings]": ...


AnyRecommender = Recommender | BatchRecommender


class Rankings(NamedTuple):
    """`order` is shaped like the candidates: places among them, best first, and then -1. `faults` is by row."""

    order: Numbers
    faults: Mapping[int, tuple[str, ...]]
    unanswered: Marks


async def rank_all(recommender: AnyRecommender, queries: Queries) -> Rankings:
    """By the recommender's `rank_batch`, which returns rankings or just their order, or else user by user."""
    if isinstance(recommender, BatchRecommender):
        answer: Numbers | Rankings = await resolved(recommender.rank_batch(queries))
        return answer if isinstance(answer, Rankings) else Rankings(answer, {}, np.zeros(len(queries), bool))

    asked = list(queries)

    async def rank(row: int) -> Ranking:
        return await ranked(recommender, asked[row]) if queries.sizes[row] else Ranking(())

    answers = await for_each_user(queries, rank)
    order = np.full(queries.candidates.shape, -1, np.int32)
    for row, each in enumerate(answers):
        if each:
            order[row, : len(each.order)] = np.flatnonzero(queries.candidates[row] >= 0)[list(each.order)]
    faults = {row: each.faults for row, each in enumerate(answers) if each and each.faults}
    return Rankings(order, faults, np.array([each is None for each in answers], bool))


async def ranked(recommender: Recommender, query: Query) -> Ranking:
    """The recommender's answer. From code, a repeated or impossible position is a bug, and is refused."""
    answer = await resolved(recommender.rank(query))
    return as_ranking(answer, query, f"{type(recommender).__name__}.rank returned")


def as_ranking(answer: Iterable[int], query: Query, source: str) -> Ranking:
    """`source` begins the sentence that refuses a faulty answer."""
    if isinstance(answer, Ranking):
        return answer
    try:
        positions = [operator.index(position) for position in answer]
    except TypeError:
        raise _misused(source, "something other than whole numbers") from None
    ranking = clean_ranking(positions, len(query.candidates), query.top)
    if len(ranking.order) < len(positions):
        raise _misused(source, f"a position that is repeated, or outside 0 to {len(query.candidates) - 1}")
    return ranking


def _misused(source: str, answer: str) -> InputError:
    return InputError(f"{source} {answer}. Give positions in query.candidates, counted from 0, best first.")
