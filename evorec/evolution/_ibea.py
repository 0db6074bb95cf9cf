"""IBEA with the additive epsilon indicator (Zitzler and Künzli, 2004)."""

import numpy as np

from evorec.evolution._selection import Elitist, Points

KAPPA = 0.05


class IBEA(Elitist):
    """Drops, one at a time, the point that the others come closest to making needless."""

    def survivors(self, points: Points, violations: Points) -> list[int]:
        alive = np.arange(len(points))
        losses = pairwise_losses(points)
        while True:
            fitness = indicator_fitness(losses[np.ix_(alive, alive)])
            order = np.lexsort((-fitness, violations[alive]))
            if len(alive) <= self.size:
                return [int(index) for index in alive[order]]
            alive = np.delete(alive, order[-1])


def indicator_fitness(losses: Points) -> Points:
    """Higher is better, and a point never scores below one that it dominates."""
    fitness: Points = -losses.sum(axis=0)
    return fitness


def pairwise_losses(points: Points) -> Points:
    """Entry (a, b) is what the presence of a costs b."""
    scaled = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12)
    epsilon = (scaled[None, :, :] - scaled[:, None, :]).max(axis=2)
    losses: Points = np.exp(-epsilon / (KAPPA * max(np.abs(epsilon).max(), 1e-12)))
    np.fill_diagonal(losses, 0)
    return losses
