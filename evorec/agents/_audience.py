"""The user and item agents of one snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from evorec.agents._calibrated import CalibratedPolicy
from evorec.agents._notes import LIKES, MOST_NOTES, recall, with_kinds_replaced
from evorec.agents._policy import AgentPolicy
from evorec.agents._records import ItemAgent, UserAgent
from evorec.agents._response_statistics import statistics_of
from evorec.agents._track_record import user_notes
from evorec.data import Item, Split, name
from evorec.memory import Address

# AgentCF's three ways to rank: B, B+R and B+H.
RankingStrategy = Literal["basic", "retrieval", "history"]

OWNED_ITEMS = 8


@dataclass(frozen=True)
class Audience:
    """An agent that was never trained has its first memory."""

    split: Split
    memories: Mapping[Address, str]
    policy: AgentPolicy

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
