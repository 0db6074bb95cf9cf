"""EASE (Steck, 2019): each item as a ridge regression on all the others, in closed form."""

from typing import Any

import numpy as np

from evorec.arrays import Values


def ease_factors(table: Any, ridge: float) -> tuple[Values, Values]:
    """From a sparse table of users by items. Off the diagonal, `given @ taken.T` is the weight of a row's item on a
    column's. With fewer users than items, Woodbury's identity inverts users by users instead."""
    table = table.astype(np.float64)
    users, items = table.shape
    if users < items:
        root = np.linalg.cholesky((table @ table.T).toarray() + ridge * np.eye(users))
        given = table.T @ np.linalg.inv(root).T
        return given, given / (1 - np.square(given).sum(axis=1, keepdims=True))
    precision = np.linalg.inv((table.T @ table).toarray() + ridge * np.eye(items))
    return np.eye(items), (np.eye(items) - ridge * precision) / (ridge * np.diag(precision))[:, None]


def ease_weights(table: Any, ridge: float) -> Values:
    """Items by items, with a zero diagonal."""
    given, taken = ease_factors(table, ridge)
    weights = given @ taken.T if table.shape[0] < table.shape[1] else taken.T.copy()
    np.fill_diagonal(weights, 0)
    return weights
