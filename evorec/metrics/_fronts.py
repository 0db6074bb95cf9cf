"""Pareto fronts of points whose objectives are all maximised, with the origin as reference."""

import heapq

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
        front = np.flatnonzero(ranks == rank)
        chosen += front[_greedy(np.maximum(array[front], 0), size - len(chosen))].tolist()
    return chosen


def _greedy(points: NDArray[np.float64], size: int) -> list[int]:
    """What a point adds only shrinks as others are taken, so few need measuring again (Minoux's lazy greedy)."""
    boxes = points.prod(axis=1)
    unit = float(boxes.max()) or 1.0

    def entry(index: int) -> tuple[float, int, int]:
        # Within the point's own box most of the others are dominated, which makes their volume cheap.
        covered = hypervolume(np.minimum(points[taken], points[index]))
        return -round((float(boxes[index]) - covered) / unit, 12), index, len(taken)

    taken: list[int] = []
    heap = sorted(map(entry, range(len(points))))
    while heap and len(taken) < size:
        _, index, measured_against = heapq.heappop(heap)
        if measured_against == len(taken):
            taken.append(index)
        else:
            heapq.heappush(heap, entry(index))
    return taken


def knee(points: ArrayLike, eligible: ArrayLike = True) -> int:
    """The eligible point nearest to the best of every objective, once each objective spans 0 to 1."""
    array = np.asarray(points, dtype=float)
    scaled = (array - array.min(axis=0)) / np.maximum(np.ptp(array, axis=0), 1e-12)
    # Among equals, as on a front of two, the larger hypervolume wins.
    distance = np.where(eligible, np.linalg.norm(1 - scaled, axis=1).round(9), np.inf)
    return int(np.lexsort((array.prod(axis=1), -distance))[-1])
