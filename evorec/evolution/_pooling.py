"""Estimating what each change does, from a few noisy scores of many genomes.

A score is the genome's effect plus the user's plus noise. The effect is a Gaussian process: a sum over the genome's
changes, their words and their pairs, and a remainder of its own. So an easy user flatters nobody, an outlier is
doubted, and one that was never scored can be predicted. Most changes do little, so the prior variance of each is
fitted (MacKay's automatic relevance determination).
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.evolution._interfaces import Change
from evorec.evolution._selection import Points
from evorec.text import spaced, words

Indices = NDArray[np.int64]
Changes = frozenset[Change]

SHARED_NOISE = 0.3  # the correlation of one user's noise under genomes with the same words
_PRIOR_SHARES = np.array([0.65, 0.23, 0.04, 0.08])  # of the genomes' variance: changes, words, pairs and the remainder
_PRIOR_WEIGHT = 0.5  # of a prior variance against a fitted one, in well-measured effects
_DOUBT = 1.5  # how much a harm is taken to vary between users, in units of its size
_REFITS = 3
_SWEEPS = 10
_LEAST_REAL = 0.1  # the share of the genomes' scatter that is always taken as real
_TINY = 1e-9


class _Fit(NamedTuple):
    """One measure's posterior. Its prior variances are those of the known `features`, of each kind, and of slopes."""

    measure: int
    level: float
    features: Points
    kinds: Points
    slopes: Points
    weights: Points
    precision: Points


class Pooled:
    """Row i of `scores` is that of `genomes[tried[i]]` on `users[i]`, and has a column for each measure."""

    def __init__(self, scores: Points, tried: Indices, users: Indices, genomes: Sequence[Changes]) -> None:
        # A measure that is both an objective and a floor's must not be taken to predict itself.
        scores, self._columns = np.unique(scores, axis=1, return_inverse=True)
        self._centre, self._scale = scores.mean(axis=0), np.maximum(scores.std(axis=0), _TINY)
        scores = (scores - self._centre) / self._scale
        self._genomes, self._vocabulary = genomes, dict[Hashable, int]()
        self._design, self._is_word = _design(genomes, self._vocabulary)
        self._kernels = self._pairs_and_remainder(self._design, genomes, self._design, genomes)
        real, noise, ease = np.array([_variances(values, tried, users) for values in scores.T]).T
        self.noise: Points = (np.sqrt(noise) * self._scale)[self._columns]
        evidence, totals = _evidence(scores, tried, users, self._design[:, self._is_word], ease / noise)
        met = np.zeros((len(genomes), users.max() + 1), np.float32)
        met[tried, users] = 1
        self._witnesses = np.count_nonzero((self._design != 0).T @ met, axis=1)  # of each feature
        # The best measured goes first, and predicts the noisier. Otherwise a genome that clearly gave up
        # fairness would get no credit for the accuracy that this usually buys.
        self._fits: list[_Fit] = []
        self._effects = np.zeros((len(genomes), 0))
        for at in np.argsort(noise / real, kind="stable").tolist():
            self._fit(at, evidence[at] / noise[at], totals[at] / noise[at], real[at])

    def predict(self, genomes: Sequence[Changes], base: Changes, *, forgiving: bool = False) -> tuple[Points, Points]:
        """Each genome's means, and the standard errors of its differences from the `base`.

        `forgiving` errors allow that a harm which few users have witnessed is theirs alone.
        """
        asked = [*genomes, base]
        design, is_word = _design(asked, dict(self._vocabulary))
        count = len(self._vocabulary)
        across = self._pairs_and_remainder(design, asked, self._design, self._genomes)
        within = self._pairs_and_remainder(design, asked, design, asked)
        apart = np.diagonal(within, axis1=1, axis2=2) + within[:, -1:, -1] - 2 * within[:, -1]
        effects, means, errors = np.zeros((3, len(asked), len(self._fits)))
        for known, fit in enumerate(self._fits):
            kernel = (design[:, :count] * fit.features) @ self._design.T + np.tensordot(fit.kinds[2:], across, 1)
            kernel += (effects[:, :known] * fit.slopes) @ self._effects[:, :known].T
            effects[:, known] = kernel @ fit.weights
            variances = np.append(fit.features, fit.kinds[is_word[count:].astype(int)])
            prior = (design - design[-1]) ** 2 @ variances + fit.kinds[2:] @ apart
            prior += (effects - effects[-1])[:, :known] ** 2 @ fit.slopes
            if forgiving:
                harms = (design[:, :count] * fit.features * (fit.weights @ self._design)).clip(max=0)
                prior += (_DOUBT * harms @ self._witnesses**-0.5) ** 2
            gaps = kernel - kernel[-1]
            means[:, fit.measure] = fit.level + effects[:, known]
            errors[:, fit.measure] = np.sqrt((prior - ((gaps @ fit.precision) * gaps).sum(axis=1)).clip(0))
        return (self._centre + means * self._scale)[:-1, self._columns], (errors * self._scale)[:-1, self._columns]

    def _fit(self, measure: int, evidence: Points, totals: Points, real: float) -> None:
        design, kind = self._design, self._is_word.astype(int)
        sizes = [*np.bincount(kind, (design**2).mean(axis=0), 2), *(each.diagonal().mean() for each in self._kernels)]
        kinds = first = real * _PRIOR_SHARES / np.maximum(sizes, 1)
        features, slopes = kinds[kind], 0.5 * max(real, 0.1) / np.maximum(self._effects.var(axis=0), 1e-3)
        for refit in range(_REFITS + 1):
            kernel = (design * features) @ design.T + np.tensordot(kinds[2:], self._kernels, 1)
            kernel += (self._effects * slopes) @ self._effects.T
            # The constant is the variance of the common level, which is all but unknown.
            solved = np.linalg.solve(np.eye(len(kernel)) + evidence @ (kernel + 4), np.column_stack([evidence, totals]))
            precision, weights = solved[:, :-1], solved[:, -1]
            if refit == _REFITS:
                break
            squares = (features * (weights @ design)) ** 2
            measured = features * ((precision @ design) * design).sum(axis=0)
            of_kinds = np.append(np.bincount(kind, squares, 2), kinds[2:] ** 2 * (self._kernels @ weights @ weights))
            counts = np.append(np.bincount(kind, measured, 2), kinds[2:] * (self._kernels * precision).sum(axis=(1, 2)))
            kinds = (of_kinds + 2 * first) / (counts + 2)
            features = (squares + _PRIOR_WEIGHT * kinds[kind]) / (measured + _PRIOR_WEIGHT)
        self._fits.append(_Fit(measure, 4 * float(weights.sum()), features, kinds, slopes, weights, precision))
        self._effects = np.column_stack([self._effects, kernel @ weights])

    def _pairs_and_remainder(
        self, ours: Points, our_genomes: Sequence[Changes], theirs: Points, their_genomes: Sequence[Changes]
    ) -> Points:
        """Between each two genomes: the pairs of changes that they share, and whether they are the same."""
        is_change = np.append(~self._is_word, np.zeros(theirs.shape[1] - len(self._is_word), bool))
        shared = (ours[:, : len(is_change)] * is_change) @ theirs.T
        numbers: dict[Changes, int] = {}
        rows, columns = (
            [numbers.setdefault(each, len(numbers)) for each in side] for side in (our_genomes, their_genomes)
        )
        return np.array([shared * (shared - 1) / 2, np.equal.outer(rows, columns)])


@functools.lru_cache(maxsize=4096)
def _features(changes: Changes) -> dict[Hashable, float]:
    """Each change, and each word that they add or remove. Sorted, so that no sum depends on a hash."""
    added, removed = (
        {word for each in changes if each.removed == side for word in words(spaced(each.text))}
        for side in (False, True)
    )
    signs: dict[Hashable, float] = {word: 1.0 if word in added else -1.0 for word in sorted(added ^ removed)}
    return {**dict.fromkeys(sorted(changes, key=repr), 1.0), **signs}


def _design(genomes: Sequence[Changes], vocabulary: dict[Hashable, int]) -> tuple[Points, NDArray[np.bool_]]:
    """A row of features for each genome, and which columns are words. New features join the vocabulary."""
    rows = [*map(_features, genomes)]
    columns = [[vocabulary.setdefault(feature, len(vocabulary)) for feature in row] for row in rows]
    design = np.zeros((len(rows), len(vocabulary)))
    for at, row in enumerate(rows):
        design[at, columns[at]] = [*row.values()]
    return design, np.array([isinstance(feature, str) for feature in vocabulary], bool)


def _variances(values: Points, tried: Indices, users: Indices) -> tuple[float, float, float]:
    """Those of the genomes' effects, the noise and the users' effects, by a two-way analysis of variance."""
    counts, met = np.bincount(tried), np.bincount(users)
    ease = np.zeros(len(met))
    for _ in range(_SWEEPS):
        effects = np.bincount(tried, values - ease[users]) / counts
        ease = np.bincount(users, values - effects[tried]) / met
    residuals = values - effects[tried] - ease[users]
    noise = float(residuals @ residuals) / max(1, len(values) - len(counts) - len(met) + 1)
    scatter = float(effects.var())
    real = max(scatter - float(np.mean(noise / counts)), _LEAST_REAL * scatter, 1e-3)
    return real, max(noise, 1e-4 * real), float(ease.var())


def _evidence(scores: Points, tried: Indices, users: Indices, wording: Points, ease: Points) -> tuple[Points, Points]:
    """By measure, the precision of the genomes' effects and their weighted totals, in units of the noise's variance.

    A user treats similar genomes alike, so ten of them on one user are less evidence than on ten users.
    """
    unit = wording / np.maximum(np.linalg.norm(wording, axis=1, keepdims=True), 1)
    correlation = SHARED_NOISE * unit @ unit.T
    np.fill_diagonal(correlation, 1)
    by_genomes = defaultdict(list)  # users who met the same genomes share one inverse
    for rows in np.split(np.lexsort((tried, users)), np.bincount(users).cumsum()[:-1]):
        by_genomes[tried[rows].tobytes()].append(rows)
    evidence, totals = np.zeros((len(ease), *correlation.shape)), np.zeros((len(ease), len(correlation)))
    for trials in by_genomes.values():
        met = tried[trials[0]]
        inverse = np.linalg.inv(correlation[met[:, None], met])
        sums = inverse.sum(axis=0)
        precision = inverse - np.multiply.outer(ease / (1 + ease * sums.sum()), np.outer(sums, sums))
        evidence[:, met[:, None], met] += len(trials) * precision
        totals[:, met] += np.einsum("mij,jm->mi", precision, scores[np.array(trials)].sum(axis=0))
    return evidence, totals
