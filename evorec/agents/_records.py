"""What passes between a simulation and an agent's policy. Memories are text."""

from collections.abc import Mapping
from dataclasses import dataclass

from evorec.data import Item


@dataclass(frozen=True, slots=True)
class UserAgent:
    """A user as their agent knows itself now. `recalled` and `owned` are only for the richer ranking strategies."""

    id: str
    memory: str
    recalled: tuple[str, ...] = ()  # from long-term memory
    owned: tuple[str, ...] = ()  # memories of the items in the history, latest first


@dataclass(frozen=True, slots=True)
class ItemAgent:
    """An item with its memory, whose first line is its name."""

    item: Item
    memory: str

    @property
    def name(self) -> str:
        return self.memory.partition("\n")[0]


@dataclass(frozen=True, slots=True)
class Choice:
    """`picked` is 0 or 1, or None if the answer was unusable."""

    picked: int | None
    explanation: str


@dataclass(frozen=True, slots=True)
class ChoiceFeedback:
    """The truth about a choice in training: the item that the user really took, and the other."""

    taken: ItemAgent
    passed: ItemAgent
    correct: bool
    explanation: str
    review: str = ""
    repeated: bool = False  # the second round over the same pair
    simulated: bool = False  # the agent's own click in a round, and no logged choice


@dataclass(frozen=True, slots=True)
class Reflection:
    """Both sides' memories after an interaction."""

    user_memory: str
    item_memory: str


@dataclass(frozen=True, slots=True)
class Response:
    """An agent's reaction to a page.

    `ratings` maps the clicked places to 1 to 5 stars. `appeal` is each item's chance of a click,
    for a policy that knows it, and otherwise 1 or 0. `calibrated` says that those chances can be taken at their
    word, so that engagement is their mean and not the luck of one draw. `liking` is the chance that the user would
    like each item if they tried it, for a policy that tells that apart from a click.
    """

    ratings: Mapping[int, int]
    appeal: tuple[float, ...]
    reason: str = ""
    leaves: bool = False
    faults: tuple[str, ...] = ()
    calibrated: bool = False
    liking: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class Visit:
    """A session so far. `liked` holds the clicked items with their ratings. `seed` is the run's, to key draws by."""

    number: int = 0
    pages: int = 0
    shown: int = 0
    liked: tuple[tuple[ItemAgent, int], ...] = ()
    seed: int = 0


@dataclass(frozen=True, slots=True)
class SessionReview:
    """The agent's satisfaction with a session, from 0 to 1, and its memory afterwards."""

    satisfaction: float
    memory: str
    faults: tuple[str, ...] = ()
