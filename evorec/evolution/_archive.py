"""Every genome of a search, and everything observed of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from evorec.evolution._pooling import genome_effects
from evorec.evolution._seams import Fitness, G, Group, Observation, Problem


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

        Each comes with its standard error.
        """
        observed = [individual for individual in self.individuals if individual.observations]
        row = {each.id: at for at, each in enumerate(observed)}
        users: dict[tuple[Group, int], int] = {}
        effects, errors = genome_effects(
            np.array([seen.signals for each in observed for seen in each.observations.values()]),
            np.array([row[each.id] for each in observed for _ in each.observations]),
            np.array([users.setdefault(key, len(users)) for each in observed for key in each.observations]),
            [[row[parent] for parent in each.parents] if each.origin == "child" else [] for each in observed],
        )
        return {
            each.id: Fitness(tuple(effect), _violation(list(each.observations.values())), tuple(error))
            for each, effect, error in zip(observed, effects.clip(0, 1).tolist(), errors.tolist(), strict=True)
        }


def _violation(observations: Sequence[Observation]) -> float:
    if not observations[0].excess:
        return 0.0
    return float(np.mean([observation.excess for observation in observations], axis=0).clip(min=0).sum())
