"""Choosing one individual of a front, from what the search and selection users said of it."""

from collections.abc import Sequence

import numpy as np

from evorec.evolution._archive import SEED, Archive
from evorec.evolution._interfaces import Floor, G
from evorec.metrics import best_subset

# A search's best estimates are its luckiest, and the seed's is uncertain too, so errors count for this much more.
_DOUBT = 2.0
_LEAST_VALUE = 0.01  # of the seed's; keeps a product above zero where an objective is at its worst
_LEAST_ERROR = 1e-9


def contenders(archive: Archive[G], front: Sequence[int], floors: Sequence[Floor], *, on_balance: bool) -> list[int]:
    """Those that could replace the seed, by their expected gain: its size times their chance of clearing the floors.

    A gain is in the product of the objectives and the floors' measures that count, so a tenth of any is worth the same.
    Each must clear the floors and be clearly better somewhere and, if `on_balance`, in that product. If the seed is
    below a floor, no gain is asked for, and advisory floors give way to the others if they must.
    """
    from scipy.special import ndtr

    required = [floor for floor in floors if not floor.advisory]
    seed_will_do = not archive.shortfalls(required)[SEED].any()
    ids, means, _, seed = archive.weighed(floors)
    least = _LEAST_VALUE * np.where(seed > 0, seed, 1)
    products = np.maximum(np.vstack([means, seed]), least).prod(axis=1)
    gains = dict(zip(ids, products[:-1] - (products[-1] if seed_will_do else 0), strict=True))
    rivals = _gaining(archive, front) if seed_will_do else [each for each in front if each != SEED]
    rivals = [each for each in rivals if gains[each] > 0 or not on_balance]
    for kept in (floors,) if seed_will_do else (floors, required):
        room = archive.room(kept)
        expected = {
            each: gains[each] * ndtr(room[each].above / np.maximum(_DOUBT * room[each].errors, _LEAST_ERROR)).prod()
            for each in rivals
            if (room[each].above >= 0).all()
        }
        if expected:
            return sorted(expected, key=expected.__getitem__, reverse=True)
    return []


def costly_gains(archive: Archive[G], size: int) -> list[int]:
    """The best of the mildest trade-offs in the whole archive that only advisory floors kept off the front."""
    shortfalls = archive.shortfalls([floor for floor in archive.floors if not floor.advisory])
    fitness = archive.pooled()
    gaining = _gaining(archive, [each for each in fitness if fitness[each].violation and not shortfalls[each].any()])
    gaining = sorted(gaining, key=lambda each: fitness[each].violation)[: 2 * size]
    return [gaining[at] for at in best_subset([fitness[each].values for each in gaining], size)] if gaining else []


def _gaining(archive: Archive[G], individuals: Sequence[int]) -> list[int]:
    """Those that beat the seed on some objective by more than their standard error."""
    ids, means, errors, seed = archive.signals()
    lowered = dict(zip(ids, means - errors, strict=True))
    return [each for each in individuals if each != SEED and (lowered[each] > seed).any()]
