"""What the three algorithms share: constrained dominance, and survival of the best from a pool."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from evorec.evolution._interfaces import Fitness, Mating
from evorec.metrics import pareto_ranks

Points = NDArray[np.float64]


def distinct(individuals: Iterable[int | None]) -> list[int]:
    return [individual for individual in dict.fromkeys(individuals) if individual is not None]


def filled(individuals: Sequence[int], size: int) -> list[int]:
    """Exactly `size` individuals, with repeats only where there are too few."""
    return list(islice(cycle(individuals), size))


def as_arrays(individuals: Sequence[int], fitness: Mapping[int, Fitness]) -> tuple[Points, Points]:
    return (
        np.array([fitness[individual].values for individual in individuals], dtype=float),
        np.array([fitness[individual].violation for individual in individuals], dtype=float),
    )


def constrained_ranks(points: Points, violations: Points) -> NDArray[np.int64]:
    """Fronts under Deb's rule: the smaller violation wins, and dominance decides between equals."""
    ranks = np.zeros(len(points), dtype=np.int64)
    first = 0
    for violation in np.unique(violations):
        equals = violations == violation
        ranks[equals] = first + pareto_ranks(points[equals])
        first = ranks[equals].max() + 1
    return ranks


def non_dominated(individuals: Iterable[int | None], fitness: Mapping[int, Fitness]) -> list[int]:
    pool = distinct(individuals)
    ranks = constrained_ranks(*as_arrays(pool, fitness))
    return [individual for individual, rank in zip(pool, ranks, strict=True) if rank == 0]


class Elitist(ABC):
    """Parents and children compete for survival; mates are picked by binary tournament."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.population: list[int] = []  # best first
        self._front: list[int] = []

    @abstractmethod
    def survivors(self, points: Points, violations: Points) -> list[int]:
        """Indices of at most `size` points, best first."""

    def ask(self, rng: np.random.Generator) -> list[Mating]:
        def winner(places: Sequence[int]) -> int:
            return int(rng.choice(places, 2).min())

        matings = []
        for _ in range(self.size):
            first = winner(range(self.size))
            second = winner([place for place in range(self.size) if place != first])
            matings.append((self.population[first], self.population[second]))
        return matings

    def tell(self, children: Sequence[int | None], fitness: Mapping[int, Fitness]) -> None:
        pool = distinct([*self.population, *children])
        kept = [pool[index] for index in self.survivors(*as_arrays(pool, fitness))]
        self.population = filled(kept, self.size)
        self._front = non_dominated(kept, fitness)

    def result(self) -> list[int]:
        return self._front
