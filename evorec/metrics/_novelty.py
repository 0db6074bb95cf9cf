"""How far one ranked list strays from what is popular.

`popularity` holds each candidate's training interactions. A place that a short list leaves empty
counts as the most popular candidate, so that naming fewer items never looks more novel.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from evorec.metrics._ranking import Targets, target_ranks


def average_popularity(ranking: Sequence[int], popularity: Sequence[int], k: int) -> float:
    """ARP: the mean popularity of the top k. Lower is more novel."""
    return fmean(_top_popularity(ranking, popularity, k))


def self_information(ranking: Sequence[int], popularity: Sequence[int], user_count: int, k: int) -> float:
    """The mean of log2(users / popularity) over the top k, from 0 to log2(users).

    An item that nobody chose counts as chosen once.
    """
    counts = _top_popularity(ranking, popularity, k)
    return fmean(max(0.0, math.log2(user_count / max(1, count))) for count in counts)


def serendipity(ranking: Sequence[int], popular_ranking: Sequence[int], target: Targets, k: int) -> float:
    """A hit that MostPop's ranking of the same candidates misses."""
    return float(any(ranking[rank] not in popular_ranking[:k] for rank in target_ranks(ranking, target, k)))


def _top_popularity(ranking: Sequence[int], popularity: Sequence[int], k: int) -> list[int]:
    top = [popularity[position] for position in ranking[:k]]
    return top + [max(popularity)] * (min(k, len(popularity)) - len(top))
