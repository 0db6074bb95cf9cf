"""The user and item agents of one snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from evorec.agents._batches import Numbers, Reactions, Reviews, Turn
from evorec.agents._calibrated import CalibratedPolicy
from evorec.agents._notes import LIKES, MOST_NOTES, recall, with_kinds_replaced
from evorec.agents._one_by_one import browse_each, rank_each, review_each
from evorec.agents._policy import AgentPolicy
from evorec.agents._records import ItemAgent, UserAgent, Visit
from evorec.agents._response_statistics import statistics_of
from evorec.agents._track_record import user_notes
from evorec.data import Item, Split, name
from evorec.memory import Address

# AgentCF's three ways to rank: B, B+R and B+H.
RankingStrategy = Literal["basic", "retrieval", "history"]

OWNED_ITEMS = 8


class _Queries(Protocol):
    @property
    def users(self) -> Numbers: ...

    @property
    def candidates(self) -> Numbers: ...


@dataclass(frozen=True)
class Audience:
    """An agent that was never trained has its first memory."""

    split: Split
    memories: Mapping[Address, str]
    policy: AgentPolicy

    def with_memories(self, writes: Mapping[Address, str]) -> "Audience":
        return replace(self, memories={**self.memories, **writes})

    async def respond(self, users: Numbers, items: Numbers, turn: Turn | None = None) -> Reactions:
        """To a page each, padded with -1; with no turn, to one list outside any visit. It changes nothing."""
        turn = turn or Turn.outside_visit(self.split.seed, len(users))
        return await browse_each(self.policy, self._users(users), self._pages(items), self._visits(turn), items)

    async def review(self, users: Numbers, turn: Turn) -> Reviews:
        return await review_each(self.policy, self._users(users), self._visits(turn))

    async def rank(self, queries: _Queries, strategy: RankingStrategy = "basic") -> NDArray[np.int32]:
        """Positions among each user's candidates, as their own agent orders them."""
        pages = self._pages(queries.candidates)
        users = [
            self.user(self.split.user_id(user), strategy, [each.memory for each in page])
            for user, page in zip(queries.users.tolist(), pages, strict=True)
        ]
        orders = np.full(queries.candidates.shape, -1, np.int32)
        for row, order in enumerate(await rank_each(self.policy, users, pages)):
            orders[row, : len(order)] = order
        return orders

    def _users(self, users: Numbers) -> list[UserAgent]:
        return [self.user(self.split.user_id(user)) for user in users.tolist()]

    def _pages(self, items: Numbers) -> list[list[ItemAgent]]:
        return [[*map(self.item, self.split.items(row[row >= 0]))] for row in items]

    def _visits(self, turn: Turn) -> list[Visit]:
        clicked = self._pages(np.where(turn.stars > 0, turn.shown, -1))
        return [
            Visit(
                number,
                pages,
                pages * turn.page_size,
                tuple(zip(its, stars[stars > 0].tolist(), strict=True)),
                turn.seed,
            )
            for number, pages, its, stars in zip(
                turn.visits.tolist(), turn.pages.tolist(), clicked, turn.stars, strict=True
            )
        ]

    def item(self, item: Item) -> ItemAgent:
        return ItemAgent(item, self.memories.get(("item", item.id)) or name(item))

    def first_memory(self, user: int, known: int | None = None) -> str:
        """From the first `known` of the user's training interactions, or from all."""
        numbers = self.split.training_items(user)
        latest = [at for at in self.split.liked_positions(user) if known is None or at < known][-MOST_NOTES[LIKES] :]
        return self.policy.first_memory(
            self.split.items(numbers[latest]),
            [self.split.review(user, at) for at in latest],
        )

    def knows(self, user_id: str) -> bool:
        """Users with too few choices for the split may still have responded to items."""
        responses = self.split.responses
        return user_id in self.split.user_numbers or (responses is not None and user_id in responses.user_numbers)

    def user(self, user_id: str, strategy: RankingStrategy = "basic", cues: Sequence[str] = ()) -> UserAgent:
        memory = self.memories.get(("short_term", user_id)) or self._untrained_memory(user_id)
        if strategy == "retrieval":
            return UserAgent(user_id, memory, recalled=recall(self.memories.get(("long_term", user_id), ""), cues))
        if strategy == "history":
            latest = self.split.history(self.split.user_numbers[user_id])[: -OWNED_ITEMS - 1 : -1]
            return UserAgent(user_id, memory, owned=tuple(self.item(item).memory for item in latest))
        return UserAgent(user_id, memory)

    def _untrained_memory(self, user_id: str) -> str:
        user = self.split.user_numbers.get(user_id)
        memory = self.policy.first_memory([], []) if user is None else self.first_memory(user)
        if isinstance(self.policy, CalibratedPolicy) and self.policy.curve and self.split.responses:
            return with_kinds_replaced(memory, user_notes(statistics_of(self.split.responses), user_id))
        return memory
