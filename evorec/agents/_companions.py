"""Which items the same people choose at about the same time. It needs no title to mean anything."""

from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from evorec.agents._notes import CHOSEN_WITH, MOST_NOTES
from evorec.agents._track_record import Notes
from evorec.data import Item, name

# Set on second-to-last interactions of ml-latest-small.
_WINDOW = 20  # choices apart, at which two items no longer count as chosen together
_OWN_DAMPING = 0.25  # powers of popularity that a count is divided by: the noted item's, and its companion's
_COMPANION_DAMPING = 0.5
_PRIOR = 2
_MOST_CHOICES = 1_000_000
_LATEST_CHOICES = 500  # of one user


def companion_notes(
    catalogue: Sequence[Item], histories: Iterable[NDArray[np.integer]], only: Container[Item] | None = None
) -> Iterator[tuple[Item, Notes]]:
    """For each item in the histories, or `only` for some. As many histories are read as the limits allow."""
    from scipy import sparse

    taken, total = [], 0
    for history in histories:
        taken.append(history[-_LATEST_CHOICES:])
        if (total := total + len(taken[-1])) >= _MOST_CHOICES:
            break
    items, users = np.concatenate(taken), np.repeat(np.arange(len(taken)), [len(each) for each in taken])
    together = sparse.csr_array((len(catalogue), len(catalogue)))
    for gap in range(1, _WINDOW):
        pairs = (users[gap:] == users[:-gap]) & (items[gap:] != items[:-gap])
        nearness = np.full(np.count_nonzero(pairs), 1 - gap / _WINDOW)
        together += sparse.csr_array((nearness, (items[gap:][pairs], items[:-gap][pairs])), shape=together.shape)
    together = (together + together.T).tocsr().sorted_indices()
    counts = np.bincount(items, minlength=len(catalogue)) + _PRIOR
    names = {item: name(catalogue[item]) for item in np.unique(items).tolist()}
    for item in np.flatnonzero(np.diff(together.indptr)).tolist():
        if only is not None and catalogue[item] not in only:
            continue
        row = slice(*together.indptr[item : item + 2])
        others = together.indices[row]
        weights = (together.data[row] / counts[item] ** _OWN_DAMPING / counts[others] ** _COMPANION_DAMPING).round(2)
        best = np.argsort(-weights, kind="stable")[: MOST_NOTES[CHOSEN_WITH]]
        noted = zip(others[best].tolist(), weights[best].tolist(), strict=True)
        yield (
            catalogue[item],
            {CHOSEN_WITH: [f"{names[other]} (weight {weight:.2f})" for other, weight in noted]},
        )
