"""How agents act on their memories. A policy serves every user, and stores nothing of any."""

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from evorec.agents._notes import DISLIKES, LIKES, first_user_memory, with_notes
from evorec.agents._records import (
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
from evorec.data import Item, name
from evorec.errors import InputError
from evorec.keyed import keyed_uniform, stable_hash

T = TypeVar("T")
Answered: TypeAlias = T | Awaitable[T]
Calibration = Mapping[str, Any]

MOST_STARS = 5
# The chance of leaving after a page. These are assumptions: logs of choices do not record leaving.
_LEAVES_PLEASED = 0.1
_LEAVES_BORED = 0.6


class AgentPolicy:
    """Write `appeal`, and the rest follows from it. Override any other method to go further.

    Each method but `first_memory` may be plain or async. The same arguments must give the same answer: key any
    randomness by the user's id, the item's and the visit.
    """

    def appeal(self, user: UserAgent, items: Sequence[ItemAgent]) -> Answered[Iterable[float]]:
        """The chance, from 0 to 1, that the user clicks each item."""
        raise InputError(
            f"{type(self).__name__} has no appeal method. Write one that gives each item's chance of a click."
        )

    def first_memory(self, history: Sequence[Item], reviews: Sequence[str]) -> str:
        """An untrained user's memory, from their latest choices and what they wrote of each, oldest first."""
        return first_user_memory([name(item) for item in history], reviews)

    def rank(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> Answered[Iterable[int]]:
        """Positions among the candidates, the most wanted first."""
        return self._by_appeal(user, candidates)

    def choose(self, user: UserAgent, options: tuple[ItemAgent, ItemAgent], occasion: str) -> Answered[Choice]:
        """Picks one of two items in training. `occasion` names the step and round."""
        return self._first_ranked(user, options)

    def reflect(self, user: UserAgent, feedback: ChoiceFeedback, occasion: str) -> Answered[Reflection]:
        """New, bounded memories for the user and the item taken. An item's first line stays."""
        return Reflection(with_notes(user.memory, {LIKES: [feedback.taken.name]}), feedback.taken.memory)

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
        return SessionReview(stars / (MOST_STARS * visit.shown), with_notes(user.memory, {LIKES: liked}))

    def explain(self, user: UserAgent, item: ItemAgent) -> str:
        """Why the user favours this item."""
        return f"{item.name} suits me best."

    async def _appeal(self, user: UserAgent, items: Sequence[ItemAgent]) -> list[float]:
        given = await resolved(self.appeal(user, items))
        with suppress(TypeError, ValueError):
            chances = [float(chance) for chance in given]
            if len(chances) == len(items) and all(0 <= chance <= 1 for chance in chances):
                return chances
        raise InputError(f"{type(self).__name__}.appeal must give one number from 0 to 1 for each item.")

    async def _by_appeal(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> list[int]:
        return best_first(await self._appeal(user, candidates), candidates)

    async def _first_ranked(self, user: UserAgent, options: Sequence[ItemAgent]) -> Choice:
        picked = next(iter(await resolved(self.rank(user, options))), None)
        return Choice(picked, "" if picked is None else self.explain(user, options[picked]))

    async def _by_chance(self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit) -> Response:
        appeal = await self._appeal(user, page)
        return self._drawn_response(user, page, visit, appeal, [stars_for(chance) for chance in appeal])

    def _drawn_response(
        self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit, appeal: list[float], stars: Sequence[int]
    ) -> Response:
        """A draw belongs to the user, the item and the visit, so that two recommenders meet the same luck."""
        draws = [keyed_uniform(visit.seed, "click", user.id, visit.number, each.item.id) for each in page]
        ratings = {at: stars[at] for at, draw in enumerate(draws) if draw < appeal[at]}
        return replace(self._response(user, page, visit, ratings, appeal), calibrated=True)

    def _response(
        self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit, ratings: dict[int, int], appeal: list[float]
    ) -> Response:
        if ratings:
            reason = self.explain(user, page[max(ratings, key=appeal.__getitem__)])
        else:
            reason = f"Nothing here is for me, least of all {page[appeal.index(min(appeal))].name}."
        draw = keyed_uniform(visit.seed, "patience", user.id, visit.number, visit.pages)
        return Response(ratings, tuple(appeal), reason, draw < (_LEAVES_PLEASED if ratings else _LEAVES_BORED))


def stars_for(chance: float) -> int:
    """An even chance of a click is worth three stars, and five in six is worth five."""
    return max(1, min(MOST_STARS, int((MOST_STARS + 1) * chance)))


def best_first(scores: Sequence[float], items: Sequence[ItemAgent]) -> list[int]:
    """Ties are settled by name, so that the order given cannot matter."""
    return sorted(range(len(scores)), key=lambda at: (-scores[at], stable_hash(items[at].name)))
