"""The default protocol: paired comparison on a smooth signal, and a final choice on fresh users.

All genomes meet the search users in one order. A child meets the first few; whoever survives
meets more. The schedule depends on the trials spent and never on the budget, so that a run with
a raised budget repeats the first and goes on.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from evorec.evolution._archive import SEED, Archive
from evorec.evolution._choice import contenders
from evorec.evolution._interfaces import Fitness, G
from evorec.evolution._search import BARREN_GENERATIONS, Search
from evorec.evolution._selection import as_arrays, distinct
from evorec.metrics import best_subset, dominates

FIRST_USERS = 4  # for a child, early in a search
GROWTH_TRIALS = 700  # a child's users grow with the square root of the trials spent, in these units
SURVIVORS_SHARE = 0.75  # of what a generation's children get
SELECTION_SHARE = 0.15  # of the budget
FINALISTS_PER_PLACE = 1.6
RUN_OFF_SHARE = 0.2  # of the budget, where floors follow the seed
RUN_OFF_PLACES = 4


def smallest_budget(population: int) -> int:
    """The initial population, one generation and the final selection."""
    return math.ceil(2 * population * FIRST_USERS * (1 + SURVIVORS_SHARE) / (1 - SELECTION_SHARE))


def users_per_child(spent: int, user_count: int) -> int:
    return min(user_count, max(FIRST_USERS, int(FIRST_USERS * math.sqrt(spent / GROWTH_TRIALS))))


def generations(budget: int, population: int) -> int:
    """How many the budget allows if users are plenty and no child is rejected."""
    count = spent = 0
    while spent < budget:
        spent += int((1 + SURVIVORS_SHARE) * population * users_per_child(spent, budget))
        count += 1
    return count


async def run(search: Search[G]) -> dict[int, Fitness]:
    """The front, with the estimates that it was chosen on."""
    algorithm, archive = search.algorithm, search.archive
    user_count = archive.problem.user_count("search")
    finalists = math.ceil(FINALISTS_PER_PLACE * algorithm.size)
    kept_back = min(int(SELECTION_SHARE * search.budget), finalists * archive.problem.user_count("selection"))

    follows_seed = any(floor.share for floor in archive.floors)
    run_off_share = RUN_OFF_SHARE if follows_seed else 0.0
    for_run_off = min(int(run_off_share * search.budget), (RUN_OFF_PLACES + 1) * user_count)
    generation = barren = 0
    while barren < BARREN_GENERATIONS and generation < generations(search.budget, algorithm.size):
        users = users_per_child(archive.spent, user_count)
        for_survivors = int(SURVIVORS_SHARE * algorithm.size * users)
        trials = algorithm.size * users + for_survivors
        needed = trials + kept_back + (for_run_off if generation > 1 else 0)
        children: Sequence[int | None]
        if generation == 0:
            children = [SEED, *await search.initial(algorithm.size - 1)]
        elif archive.spent + needed <= search.budget and search.monitor.allows(
            generation, trials + int((SELECTION_SHARE + run_off_share) * (archive.spent + trials))
        ):
            children = await search.children(generation)
        else:
            break
        barren = 0 if distinct(children) else barren + 1
        first_looks = [(child, user) for child in distinct(children) for user in range(users)]
        await archive.observe(first_looks, "search")
        leaders = _leaders(archive, algorithm.size, follows_seed)
        await archive.observe(_further_looks(archive, leaders, for_survivors), "search")
        fitness = archive.pooled()
        algorithm.tell(children, fitness)
        search.monitor.generation_done(generation, {each: fitness[each] for each in algorithm.result()})
        generation += 1

    shortlist = _leaders(archive, finalists, follows_seed)
    # Watched measures are compared with the seed's, which must then be known as well as theirs.
    compared = distinct([SEED, *shortlist]) if archive[SEED].seen("search")[0].watched else shortlist
    trials = search.monitor.selection_trials(search.budget - archive.spent)
    for_finalists = int(trials * (SELECTION_SHARE / (SELECTION_SHARE + run_off_share)))
    selection_users = archive.problem.user_count("selection")
    users = min(for_finalists // len(compared), selection_users)
    await archive.observe([(each, user) for each in compared for user in range(users)], "selection")
    if follows_seed:
        await _run_off(archive, compared, trials - users * len(compared))
    fitness = archive.pooled()
    front = _best(_not_surely_dominated({each: fitness[each] for each in compared}), algorithm.size)
    # The likeliest choice may add little hypervolume, and must not lose its place for that.
    likeliest = contenders(archive, compared, archive.floors, on_balance=True)[:1] if follows_seed else []
    return {each: fitness[each] for each in distinct([*likeliest, *front])[: algorithm.size]}


async def _run_off(archive: Archive[G], finalists: Sequence[int], trials: int) -> None:
    """The likeliest choices and the seed meet many more users: a loss the size of a margin hides in a few dozen."""
    if not (rivals := contenders(archive, finalists, archive.floors, on_balance=True)[:RUN_OFF_PLACES]):
        return
    runners, last = [SEED, *rivals], archive.spent + trials
    users = min(len(archive[SEED].seen("selection")) + trials // len(runners), archive.problem.user_count("selection"))
    await archive.observe([(each, user) for each in runners for user in range(users)], "selection")
    await archive.observe(_further_looks(archive, runners, max(0, last - archive.spent)), "search")


def _leaders(archive: Archive[G], size: int, follows_seed: bool) -> list[int]:
    """Where one is to replace the seed, half the places go to the likeliest choices, who may add little hypervolume."""
    fitness = archive.pooled()
    if not follows_seed:
        return _best(fitness, size)
    likeliest = contenders(archive, list(fitness), archive.floors, on_balance=True)[: size // 2]
    return distinct([SEED, *likeliest, *_best(fitness, size - len(likeliest))])


def _further_looks(archive: Archive[G], individuals: Sequence[int], trials: int) -> list[tuple[int, int]]:
    """The next search users for these individuals, the least known first."""
    users = range(archive.problem.user_count("search"))
    queue = []
    for each in individuals:
        met = archive[each].observations
        unmet = islice((user for user in users if ("search", user) not in met), trials)
        queue += [(count, each, user) for count, user in enumerate(unmet, len(met))]
    return [(each, user) for _, each, user in sorted(queue)[:trials]]


def _best(fitness: Mapping[int, Fitness], size: int) -> list[int]:
    """Those that add the most hypervolume. The infeasible count only if nothing is feasible."""
    feasible = [each for each, estimate in fitness.items() if estimate.violation == 0]
    if not feasible:
        return sorted(fitness, key=lambda each: fitness[each].violation)[:size]
    return [feasible[index] for index in best_subset(as_arrays(feasible, fitness)[0], size)]


def _not_surely_dominated(fitness: Mapping[int, Fitness]) -> dict[int, Fitness]:
    """Those that no feasible rival beats by more than both standard errors. One lucky score must not empty a front."""
    floors = [np.subtract(each.values, each.errors) for each in fitness.values() if each.violation == 0]
    return {
        individual: estimate
        for individual, estimate in fitness.items()
        if not any(dominates(floor, np.add(estimate.values, estimate.errors)) for floor in floors)
    }
