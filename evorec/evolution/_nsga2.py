"""NSGA-II (Deb et al., 2002)."""

import numpy as np

from evorec.evolution._selection import Elitist, Points, constrained_ranks


class NSGA2(Elitist):
    """Earlier fronts survive, and within a front the least crowded."""

    def survivors(self, points: Points, violations: Points) -> list[int]:
        ranks = constrained_ranks(points, violations)
        room = np.zeros(len(points))
        for rank in np.unique(ranks):
            room[ranks == rank] = crowding_distance(points[ranks == rank])
        return [int(index) for index in np.lexsort((-room, ranks))[: self.size]]


def crowding_distance(front: Points) -> Points:
    distance = np.zeros(len(front))
    for values in front.T:
        if (span := np.ptp(values)) > 0:
            order = np.argsort(values, kind="stable")
            distance[order[1:-1]] += (values[order[2:]] - values[order[:-2]]) / span
            distance[order[[0, -1]]] = np.inf
    return distance
