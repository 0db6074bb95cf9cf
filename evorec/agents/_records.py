"""What passes between a simulation and an agent's policy. Memories are text, and arrays have a row a user."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.arrays import Marks, Numbers, Values
from evorec.data import Item
from evorec.memory import Address

Stars = NDArray[np.int8]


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
    word, so that engagement is their mean and not the noise of one draw. `liking` is the chance that the user would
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


class Wish(NamedTuple):
    """What a user asks for between pages. It names a category, and so can give no item away."""

    category: str
    more: bool

    def __str__(self) -> str:
        return f"{'More' if self.more else 'Less'} {self.category}, please."


class Meetings(NamedTuple):
    """Users meeting items: pair `p` is `users[user_rows[p]]` with `items[item_rows[p]]`."""

    users: Sequence[UserAgent]
    items: Sequence[ItemAgent]
    user_rows: Numbers
    item_rows: Numbers

    @classmethod
    def of(cls, users: Sequence[UserAgent], pages: Sequence[Sequence[ItemAgent]]) -> "Meetings":
        items = [item for page in pages for item in page]
        return cls(users, items, np.repeat(np.arange(len(users)), [*map(len, pages)]), np.arange(len(items)))


class Turn(NamedTuple):
    """Each user's visit so far.

    `visits` numbers the visit from 0, and `pages` counts its pages seen. `shown` holds those pages' items in order,
    with -1 anywhere for none, and `stars` what each was given, 0 if it was skipped. `seed` keys the draws.
    """

    seed: int
    visits: Numbers
    pages: Numbers
    shown: Numbers
    stars: Stars
    page_size: int

    @classmethod
    def outside_visit(cls, seed: int, users: int) -> "Turn":
        zeros = np.zeros(users, np.int32)
        return cls(seed, zeros, zeros, np.zeros((users, 0), np.int32), np.zeros((users, 0), np.int8), 0)

    @property
    def clicked(self) -> Numbers:
        return np.where(self.stars > 0, self.shown, -1)

    def where(self, rows: Marks | Numbers) -> "Turn":
        return Turn(self.seed, self.visits[rows], self.pages[rows], self.shown[rows], self.stars[rows], self.page_size)


@dataclass(frozen=True)
class Reactions:
    """To one list each. The first four are shaped like the lists, and are 0 where there is no item.

    `engagement` is the chance that the user picks the item and likes it, or the click itself from a policy whose
    chances are not calibrated. `appeal` is the chance in either case. `liking` is the chance that they would like the
    item if they tried it. `stars` are those of the clicks. A user who is shown nothing leaves.
    """

    engagement: Values
    appeal: Values
    liking: Values
    stars: Stars
    leaves: Marks
    unanswered: Marks
    faults: Mapping[int, tuple[str, ...]]
    response: Callable[[int], Response]  # of one row; only this writes a reason


@dataclass(frozen=True)
class Reviews:
    """Of one visit each. A user who saw no page has a satisfaction of 0, and keeps their memory."""

    satisfaction: Values
    unanswered: Marks
    faults: Mapping[int, tuple[str, ...]]
    memories: Callable[[], dict[Address, str]]  # every user's afterwards; only this writes them
