"""The protocol of Liu et al. (RSBench): ten fresh users a generation, and no score is ever revisited."""

import numpy as np

from evorec.evolution._interfaces import Fitness, G
from evorec.evolution._search import BARREN_GENERATIONS, Search
from evorec.evolution._selection import as_arrays, distinct
from evorec.keyed import keyed_rng
from evorec.metrics import best_subset

BATCH = 10


def smallest_budget(population: int) -> int:
    """The initial population and one generation."""
    return 2 * population * BATCH


def generations(budget: int, population: int) -> int:
    """How many the budget allows, the initial population included."""
    return budget // (population * BATCH)


async def run(search: Search[G]) -> dict[int, Fitness]:
    """The front, with the scores that it was chosen on."""
    algorithm, archive = search.algorithm, search.archive
    user_count = archive.problem.user_count("search")
    batch = min(BATCH, user_count)
    fitness: dict[int, Fitness] = {}

    async def score_and_tell(children: list[int | None], generation: int) -> None:
        users = keyed_rng(search.seed, "batch", generation).choice(user_count, batch, replace=False).tolist()
        await archive.observe((child, ("search", user)) for child in distinct(children) for user in users)
        scored = [child for child in distinct(children) if archive[child].observations]
        violations = archive.violations() if archive.floors else np.zeros(len(archive.individuals))
        fitness.update({child: Fitness(archive[child].mean(), float(violations[child])) for child in scored})
        algorithm.tell([child if child in scored else None for child in children], fitness)

    for generation in range(generations(search.budget, algorithm.size)):
        if generation == 0:
            await score_and_tell([*(await search.initial(algorithm.size) or [0])], 0)
        elif generation - archive.individuals[-1].generation > BARREN_GENERATIONS:
            break
        elif search.monitor.allows(generation, algorithm.size * batch):
            asked = 0
            while asked < algorithm.size:
                children = await search.children(generation, asked)
                await score_and_tell(children, generation)
                asked += len(children)
        else:
            break
        search.monitor.generation_done(generation, {each: fitness[each] for each in algorithm.result()})

    front = algorithm.result()
    kept = best_subset(as_arrays(front, fitness)[0], algorithm.size)
    return {front[index]: fitness[front[index]] for index in kept}
