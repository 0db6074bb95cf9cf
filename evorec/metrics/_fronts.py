"""Pareto fronts of points whose objectives are all maximised, with the origin as reference."""

import moocore
import numpy as np
from numpy.typing import ArrayLike, NDArray


def dominates(a: ArrayLike, b: ArrayLike) -> bool:
    return bool(np.greater_equal(a, b).all() and np.greater(a, b).any())


def pareto_ranks(points: ArrayLike) -> NDArray[np.int64]:
    """Each point's front, from 0. Duplicates share one."""
    array = np.asarray(points, dtype=float)
    if array.shape[1] == 1:
        return np.unique(-array[:, 0], return_inverse=True)[1]
    return np.asarray(moocore.pareto_rank(array, maximise=True), dtype=np.int64)


def hypervolume(points: ArrayLike) -> float:
    """The volume between the origin and these points, whose objectives are maximised."""
    array = np.asarray(points, dtype=float)
    if array.size == 0 or array.shape[1] == 1:
        return float(array.max(initial=0))
    return float(moocore.hypervolume(array, ref=np.zeros(array.shape[1]), maximise=True))


def best_subset(points: ArrayLike, size: int) -> list[int]:
    """Indices of up to `size` points: front by front, each adding the most hypervolume to those before."""
    array = np.asarray(points, dtype=float)
    ranks = pareto_ranks(array)
    chosen: list[int] = []
    for rank in range(min(size, ranks.max() + 1)):
        waiting: list[int] = np.flatnonzero(ranks == rank).tolist()
        taken: list[int] = []
        while waiting and len(chosen) + len(taken) < size:
            taken.append(max(waiting, key=lambda index: hypervolume(array[[*taken, index]])))
            waiting.remove(taken[-1])
        chosen += taken
    return chosen


def knee(points: ArrayLike, eligible: ArrayLike = True) -> int:
    """The eligible point nearest to the best of every objective, once each objective spans 0 to 1."""
    array = np.asarray(points, dtype=float)
    scaled = (array - array.min(axis=0)) / np.maximum(np.ptp(array, axis=0), 1e-12)
    # Among equals, as on a front of two, the larger hypervolume wins.
    distance = np.where(eligible, np.linalg.norm(1 - scaled, axis=1).round(9), np.inf)
    return int(np.lexsort((array.prod(axis=1), -distance))[-1])
