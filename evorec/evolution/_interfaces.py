"""What the parts of a search know of one another. Objectives are maximised, and a `Problem` scales them to [0, 1]."""

from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

G = TypeVar("G")
G_contra = TypeVar("G_contra", contravariant=True)

Group = Literal["search", "selection"]
Mating = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Fitness:
    """The current estimate for one individual. `violation` is 0 if it meets every constraint."""

    values: tuple[float, ...]
    violation: float = 0.0
    errors: tuple[float, ...] = ()  # standard errors of the values, where they are known


class Algorithm(Protocol):
    """Selection over numbered individuals. It knows nothing of text, models or recommenders."""

    size: int
    population: list[int]

    def ask(self, rng: np.random.Generator) -> list[Mating]:
        """Parents for the next children."""

    def tell(self, children: Sequence[int | None], fitness: Mapping[int, Fitness]) -> None:
        """Takes a child, or None, for each mating; the first call takes the initial population.

        A discarded individual may return in a child's place. `fitness` covers everyone told so far, and may differ
        from the last call's.
        """

    def result(self) -> list[int]:
        """The distinct non-dominated individuals that the algorithm would return now."""


@dataclass(frozen=True)
class Feedback:
    """How the first parent fared, which objective its child should push, and the sentences that have moved it."""

    scores: Mapping[str, float]
    push: str
    notes: tuple[str, ...] = ()
    misses: tuple[str, ...] = ()  # each a user's history, the list that they got, and what they really chose
    helped: tuple[str, ...] = ()  # in any prompt so far, the most helpful first
    harmed: tuple[str, ...] = ()


class Variation(Protocol[G]):
    """Writes genomes. A `draw` names one attempt: the same draw gives the same genome.

    Either method may be plain or async.
    """

    def initial(self, draw: str, /) -> G | Awaitable[G | None] | None:
        """A genome that has no parents, or None if the attempt gave nothing usable."""

    def child(self, parents: tuple[G, G], feedback: Feedback | None, draw: str, /) -> G | Awaitable[G | None] | None:
        """A genome made from both parents, or None."""


@runtime_checkable
class BroodVariation(Protocol[G]):
    """An operator that can write several genomes at one go."""

    async def brood(self, parents: tuple[G, G] | None, feedback: Feedback | None, draw: str, count: int, /) -> list[G]:
        """Up to `count` children of these parents, or initial genomes if there are none."""


class Change(NamedTuple):
    """One way in which a genome differs from the seed. `region` is None if the text is no wording, but a setting."""

    text: str
    removed: bool = False
    region: int | None = 0


class Edits(Protocol[G]):
    """Reads a genome as changes to the seed. Genomes that share changes, or words in them, share their evidence."""

    def changes(self, genome: G, /) -> Sequence[Change]: ...

    def undone(self, genome: G, changes: Collection[Change], /) -> G | None:
        """The genome without these changes, or None if that is no fit genome."""


@dataclass(frozen=True, slots=True)
class Observation:
    """One genome on one user.

    `signals` are smooth stand-ins for `values`, used to select. `watched` holds the measures that a search's floors
    apply to. `note` is the user's reason, in words, and `miss` describes the case if the genome failed on it.
    """

    values: tuple[float, ...]
    signals: tuple[float, ...]
    watched: tuple[float, ...] = ()
    note: str = ""
    miss: str = ""


@dataclass(frozen=True, slots=True)
class Floor:
    """A constraint: the mean of `watched[measure]` is at least `level` plus `share` of the seed's.

    An `advisory` floor lapses if the seed is itself below one that is not, since keeping the seed is then no option.
    If it `counts`, its measure is weighed beside the objectives when one genome is chosen. A guarded measure has a
    `weight` in that choice, which is 0 for any other.
    """

    measure: int
    level: float
    share: float = 0.0
    advisory: bool = False
    counts: bool = False
    weight: int = 0


class Problem(Protocol[G_contra]):
    """Scores genomes on users, who are numbered from 0 in a random order within each group."""

    @property
    def objectives(self) -> Sequence[str]: ...

    def user_count(self, group: Group) -> int: ...

    async def evaluate(self, trials: Sequence[tuple[G_contra, int]], group: Group) -> Sequence[Observation | None]:
        """None for a trial that gave no result."""
