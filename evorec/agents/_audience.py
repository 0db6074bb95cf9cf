"""The user and item agents of one snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from evorec.agents._notes import LIKES, MOST_NOTES, recall
from evorec.agents._policy import AgentPolicy
from evorec.agents._records import ItemAgent, UserAgent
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
        numbers = self.split.training_items(user)[:known]
        latest = range(len(numbers))[-MOST_NOTES[LIKES] :]
        return self.policy.first_memory(
            [self.split.item(int(numbers[position])) for position in latest],
            [self.split.review(user, position) for position in latest],
        )

    def user(self, user: int, strategy: RankingStrategy = "basic", cues: Sequence[str] = ()) -> UserAgent:
        user_id = self.split.user_id(user)
        memory = self.memories.get(("short_term", user_id)) or self.first_memory(user)
        if strategy == "retrieval":
            return UserAgent(user_id, memory, recalled=recall(self.memories.get(("long_term", user_id), ""), cues))
        if strategy == "history":
            latest = self.split.history(user)[: -OWNED_ITEMS - 1 : -1]
            return UserAgent(user_id, memory, owned=tuple(self.item(item).memory for item in latest))
        return UserAgent(user_id, memory)
