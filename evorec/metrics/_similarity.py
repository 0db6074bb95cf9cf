"""How alike sets are, and how varied."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Set

import numpy as np


def jaccard(ours: Set[str], theirs: Set[str]) -> float:
    """The share of all members that both sets hold. Two empty sets are the same, so they score 1."""
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def homogenisation(choices: Sequence[Collection[str]]) -> float | None:
    """The mean Jaccard index over pairs of users who chose anything (Chaney et al., 2018)."""
    from scipy.sparse import csr_array

    columns: dict[str, int] = {}
    rows = [{columns.setdefault(item, len(columns)) for item in chosen} for chosen in choices if chosen]
    if len(rows) < 2:
        return None
    sizes = np.array([len(row) for row in rows])
    chose = csr_array((np.ones(sizes.sum()), [column for row in rows for column in row], np.append(0, sizes.cumsum())))
    shared = (chose @ chose.T).tocoo()
    indices = shared.data / (sizes[shared.row] + sizes[shared.col] - shared.data)
    return math.fsum(indices[shared.row != shared.col].tolist()) / (len(rows) * (len(rows) - 1))


def entropy(labels: Iterable[str]) -> float:
    """Shannon's, in nats. No labels have none."""
    counts = Counter(labels)
    total = counts.total()
    return math.fsum(count / total * math.log(total / count) for count in counts.values())
