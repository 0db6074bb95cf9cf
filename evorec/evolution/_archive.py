"""Every genome of a search, and everything observed of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from evorec.evolution._seams import Fitness, G, Group, Observation, Problem
from evorec.evolution._selection import Points

_SWEEPS = 25


@dataclass
class Individual(Generic[G]):
    id: int
    genome: G
    generation: int
    origin: str
    parents: tuple[int, ...]
    observations: dict[tuple[Group, int], Observation] = field(default_factory=dict)

    def seen(self, group: Group) -> list[Observation]:
        return [observation for (its_group, _), observation in self.observations.items() if its_group == group]

    def mean(self, group: Group) -> Fitness:
        """The plain mean of the true objectives."""
        observations = self.seen(group)
        values = np.mean([observation.values for observation in observations], axis=0)
        return Fitness(tuple(values.tolist()), _violation(observations))


class Archive(Generic[G]):
    """`spent` counts trials, and no pair of genome and user is ever tried twice."""

    def __init__(self, problem: Problem[G]) -> None:
        self.problem = problem
        self.individuals: list[Individual[G]] = []
        self.spent = 0
        self._genomes: set[G] = set()

    def __getitem__(self, individual: int) -> Individual[G]:
        return self.individuals[individual]

    def __contains__(self, genome: G) -> bool:
        return genome in self._genomes

    def add(self, genome: G, generation: int, origin: str, parents: tuple[int, ...] = ()) -> int:
        self.individuals.append(Individual(len(self.individuals), genome, generation, origin, parents))
        self._genomes.add(genome)
        return len(self.individuals) - 1

    async def observe(self, pairs: Iterable[tuple[int, int]], group: Group) -> None:
        """Scores individuals on users, all at once."""
        fresh = [(self[i], user) for i, user in dict.fromkeys(pairs) if (group, user) not in self[i].observations]
        observations = await self.problem.evaluate([(each.genome, user) for each, user in fresh], group)
        for (individual, user), observation in zip(fresh, observations, strict=True):
            individual.observations[group, user] = observation
        self.spent += len(fresh)

    def pooled(self) -> dict[int, Fitness]:
        """Estimates of the selection signals that are comparable, whichever users each genome met.

        Fits signal = genome's effect + user's effect, so that an easy user flatters nobody.
        """
        observed = [individual for individual in self.individuals if individual.observations]
        users: dict[tuple[Group, int], int] = {}
        rows = np.array([row for row, each in enumerate(observed) for _ in each.observations])
        columns = np.array([users.setdefault(key, len(users)) for each in observed for key in each.observations])
        signals = np.array([seen.signals for each in observed for seen in each.observations.values()])
        effects = np.column_stack([_row_effects(values, rows, columns) for values in signals.T]).clip(0, 1)
        return {
            each.id: Fitness(tuple(effect), _violation(list(each.observations.values())))
            for each, effect in zip(observed, effects.tolist(), strict=True)
        }


def _row_effects(values: Points, rows: np.ndarray, columns: np.ndarray) -> Points:
    """A two-way additive fit by alternating means, with column effects that average zero."""
    row_sizes, column_sizes = np.bincount(rows), np.bincount(columns)
    effects = np.bincount(rows, values) / row_sizes
    for _ in range(_SWEEPS):
        ease = np.bincount(columns, values - effects[rows]) / column_sizes
        effects = np.bincount(rows, values - (ease - ease.mean())[columns]) / row_sizes
    return effects


def _violation(observations: Sequence[Observation]) -> float:
    if not observations[0].excess:
        return 0.0
    return float(np.mean([observation.excess for observation in observations], axis=0).clip(min=0).sum())
