"""EASE (Steck, 2019): each item as a ridge regression on all the others, in closed form."""

from dataclasses import replace
from functools import partial

import numpy as np

from evorec.data import Split
from evorec.recommenders._collaborative import Collaborative, Rows, TrainingSample, Vectors

MAX_INTERACTIONS = 2_000_000
MAX_SIDE = 3_000  # of the matrix that is inverted: users or items, whichever are fewer
MAX_ITEMS = 20_000
RIDGE = 200.0


def fit_ease(split: Split) -> Collaborative:
    """On the most chosen items. The weight of an item on itself is not zeroed, since no candidate is in the history."""
    sample = TrainingSample.draw(split, MAX_INTERACTIONS)
    users = len(sample.offsets) - 1
    kept = np.sort(np.argsort(-sample.counts, kind="stable")[: MAX_ITEMS if users <= MAX_SIDE else MAX_SIDE])
    chosen = sample.matrix()[:, kept].astype(np.float64)
    if users < len(kept):
        # By Woodbury's identity, which inverts users by users instead.
        root = np.linalg.cholesky((chosen @ chosen.T).toarray() + RIDGE * np.eye(users))
        given = chosen.T @ np.linalg.inv(root).T
        vectors = given / (1 - np.square(given).sum(axis=1, keepdims=True))
    else:
        precision = np.linalg.inv((chosen.T @ chosen).toarray() + RIDGE * np.eye(len(kept)))
        given, vectors = np.eye(len(kept)), -precision / np.diag(precision)[:, None]
    encode = partial(_summed, given.astype(np.float32))
    return Collaborative(split, replace(sample, numbers=sample.numbers[kept]), vectors.astype(np.float32), encode)


def _summed(vectors: Vectors, chosen: Rows) -> Vectors:
    total: Vectors = vectors[chosen].sum(axis=0)
    return total
