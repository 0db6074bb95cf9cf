"""Strategies for what a run can produce, edges included, and for nothing that it cannot."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import get_args

from hypothesis import strategies as st

from evorec.agents import MOST_STARS, Response
from evorec.data import Item, Query
from evorec.errors import InputError
from evorec.evaluation import Need, Outcome
from evorec.evolution import Fitness
from evorec.models import UNUSABLE, clean_ranking
from evorec.simulations import Page, Session
from evorec.testing._scope import DEFAULT_SCOPE, Scope, checked

_TITLES = (
    "A",
    "Dust and Saddles (1962)",
    "The Pastry Handbook",
    "Amélie 天使",
    '{0} "%s" <b>, [1]',
    "Long " * 40 + "title",
)
_CATEGORIES = (
    *("Drama", "Comedy", "Action", "Romance", "Horror", "Western", "Crime", "Fantasy", "Musical", "War"),
    *("Mystery", "Thriller", "Animation", "Children", "Documentary", "Adventure", "Science Fiction", "Film-Noir"),
)
_USERS = 50
_COPIES = 10_000  # of one made-up item, which differ in their ids alone
_PROMPT = "Rank the items for this user. "
_STEPS = 100  # between a chance of 0 and one of 1
# The coarse grid makes ties, duplicates and constant objectives common.
_SCORES = st.sampled_from([0.0, 0.25, 0.5, 0.75, 1.0]) | st.integers(0, 1000).map(lambda n: n / 1000)
_VIOLATIONS = st.sampled_from([0.0, 0.0, 0.0, 0.1, 0.5])


@functools.lru_cache(maxsize=1024)
def up_to(most: int, least: int = 0) -> st.SearchStrategy[int]:
    """Whole numbers with extra weight on the limit, where bounds break. They still shrink step by step."""
    return st.integers(least, most + (most - least + 2) // 3).map(lambda number: min(number, most))


def items(scope: Scope = DEFAULT_SCOPE) -> st.SearchStrategy[Item]:
    """Items, some with no category or no interaction. An id always stands for the same item."""
    return _item_lists(checked(scope), 1).map(lambda drawn: drawn[0])


def queries(scope: Scope = DEFAULT_SCOPE) -> st.SearchStrategy[Query]:
    """Requests for a whole ranking, or for a page in the course of a visit. Some have no history."""
    return _queries(checked(scope))


@st.composite
def _queries(draw: st.DrawFn, scope: Scope) -> Query:
    query = draw_query(draw, scope, draw(up_to(scope.candidates, 1)))
    if not draw(st.booleans()):
        return query
    clicks = draw_items(draw, scope, draw(up_to(scope.page_size)), query.candidates)
    return replace(query, clicks=clicks, top=draw(up_to(scope.page_size, 1)))


def outcomes(scope: Scope = DEFAULT_SCOPE, *, needs: Need | Collection[Need] = ()) -> st.SearchStrategy[Outcome]:
    """Outcomes with full, short and empty rankings. As in a run, they hold only the costly parts that `needs` names."""
    names = (needs,) if isinstance(needs, str) else tuple(needs)
    if unknown := [name for name in names if name not in get_args(Need)]:
        raise InputError(f"outcomes was given needs={unknown[0]!r}. Choose from {', '.join(get_args(Need))}.")
    return _outcomes(checked(scope), names)


@st.composite
def audiences(draw: st.DrawFn, outcome: st.SearchStrategy[Outcome]) -> list[Outcome]:
    """Some users share their candidates, as chance alone would hardly ever have it."""
    lists = draw(st.lists(outcome, min_size=1, max_size=3))
    for user in range(_USERS, _USERS + draw(st.integers(0, 3))):
        other = draw(st.sampled_from(lists))
        ranking = other.ranking[:: draw(st.sampled_from([1, -1]))]
        lists.append(replace(other, query=replace(other.query, user=str(user + 1)), ranking=ranking))
    return lists


def populations(
    objectives: int = 2, *, min_size: int = 1, max_size: int = 12, constraints: bool = True
) -> st.SearchStrategy[list[Fitness]]:
    """Lists of fitnesses from 0 to 1, rich in ties. With `constraints`, some have a violation."""
    return st.lists(fitnesses(objectives, constraints), min_size=min_size, max_size=max_size)


def fitnesses(objectives: int, constraints: bool) -> st.SearchStrategy[Fitness]:
    if not isinstance(objectives, int) or objectives < 1:
        raise InputError(f"objectives is {objectives!r}. Give their number, from 1 up.")
    return st.builds(Fitness, st.tuples(*[_SCORES] * objectives), _VIOLATIONS if constraints else st.just(0.0))


def draw_user(draw: st.DrawFn, scope: Scope) -> str:
    if scope.data:
        return scope.data.user_id(draw(st.integers(0, scope.data.user_count - 1)))
    return str(draw(st.integers(1, _USERS)))


def draw_query(draw: st.DrawFn, scope: Scope, size: int) -> Query:
    candidates = draw_items(draw, scope, size)
    history = draw_items(draw, scope, draw(up_to(scope.history_length)), candidates)
    repeats = draw(st.booleans())
    if history and repeats:
        # People choose things again, so a history can hold a candidate, or an item twice.
        history = (*history[:-1], draw(st.sampled_from(candidates + history)))
    return Query(draw_user(draw, scope), history, candidates)


def draw_items(draw: st.DrawFn, scope: Scope, count: int, others: Sequence[Item] = ()) -> tuple[Item, ...]:
    """Distinct items that are not among the others: fewer than `count` only if the data has no more."""
    taken, drawn = {item.id for item in others}, []
    if scope.data:
        count = min(count, scope.data.item_count - len(taken))
    # Chance alone would hardly ever fill a list with items of one kind.
    alike = count > 1 and draw(st.integers(0, 3)) == 3
    for place in range(count):
        if not (alike and place):
            model = draw(up_to(scope.data.item_count - 1)) if scope.data else _draw_made_up(draw, scope)
        copy = 0
        while (item := _variant(scope, model, copy)).id in taken:
            copy += 1
        taken.add(item.id)
        drawn.append(item)
    return tuple(drawn)


@st.composite
def _item_lists(draw: st.DrawFn, scope: Scope, count: int) -> tuple[Item, ...]:
    return draw_items(draw, scope, count)


def _draw_made_up(draw: st.DrawFn, scope: Scope) -> Item:
    """Its id encodes all else about it, so that a plug-in may cache by id."""
    most_labels = min(scope.categories, len(_CATEGORIES))
    head, labels = draw(st.booleans()), draw(st.integers(0, most_labels))
    first, title = draw(st.integers(0, len(_CATEGORIES) - 1)), draw(st.integers(0, len(_TITLES) - 1))
    popularity = draw(up_to(scope.popularity))
    number = popularity
    for digit, base in ((title, len(_TITLES)), (first, len(_CATEGORIES)), (labels, len(_CATEGORIES) + 1), (head, 2)):
        number = number * base + digit
    categories = (_CATEGORIES * 2)[first : first + labels]
    return Item(str(number * _COPIES), _TITLES[title], categories, popularity, head)


def _variant(scope: Scope, model: Item | int, copy: int) -> Item:
    """A made-up item under another id, or the data's next less popular one."""
    if isinstance(model, Item):
        return replace(model, id=str(int(model.id) + copy))
    assert scope.data
    return scope.data.item(scope._by_popularity[model - copy])


@st.composite
def _outcomes(draw: st.DrawFn, scope: Scope, needs: Collection[str]) -> Outcome:
    most = min(scope.candidates, scope.data.item_count) if scope.data else scope.candidates
    # A run refuses a k that takes in every candidate.
    k = draw(up_to(min(scope.top_k, most - 1), 1))
    query = draw_query(draw, scope, k + draw(up_to(most - k, 1)))
    size = len(query.candidates)
    ranking = clean_ranking(_draw_ranking(draw, size), size)
    # A retriever's list may hold several held-out likes, or none.
    targets = sorted(draw(st.lists(st.integers(0, size - 1), max_size=3, unique=True)))
    letters = draw(up_to(scope.prompt_length))
    prompt = (_PROMPT * (letters // len(_PROMPT) + 1))[:letters]
    outcome = Outcome(
        query, ranking.order, next(iter(targets), None), k, prompt, ranking.faults, other_targets=tuple(targets[1:])
    )
    if "response" in needs:
        outcome = replace(outcome, response=_draw_response(draw, len(outcome.top)))
    if "target_first" in needs:
        outcome = replace(outcome, target_first=_draw_ranking(draw, size))
    if "sessions" in needs:
        visits = range(draw(up_to(scope.visits, 1)))
        outcome = replace(outcome, sessions=tuple(_draw_session(draw, scope, query) for _ in visits))
    return outcome


def _draw_ranking(draw: st.DrawFn, size: int) -> tuple[int, ...]:
    # Half are whole, as most answers are.
    length = min(size, draw(st.integers(0, 2 * size)))
    left = list(range(size))
    return tuple(left.pop(draw(st.integers(0, len(left) - 1))) for _ in range(length))


def _draw_response(draw: st.DrawFn, size: int) -> Response:
    if not size:
        return Response({}, ())
    alike = draw(st.booleans())
    ratings, appeal = {}, []
    for place in range(size):
        if not (alike and place):
            stars = draw(up_to(MOST_STARS, 1)) if draw(st.booleans()) else 0
            chance = draw(up_to(_STEPS, 1) if stars else st.integers(0, _STEPS - 1)) / _STEPS
        if stars:
            ratings[place] = stars
        appeal.append(chance)
    return Response(ratings, tuple(appeal))


def _draw_session(draw: st.DrawFn, scope: Scope, query: Query) -> Session:
    pages: list[Page] = []
    for _ in range(draw(up_to(scope.pages))):
        seen = (*query.history, *(item for page in pages for item in page.items))
        if shown := draw_items(draw, scope, draw(up_to(scope.page_size, 1)), seen):
            pages.append(Page(shown, _draw_response(draw, len(shown))))
    if not pages:
        return Session((), 0.0, "", (UNUSABLE,))
    if draw(st.booleans()):
        pages[-1] = replace(pages[-1], response=replace(pages[-1].response, leaves=True))
    return Session(tuple(pages), draw(up_to(_STEPS)) / _STEPS, "")
