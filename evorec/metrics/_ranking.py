"""Measures of one ranked list. A ranking lists candidates' positions, best first, and may be short."""

import itertools
import math
from collections.abc import Collection, Sequence

from evorec.metrics._similarity import jaccard

Targets = int | Collection[int]  # the position of what the user chose, or of each of several


def hit(ranking: Sequence[int], target: Targets, k: int) -> float:
    """RSBench's accuracy (its equation 2) for one user. Any one of several targets will do."""
    return float(bool(target_ranks(ranking, target, k)))


def recall(ranking: Sequence[int], target: Targets, k: int) -> float:
    """The share of the targets that the top k holds."""
    return len(target_ranks(ranking, target, k)) / len(_listed(target))


def ndcg(ranking: Sequence[int], target: Targets, k: int) -> float:
    """1 if the targets come first, less the lower they stand, and 0 outside the top k."""
    found, best = target_ranks(ranking, target, k), range(min(k, len(_listed(target))))
    return sum(1 / math.log2(rank + 2) for rank in found) / sum(1 / math.log2(rank + 2) for rank in best)


def reciprocal_rank(ranking: Sequence[int], target: Targets, k: int) -> float:
    """One over the first target's rank, and 0 outside the top k."""
    found = target_ranks(ranking, target, k)
    return 1 / (found[0] + 1) if found else 0.0


def target_ranks(ranking: Sequence[int], target: Targets, k: int) -> list[int]:
    """Where the top k holds a target, counted from 0."""
    targets = _listed(target)
    return [rank for rank, position in enumerate(ranking[:k]) if position in targets]


def chance_of_hit(candidates: int, targets: int, k: int) -> float:
    """The hit rate of a shuffle."""
    k = min(k, candidates)
    return 1 - math.comb(candidates - targets, k) / math.comb(candidates, k)


def _listed(target: Targets) -> Collection[int]:
    return target if isinstance(target, Collection) else (target,)


def discounted_share(gains: Sequence[float], k: int) -> float:
    """The mean gain of k places, discounted as in NDCG. A place that the list leaves empty gains nothing."""
    weights = [1 / math.log2(place + 2) for place in range(k)]
    return sum(gain * weight for gain, weight in zip(gains, weights, strict=False)) / sum(weights)


def category_diversity(categories: Sequence[Sequence[str]], k: int) -> float:
    """RSBench's diversity (equation 3): distinct categories over category slots in the top k.

    A list shorter than k is scaled down, or naming a single item would score a perfect 1.
    """
    top = categories[:k]
    slots = sum(map(len, top))
    return len(set().union(*top)) / slots * len(top) / k if slots else 0.0


def intra_list_diversity(categories: Sequence[Sequence[str]], k: int) -> float:
    """The mean Jaccard distance between the categories of each pair in the top k (Ziegler et al., 2005).

    An empty place, or an item with no category, is at no distance from anything, so that neither can raise it.
    """
    labelled = [set(labels) for labels in categories[:k] if labels]
    distances = (1 - jaccard(first, second) for first, second in itertools.combinations(labelled, 2))
    return sum(distances) / max(1, math.comb(k, 2))


def long_tail_share(head: Sequence[bool], k: int) -> float:
    """RSBench's fairness (equation 4), also known as APLT."""
    return sum(not is_head for is_head in head[:k]) / k
