"""The parts of one search, and the breeding step that both protocols share."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Generic

from evorec.concurrency import gather_map, resolved
from evorec.evolution._archive import Archive
from evorec.evolution._interfaces import Algorithm, BroodVariation, Feedback, Fitness, G, Mating, Variation
from evorec.keyed import keyed_rng

DRAWS = 4  # attempts at each child
BARREN_GENERATIONS = 5  # in a row without a child, after which a search ends
_NOTES = 3


class Monitor:
    """Hears of a search's progress, and may cut it short. This one does neither."""

    def allows(self, generation: int, trials: int) -> bool:
        """Whether a generation may start, if it and the final selection take this many trials."""
        return True

    def selection_trials(self, wanted: int) -> int:
        return wanted

    def generation_done(self, generation: int, front: Mapping[int, Fitness]) -> None:
        pass


@dataclass
class Search(Generic[G]):
    """`budget` counts trials of one genome on one user. `flaw` says why a genome is unfit, if it is.

    `start` is the seed, and `others` are further genomes for the first population. Genomes must be hashable.
    """

    algorithm: Algorithm
    variation: Variation[G]
    archive: Archive[G]
    start: G
    budget: int
    seed: int
    others: Sequence[G] = ()
    feedback: bool = False
    inherit: bool = True  # off, every child is a fresh initial genome
    flaw: Callable[[G], str | None] = lambda genome: None
    monitor: Monitor = field(default_factory=Monitor)
    rejected: Counter[str] = field(default_factory=Counter)
    misses: int = 0  # that feedback holds
    brood: int = 1  # children asked of one call, where the operator can; they share the first one's parents

    def __post_init__(self) -> None:
        self.archive.add(self.start, 0, "seed")

    async def initial(self, count: int) -> list[int]:
        """The given genomes but the seed, and new ones up to this count."""
        given = [self.archive.add(genome, 0, "given") for genome in self.others]
        return given + [child for child in await self._draw([None] * (count - len(given)), 0, "0") if child is not None]

    async def children(self, generation: int, step: int = 0) -> list[int | None]:
        """A child for each mating that the algorithm asks for; None where every draw was rejected."""
        matings = self.algorithm.ask(keyed_rng(self.seed, "mating", generation, step))
        return await self._draw(matings if self.inherit else [None] * len(matings), generation, f"{generation}.{step}")

    async def _draw(self, matings: Sequence[Mating | None], generation: int, batch: str) -> list[int | None]:
        # In waves, so that which of two identical children is kept never depends on timing.
        children: list[int | None] = [None] * len(matings)
        size = self.brood if isinstance(self.variation, BroodVariation) else 1
        for attempt in range(DRAWS):
            slots = [slot for slot, child in enumerate(children) if child is None]
            broods = [slots[start : start + size] for start in range(0, len(slots), size)]
            written = await gather_map(partial(self._write, matings, f"{batch}.{attempt}"), broods)
            for slot, mating, genome in (
                (slot, matings[brood[0]], genome)
                for brood, genomes in zip(broods, written, strict=True)
                for slot, genome in zip_longest(brood, genomes[: len(brood)])
            ):
                if genome is None:
                    self.rejected["unusable"] += 1
                elif reason := self._objection(genome):
                    self.rejected[reason] += 1
                elif mating:
                    children[slot] = self.archive.add(genome, generation, "child", tuple(dict.fromkeys(mating)))
                else:
                    children[slot] = self.archive.add(genome, generation, "initial", (0,))
        return children

    def _objection(self, genome: G) -> str | None:
        # `flaw` comes first, to name a genome of the wrong type before it is hashed.
        flaw = self.flaw(genome)
        return "duplicate" if genome in self.archive else flaw

    async def _write(self, matings: Sequence[Mating | None], wave: str, slots: Sequence[int]) -> Sequence[G | None]:
        draw, mating = f"{self.seed}.{wave}.{slots[0]}", matings[slots[0]]
        parents = (self.archive[mating[0]].genome, self.archive[mating[1]].genome) if mating else None
        feedback = self._feedback(mating[0], draw) if mating and self.feedback else None
        if len(slots) > 1 and isinstance(self.variation, BroodVariation):
            return await self.variation.brood(parents, feedback, draw, len(slots))
        if parents is None:
            return [await resolved(self.variation.initial(draw))]
        return [await resolved(self.variation.child(parents, feedback, draw))]

    def _feedback(self, parent: int, draw: str) -> Feedback:
        """Drawn from search users alone. The notes are those of the users served worst."""
        names, individual = self.archive.problem.objectives, self.archive[parent]
        push = int(keyed_rng("push", draw).integers(len(names)))
        worst_first = sorted(individual.seen("search"), key=lambda observation: observation.signals[push])
        notes = tuple(dict.fromkeys(observation.note for observation in worst_first if observation.note))
        scores: Mapping[str, float] = dict(zip(names, individual.mean("search"), strict=True))
        misses = tuple(observation.miss for observation in worst_first if observation.miss)
        return Feedback(scores, names[push], notes[:_NOTES], misses[: self.misses])
