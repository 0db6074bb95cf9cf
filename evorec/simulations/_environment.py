"""Visits by id and by `Query`, for a loop that a user writes."""

import asyncio
import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from evorec.arrays import from_lists
from evorec.data import Item, Queries, Query
from evorec.errors import InputError
from evorec.recommenders import as_ranking
from evorec.simulations._records import Step
from evorec.simulations._visits import BatchEnvironment, Visits
from evorec.text import one_line


class _Visitor(NamedTuple):
    """One user's state, at a `row` of their latest `visits`. It is replaced and never changed, so forks share it."""

    visits: Visits
    row: int
    made: int  # visits that are over or have had a page
    clicks: tuple[Item, ...]  # over all visits
    query: Query | None  # None between visits
    places: list[int]  # of the query's candidates, in the pool


class Visitors:
    """Users' memories change only in this copy, and items' memories do not change."""

    def __init__(self, environment: BatchEnvironment) -> None:
        self.environment = environment
        self.split = environment.audience.split
        self.latest: str | None = None
        self._visitors: dict[str, _Visitor] = {}

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork._visitors = dict(self._visitors)
        return fork

    def memory(self, user: str) -> str:
        if not self.environment.audience.knows(user):
            self.environment.user_number(user)
        return self._remembering([user]).audience.user(user).memory

    def reset(self, users: Sequence[str]) -> dict[str, Query]:
        numbers = np.array([*map(self.environment.user_number, users)], np.intp)
        before = [*map(self._visitors.get, users)]
        made, clicks = [each.made if each else 0 for each in before], [each.clicks if each else () for each in before]
        clicked = from_lists([[self.split.item_numbers[item.id] for item in its] for its in clicks])
        environment = self._remembering(users)
        visits = environment.reset(numbers, np.array(made, np.int32), clicked)
        queries = dict(
            zip(users, Queries(self.split, numbers, visits.pool, clicked, environment.settings.page_size), strict=True)
        )
        for row, (user, query) in enumerate(queries.items()):
            self._visitors[user] = _Visitor(visits, row, made[row], clicks[row], query, [*range(len(query.candidates))])
        self.environment, self.latest = environment, users[-1] if users else self.latest
        return queries

    async def step(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """If any fails, nobody moves."""
        size, batches = self.environment.settings.page_size, dict[Visits, list[str]]()
        before = {user: self._under_way(user) for user in positions}
        for user, (visitor, _) in before.items():
            batches.setdefault(visitor.visits, []).append(user)
        if not (users := [user for its in batches.values() for user in its]):
            return {}
        rankings = [as_ranking(positions[user], before[user][1], "step was given") for user in users]
        pages = [each.order[:size] for each in rankings]
        places = [[before[user][0].places[at] for at in page] for user, page in zip(users, pages, strict=True)]
        visits = Visits.joined([each.where([before[user][0].row for user in its]) for each, its in batches.items()])
        faults = {row: each.faults for row, each in enumerate(rankings) if each.faults}
        visits = visits.noting(np.arange(len(users)), faults, visits.unanswered)
        after = await self.environment.step(visits, np.array([its + [-1] * (size - len(its)) for its in places]))
        after.refuse_unanswered()
        await asyncio.sleep(0)  # a step that was interrupted ends here
        for user, (visitor, _) in before.items():
            if self._visitors[user] is not visitor:
                raise InputError(f"Two tasks moved user {one_line(user, 60)!r} at once. Give each task a fork().")
        stars, steps = after.stars[np.arange(len(users)), visits.depth].tolist(), {}
        for row, (user, over, depth) in enumerate(zip(users, after.over.tolist(), visits.depth.tolist(), strict=True)):
            (visitor, asked), page = before[user], pages[row]
            shown = [asked.candidates[at] for at in page]
            ratings = {item.id: given for item, given in zip(shown, stars[row], strict=False) if given}
            clicks = visitor.clicks + tuple([item for item in shown if item.id in ratings])
            query, left = None, []
            if not over:
                offered, left = list(asked.candidates), list(visitor.places)
                for at in sorted(page, reverse=True):
                    del offered[at], left[at]
                query = Query(user, asked.history, tuple(offered), clicks, asked.top, asked.user_attributes)
            self._visitors[user] = _Visitor(after, row, visitor.made + (not depth), clicks, query, left)
            steps[user] = Step._deferring(
                partial(_in_words, after, row, depth),
                user=user,
                shown=tuple([item.id for item in shown]),
                clicks=tuple(ratings),
                ratings=ratings,
                query=query,
            )
        return {user: steps[user] for user in before}

    def _under_way(self, user: str) -> tuple[_Visitor, Query]:
        if (visitor := self._visitors.get(user)) is None or visitor.query is None:
            raise InputError(f"No visit of user {one_line(user, 60)!r} is under way. Start one with reset(user).")
        return visitor, visitor.query

    def _remembering(self, users: Iterable[str]) -> BatchEnvironment:
        """A visit's review is written into the memory only when that is next needed."""
        known = filter(None, map(self._visitors.get, users))
        return self.environment.remembering(
            {at: text for each in known for at, text in each.visits.memories([each.row]).items()}
        )


def _in_words(visits: Visits, row: int, page: int, field: str) -> object:
    if field == "session":
        return visits.session(row) if visits.over[row] else None
    return visits.reason(row, page)
