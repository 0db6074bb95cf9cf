"""The user and item agents of one snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from evorec.agents._mind import Persona
from evorec.agents._notes import LIKES, MOST_NOTES, first_user_memory, recall
from evorec.data._cards import name
from evorec.data._records import Item
from evorec.data._split import Split
from evorec.memory._snapshot import Address

# AgentCF's three ways to rank: B, B+R and B+H.
RankingStrategy = Literal["basic", "retrieval", "history"]

_OWNED = 8


@dataclass(frozen=True)
class Audience:
    """An agent that was never trained has its first memory."""

    split: Split
    memories: Mapping[Address, str]

    def item(self, item: Item) -> str:
        return self.memories.get(("item", item.id)) or name(item)

    def first_memory(self, user: int, known: int | None = None) -> str:
        """From the first `known` of the user's training interactions, or from all."""
        numbers = self.split.training_items(user)[:known]
        latest = range(len(numbers))[-MOST_NOTES[LIKES] :]
        return first_user_memory(
            [name(self.split.item(int(numbers[position]))) for position in latest],
            [self.split.review(user, position) for position in latest],
        )

    def persona(self, user: int, strategy: RankingStrategy = "basic", cues: Sequence[str] = ()) -> Persona:
        user_id = self.split.user_id(user)
        memory = self.memories.get(("short_term", user_id)) or self.first_memory(user)
        if strategy == "retrieval":
            return Persona(user_id, memory, recalled=recall(self.memories.get(("long_term", user_id), ""), cues))
        if strategy == "history":
            return Persona(user_id, memory, owned=tuple(map(self.item, self.split.history(user)[: -_OWNED - 1 : -1])))
        return Persona(user_id, memory)
