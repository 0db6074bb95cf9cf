"""Every genome of a search, and everything observed of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

import numpy as np

from evorec.evolution._interfaces import Fitness, Floor, G, Group, Observation, Problem
from evorec.evolution._pooling import genome_effects
from evorec.evolution._selection import Points

SEED = 0  # the first individual of every archive
_ROUNDING = 1e-9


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

    def mean(self, group: Group) -> tuple[float, ...]:
        """The plain mean of the true objectives."""
        return tuple(np.mean([observation.values for observation in self.seen(group)], axis=0).tolist())


class Estimates(NamedTuple):
    """One row for each of `ids`, and one column a measure."""

    ids: list[int]
    means: Points
    errors: Points
    seed: Points  # the seed's row; if it was never scored, the mean of its variants'


class Room(NamedTuple):
    """How far one individual is above each of some floors, and the standard errors."""

    above: Points
    errors: Points


class Archive(Generic[G]):
    """`spent` counts trials, and no pair of genome and user is ever tried twice."""

    def __init__(self, problem: Problem[G], floors: Sequence[Floor] = ()) -> None:
        self.problem = problem
        self.floors = floors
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
            if observation:
                individual.observations[group, user] = observation
        self.spent += len(fresh)

    def pooled(self) -> dict[int, Fitness]:
        """Estimates of the selection signals that are comparable, whichever users each genome met.

        Each comes with its standard error.
        """
        ids, means, errors, _ = self.signals()
        violations = self.violations()
        return {
            each: Fitness(tuple(mean), violations[each], tuple(error))
            for each, mean, error in zip(ids, means.tolist(), errors.tolist(), strict=True)
        }

    def signals(self) -> Estimates:
        return self._pool(lambda observation: observation.signals)

    def weighed(self, floors: Sequence[Floor]) -> Estimates:
        """The objectives' signals, and the other measures that these floors say count."""
        counted = sorted({floor.measure for floor in floors if floor.counts})
        return self._pool(lambda observation: (*observation.signals, *(observation.watched[at] for at in counted)))

    def violations(self) -> dict[int, float]:
        """How far each scored individual falls short of the search's floors, in all."""
        shortfalls = self.shortfalls(self.floors)
        advisory = np.array([floor.advisory for floor in self.floors], dtype=bool)
        binding = ~advisory if shortfalls[SEED][~advisory].any() else slice(None)
        return {each: float(shortfall[binding].sum()) for each, shortfall in shortfalls.items()}

    def shortfalls(self, floors: Sequence[Floor]) -> dict[int, Points]:
        return {each: (-room.above).clip(min=0) for each, room in self.room(floors).items()}

    def room(self, floors: Sequence[Floor]) -> dict[int, Room]:
        """For the seed and each scored individual."""
        ids = [*(each.id for each in self._observed()), SEED]
        # Comparing with the seed takes pooled estimates. A fixed floor is held against the plain mean, which
        # unlike a shrunken one can reach a bound such as "no unusable answers".
        estimates = {relative: self._watched(pooled=relative) for relative in {bool(floor.share) for floor in floors}}
        above, spread = np.zeros((2, len(ids), len(floors)))
        for column, floor in enumerate(floors):
            _, means, errors, seed = estimates[bool(floor.share)]
            level = floor.level + floor.share * seed[floor.measure] - _ROUNDING
            above[:, column] = np.append(means[:, floor.measure], seed[floor.measure]) - level
            spread[:-1, column] = errors[:, floor.measure]
        return dict(zip(ids, map(Room, above, spread), strict=True))

    def _watched(self, *, pooled: bool) -> Estimates:
        if pooled:
            # Together with the objectives, since the well-measured foretell the noisy.
            ids, *figures = self._pool(lambda observation: observation.signals + observation.watched)
            return Estimates(ids, *(each[..., len(self.problem.objectives) :] for each in figures))
        samples = [np.array([seen.watched for seen in each.observations.values()]) for each in self._observed()]
        means = np.array([sample.mean(axis=0) for sample in samples])
        return self._estimates(means, np.array([sample.std(axis=0) / len(sample) ** 0.5 for sample in samples]))

    def _pool(self, measures: Callable[[Observation], tuple[float, ...]]) -> Estimates:
        observed = self._observed()
        row = {each.id: at for at, each in enumerate(observed)}
        users: dict[tuple[Group, int], int] = {}
        effects, errors = genome_effects(
            np.array([measures(seen) for each in observed for seen in each.observations.values()]),
            np.array([row[each.id] for each in observed for _ in each.observations]),
            np.array([users.setdefault(key, len(users)) for each in observed for key in each.observations]),
            [[row[parent] for parent in each.parents] if each.origin == "child" else [] for each in observed],
        )
        return self._estimates(effects.clip(0, 1), errors)

    def _estimates(self, means: Points, errors: Points) -> Estimates:
        observed = self._observed()
        seed = means[0] if observed[0].id == SEED else means[[each.generation == 0 for each in observed]].mean(axis=0)
        return Estimates([each.id for each in observed], means, errors, seed)

    def _observed(self) -> list[Individual[G]]:
        return [individual for individual in self.individuals if individual.observations]
