"""Visits, for a batch of users: a recommender fills a page, the agents respond, and some of them leave."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evorec.agents import Audience, Turn, Wish
from evorec.arrays import Marks, Numbers, Values
from evorec.data import Pairs, Queries, Split, best_first, compacted, taken
from evorec.errors import InputError, Unanswered
from evorec.keyed import keyed_draws, stable_hash
from evorec.memory import Address, Past
from evorec.recommenders import AnyRecommender, CandidateSource, rank_all
from evorec.settings import SessionSettings
from evorec.simulations._records import Page, Session
from evorec.text import one_line

_CACHED_PLACES = 2_000_000


@dataclass(frozen=True, eq=False)
class Visits:
    """One visit by each user of a batch, under way or `over`. It never changes: a step makes a new one.

    `numbers` counts each user's earlier visits. An item keeps its place in the `pool`, and is `free` until it is shown.
    `shown` and `stars` are shaped (users, pages, page size), and `depth` counts the pages seen. An `unanswered` user
    met a request that failed: their visit stopped there, and must not be scored. No word is written until asked for.
    """

    split: Split
    users: Numbers
    numbers: Numbers
    pool: Numbers
    free: Marks
    shown: Numbers
    stars: NDArray[np.int8]
    depth: Numbers
    wishes: Numbers  # after each page: 0, or a category counted from 1, which is negative if less of it is wanted
    over: Marks
    unanswered: Marks
    satisfaction: Values
    faults: NDArray[np.object_]  # a tuple for each user
    responses: NDArray[np.object_]  # for each page, a function that writes the `Response`
    reviews: NDArray[np.object_]  # `Reviews.memories` of the batch that the user left with

    @classmethod
    def begun(cls, split: Split, users: Numbers, numbers: Numbers, pool: Numbers, limits: SessionSettings) -> Self:
        count, pages = len(users), (len(users), limits.pages, limits.page_size)
        seen = np.full(pages, -1, np.int32), np.zeros(pages, np.int8), np.zeros(count, np.int32)
        wishes = np.zeros(pages[:2], np.int32)
        ending = np.zeros(count, bool), np.zeros(count, bool), np.zeros(count)
        words = np.fromiter([()] * count, object), np.empty(pages[:2], object), np.empty(count, object)
        return cls(split, users, numbers, pool, pool >= 0, *seen, wishes, *ending, *words)

    def __len__(self) -> int:
        return len(self.users)

    def where(self, rows: Marks | Numbers) -> "Visits":
        return Visits(self.split, *[column[rows] for column in self.columns])

    def copy(self) -> "Visits":
        return Visits(self.split, *[column.copy() for column in self.columns])

    @staticmethod
    def joined(parts: Sequence["Visits"]) -> "Visits":
        if len(parts) == 1:
            return parts[0]
        return Visits(parts[0].split, *map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))

    def noting(self, rows: Numbers, faults: Mapping[int, tuple[str, ...]], unanswered: Marks | None = None) -> "Visits":
        """With the faults and the failed requests of a batch that was made of these rows."""
        failed = rows[:0] if unanswered is None else rows[unanswered]
        if not (faults or len(failed)):
            return self
        noted = self.copy()
        for row, its in faults.items():
            noted.faults[rows[row]] += its
        noted.unanswered[failed] = noted.over[failed] = True
        return noted

    def refuse_unanswered(self) -> None:
        """For a user's own loop, which has no way to leave anyone out."""
        if self.unanswered.any():
            user = one_line(self.split.user_id(self.users[self.unanswered][0]), 60)
            raise Unanswered(f"A request for user {user!r} kept failing, so nobody moved. Try again, or without them.")

    @property
    def page_size(self) -> int:
        return int(self.shown.shape[2])

    @property
    def offered(self) -> Numbers:
        """The pool, with gaps for what has been shown."""
        return np.where(self.free, self.pool, -1)

    @property
    def items(self) -> Numbers:
        """`shown`, with one page after another."""
        return self.shown.reshape(len(self), self.shown.shape[1] * self.shown.shape[2])

    @property
    def clicks(self) -> Numbers:
        """`items`, with gaps for those that were skipped."""
        return np.where(self.stars.reshape(self.items.shape) > 0, self.items, -1)

    def turn(self, seed: int) -> Turn:
        stars = self.stars.reshape(self.items.shape)
        return Turn(seed, self.numbers, self.depth, self.items, stars, self.page_size)

    def reason(self, row: int, page: int) -> str:
        return str(self.responses[row, page]().reason) if page < self.depth[row] else ""

    def remark(self, row: int, page: int) -> str:
        wish = self.wishes[row, page]
        return str(Wish(self.split.category_names[abs(wish) - 1], wish > 0)) if wish else ""

    def remarks(self, row: int) -> tuple[str, ...]:
        return tuple(self.remark(row, page) for page in np.flatnonzero(self.wishes[row]).tolist())

    def memories(self, rows: Sequence[int] | None = None) -> dict[Address, str]:
        """Of the users who have reviewed their visit, or of some of them."""
        reviewed = (row for row in (range(len(self)) if rows is None else rows) if self.reviews[row])
        addresses: dict[int, Address] = {row: ("short_term", self.split.user_id(self.users[row])) for row in reviewed}
        return {address: self.reviews[row]()[address] for row, address in addresses.items()}

    def session(self, row: int) -> Session:
        shown = (self.split.items(each[each >= 0], self.users[row]) for each in self.shown[row, : self.depth[row]])
        pages = (Page(items, self.responses[row, page](), self.remark(row, page)) for page, items in enumerate(shown))
        memory = "".join(self.memories([row]).values())
        return Session(tuple(pages), float(self.satisfaction[row]), memory, self.faults[row])

    def transcript(self, row: int) -> dict[str, Any]:
        """With the fields of a `ShownVisit`."""
        session, launch = self.session(row), self.split.dataset.launch.tolist()
        pages = [
            {
                "items": [{"title": item.title, "rating": said.ratings.get(at)} for at, item in enumerate(items)],
                "reason": said.reason,
                "left": said.leaves,
                "remark": remark,
                "launched": [item.title for item in items if self.split.item_numbers[item.id] in launch],
            }
            for items, said, remark in ((page.items, page.response, page.remark) for page in session.pages)
        ]
        return {"satisfaction": session.satisfaction, "memory": session.memory, "pages": pages}

    @property
    def columns(self) -> list[NDArray[Any]]:
        return list(vars(self).values())[1:]

    def without_words(self) -> Self:
        """Its columns can then be pickled."""
        return replace(self, responses=np.empty_like(self.responses), reviews=np.empty_like(self.reviews))


@dataclass(frozen=True, eq=False)
class BatchEnvironment:
    """The one loop that commands, rounds, `evorec.Environment` and Gymnasium run on. It holds no visit's state.

    An agent is shown the items, and nothing else of whoever chose them. Visits go on from the `past`, whose clicks
    the splits of the audience and the source must hold.
    """

    audience: Audience
    source: CandidateSource
    settings: SessionSettings
    past: Past = field(default_factory=Past)
    # By user, visit and size. Retrieval costs more than a visit, and every recommender and episode gets the same.
    _retrieved: dict[tuple[int, int, int], Numbers | None] = field(default_factory=dict)
    _opening: list[Queries] = field(default_factory=list, init=False)

    @property
    def seed(self) -> int:
        return self.past.seed(self.audience.split.seed)

    def user_number(self, user: str) -> int:
        if (number := self.audience.split.user_numbers.get(user)) is None:
            raise InputError(f"There is no user {one_line(user, 60)!r}. Choose one of env.users.")
        return number

    def remembering(self, memories: Mapping[Address, str]) -> "BatchEnvironment":
        return replace(self, audience=self.audience.with_memories(memories)) if memories else self

    def shared(self, first_pages: Queries) -> Queries:
        """The same object for each recommender in turn, so that what one has worked out of it serves the next."""
        if not (self._opening and np.array_equal(self._opening[0].users, first_pages.users)):
            self._opening[:] = [first_pages]
        return self._opening[0]

    def reset(self, users: Numbers, later: Numbers | int = 0, clicked: Numbers | None = None) -> Visits:
        """Each user's next visit after the past, or one so many `later`, with what they have `clicked` in between."""
        split, size = self.audience.split, self.settings.pool
        numbers = np.array([self.past.visits.get(split.user_id(user), 0) for user in users.tolist()], np.int32) + later
        closed = np.zeros((len(users), 0), np.int32) if clicked is None or split.has_repeats else clicked
        pools, counts = np.full((len(users), size), -1, np.int32), np.full(len(users), size)
        if not self.source.samples_pools:
            # The retriever has not heard what was taken, so it is asked for more. How many depends on the user alone.
            counts += size * np.ceil((closed >= 0).sum(axis=1) / size).astype(int)
        for count in sorted({*counts.tolist()}):
            rows = counts == count
            found = self._retrieve(users[rows], numbers[rows] * self.source.samples_pools, count)
            if closed.size:
                found = compacted(np.where(Pairs.of(closed[rows]).within(found), -1, found), size)
            pools[rows] = found
        offered = self._with_launch(users, numbers, pools, closed) if split.dataset.is_launched else pools
        return Visits.begun(split, users, numbers, offered, self.settings)

    def _with_launch(self, users: Numbers, numbers: Numbers, pools: Numbers, closed: Numbers) -> Numbers:
        """A retriever knows little of new items, so they take turns in a pool's last places."""
        split, size = self.audience.split, pools.shape[1]
        new: Numbers = np.tile(split.dataset.launch, (len(users), 1))
        new[split.closed_pairs(users).joined(Pairs.of(np.hstack([pools, closed]))).within(new)] = -1
        keys = split.user_keys[users, None], numbers[:, None], split.item_keys[new]
        order = best_first(new, keyed_draws(stable_hash(self.seed, "launch"), *keys))[:, : self.settings.launch_slots]
        new = taken(new, order)
        kept = np.arange(size) < size - (new >= 0).sum(axis=1, keepdims=True)
        return compacted(np.hstack([np.where(kept, pools, -1), new]), size)

    def _retrieve(self, users: Numbers, numbers: Numbers, count: int) -> Numbers:
        keys = [(user, number, count) for user, number in zip(users.tolist(), numbers.tolist(), strict=True)]
        found = {key: self._retrieved.get(key) for key in keys}
        if missing := [key for key, pool in found.items() if pool is None]:
            users, numbers, _ = np.array(missing).T
            found.update(zip(missing, self.source.pools(users, numbers, self.seed, count), strict=True))
            if len(self._retrieved) * count > _CACHED_PLACES:
                self._retrieved.clear()
            self._retrieved.update(found)
        return np.array([found[key] for key in keys])

    async def step(self, before: Visits, places: Numbers) -> Visits:
        """Shows a page of places in the pool, padded at the end, to each user who is still there.

        Showing none ends the visit. Whoever leaves reviews it.
        """
        after, (rows,) = before.copy(), (~before.over & (places[:, 0] >= 0)).nonzero()
        after.over[:] = True
        if len(rows):
            places, page = places[rows], before.depth[rows]
            items = np.where(is_filled := places >= 0, before.pool[rows[:, None], places], -1)
            soon = before.pool[0].tolist() if len(before) == 1 else ()
            said = await self.audience.respond(before.users[rows], items, before.turn(self.seed).where(rows), soon)
            after.shown[rows, page], after.stars[rows, page], after.depth[rows] = items, said.stars, page + 1
            after.free[rows[:, None], np.where(is_filled, places, places[:, :1])] = False
            after.responses[rows, page] = [functools.partial(said.response, row) for row in range(len(rows))]
            after.over[rows] = said.leaves | (page + 1 == self.settings.pages) | ~after.free[rows].any(axis=1)
            after = after.noting(rows, said.faults, said.unanswered)
            after = await self._with_wishes(after) if self.settings.remarks else after
        if len(rows := (after.over & ~(before.over | after.unanswered)).nonzero()[0]):
            reviews = await self.audience.review(after.users[rows], after.turn(self.seed).where(rows))
            after.satisfaction[rows], after.reviews[rows] = reviews.satisfaction, functools.cache(reviews.memories)
            after = after.noting(rows, reviews.faults, reviews.unanswered)
        return after

    async def _with_wishes(self, visits: Visits) -> Visits:
        """Whether a user who stays speaks up is a draw of their own, whoever chose the page."""
        keys, names = visits.split.user_keys[visits.users], visits.split.category_names
        draws = keyed_draws(stable_hash(self.seed, "remark"), keys, visits.numbers, visits.depth)
        rows = np.flatnonzero(~visits.over & (draws < self.settings.remark_chance))
        page = rows, visits.depth[rows] - 1
        occasions = visits.numbers[rows] * self.settings.pages + page[1]
        said = await self.audience.wishes(visits.users[rows], visits.shown[page], visits.stars[page], occasions)
        visits.wishes[page] = [
            (names.index(each.category) + 1) * (1 if each.more else -1) if each and each.category else 0
            for each in said
        ]
        return visits.noting(rows, {}, np.array([each is None for each in said], bool))


async def run_visits(
    environment: BatchEnvironment, recommender: AnyRecommender, users: Numbers, count: int | None = None
) -> list[Visits]:
    """Each user's next `count` visits, by default as many as the settings say. The environment does not change."""
    made: list[Visits] = []
    clicked: Numbers = np.zeros((len(users), 0), np.int32)
    for later in range(count or environment.settings.visits):
        visits = environment.reset(users, later, clicked)
        if made:
            environment = environment.remembering(made[-1].memories())
            visits = visits.noting(np.arange(len(users)), {}, made[-1].unanswered)
        while not visits.over.all():
            rows, places = np.flatnonzero(~visits.over), np.full((len(users), visits.page_size), -1, np.int32)
            clicks = compacted(np.hstack([clicked, visits.clicks])[rows])
            asked = Queries(visits.split, users[rows], visits.offered[rows], clicks, visits.page_size)
            if visits.wishes.any():
                asked = replace(asked, remarks=np.fromiter(map(visits.remarks, rows.tolist()), object))
            if not (made or visits.depth.any()):
                asked = environment.shared(asked)
            ranked = await rank_all(recommender, asked)
            places[rows] = ranked.order[:, : visits.page_size]
            visits = await environment.step(visits.noting(rows, ranked.faults, ranked.unanswered), places)
        made.append(visits)
        clicked = compacted(np.hstack([clicked, visits.clicks]))
    return made
