"""A data set after reading and cleaning, as compact arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evorec.data._responses import ResponseLog


@dataclass(frozen=True)
class GivenCandidates:
    """Candidates that the files fix for one user: item numbers, and the target's position."""

    items: tuple[int, ...]
    target: int


@dataclass(frozen=True)
class Reading:
    """What the files held before any filter, and how many rows were then dropped for each reason.

    An interaction is a row that names both a user and an item.
    """

    rows: int
    users: int
    items: int
    interactions: int
    dropped: Mapping[str, int] = field(default_factory=dict)
    items_with_several_titles: int = 0
    users_tied_at_last: int = 0


@dataclass(frozen=True)
class Dataset:
    """Users' interactions in time order, with no repeated pair unless the files fix the histories.

    Users and items are numbered in the order of their ids. User `u` chose
    `items[offsets[u]:offsets[u + 1]]`: at least two, of which the last is held out.
    """

    name: str
    user_ids: Sequence[str]
    item_ids: Sequence[str]
    titles: Sequence[str]
    categories: Sequence[tuple[str, ...]]
    offsets: NDArray[np.int64]
    items: NDArray[np.int32]
    # A digest of everything above and below, by which `resume` notices changed data.
    fingerprint: str
    reviews: Sequence[str | None] | None = None  # aligned with `items`
    given_candidates: Mapping[int, GivenCandidates] = field(default_factory=dict)
    given_popularity: NDArray[np.int64] | None = None
    given_head: NDArray[np.bool_] | None = None
    given_test_users: NDArray[np.bool_] | None = None
    responses: ResponseLog | None = None  # it has a fingerprint of its own
    has_categories: bool = True
    has_timestamps: bool = True
    notes: tuple[str, ...] = ()  # worth one line each before a run
    warnings: tuple[str, ...] = ()  # reasons why a run may be meaningless
    reading: Reading | None = None  # None for data that was built in memory
