"""The contract of a recommender."""

from collections.abc import Iterable
from dataclasses import replace

from evorec.concurrency import resolved
from evorec.data import Query
from evorec.errors import InputError
from evorec.models import Ranking
from evorec.recommenders import Recommender, as_ranking
from evorec.testing._falsify import Breach, calling, falsify, require
from evorec.testing._scope import DEFAULT_SCOPE, Scope
from evorec.testing._strategies import queries


def check_recommender(
    recommender: Recommender,
    scope: Scope = DEFAULT_SCOPE,
    *,
    complete: bool = True,
    order_blind: bool = False,
    examples: int = 100,
    seed: int = 0,
) -> None:
    """Raises `CheckFailed` unless `rank` gives distinct positions, and the same whatever was asked in between.

    With `complete`, it must fill every place that is read. With `order_blind`, it must recommend the same items
    however the candidates are listed.
    """
    __tracebackhide__ = True
    if isinstance(recommender, type) or not callable(getattr(recommender, "rank", None)):
        raise InputError("check_recommender takes an object with a rank method. Give an instance, not a class.")

    async def rank(query: Query, asked: str = "rank") -> tuple[int, ...]:
        with calling(asked):
            return positions(await resolved(recommender.rank(query)), query, complete)[: query.top]

    async def check(query: Query) -> None:
        order = await rank(query)
        backwards = replace(query, candidates=query.candidates[::-1])
        mirrored = tuple(
            len(query.candidates) - 1 - at for at in await rank(backwards, "with the candidates reversed, rank")
        )
        again = await rank(query, "on a second call, rank")
        require(again == order, f"rank is not deterministic: it gave {list(order)} and then {list(again)}.")
        require(
            mirrored == order or not order_blind,
            f"it is not order-blind: rank gave {list(order)}, but {list(mirrored)} with the candidates reversed.",
        )

    falsify(f"The recommender {type(recommender).__name__}", queries(scope), check, examples, seed)


def positions(answer: Iterable[int], query: Query, complete: bool = True) -> tuple[int, ...]:
    """The answer of a `rank` method, which must be one that a run accepts."""
    given = answer if isinstance(answer, Ranking) or not isinstance(answer, Iterable) else list(answer)
    try:
        order = as_ranking(given, query, f"rank gave {given!r}:").order
    except InputError as refusal:
        raise Breach(str(refusal)) from None
    wanted = min(len(query.candidates), query.top or len(query.candidates))
    require(
        len(order) >= wanted or not complete, f"rank gave {list(order)}, which fills {len(order)} of {wanted} places."
    )
    return order
