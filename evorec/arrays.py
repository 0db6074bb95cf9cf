"""The kinds of array that pass between packages. Users and items are numbers, and -1 pads a short row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Numbers = NDArray[np.integer]
Values = NDArray[np.float64]
Marks = NDArray[np.bool_]


def from_lists(lists: Sequence[Sequence[int]], least_width: int = 0) -> Numbers:
    lengths = np.fromiter(map(len, lists), np.intp, len(lists))
    rows = np.full((len(lists), lengths.max(initial=least_width)), -1, np.int32)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = [number for each in lists for number in each]
    return rows


def by_user(matrix: "csr_array", lists: Numbers) -> "csr_array":
    """The matrix's row for each place of each user's list, empty for padding, in columns that no two users share.

    So one product with its own transpose compares the items within every list, and no others.
    """
    listed = (lists >= 0).ravel()
    picked, sizes = matrix[lists.ravel()[listed]], np.zeros(lists.size, np.intp)
    sizes[listed] = np.diff(picked.indptr)
    columns = np.repeat(np.arange(len(lists)) * matrix.shape[1], sizes.reshape(lists.shape).sum(axis=1))
    columns += picked.indices
    if matrix.shape[1] > 4 * lists.shape[1]:  # most would be empty
        columns = np.unique(columns, return_inverse=True)[1]
    parts = np.ones(len(columns)), columns, np.append(0, sizes.cumsum())
    return type(matrix)(parts, (lists.size, columns.max(initial=0) + 1))


def summed_overlaps(matrix: "csr_array", lists: Numbers) -> Values:
    """For each list, the Jaccard index of its items' rows in the matrix, summed over its pairs of items."""
    member = by_user(matrix, lists)
    shared, sizes = (member @ member.T).sorted_indices().tocoo(), np.diff(member.indptr)
    overlaps = shared.data / (sizes[shared.row] + sizes[shared.col] - shared.data) * (shared.row < shared.col)
    return np.bincount(shared.row // max(1, lists.shape[1]), overlaps, len(lists)).astype(float)
