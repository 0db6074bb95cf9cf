"""MOEA/D with Tchebycheff subproblems and an external archive (Zhang and Li, 2007)."""

from collections.abc import Mapping, Sequence

import numpy as np

from evorec.errors import InputError
from evorec.evolution._interfaces import Fitness, Mating
from evorec.evolution._selection import Points, as_arrays, distinct, filled, non_dominated
from evorec.keyed import keyed_rng

# A weight of zero would leave a subproblem blind to dominance in that objective.
_SMALLEST_WEIGHT = 1e-3


class MOEAD:
    """MOEA/D splits the objectives into `size` weighted subproblems. `population[i]` is the best answer to the i-th.

    `one_at_a_time` is the original schedule. Otherwise all of a generation's children are asked
    for together, so that they can be written and scored in parallel.
    """

    def __init__(self, size: int, objectives: int, neighbours: int = 3, *, one_at_a_time: bool = False) -> None:
        if min(size, neighbours) < 2 or objectives < 1:
            raise InputError("MOEAD needs a size of 2 or more, an objective or more, and 2 neighbours or more.")
        self.size = size
        self.population: list[int] = []
        self.weights = np.maximum(riesz_weights(size, objectives), _SMALLEST_WEIGHT)
        self.ideal = np.zeros(objectives)
        gaps = np.linalg.norm(self.weights[:, None] - self.weights[None], axis=2) - np.eye(size)
        self._neighbours = np.argsort(gaps, axis=1, kind="stable")[:, :neighbours]
        self._batch = 1 if one_at_a_time else size
        self._asked = range(0)
        self._archive: list[int] = []

    def ask(self, rng: np.random.Generator) -> list[Mating]:
        start = self._asked.stop % self.size
        self._asked = range(start, start + self._batch)
        pairs = (rng.choice(self._neighbours[subproblem], 2, replace=False) for subproblem in self._asked)
        return [(self.population[first], self.population[second]) for first, second in pairs]

    def tell(self, children: Sequence[int | None], fitness: Mapping[int, Fitness]) -> None:
        self._archive = non_dominated([*self._archive, *self.population, *children], fitness)
        # From current estimates: an ideal that only ever rose would remember every overestimate.
        known = distinct([*self._archive, *self.population, *children])
        ideal = as_arrays(known, fitness)[0].max(axis=0)
        if len(ideal) != len(self.ideal):
            raise InputError(f"This MOEAD is for {len(self.ideal)} objectives. Make it with objectives={len(ideal)}.")
        self.ideal = ideal
        if not self.population:
            self.population = filled(distinct(children), self.size)
            return
        for subproblem, child in zip(self._asked, children, strict=False):
            if child is None:
                continue
            for neighbour in self._neighbours[subproblem]:
                holder = self.population[neighbour]
                if self.tchebycheff(neighbour, fitness[child]) < self.tchebycheff(neighbour, fitness[holder]):
                    self.population[neighbour] = child

    def result(self) -> list[int]:
        return self._archive

    def tchebycheff(self, subproblem: int, fitness: Fitness) -> tuple[float, float]:
        """The violation, then the Tchebycheff distance to the ideal point; lower is better."""
        return fitness.violation, float((self.weights[subproblem] * (self.ideal - fitness.values)).max())


def riesz_weights(count: int, dimensions: int) -> Points:
    """Points of the unit simplex at a local minimum of Riesz s-energy, found by exchanging one at a time."""
    if dimensions == 1:
        return np.ones((count, 1))
    # A concentration below 1 reaches the edges, where the minimum puts many of its points.
    scattered = keyed_rng("weights").dirichlet(np.full(dimensions, 0.5), max(4000, 10 * count))
    pool = np.vstack([np.eye(dimensions), scattered])

    def repulsion(index: int) -> Points:
        energy: Points = (np.linalg.norm(pool - pool[index], axis=1) + 1e-9) ** -(dimensions + 2)
        return energy

    chosen = list(range(count))
    felt = np.array([repulsion(index) for index in chosen])
    for _ in range(30):
        before = list(chosen)
        for place in range(count):
            felt[place] = 0
            chosen[place] = int(felt.sum(axis=0).argmin())
            felt[place] = repulsion(chosen[place])
        if chosen == before:
            break
    weights = pool[chosen]
    return weights[np.lexsort(weights.T)]
