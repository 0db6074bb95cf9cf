"""What an agent asks of a model. Memories go in and come out as text; a mind stores nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from evorec.models._answers import Ranking

Calibration = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Persona:
    """A user agent as it is now. `recalled` and `owned` are only for the richer ranking strategies."""

    id: str
    memory: str
    recalled: tuple[str, ...] = ()  # from long-term memory
    owned: tuple[str, ...] = ()  # memories of the items in the history, latest first


@dataclass(frozen=True, slots=True)
class Choice:
    """`picked` is 0 or 1, or None if the answer was unusable."""

    picked: int | None
    explanation: str


@dataclass(frozen=True, slots=True)
class Lesson:
    """The truth about a choice: the memories of the item that the user really took, and of the other."""

    taken: str
    passed: str
    correct: bool
    explanation: str
    review: str = ""
    repeated: bool = False  # the second round over the same pair


@dataclass(frozen=True, slots=True)
class Reflection:
    user_memory: str
    item_memory: str


@dataclass(frozen=True, slots=True)
class Response:
    """An agent's reaction to a page.

    `ratings` maps the clicked places to 1 to 5 stars. `appeal` is each item's chance of a click,
    for a model that knows it, and otherwise 1 or 0.
    """

    ratings: Mapping[int, int]
    appeal: tuple[float, ...]
    reason: str
    leaves: bool
    faults: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Visit:
    """A session so far. `liked` holds the clicked items' memories with their ratings."""

    number: int = 0
    pages: int = 0
    shown: int = 0
    liked: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Farewell:
    """The agent's verdict on a session, from 0 to 1, and its memory afterwards."""

    satisfaction: float
    memory: str
    faults: tuple[str, ...] = ()


class Mind(Protocol):
    async def preview(self, memories: Iterable[str]) -> None:
        """Meets memories that it will soon be shown, in case they are cheaper to read together. It learns nothing."""

    async def choose(self, user: Persona, options: tuple[str, str], occasion: str) -> Choice:
        """Picks one of two items, given by their memories. `occasion` names the step and round."""

    async def reflect(self, user: Persona, lesson: Lesson, occasion: str) -> Reflection:
        """New, bounded memories for the user and the item taken. An item's first line stays."""

    async def rank(self, user: Persona, candidates: Sequence[str]) -> Ranking: ...

    async def browse(self, user: Persona, page: Sequence[str], visit: Visit) -> Response: ...

    async def take_leave(self, user: Persona, visit: Visit) -> Farewell: ...

    async def calibrate(self, trials: Sequence[tuple[Persona, str, str]]) -> Calibration:
        """Learns where to accept an item, from (user, item taken, item passed) before reflection."""
