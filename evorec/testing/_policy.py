"""The contract of an agent policy."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from hypothesis import strategies as st

from evorec.agents import (
    MOST_STARS,
    AgentPolicy,
    Choice,
    ChoiceFeedback,
    ItemAgent,
    Reflection,
    Response,
    SessionReview,
    UserAgent,
    Visit,
)
from evorec.concurrency import resolved
from evorec.data import Item, Query, name
from evorec.errors import InputError
from evorec.testing._falsify import calling, falsify, require
from evorec.testing._recommender import positions
from evorec.testing._scope import DEFAULT_SCOPE, Scope, checked
from evorec.testing._strategies import draw_items, draw_query, up_to

_REVIEWS = ("", "Great fun.", "Two lines,\n{and} a brace.")
_METHODS = ("first_memory", "appeal", "choose", "reflect", "reflect_on_rejection", "rank", "browse", "end_session")
_OCCASION = "0.0"


@dataclass(frozen=True)
class Situation:
    """A user's past, two or more items before them, and their visit so far. Memories are the policy's own."""

    user: str
    history: tuple[Item, ...]
    items: tuple[Item, ...]
    page_size: int = 1
    visit: Visit = Visit()  # noqa: RUF009
    review: str = ""
    correct: bool = False
    repeated: bool = False


def check_policy(
    policy: AgentPolicy,
    scope: Scope = DEFAULT_SCOPE,
    *,
    methods: Collection[str] | None = None,
    examples: int = 50,
    seed: int = 0,
) -> None:
    """Raises `CheckFailed` unless each method gives a well-formed answer, and the same whatever came in between.

    Memories are checked as first written and after a reflection. `methods` names those to check, for a policy that
    is meant only to browse, say.
    """
    __tracebackhide__ = True
    if not isinstance(policy, AgentPolicy):
        raise InputError("check_policy takes an instance of a class derived from evorec.AgentPolicy.")
    if methods is None:
        # A policy that writes its own rank and browse needs no appeal.
        methods = [each for each in _METHODS if each != "appeal" or type(policy).appeal is not AgentPolicy.appeal]
    names = [methods] if isinstance(methods, str) else list(methods)
    if not names or not set(names) <= set(_METHODS):
        raise InputError(f"check_policy was given methods={names!r}. Choose from {', '.join(_METHODS)}.")

    async def check(situation: Situation) -> None:
        first = await _Trial(policy, situation).answers(names)
        # Anything that the policy keeps of one round shows in the next.
        for method, answer in (await _Trial(policy, situation).answers(names)).items():
            require(
                answer == first[method],
                f"{method} is not deterministic: it gave {first[method]!r} and then {answer!r}.",
            )

    falsify(f"The policy {type(policy).__name__}", _situations(checked(scope)), check, examples, seed)


@st.composite
def _situations(draw: st.DrawFn, scope: Scope) -> Situation:
    query = draw_query(draw, scope, draw(up_to(scope.candidates, 2)))
    page_size, pages = draw(up_to(scope.page_size, 1)), draw(up_to(scope.pages - 1))
    clicked = draw_items(draw, scope, draw(up_to(pages * page_size)), query.candidates)
    liked = tuple((_untrained(item), draw(up_to(MOST_STARS, 1))) for item in clicked)
    visit = Visit(draw(up_to(scope.visits - 1)), pages, pages * page_size, liked, draw(st.integers(0, 9)))
    review, correct, repeated = draw(st.sampled_from(_REVIEWS)), draw(st.booleans()), draw(st.booleans())
    return Situation(query.user, query.history, query.candidates, page_size, visit, review, correct, repeated)


def _untrained(item: Item) -> ItemAgent:
    return ItemAgent(item, name(item))


class _Trial:
    """One user's way through a policy: each method is given what the earlier ones wrote."""

    def __init__(self, policy: AgentPolicy, situation: Situation) -> None:
        self._policy = policy
        self._situation = situation
        self._user = UserAgent(situation.user, "")
        self._items = [*map(_untrained, situation.items)]
        self._liked = situation.visit.liked

    async def answers(self, methods: Collection[str]) -> dict[str, Any]:
        answers = {}
        for method in _METHODS:
            if method in methods or method == "first_memory":
                with calling(method):
                    answers[method] = await getattr(self, method)()
        return answers

    async def first_memory(self) -> str:
        history = self._situation.history
        memory = self._policy.first_memory(history, [self._situation.review] * len(history))
        require(isinstance(memory, str), f"first_memory gave {memory!r}, which is not text.")
        self._user = replace(self._user, memory=memory)
        return memory

    async def appeal(self) -> list[float]:
        chances = list(await resolved(self._policy.appeal(self._user, self._items)))
        require(
            _are_chances(chances, len(self._items)), f"appeal gave {chances}, not one number from 0 to 1 for each item."
        )
        return chances

    async def choose(self) -> Choice:
        choice = await resolved(self._policy.choose(self._user, (self._items[0], self._items[1]), _OCCASION))
        require(
            isinstance(choice, Choice) and choice.picked in (0, 1, None) and isinstance(choice.explanation, str),
            f"choose gave {choice!r}, not a Choice of 0, 1 or None with an explanation.",
        )
        return choice

    async def reflect(self) -> Reflection:
        (taken, passed, *_), given = self._items, self._situation
        feedback = ChoiceFeedback(taken, passed, given.correct, "It suits me.", given.review, given.repeated)
        after = await resolved(self._policy.reflect(self._user, feedback, _OCCASION))
        self._user, self._items[0] = self._reflected("reflect", after, taken)
        return after

    async def reflect_on_rejection(self) -> Reflection:
        item = self._items[1]
        after = await resolved(self._policy.reflect_on_rejection(self._user, item, _OCCASION))
        self._user, self._items[1] = self._reflected("reflect_on_rejection", after, item)
        return after

    async def rank(self) -> tuple[int, ...]:
        answer = await resolved(self._policy.rank(self._user, self._items))
        return positions(answer, Query(self._user.id, (), self._situation.items))

    async def browse(self) -> Response:
        page = self._items[: self._situation.page_size]
        response = await resolved(self._policy.browse(self._user, page, self._situation.visit))
        require(isinstance(response, Response), f"browse gave {response!r}, not a Response.")
        for place, stars in response.ratings.items():
            require(_is_whole(place, 0, len(page) - 1), f"browse rated place {place!r} on a page of {len(page)}.")
            require(_is_whole(stars, 1, MOST_STARS), f"browse gave {stars!r} stars, not 1 to {MOST_STARS}.")
        require(
            _are_chances(response.appeal, len(page)),
            f"browse gave the appeal {response.appeal}, not one number from 0 to 1 for each of {len(page)} items.",
        )
        require(isinstance(response.reason, str), f"browse gave the reason {response.reason!r}, which is not text.")
        self._liked += tuple((page[place], stars) for place, stars in response.ratings.items())
        return replace(response, ratings=dict(response.ratings), appeal=tuple(response.appeal))

    async def end_session(self) -> SessionReview:
        before = self._situation.visit
        visit = replace(
            before, pages=before.pages + 1, shown=before.shown + self._situation.page_size, liked=self._liked
        )
        review = await resolved(self._policy.end_session(self._user, visit))
        require(
            isinstance(review, SessionReview) and 0 <= review.satisfaction <= 1 and isinstance(review.memory, str),
            f"end_session gave {review!r}, not a SessionReview with a satisfaction from 0 to 1 and a memory.",
        )
        return review

    def _reflected(self, method: str, after: Reflection, item: ItemAgent) -> tuple[UserAgent, ItemAgent]:
        require(
            isinstance(after, Reflection) and isinstance(after.user_memory, str) and isinstance(after.item_memory, str),
            f"{method} gave {after!r}, not a Reflection of two texts.",
        )
        changed = replace(item, memory=after.item_memory)
        require(
            changed.name == item.name, f"{method} changed the item's first line from {item.name!r} to {changed.name!r}."
        )
        return replace(self._user, memory=after.user_memory), changed


def _are_chances(values: Iterable[float], count: int) -> bool:
    return [0 <= value <= 1 for value in values] == [True] * count


def _is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
