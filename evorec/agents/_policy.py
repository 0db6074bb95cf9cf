"""How agents act on their memories. A policy serves every user, and stores nothing of any."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from typing import TypeAlias, TypeVar

import numpy as np

from evorec.agents._choice_model import MOST_STARS, Chances, ChoiceModel, stars_for
from evorec.agents._notes import DISLIKES, LIKES, WROTE, with_likes, with_notes, written
from evorec.agents._records import (
    Choice,
    ChoiceFeedback,
    ItemAgent,
    Meetings,
    Reflection,
    Response,
    SessionReview,
    Stars,
    UserAgent,
    Visit,
    Wish,
)
from evorec.agents._tastes import answer_from_notes, wish_from_notes
from evorec.arrays import Marks, Numbers, Values
from evorec.concurrency import resolved
from evorec.data import Item, name
from evorec.errors import InputError
from evorec.keyed import Keys, keyed_draws, keys_of, stable_hash

T = TypeVar("T")
Answered: TypeAlias = T | Awaitable[T]

# The chance of leaving after a page. These are assumptions: logs of choices do not record leaving.
_LEAVES_PLEASED = 0.1
_LEAVES_BORED = 0.6


class AgentPolicy:
    """Write `appeal`, and the rest follows from it. Override any other method to go further.

    Each method but `first_memory` may be plain or async. The same arguments must give the same answer: key any
    randomness by the user's id, the item's and the visit.
    """

    _choice_model: ChoiceModel | None = None  # a built-in policy has one in place of `appeal`

    def appeal(self, user: UserAgent, items: Sequence[ItemAgent]) -> Answered[Iterable[float]]:
        """The chance, from 0 to 1, that the user clicks each item."""
        if self._choice_model is None:
            raise InputError(
                f"{type(self).__name__} has no appeal method. Write one that gives each item's chance of a click."
            )
        return self._engagement(user, items)

    def first_memory(self, history: Sequence[Item], reviews: Sequence[str]) -> str:
        """An untrained user's memory, from their latest choices and what they wrote of each, oldest first."""
        return with_notes("", {LIKES: [*map(name, history)][::-1], WROTE: written(reviews)[::-1]})

    def rank(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> Answered[Iterable[int]]:
        """Positions among the candidates, the most wanted first."""
        return self._by_appeal(user, candidates)

    def choose(self, user: UserAgent, options: tuple[ItemAgent, ItemAgent], occasion: str) -> Answered[Choice]:
        """Picks one of two items in training. `occasion` names the step and round."""
        return self._first_ranked(user, options)

    def reflect(self, user: UserAgent, feedback: ChoiceFeedback, occasion: str) -> Answered[Reflection]:
        """New, bounded memories for the user and the item taken. An item's first line stays."""
        liked = [feedback.taken.name]
        # A simulated click became a like when its visit ended, and must not count as a second.
        memory = with_notes(user.memory, {LIKES: liked}) if feedback.simulated else with_likes(user.memory, liked)
        return Reflection(memory, feedback.taken.memory)

    def reflect_on_rejection(self, user: UserAgent, item: ItemAgent, occasion: str) -> Answered[Reflection]:
        """New memories for a user who rated the item low or left it unclicked, and for the item."""
        return Reflection(with_notes(user.memory, {DISLIKES: [item.name]}), item.memory)

    def browse(self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit) -> Answered[Response]:
        """Which items of a page are clicked, and whether the user then leaves."""
        return self._by_chance(user, page, visit)

    def end_session(self, user: UserAgent, visit: Visit) -> Answered[SessionReview]:
        """Satisfaction is the share of all possible stars that the items shown earned."""
        stars = sum(rating for _, rating in visit.liked)
        liked = [item.name for item, _ in reversed(visit.liked)]
        return SessionReview(stars / (MOST_STARS * visit.shown), with_likes(user.memory, liked))

    def explain(self, user: UserAgent, item: ItemAgent) -> str:
        """Why the user favours this item."""
        return f"{item.name} suits me best."

    def answer(self, user: UserAgent, question: str) -> Answered[str]:
        """What the user says when asked. Unless this is overridden, it is what their notes say."""
        return answer_from_notes(user.memory, question)

    def wish(
        self, user: UserAgent, page: Sequence[ItemAgent], clicked: Sequence[bool], among: Sequence[str], occasion: str
    ) -> Answered[Wish | None]:
        """The category, `among` the catalogue's, that the user wants more or less of after this page, if any."""
        return wish_from_notes(user.memory, page, clicked, among)

    @property
    def _speaks(self) -> bool:
        return type(self).answer is not AgentPolicy.answer

    async def _chances(self, user: UserAgent, items: Sequence[ItemAgent]) -> Chances:
        if self._choice_model:
            return await self._choice_model.chances(Meetings.of([user], [items]))
        given = await resolved(self.appeal(user, items))
        with suppress(TypeError, ValueError):
            chances = np.array([float(chance) for chance in given])
            if len(chances) == len(items) and ((chances >= 0) & (chances <= 1)).all():
                return Chances(chances, chances, stars_for(chances))
        raise InputError(f"{type(self).__name__}.appeal must give one number from 0 to 1 for each item.")

    async def _engagement(self, user: UserAgent, items: Sequence[ItemAgent]) -> list[float]:
        return [*(await self._chances(user, items)).engagement.tolist()]

    async def _by_appeal(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> list[int]:
        return best_first((await self._chances(user, candidates)).engagement, candidates)

    async def _first_ranked(self, user: UserAgent, options: Sequence[ItemAgent]) -> Choice:
        picked = next(iter(await resolved(self.rank(user, options))), None)
        return Choice(picked, "" if picked is None else self.explain(user, options[picked]))

    async def _by_chance(self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit) -> Response:
        chances, keys = await self._chances(user, page), keys_of(each.item.id for each in page)
        so_far = np.array([visit.number]), np.array([visit.pages])
        stars, leaves = drawn(visit.seed, keys_of([user.id]), *so_far, keys[None], chances)
        return in_words(self, user, page, chances._replace(stars=stars[0]), bool(leaves[0]))


class BatchPolicy(AgentPolicy, ABC):
    """One that calls no language model, and so is put whole batches. Its one-user methods are batches of one."""

    _choice_model: ChoiceModel

    @abstractmethod
    async def preview(self, memories: Sequence[str]) -> None:
        """Reads items' memories that it will soon be shown, which is cheaper all at once. It learns nothing."""

    @abstractmethod
    async def scores(self, meetings: Meetings) -> Values:
        """How likely each item is to be the user's very next choice, on any scale."""

    @abstractmethod
    async def reflections(self, users: Sequence[UserAgent], feedbacks: Sequence[ChoiceFeedback]) -> list[Reflection]:
        """`reflect` for each, where no user or item comes twice."""

    async def rank(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> list[int]:
        return best_first(await self.scores(Meetings.of([user], [candidates])), candidates)

    async def reflect(self, user: UserAgent, feedback: ChoiceFeedback, occasion: str) -> Reflection:
        return (await self.reflections([user], [feedback]))[0]


def choice_model(policy: AgentPolicy) -> ChoiceModel | None:
    """None for a plug-in, whose memories and chances are its own."""
    return policy._choice_model


def drawn(
    seed: int, users: Keys, visits: Numbers, pages: Numbers, items: Keys, chances: Chances
) -> tuple[Stars, Marks]:
    """The clicks' stars, and who leaves. A draw belongs to the user, item and visit, whoever chose the page."""
    clicks = keyed_draws(stable_hash(seed, "click"), users[:, None], visits[:, None], items) < chances.engagement
    patience = keyed_draws(stable_hash(seed, "patience"), users, visits, pages)
    return clicks * chances.stars, patience < np.where(clicks.any(axis=1), _LEAVES_PLEASED, _LEAVES_BORED)


def in_words(policy: AgentPolicy, user: UserAgent, page: Sequence[ItemAgent], row: Chances, leaves: bool) -> Response:
    """From one user's chances, with the stars of their clicks alone."""
    appeal = row.engagement.tolist()
    if ratings := {place: stars for place, stars in enumerate(row.stars.tolist()) if stars}:
        reason = policy.explain(user, page[max(ratings, key=appeal.__getitem__)])
    else:
        reason = f"Nothing here is for me, least of all {page[appeal.index(min(appeal))].name}." if page else ""
    return Response(ratings, tuple(appeal), reason, leaves, calibrated=True, liking=tuple(row.liking.tolist()))


def best_first(scores: Values, items: Sequence[ItemAgent]) -> list[int]:
    """Ties are settled by name, so that the order given cannot matter."""
    return sorted(range(len(scores)), key=lambda at: (-scores[at], stable_hash(items[at].name)))
