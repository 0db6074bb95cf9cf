"""Measures of one ranked list. A ranking lists candidates' positions, best first, and may be short."""

import itertools
import math
from collections.abc import Sequence

from evorec.metrics._similarity import jaccard


def hit(ranking: Sequence[int], target: int, k: int) -> float:
    """RSBench's accuracy (its equation 2) for one user."""
    return float(target in ranking[:k])


def ndcg(ranking: Sequence[int], target: int, k: int) -> float:
    """1 if the target comes first, less the lower it stands, and 0 outside the top k."""
    return 1 / math.log2(ranking.index(target) + 2) if target in ranking[:k] else 0.0


def reciprocal_rank(ranking: Sequence[int], target: int, k: int) -> float:
    """One over the target's rank, and 0 outside the top k."""
    return 1 / (ranking.index(target) + 1) if target in ranking[:k] else 0.0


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
