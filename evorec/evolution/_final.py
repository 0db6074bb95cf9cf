"""The end of a robust search: the survivors are cut down to the changes that earn something, and meet fresh users."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from evorec.evolution._archive import SEED, Archive, User
from evorec.evolution._choice import contenders, products, promise
from evorec.evolution._interfaces import Change, Fitness, G
from evorec.evolution._search import Search
from evorec.evolution._selection import as_arrays, distinct
from evorec.metrics import best_subset, dominates

FINALISTS_PER_PLACE = 1.5  # the survivors, and then the best of the discarded
RUN_OFF_PLACES = 3
_STAGES = (0.25, 0.45, 0.85)  # the shares of the trials spent after the selection, the run-off and the ablations
_NEGLIGIBLE = 0.05  # of the spread of a measure over all genomes
_LEAST_EARNED = 0.1  # of a genome's gain
_TWIN_GAP = 0.2  # of the noise
_TWIN_SPREAD = 0.7  # of the spread, for estimates that a few equal scores can overrule
_TWIN_USERS = 20  # on whom scoring alike outweighs any difference in the estimates


async def final_front(search: Search[G], trials: int) -> dict[int, Fitness]:
    archive, size, first = search.archive, search.algorithm.size, search.archive.spent
    fitness = archive.fitness()
    survivors = {each: fitness[each] for each in (*search.algorithm.result(), *search.algorithm.population)}
    # The likeliest choices may add little to a front, and must not lose their place for that.
    likeliest = _rivals(archive, archive.scored)[:RUN_OFF_PLACES]
    finalists = distinct([*likeliest, *_best(survivors, size), *_best(fitness, size)])
    finalists = finalists[: math.ceil(FINALISTS_PER_PLACE * size)]
    trimmed = {each: archive.variant(each, _negligible(archive, each)) for each in finalists}
    # Watched measures are compared with the seed's, which must then be known as well as theirs.
    seed = [SEED] * (archive.estimates.means.shape[1] > archive.objective_count)

    async def meet(individuals: Sequence[int], share: float, new_to: int | None = None) -> None:
        await _meet(archive, distinct(individuals), first + int(share * trials) - archive.spent, new_to)

    await meet([*seed, *trimmed.values()], _STAGES[0] if archive.follows_seed else 1)
    finalists = [new if archive[new].observations else old for old, new in trimmed.items()]
    finalists = without_twins(archive, [each for each in distinct([*seed, *finalists]) if archive[each].observations])
    if archive.follows_seed:
        hopeful = np.argsort(-promise(archive, [archive[each].changes for each in finalists], [SEED]), kind="stable")
        runners = distinct([SEED, *_rivals(archive, finalists), *(finalists[at] for at in hopeful)])
        await meet(runners[: RUN_OFF_PLACES + 1], _STAGES[1])
    for winner in _rivals(archive, finalists)[:1]:
        variants = _ablations(archive, winner)
        await meet(variants, _STAGES[2], winner)
        alike = min(
            (each for each in (winner, *variants) if _alike(archive, each, winner)),
            key=lambda each: len(archive[each].changes),
        )
        smallest = archive.variant(alike, _unearned(archive, alike))
        await meet([SEED, winner, smallest], 1, winner)
        archive.preferred = smallest if _serves_as_well(archive, smallest, winner) else winner
        finalists = without_twins(archive, [archive.preferred, *(each for each in finalists if each != winner)])
    fitness = archive.fitness()
    front = _best(_not_clearly_dominated({each: fitness[each] for each in finalists}), size)
    return {each: fitness[each] for each in distinct([*_rivals(archive, finalists)[:1], *front])[:size]}


def by_credit(archive: Archive[G], individual: int) -> list[Change]:
    """Its changes, first the one that it is expected to lose most without."""
    own, changes = archive[individual], archive.edits.changes(archive[individual].genome)
    left = products(archive, archive.predict([own.changes - {each} for each in changes]).means, archive.floors)
    return [changes[at] for at in np.argsort(left, kind="stable")]


def without_twins(archive: Archive[G], individuals: Sequence[int]) -> list[int]:
    """Of those that behave alike, the one with the fewest changes stays."""
    kept: list[int] = []
    for each in sorted(distinct(individuals), key=lambda each: (each != archive.preferred, len(archive[each].changes))):
        if each == SEED or not any(_alike(archive, each, other) for other in kept):
            kept.append(each)
    return kept


def _ablations(archive: Archive[G], individual: int) -> list[int]:
    """Itself and up to seven variants, half of which lack each doubtful change: a fractional factorial design."""
    changes = by_credit(archive, individual)[-7:]
    rows = ([each for at, each in enumerate(changes, 1) if (at & row).bit_count() % 2] for row in range(8))
    return distinct(archive.variant(individual, undone) for undone in rows)


def _alike(archive: Archive[G], first: int, second: int) -> bool:
    """Whether they score nearly the same on every measure: user by user, or by their estimates, or somewhat by both."""
    ours, theirs = archive[first].observations, archive[second].observations
    means = archive.estimates.means
    apart = (np.abs(means[first] - means[second]) / np.maximum(means[archive.scored].std(axis=0), 1e-9)).max()
    pairs = [[each.signals + each.watched for each in (ours[user], theirs[user])] for user in ours if user in theirs]
    if apart <= _NEGLIGIBLE or not pairs:
        return bool(apart <= _NEGLIGIBLE)
    gaps = np.sqrt(np.square(np.diff(pairs, axis=1)).mean(axis=(0, 1)))
    return bool(
        (gaps <= _TWIN_GAP * archive.pooled.noise).all() and (len(pairs) >= _TWIN_USERS or apart <= _TWIN_SPREAD)
    )


def _negligible(archive: Archive[G], individual: int) -> list[Change]:
    """The changes that can go, all together, with next to no loss expected on any measure."""
    own, dropped = archive[individual], list[Change]()
    means = archive.estimates.means
    least = means[individual] - _NEGLIGIBLE * means[archive.scored].std(axis=0)
    for change in by_credit(archive, individual)[::-1]:
        if archive.edits.undone(own.genome, [*dropped, change]) is not None:
            dropped += [change] * bool((archive.predict([own.changes - {*dropped, change}]).means >= least).all())
    return dropped


def _unearned(archive: Archive[G], individual: int) -> list[Change]:
    """The changes that earn less than a tenth of its gain, and that no floor needs."""
    own, floors, dropped = archive[individual], archive.binding(archive.floors), list[Change]()
    worth = products(archive, archive.estimates.means, floors)
    for change in by_credit(archive, individual)[:0:-1]:
        predicted = archive.predict([own.changes - {*dropped}, own.changes - {*dropped, change}])
        before, after = products(archive, predicted.means, floors)
        earns = before - after > _LEAST_EARNED * abs(worth[individual] - worth[SEED])
        is_needed = earns or (archive.room(floors, predicted).means[1] < 0).any()
        if not is_needed and archive.edits.undone(own.genome, [*dropped, change]) is not None:
            dropped.append(change)
    return dropped


def _serves_as_well(archive: Archive[G], smaller: int, larger: int) -> bool:
    if not archive[smaller].observations or not _rivals(archive, [smaller]):
        return False
    means, errors = archive.predict([archive[smaller].changes, archive[larger].changes], archive[larger].changes)
    hoped, known = products(archive, means + 2 * errors, archive.floors)
    worth = products(archive, archive.estimates.means, archive.floors)
    return bool(known - hoped <= _LEAST_EARNED * (known - worth[SEED]))


def _rivals(archive: Archive[G], individuals: Sequence[int]) -> list[int]:
    return contenders(archive, individuals, archive.floors, on_balance=True) if archive.follows_seed else []


async def _meet(archive: Archive[G], individuals: Sequence[int], trials: int, new_to: int | None) -> None:
    """Brings them all to the same users, as many as the trials allow. Those `new_to` a winner do not share its bias."""
    met = set() if new_to is None else archive[new_to].tried
    users = chain.from_iterable(
        (user for user in _freshest_first(archive) if (user in met) == side) for side in (False, True)
    )
    pairs: list[tuple[int, User]] = []
    for user in users:
        due = [(each, user) for each in individuals if user not in archive[each].tried]
        if len(pairs) + len(due) > trials:
            break
        pairs += due
    await archive.observe(pairs)


def _freshest_first(archive: Archive[G]) -> Iterator[User]:
    yield from (("selection", user) for user in range(archive.problem.user_count("selection")))
    yield from (("search", user) for user in reversed(range(archive.problem.user_count("search"))))


def _best(fitness: Mapping[int, Fitness], size: int) -> list[int]:
    """Those that add the most hypervolume. The infeasible count only if nothing is feasible."""
    feasible = [each for each, estimate in fitness.items() if estimate.violation == 0]
    if not feasible:
        return sorted(fitness, key=lambda each: fitness[each].violation)[:size]
    return [feasible[index] for index in best_subset(as_arrays(feasible, fitness)[0], size)]


def _not_clearly_dominated(fitness: Mapping[int, Fitness]) -> dict[int, Fitness]:
    """Those that no feasible rival beats by more than both standard errors. One noisy score must not empty a front."""
    floors = [np.subtract(each.values, each.errors) for each in fitness.values() if each.violation == 0]
    return {
        individual: estimate
        for individual, estimate in fitness.items()
        if not any(dominates(floor, np.add(estimate.values, estimate.errors)) for floor in floors)
    }
