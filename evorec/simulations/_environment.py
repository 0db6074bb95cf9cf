"""Visits by id and by `Query`, for a loop that a user writes."""

import asyncio
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from evorec.agents import UserAgent
from evorec.arrays import from_lists
from evorec.data import Item, Queries, Query, taken
from evorec.errors import InputError
from evorec.recommenders import as_ranking
from evorec.settings import SessionSettings
from evorec.simulations._records import Step
from evorec.simulations._visits import BatchEnvironment, Visits
from evorec.text import one_line


class _Visitor(NamedTuple):
    """One user's state, at a `row` of their latest `visits`. It is replaced and never changed, so forks share it."""

    visits: Visits
    row: int
    made: int  # visits that are over or have had a page
    pool: tuple[Item, ...]
    query: Query  # the last, once the visit is over


class BaseEnvironment:
    """Users' memories change only in this copy, and items' memories do not change."""

    def __init__(self, batch: BatchEnvironment) -> None:
        self._batch, self._split = batch, batch.audience.split
        self._visitors: dict[str, _Visitor] = {}
        self._latest: str | None = None

    @property
    def users(self) -> list[str]:
        """The audience's ids in a seeded order, the test users first."""
        return [*map(self._split.user_id, self._split.everyone.tolist())]

    @property
    def catalogue(self) -> tuple[Item, ...]:
        """Every item, in a fixed order."""
        return self._split.items(range(self._split.item_count))

    @property
    def session_settings(self) -> SessionSettings:
        """The `pages`, `page_size` and `pool` in force, whether from keywords, a config file or the defaults."""
        return self._batch.settings

    def memory(self, user: str) -> str:
        """What the user's agent remembers now."""
        return self._agent(user).memory

    def _agent(self, user: str) -> UserAgent:
        if not self._batch.audience.knows(str(user)):
            self._batch.user_number(str(user))
        return self._remembering([str(user)]).audience.user(str(user))

    def fork(self) -> Self:
        """An independent copy, even in the middle of a visit. Shown the same pages, it gives the same responses."""
        fork = object.__new__(type(self))
        vars(fork).update(vars(self), _visitors=dict(self._visitors))
        return fork

    def reset(self, user: str) -> Query:
        """Starts the user's next visit, and returns the query for its first page.

        Earlier clicks are offered again only if repeats count. A visit that was under way is left without a review.
        """
        return self.reset_many([user])[str(user)]

    def reset_many(self, users: Iterable[str]) -> dict[str, Query]:
        """Starts a visit for each user."""
        if isinstance(users, str) or not isinstance(users, Iterable):
            raise InputError("reset_many takes a list of users' ids. For one user, call reset.")
        before = {str(user): self._visitors.get(str(user)) for user in users}
        numbers, batch = np.array([*map(self._batch.user_number, before)], np.intp), self._remembering(before)
        made = [each.made if each else 0 for each in before.values()]
        clicks = (each.query.clicks if each else () for each in before.values())
        clicked = from_lists([[self._split.item_numbers[item.id] for item in its] for its in clicks])
        visits = batch.reset(numbers, np.array(made, np.int32), clicked)
        queries = {each.user: each for each in Queries(self._split, numbers, visits.pool, clicked, visits.page_size)}
        for row, (user, query) in enumerate(queries.items()):
            self._visitors[user], self._latest = _Visitor(visits, row, made[row], query.candidates, query), user
        self._batch = batch
        return queries

    async def _step(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """If any fails, nobody moves."""
        batches: dict[Visits, list[_Visitor]] = {}
        for user in positions:
            if (visitor := self._visitors.get(user)) is None or visitor.visits.over[visitor.row]:
                raise InputError(f"No visit of user {one_line(user, 60)!r} is under way. Start one with reset(user).")
            batches.setdefault(visitor.visits, []).append(visitor)
        if not (visitors := [visitor for its in batches.values() for visitor in its]):
            return {}
        parts = (
            visits.where(np.array([each.row for each in its])) if len(visits) > 1 else visits
            for visits, its in batches.items()
        )
        before = Visits.joined([*parts])
        rankings = [as_ranking(positions[each.query.user], each.query, "step was given") for each in visitors]
        pages, rows = [each.order[: before.page_size] for each in rankings], np.arange(len(visitors))
        before = before.noting(rows, {row: each.faults for row, each in enumerate(rankings) if each.faults})
        offered, picked = (~before.free).argsort(kind="stable"), from_lists(pages, before.page_size)
        after = await self._batch.step(before, taken(offered, picked))
        after.refuse_unanswered()
        await asyncio.sleep(0)  # a step that was interrupted ends here
        for user in (each.query.user for each in visitors if self._visitors[each.query.user] is not each):
            raise InputError(f"Two tasks moved user {one_line(user, 60)!r} at once. Give each task a fork().")
        steps = {}
        columns = (each.tolist() for each in (before.depth, after.stars[rows, before.depth], after.free, after.over))
        for row, (visitor, page, depth, stars, free, over) in enumerate(zip(visitors, pages, *columns, strict=True)):
            asked, left = visitor.query, tuple(compress(visitor.pool, free))
            shown = [asked.candidates[at] for at in page]
            ratings = {item.id: given for item, given in zip(shown, stars, strict=False) if given}
            clicks = (*asked.clicks, *compress(shown, stars))
            remarks = after.remarks(row) if self._batch.settings.remarks else ()
            query = Query(asked.user, asked.history, left, clicks, asked.top, asked.user_attributes, remarks)
            self._visitors[asked.user] = _Visitor(after, row, visitor.made + (not depth), visitor.pool, query)
            known = {"user": asked.user, "shown": tuple([item.id for item in shown]), "query": None if over else query}
            words = partial(_in_words, after, row, depth)
            steps[asked.user] = Step._deferring(words, clicks=tuple(ratings), ratings=ratings, **known)
        return {user: steps[user] for user in positions}

    def _remembering(self, users: Iterable[str]) -> BatchEnvironment:
        """A visit's review is written into the memory only when that is next needed."""
        reviews = (each.visits.memories([each.row]) for each in map(self._visitors.get, users) if each)
        return self._batch.remembering({address: text for its in reviews for address, text in its.items()})


def _in_words(visits: Visits, row: int, page: int, field: str) -> object:
    if field == "session":
        return visits.session(row) if visits.over[row] else None
    return visits.reason(row, page)
