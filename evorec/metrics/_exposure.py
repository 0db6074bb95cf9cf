"""How a set of lists spreads its places over items.

Each measure takes two counts an item: the lists that offered it as a candidate, and the lists that
recommended it. It is None where it is undefined.
"""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.intp]


def coverage(offered: Counts, recommended: Counts) -> float | None:
    """Distinct items recommended over distinct candidates."""
    return float(np.count_nonzero(recommended) / np.count_nonzero(offered)) if offered.any() else None


def overlap(offered: Counts, recommended: Counts) -> float | None:
    """OIC: shared recommendations over shared candidates, each summed over all pairs of users."""
    shared_candidates = offered @ (offered - 1)
    if not shared_candidates or not recommended.any():
        return None
    return float(recommended @ (recommended - 1) / shared_candidates)


def gini(offered: Counts, recommended: Counts) -> float | None:
    """Gini's coefficient of exposure over every candidate, those never recommended included."""
    if not recommended.any():
        return None
    exposure = np.sort(recommended[offered > 0])
    size = len(exposure)
    return float((2 * np.arange(size) + 1 - size) @ exposure / (size * exposure.sum()))
