"""What passes between a simulation and a batch of agents. Each array has a row for each user."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.agents._records import Response
from evorec.memory import Address

Values = NDArray[np.float64]
Marks = NDArray[np.bool_]
Numbers = NDArray[np.integer]
Stars = NDArray[np.int8]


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
