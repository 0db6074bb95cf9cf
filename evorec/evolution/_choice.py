"""What a genome is expected to be worth, from what the search and selection users said of all genomes."""

from collections.abc import Sequence

import numpy as np

from evorec.evolution._archive import SEED, Archive, Estimates
from evorec.evolution._interfaces import Floor, G
from evorec.evolution._pooling import Changes
from evorec.evolution._selection import Points
from evorec.keyed import keyed_rng
from evorec.metrics import best_subset

_DOUBT = 1.5  # a search's best estimates are biased upwards, so their errors count for this much more
_LEAST_VALUE = 0.01  # of the seed's; keeps a product above zero where an objective is at its worst
_LOSS_WEIGHT = 3  # against a gain in the same measure
_LEAST_ERROR = 1e-9
_SAMPLES = 512


def contenders(archive: Archive[G], front: Sequence[int], floors: Sequence[Floor], *, on_balance: bool) -> list[int]:
    """Those that could replace the seed, by their expected gain: its size times their chance of clearing the floors.

    Each must clear the floors and be clearly better somewhere and, if `on_balance`, in its `products`. If the seed is
    below a floor, no gain is asked for, and advisory floors give way to the others if they must.
    """
    required = [floor for floor in floors if not floor.advisory]
    seed_will_do = (archive.room(required).means[SEED] >= 0).all()
    gains = products(archive, archive.estimates.means, floors)
    gains -= gains[SEED] if seed_will_do else 0
    rivals = _gaining(archive, front) if seed_will_do else [each for each in front if each != SEED]
    rivals = [each for each in rivals if gains[each] > 0 or not on_balance]
    for kept in (floors,) if seed_will_do else (floors, required):
        room = archive.room(kept)
        if clearing := [each for each in rivals if (room.means[each] >= 0).all()]:
            expected = gains * _chance(room, kept)
            return sorted(clearing, key=lambda each: (each == archive.preferred, expected[each]), reverse=True)
    return []


def weighed(archive: Archive[G], floors: Sequence[Floor]) -> list[int]:
    """The columns of the objectives, and of the floors' measures that count beside them."""
    count = archive.objective_count
    return [*range(count), *sorted({count + floor.measure for floor in floors if floor.counts})]


def products(archive: Archive[G], means: Points, floors: Sequence[Floor]) -> Points:
    """Of the weighed measures, as multiples of the seed's. A margin is not there to be spent, so a loss counts more."""
    seed = archive.estimates.means[SEED]
    least = _LEAST_VALUE * np.where(seed > 0, seed, 1)
    ratios = np.maximum(means, least) / np.maximum(seed, least)
    product: Points = ratios[..., weighed(archive, floors)].prod(axis=-1)
    for column, weight in {(archive.objective_count + each.measure, each.weight) for each in floors if each.weight}:
        product *= ratios[..., column] ** (np.where(ratios[..., column] < 1, _LOSS_WEIGHT, 1) * weight - 1)
    return product


def promise(archive: Archive[G], genomes: Sequence[Changes], leaders: Sequence[int]) -> Points:
    """What each is expected to add to the leaders, times its chance of clearing the floors.

    A search that follows the seed will ship one genome, so that is a gain in `products`. For any other it is one in
    hypervolume: a mean over random directions of the farthest reach in each (Zhang and Golovin, 2020).
    """
    floors, violations = archive.binding(archive.floors), archive.violations()
    columns, predicted = weighed(archive, floors), archive.predict(genomes, forgiving=True)
    means = archive.estimates.means
    directions, noise = keyed_rng("promise").normal(size=(2, _SAMPLES, means.shape[1]))
    inverse = np.linalg.norm(directions[:, columns], axis=1, keepdims=True) / np.abs(directions[:, columns])

    def worth(points: Points) -> Points:
        if archive.follows_seed:
            return products(archive, points, floors)
        return np.asarray((points[..., columns].clip(0) * inverse).min(axis=-1) ** len(columns))

    # A measure that is both searched and watched has two columns, but one error.
    _, first, measure = np.unique(means, axis=1, return_index=True, return_inverse=True)
    own = worth(predicted.means[:, None] + predicted.errors[:, None] * noise[:, first[measure]])
    reached = worth(means[[each for each in leaders if not violations[each]], None]).max(axis=0, initial=0)
    # The second term orders those that are expected to add nothing.
    added = (own - reached).clip(0).mean(axis=1) + 1e-6 * own.mean(axis=1)
    return np.asarray(added * _chance(archive.room(floors, predicted), floors))


def costly_gains(archive: Archive[G], size: int) -> list[int]:
    """The best of the mildest trade-offs in the whole archive that only advisory floors kept off the front."""
    allowed = np.all(archive.room([floor for floor in archive.floors if not floor.advisory]).means >= 0, axis=1)
    fitness = archive.fitness()
    gaining = _gaining(archive, [each for each in fitness if fitness[each].violation and allowed[each]])
    gaining = sorted(gaining, key=lambda each: fitness[each].violation)[: 2 * size]
    return [gaining[at] for at in best_subset([fitness[each].values for each in gaining], size)] if gaining else []


def _chance(room: Estimates, floors: Sequence[Floor]) -> Points:
    """Of clearing all floors. Of those on one measure, only the highest matters."""
    from scipy.special import ndtr

    chances = ndtr(room.means / np.maximum(_DOUBT * room.errors, _LEAST_ERROR))
    measures = np.array([floor.measure for floor in floors])
    by_measure = [chances[:, measures == each].min(axis=1) for each in np.unique(measures)]
    return np.asarray(np.prod([np.ones(len(chances)), *by_measure], axis=0))


def _gaining(archive: Archive[G], individuals: Sequence[int]) -> list[int]:
    """Those that beat the seed on some objective by more than the standard error."""
    means, errors = (each[:, : archive.objective_count] for each in archive.estimates)
    return [each for each in individuals if each != SEED and (means[each] - errors[each] > means[SEED] + 1e-9).any()]
