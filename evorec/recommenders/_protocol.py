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
    """The recommender's answer. From code, a repeated or impossible position is a bug, and is refused."""
    answer = recommender.rank(query)
    if inspect.isawaitable(answer):
        answer = await answer
    if isinstance(answer, Ranking):
        return answer
    try:
        positions = [operator.index(position) for position in answer]
    except TypeError:
        raise _misused(recommender, "something other than whole numbers") from None
    ranking = clean_ranking(positions, len(query.candidates), query.top)
    if len(ranking.order) < len(positions):
        raise _misused(recommender, f"a position that is repeated, or outside 0 to {len(query.candidates) - 1}")
    return ranking


def _misused(recommender: Recommender, answer: str) -> InputError:
    return InputError(
        f"{type(recommender).__name__}.rank returned {answer}. "
        "Return positions in query.candidates, counted from 0, best first."
    )
