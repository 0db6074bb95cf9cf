"""The seam between recommenders and whatever evaluates them."""

import operator
from collections.abc import Awaitable, Iterable
from typing import Protocol

from evorec.concurrency import resolved
from evorec.data import Query
from evorec.errors import InputError
from evorec.models import Ranking, clean_ranking


class Recommender(Protocol):
    """Anything with a `rank` method, plain or async."""

    def rank(self, query: Query, /) -> Iterable[int] | Awaitable[Iterable[int]]:
        """Positions in `query.candidates`, counted from 0, best first."""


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
