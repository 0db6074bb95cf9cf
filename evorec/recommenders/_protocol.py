"""The seam between recommenders and whatever evaluates them."""

import inspect
import operator
from collections.abc import Awaitable, Iterable
from typing import Protocol

from evorec._errors import InputError
from evorec.data._records import Query
from evorec.models._answers import Ranking, clean_ranking


class Recommender(Protocol):
    """Anything with a `rank` method, plain or async."""

    def rank(self, query: Query, /) -> Iterable[int] | Awaitable[Iterable[int]]:
        """Positions in `query.candidates`, counted from 0, best first."""


async def ranked(recommender: Recommender, query: Query) -> Ranking:
    """The recommender's answer, with repeated and impossible positions dropped and counted."""
    answer = recommender.rank(query)
    if inspect.isawaitable(answer):
        answer = await answer
    if isinstance(answer, Ranking):
        return answer
    try:
        positions = [operator.index(position) for position in answer]
    except TypeError:
        raise InputError(
            f"{type(recommender).__name__}.rank must return whole numbers: positions in "
            "query.candidates, counted from 0, best first."
        ) from None
    return clean_ranking(positions, len(query.candidates), query.top)
