"""Estimating many genomes at once from a few noisy scores each.

The model is the breeder's (best linear unbiased prediction): a score is the genome's effect plus
the user's plus noise, and a child's effect is its parents' mean plus a step. So an easy user
flatters nobody, a lucky child is doubted, and what is learned of one genome informs its kin.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evorec.evolution._selection import Points

Indices = NDArray[np.int64]

_SWEEPS = 10
_LEAST_REAL = 0.25  # the share of children's scatter that is always taken as real
_TINY = 1e-9


def genome_effects(
    scores: Points, genomes: Indices, users: Indices, parents: Sequence[Sequence[int]]
) -> tuple[Points, Points]:
    """Effects and their rough standard errors, one row a genome and one column an objective.

    Row i of `scores` is that of genome `genomes[i]` on user `users[i]`.
    """
    pedigree, tried = _Pedigree(genomes, users, parents), np.bincount(genomes)
    fits = [_plain_fit(values, genomes, users) for values in scores.T]
    effects, errors = np.zeros((2, len(parents), scores.shape[1]))
    # The best measured objective goes first, and predicts the noisier. Otherwise a child that surely
    # gave up fairness would get no credit for the accuracy that this usually buys.
    known: list[int] = []
    for objective in sorted(range(len(fits)), key=lambda at: fits[at][1] / max(fits[at][0].var(), _TINY)):
        plain, noise, ease = fits[objective]
        others = effects[:, known] - np.average(effects[:, known], axis=0, weights=tried)
        weighted = others.T * tried
        expected = others @ np.linalg.solve(weighted @ others + (noise + _TINY) * np.eye(len(known)), weighted @ plain)
        rest, errors[:, objective] = pedigree.solve(
            scores[:, objective] - expected[genomes], plain - expected, noise, ease
        )
        effects[:, objective] = expected + rest
        known.append(objective)
    return effects, errors


class _Pedigree:
    """The mixed-model equations of one archive."""

    def __init__(self, genomes: Indices, users: Indices, parents: Sequence[Sequence[int]]) -> None:
        from scipy import sparse

        count = len(parents)
        self._genomes = genomes
        self._founders = [genome for genome, its in enumerate(parents) if not its]
        # One row a genome: its step from its parents' mean or, for a founder, from that of all founders.
        links = [(genome, kin, -1 / len(its)) for genome, its in enumerate(parents) for kin in its]
        links += [(genome, count, -1.0) for genome in self._founders]
        links += [(genome, genome, 1.0) for genome in range(count)]
        rows, columns, weights = zip(*links, strict=True)
        self._steps = sparse.csr_array((weights, (rows, columns)), shape=(count, count + 1 + users.max() + 1))
        trials = np.arange(len(users))
        places = (np.tile(trials, 2), np.concatenate([genomes, count + 1 + users]))
        self._design = sparse.csr_array((np.ones(2 * len(users)), places), shape=(len(users), self._steps.shape[1]))
        self._evidence, self._kinship = self._design.T @ self._design, self._steps.T @ self._steps
        self._is_user = sparse.diags_array(1.0 * (np.arange(self._steps.shape[1]) > count))

    def solve(self, values: Points, plain: Points, noise: float, ease: float) -> tuple[Points, Points]:
        from scipy.sparse.linalg import spsolve

        tried = np.bincount(self._genomes)
        steps = self._steps[:, : len(plain) + 1] @ np.append(plain, plain[self._founders].mean())
        scatter = float(np.mean(steps**2))
        step = max(scatter - float(np.mean(noise / tried)), _LEAST_REAL * scatter, _TINY)
        noise = max(noise, 1e-6 * step)
        system = self._evidence + self._kinship * (noise / step) + self._is_user * max(noise / max(ease, _TINY), 1e-3)
        effects = spsolve(system.tocsc(), self._design.T @ values)[: len(plain)]
        return effects, np.sqrt(noise / (tried + noise / step))


def _plain_fit(values: Points, genomes: Indices, users: Indices) -> tuple[Points, float, float]:
    """Genome effects that ignore kinship, the variance of the noise, and that of the users' effects."""
    tried, met = np.bincount(genomes), np.bincount(users)
    ease = np.zeros(len(met))
    for _ in range(_SWEEPS):
        effects = np.bincount(genomes, values - ease[users]) / tried
        ease = np.bincount(users, values - effects[genomes]) / met
    residuals = values - effects[genomes] - ease[users]
    return effects, float(residuals @ residuals) / max(1, len(values) - len(tried) - len(met) + 1), float(ease.var())
