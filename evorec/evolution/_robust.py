"""The default protocol: every generation meets new users, and genomes share their evidence.

The schedule depends on the trials spent and never on the budget, so that a run with a raised budget repeats the
first and goes on.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from evorec.evolution._archive import SEED, Archive, User
from evorec.evolution._choice import contenders
from evorec.evolution._final import final_front
from evorec.evolution._interfaces import Fitness, G
from evorec.evolution._search import BARREN_GENERATIONS, Search
from evorec.evolution._selection import distinct

FEWEST_USERS = 2  # for a child
GROWTH_TRIALS = 20  # a child's users are the square root of the trials spent, in these units
USERS_PER_SCREENING = 4  # drawing a child again is worth a call only where scoring it takes several
SURVIVORS_SHARE = 0.5  # of what a generation's children get
SELECTION_SHARE = 0.15  # of the budget
RUN_OFF_SHARE = 0.2  # of the budget besides, where floors follow the seed
PANELS = 2  # of users in a generation: more of them see more users, and fewer compare more genomes on each


def smallest_budget(population: int) -> int:
    """The initial population, one generation and the final selection, with four users for each genome."""
    return math.ceil(population * 4 * (2 + SURVIVORS_SHARE) / (1 - SELECTION_SHARE))


def users_per_child(spent: int) -> int:
    """Early on, many genomes and generations tell more than many users do."""
    return max(FEWEST_USERS, int(math.sqrt(spent / GROWTH_TRIALS)))


def generations(budget: int, population: int) -> int:
    """The most that a search may have: what the budget allows if users are plenty and no child is rejected."""
    count, spent = 1, population * FEWEST_USERS
    while spent < budget:
        spent += (population + int(SURVIVORS_SHARE * population)) * users_per_child(spent)
        count += 1
    return count


async def run(search: Search[G]) -> dict[int, Fitness]:
    """The front, with the estimates that it was chosen on."""
    algorithm, archive = search.algorithm, search.archive
    user_count, places = archive.problem.user_count("search"), int(SURVIVORS_SHARE * algorithm.size)
    generation = barren = start = 0
    while barren < BARREN_GENERATIONS and generation < generations(search.budget, algorithm.size):
        users = min(user_count, max(search.fewest_users, users_per_child(archive.spent)))
        trials = (algorithm.size + places) * users
        share = SELECTION_SHARE + RUN_OFF_SHARE * (archive.follows_seed and generation > 1)
        children: Sequence[int | None]
        if generation == 0:
            children, survivors = [SEED, *await search.initial(algorithm.size - 1)], []
        elif archive.spent + trials + int(share * search.budget) <= search.budget and search.monitor.allows(
            generation, trials + int(share * (archive.spent + trials))
        ):
            survivors = _least_known(search)[:places]
            children = await search.children(generation, screenings=users // USERS_PER_SCREENING)
        else:
            break
        barren = 0 if any(archive[each].generation == generation for each in distinct(children)) else barren + 1
        await archive.observe(
            (each, user)
            for at, each in enumerate(distinct([*children, *survivors]))
            for user in islice(_unmet(archive, each, start + at % PANELS * users), users)
        )
        start += PANELS * users
        fitness = archive.fitness()
        algorithm.tell([each if each in fitness else None for each in children], fitness)
        search.monitor.generation_done(generation, {each: fitness[each] for each in algorithm.result()})
        generation += 1
    return await final_front(search, search.monitor.selection_trials(search.budget - archive.spent))


def _least_known(search: Search[G]) -> list[int]:
    """The algorithm's survivors. Where one is to replace the seed, that and the likeliest choices come first."""
    archive = search.archive
    survivors = sorted(distinct(search.algorithm.population), key=lambda each: len(archive[each].tried))
    if not archive.follows_seed:
        return survivors
    return distinct([SEED, *contenders(archive, survivors, archive.floors, on_balance=True)[:2], *survivors])


def _unmet(archive: Archive[G], individual: int, start: int) -> Iterator[User]:
    count = archive.problem.user_count("search")
    users: Iterator[User] = (("search", (start + step) % count) for step in range(count))
    return (user for user in users if user not in archive[individual].tried)
