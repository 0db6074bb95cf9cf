"""Visits: a recommender fills a page, the user's agent responds, and both carry on from there."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, cast

from evorec.agents import Audience, ItemAgent, RankingStrategy, Response, SessionReview, UserAgent, Visit
from evorec.concurrency import resolved
from evorec.data import Item, Query, Split
from evorec.errors import InputError
from evorec.keyed import keyed_rng
from evorec.memory import Past
from evorec.models import Ranking
from evorec.recommenders import Recommender, as_ranking, ranked
from evorec.settings import SessionSettings
from evorec.simulations._records import Page, Session, Step
from evorec.text import one_line

_POPULAR_PART = 3  # one in so many of a pool is drawn by popularity
_NO_RESPONSE = Response({}, ())


class _Visitor(NamedTuple):
    """One user's state. It is replaced and never changed, so forks can share it."""

    agent: UserAgent
    visit: Visit
    clicks: tuple[Item, ...] = ()  # over all visits
    query: Query | None = None  # None between visits
    pages: tuple[Page, ...] = ()
    faults: tuple[str, ...] = ()


class BaseEnvironment:
    """The one loop that every command runs on. `evorec.Environment` sets it up from settings, for plain code too.

    Users' memories change only in this copy, and items' memories do not change. An agent is shown the items, and
    nothing else of whoever chose them. Visits go on from the `past`, whose clicks the audience's split must hold.
    """

    def __init__(
        self, audience: Audience, settings: SessionSettings, items: Audience | None = None, past: Past | None = None
    ) -> None:
        self._past = past or Past()
        self._audience = audience
        self._items = items or audience
        self._split = audience.split
        self._policy = audience.policy
        self._settings = settings
        self._visitors: dict[str, _Visitor] = {}
        self._latest: str | None = None

    @property
    def users(self) -> list[str]:
        """The audience's ids in a seeded order, the test users first."""
        return [self._split.user_id(user) for user in self._split.everyone.tolist()]

    def fork(self) -> Self:
        """An independent copy, even in the middle of a visit. Shown the same pages, it gives the same responses."""
        fork = copy.copy(self)
        fork._visitors = dict(self._visitors)
        return fork

    def memory(self, user: str) -> str:
        """What the user's agent remembers now."""
        return self._visitor(user).agent.memory

    def reset(self, user: str) -> Query:
        """Starts the user's next visit, and returns the query for its first page.

        Earlier clicks are not offered again. A visit that was under way is left without a review.
        """
        visitor = self._visitor(user)
        if (number := self._split.user_numbers.get(visitor.agent.id)) is None:
            raise _unknown(user)
        visit = Visit(visitor.visit.number + (1 if visitor.pages else 0), seed=self._past.seed(self._split.seed))
        pool = _draw_pool(self._split, number, visit, self._settings.pool)
        if clicked := {item.id for item in visitor.clicks}:
            pool = tuple(item for item in pool if item.id not in clicked)
        query = replace(self._split.query(number, pool), clicks=visitor.clicks, top=self._settings.page_size)
        self._latest = query.user
        self._visitors[query.user] = _Visitor(visitor.agent, visit, visitor.clicks, query)
        return query

    async def astep(self, positions: Iterable[int], user: str | None = None) -> Step:
        """Shows the first `query.top` of these candidates to the user, by default the one last reset.

        Showing none ends the visit.
        """
        visitor, query, ranking = self._checked(positions, user)
        places = ranking.order[: self._settings.page_size]
        if not places:
            return await self._end(visitor._replace(faults=visitor.faults + ranking.faults), Page((), _NO_RESPONSE))
        agents = [self._items.item(query.candidates[place]) for place in places]
        visit = visitor.visit
        page = Page(tuple(agent.item for agent in agents), await self._browse(visitor.agent, agents, visit))
        liked = visit.liked + tuple((agents[place], stars) for place, stars in page.response.ratings.items())
        pool = list(query.candidates)
        for place in sorted(places, reverse=True):
            del pool[place]
        clicks = (*visitor.clicks, *page.clicks)
        visitor = _Visitor(
            visitor.agent,
            Visit(visit.number, visit.pages + 1, visit.shown + self._settings.page_size, liked, visit.seed),
            clicks,
            Query(query.user, query.history, tuple(pool), clicks, query.top, query.user_attributes),
            (*visitor.pages, page),
            visitor.faults + ranking.faults + page.response.faults,
        )
        if page.response.leaves or not pool or visitor.visit.pages == self._settings.pages:
            return await self._end(visitor, page)
        self._visitors[query.user] = visitor
        return _step(query.user, page, visitor.query, None)

    async def respond(self, user: str, items: Sequence[Item]) -> Response:
        """The user's response to one list, outside any visit. It changes nothing."""
        if not items:
            return _NO_RESPONSE
        visitor = self._visitor(user)
        return await self._browse(visitor.agent, [*map(self._items.item, items)], Visit(seed=self._split.seed))

    async def preferences(self, query: Query, strategy: RankingStrategy = "basic") -> Ranking:
        """How the user's own agent would rank the candidates."""
        agents = [*map(self._items.item, query.candidates)]
        user = self._audience.user(query.user, strategy, [each.memory for each in agents])
        answer = await resolved(self._policy.rank(user, agents))
        return as_ranking(answer, query, f"{type(self._policy).__name__}.rank returned")

    def _visitor(self, user: str) -> _Visitor:
        if visitor := self._visitors.get(str(user)):
            return visitor
        if not self._audience.knows(str(user)):
            raise _unknown(user)
        visit = Visit(self._past.visits.get(str(user), 0))
        return self._visitors.setdefault(str(user), _Visitor(self._audience.user(str(user)), visit))

    def _checked(self, positions: Iterable[int], user: str | None) -> tuple[_Visitor, Query, Ranking]:
        visitor = self._visitors.get(str(self._latest if user is None else user))
        if visitor is None or visitor.query is None:
            whose = "No visit is" if user is None else f"No visit of user {one_line(str(user), 60)!r} is"
            raise InputError(f"{whose} under way. Start one with reset(user).")
        return visitor, visitor.query, as_ranking(positions, visitor.query, "step was given")

    async def _browse(self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit) -> Response:
        response = await resolved(self._policy.browse(user, page, visit))
        if not isinstance(response, Response) or not all(0 <= place < len(page) for place in response.ratings):
            raise InputError(
                f"{type(self._policy).__name__}.browse must return a Response that rates places on the page."
            )
        return response

    async def _end(self, visitor: _Visitor, last: Page) -> Step:
        agent = visitor.agent
        review = SessionReview(0.0, agent.memory)
        if visitor.pages:
            review = await resolved(self._policy.end_session(agent, visitor.visit))
        after = replace(agent, memory=review.memory)
        self._visitors[agent.id] = _Visitor(after, Visit(visitor.visit.number + 1), visitor.clicks)
        session = Session(visitor.pages, review.satisfaction, review.memory, visitor.faults + review.faults)
        return _step(agent.id, last, None, session)


async def serve(environment: BaseEnvironment, recommender: Recommender, user: str) -> Session:
    """One whole visit."""
    query = environment.reset(user)
    while True:
        step = await environment.astep(await ranked(recommender, query) if query.candidates else (), user)
        if step.session:
            return step.session
        query = cast(Query, step.query)


def _unknown(user: str) -> InputError:
    return InputError(f"There is no user {one_line(str(user), 60)!r}. Choose one of env.users.")


def _step(user: str, page: Page, query: Query | None, session: Session | None) -> Step:
    ratings = {page.items[place].id: stars for place, stars in page.response.ratings.items()}
    return Step(
        user, tuple(item.id for item in page.items), tuple(ratings), ratings, page.response.reason, query, session
    )


def _draw_pool(split: Split, user: int, visit: Visit, size: int) -> tuple[Item, ...]:
    """Items new to the user: some by popularity, the rest uniformly.

    They are drawn from the log alone, so that every recommender gets the same ones, less what the user has taken.
    """
    logged, rng = split.logged, keyed_rng(visit.seed, "pool", split.user_id(user), visit.number)
    known = set(logged.training_items(user).tolist())
    numbers = logged.draw_popular(known, size // _POPULAR_PART, rng)
    numbers += logged.draw_uniform(known.union(numbers), size - len(numbers), rng)
    taken = set(split.training_items(user)[logged.training_lengths[user] :].tolist())
    return split.items([number for number in rng.permutation(numbers).tolist() if number not in taken])
