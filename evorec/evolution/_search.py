"""The parts of one search, and the breeding step that both protocols share."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Generic, NamedTuple

import numpy as np

from evorec.concurrency import gather_map
from evorec.evolution._archive import SEED, Archive
from evorec.evolution._choice import promise
from evorec.evolution._interfaces import Algorithm, BroodVariation, Feedback, Fitness, G, Mating
from evorec.evolution._pooling import Changes
from evorec.evolution._selection import Points
from evorec.keyed import keyed_rng

DRAWS = 4  # attempts at each child
BARREN_GENERATIONS = 5  # in a row without a child, after which a search ends
_NOTES = 3
_CREDITED = 3  # sentences that feedback names as helpful, and as harmful
_REVIVED_SHARE = 0.2  # of a generation, at most


class Monitor:
    """Hears of a search's progress, and may cut it short. This one does neither."""

    def allows(self, generation: int, trials: int) -> bool:
        """Whether a generation may start, if it and the final selection take this many trials."""
        return True

    def selection_trials(self, wanted: int) -> int:
        return wanted

    def generation_done(self, generation: int, front: Mapping[int, Fitness]) -> None:
        pass


class _Draft(NamedTuple, Generic[G]):
    genome: G
    mating: Mating | None
    promise: float


@dataclass
class Search(Generic[G]):
    """`budget` counts trials of one genome on one user. `flaw` says why a genome is unfit, if it is.

    `start` is the seed, and `others` are further genomes for the first population. Genomes must be hashable.
    If it is `guided`, what is known of each change screens the children, and revives discarded individuals.
    """

    algorithm: Algorithm
    variation: BroodVariation[G]
    archive: Archive[G]
    start: G
    budget: int
    seed: int
    others: Sequence[G] = ()
    feedback: bool = False
    guided: bool = False
    chooses_mates: bool = False  # among those that the algorithm offers
    inherit: bool = True  # off, every child is a fresh initial genome
    flaw: Callable[[G], str | None] = lambda genome: None
    monitor: Monitor = field(default_factory=Monitor)
    rejected: Counter[str] = field(default_factory=Counter)
    written: int = 0  # fit genomes, those screened out included
    fewest_users: int = 1  # on whom the problem can score a new genome
    misses: int = 0  # that feedback holds
    brood: int = 1  # children asked of one call; they share the first one's parents

    def __post_init__(self) -> None:
        self.archive.add(self.start, 0, "seed")

    async def initial(self, count: int) -> list[int]:
        """The given genomes but the seed, and new ones up to this count."""
        given = [self.archive.add(genome, 0, "given") for genome in self.others]
        drafts = await self._draw([None] * (count - len(given)), "0")
        return given + [self._born(draft, 0) for draft in drafts if draft]

    async def children(self, generation: int, step: int = 0, screenings: int = 0) -> list[int | None]:
        """A child for each mating that the algorithm asks for; None where every draw was rejected."""
        matings = self.algorithm.ask(keyed_rng(self.seed, "mating", generation, step))
        guided = self.guided and self.inherit
        if guided and self.chooses_mates:
            matings = self._rematched(matings)
        wanted = matings if self.inherit else [None] * len(matings)
        drafts = await self._draw(wanted, f"{generation}.{step}", screenings)
        revived = self._revived(drafts) if guided else {}
        return [
            revived.get(slot) if slot in revived or not draft else self._born(draft, generation)
            for slot, draft in enumerate(drafts)
        ]

    def _born(self, draft: _Draft[G], generation: int) -> int:
        parents = tuple(dict.fromkeys(draft.mating or (SEED,)))
        return self.archive.add(draft.genome, generation, "child" if draft.mating else "initial", parents)

    def _rematched(self, matings: Sequence[Mating]) -> list[Mating]:
        """Each first parent takes its own mate or a neighbour's, whichever promises more in a child of both."""
        archive, offers = self.archive, [(at, at - 1, (at + 1) % len(matings)) for at in range(len(matings))]
        pairs = [(first, matings[at][1]) for (first, _), near in zip(matings, offers, strict=True) for at in near]
        promises = self._promise([archive[a].changes | archive[b].changes for a, b in pairs])
        best = np.where([a == b for a, b in pairs], -1, promises).reshape(-1, 3).argmax(axis=1)
        return [pairs[3 * slot + at] for slot, at in enumerate(best.tolist())]

    def _revived(self, drafts: Sequence[_Draft[G] | None]) -> dict[int, int]:
        """By slot: discarded individuals that now promise more than the least promising children."""
        held = {*self.algorithm.population, SEED}
        discarded = [each for each in self.archive.scored if each not in held]
        promises = self._promise([self.archive[each].changes for each in discarded])
        worst_first = sorted((draft.promise if draft else 0, slot) for slot, draft in enumerate(drafts))
        best_first = np.argsort(-promises, kind="stable")[: math.ceil(_REVIVED_SHARE * len(drafts))]
        return {
            slot: discarded[at]
            for at, (least, slot) in zip(best_first, worst_first, strict=False)
            if promises[at] > least
        }

    def _promise(self, genomes: Sequence[Changes]) -> Points:
        return promise(self.archive, genomes, self.algorithm.population)

    async def _draw(self, matings: Sequence[Mating | None], batch: str, screenings: int = 0) -> list[_Draft[G] | None]:
        """An empty slot is drawn again. So is one below the first wave's median promise, up to `screenings` times."""
        # In waves, so that which of two identical children is kept never depends on timing.
        drafts: list[_Draft[G] | None] = [None] * len(matings)
        drawn, bar = set(self.archive.ids), 0.0
        for attempt in range(DRAWS):
            least = bar if attempt <= screenings else 0
            slots = [slot for slot, draft in enumerate(drafts) if draft is None or draft.promise < least]
            broods = [slots[start : start + self.brood] for start in range(0, len(slots), self.brood)]
            written = await gather_map(partial(self._write, matings, f"{batch}.{attempt}"), broods)
            fit: list[tuple[int, G, Mating | None]] = []
            for brood, genomes in zip(broods, written, strict=True):
                for slot, genome in zip_longest(brood, genomes[: len(brood)]):
                    if genome is None:
                        self.rejected["unusable"] += 1
                    elif reason := self.flaw(genome) or ("duplicate" if genome in drawn else None):
                        self.rejected[reason] += 1
                    else:
                        drawn.add(genome)
                        fit.append((slot, genome, matings[brood[0]]))
            self.written += len(fit)
            promises = np.zeros(len(fit))
            if self.guided and fit and matings[0]:
                promises = self._promise([self.archive.changes(each[1]) for each in fit])
                bar = bar or float(np.median(promises))
            for (slot, genome, mating), hope in zip(fit, promises.tolist(), strict=True):
                if (held := drafts[slot]) is None or hope > held.promise:
                    drafts[slot] = _Draft(genome, mating, hope)
        return drafts

    async def _write(self, matings: Sequence[Mating | None], wave: str, slots: Sequence[int]) -> list[G]:
        draw, mating = f"{self.seed}.{wave}.{slots[0]}", matings[slots[0]]
        parents = (self.archive[mating[0]].genome, self.archive[mating[1]].genome) if mating else None
        feedback = self._feedback(mating[0], draw) if mating and self.feedback else None
        return await self.variation.brood(parents, feedback, draw, len(slots))

    def _feedback(self, parent: int, draw: str) -> Feedback:
        """Drawn from search users alone. The notes are those of the users served worst."""
        names, individual = self.archive.problem.objectives, self.archive[parent]
        push = int(keyed_rng("push", draw).integers(len(names)))
        worst_first = sorted(individual.seen("search"), key=lambda observation: observation.signals[push])
        notes = tuple(dict.fromkeys(observation.note for observation in worst_first if observation.note))
        scores: Mapping[str, float] = dict(zip(names, individual.mean(), strict=True))
        misses = tuple(observation.miss for observation in worst_first if observation.miss)
        helped, harmed = (each[:_CREDITED] for each in self.archive.credited[push])
        return Feedback(scores, names[push], notes[:_NOTES], misses[: self.misses], helped, harmed)
