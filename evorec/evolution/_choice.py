"""Choosing one individual of a front, from what the search and selection users said of it."""

from collections.abc import Sequence

import numpy as np

from evorec.evolution._archive import SEED, Archive
from evorec.evolution._seams import Floor, G
from evorec.metrics._fronts import best_subset

# In standard errors. A search's best estimates are its luckiest, so one that only just clears a floor often misses it.
_CAUTIONS = (2.0, 1.0, 0.0)
_CLEAR_GAIN = 1.0
_LEAST_VALUE = 0.01  # keeps a ratio finite where an objective is at its worst


def eligible(archive: Archive[G], front: Sequence[int], floors: Sequence[Floor], *, on_balance: bool) -> list[int]:
    """Those that could replace the seed: clearly better somewhere, and above the floors, by a distance if possible.

    `on_balance` also asks that their gains outweigh their losses. If the seed is below a floor, no gain is asked
    for, and advisory floors give way to the others if they must.
    """
    required = [floor for floor in floors if not floor.advisory]
    seed_will_do = not archive.shortfalls(required)[SEED].any()
    rivals = _gaining(archive, front) if seed_will_do else [each for each in front if each != SEED]
    if seed_will_do and on_balance:
        worth = _worth(archive)
        rivals = [each for each in rivals if worth[each] > worth[SEED]]
    for kept in (floors,) if seed_will_do else (floors, required):
        for caution in _CAUTIONS:
            shortfalls = archive.shortfalls(kept, caution)
            if above := [each for each in rivals if not shortfalls[each].any()]:
                return above
    return []


def best_gain(archive: Archive[G], rivals: Sequence[int]) -> int:
    return max(rivals, key=_worth(archive).__getitem__)


def costly_gains(archive: Archive[G], size: int) -> list[int]:
    """The best trade-offs in the whole archive that only advisory floors kept off the front."""
    shortfalls = archive.shortfalls([floor for floor in archive.floors if not floor.advisory])
    fitness = archive.pooled()
    costly = [each for each in fitness if fitness[each].violation and not shortfalls[each].any()]
    gaining = _gaining(archive, costly)
    return [gaining[at] for at in best_subset([fitness[each].values for each in gaining], size)] if gaining else []


def _gaining(archive: Archive[G], individuals: Sequence[int]) -> list[int]:
    ids, means, errors, seed = archive.signals()
    lowered = dict(zip(ids, means - _CLEAR_GAIN * errors, strict=True))
    return [each for each in individuals if each != SEED and (lowered[each] > seed).any()]


def _worth(archive: Archive[G]) -> dict[int, float]:
    """The product of the objectives, so that a tenth more of one counts for as much as a tenth more of another."""
    ids, means, _, seed = archive.signals()
    products = np.maximum(np.vstack([means, seed]), _LEAST_VALUE).prod(axis=1)
    return dict(zip([*ids, SEED], products.tolist(), strict=True))
