"""A data set after reading and cleaning, as compact arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evorec.data._attributes import Attributes
from evorec.data._responses import ResponseLog


@dataclass(frozen=True)
class GivenCandidates:
    """Candidates that the files fix for one user: item numbers, the target's position, and any other clicks'."""

    items: tuple[int, ...]
    target: int
    other_targets: tuple[int, ...] = ()


@dataclass(frozen=True)
class Background:
    """Histories of users who have nothing to hold out, laid out as a data set's are. Baselines learn from them."""

    offsets: NDArray[np.int64]
    items: NDArray[np.int32]


@dataclass(frozen=True)
class Reading:
    """What the files held before any filter, and how many rows were then dropped for each reason.

    An interaction is a row that names both a user and an item, unless it is an event that is no choice or an
    item that was not clicked.
    """

    rows: int
    users: int
    items: int
    interactions: int
    dropped: Mapping[str, int] = field(default_factory=dict)
    items_with_several_titles: int = 0
    users_tied_at_last: int = 0
    candidate_lists: int = 0
    events: Mapping[str, int] = field(default_factory=dict)
    choice_events: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Users' interactions in time order, with no repeated pair unless the files fix the histories.

    Users and items are numbered in the order of their ids. User `u` chose
    `items[offsets[u]:offsets[u + 1]]`: a history of at least one, and then `held_counts[u]` that are held out,
    the last of which is the target.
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
    held_counts: NDArray[np.int64] | None = None  # None if every user has one
    background: Background | None = None
    reviews: Sequence[str | None] | None = None  # aligned with `items`
    given_candidates: Mapping[int, GivenCandidates] = field(default_factory=dict)
    given_popularity: NDArray[np.int64] | None = None
    given_head: NDArray[np.bool_] | None = None
    given_test_users: NDArray[np.bool_] | None = None
    responses: ResponseLog | None = None  # it has a fingerprint of its own
    item_attributes: Attributes = field(default_factory=lambda: Attributes("item"))  # likewise
    user_attributes: Attributes = field(default_factory=lambda: Attributes("user"))
    has_categories: bool = True
    has_timestamps: bool = True
    has_impressions: bool = False  # whether the given candidates are lists that users were really shown
    ids_are_titles: bool = False
    notes: tuple[str, ...] = ()  # worth one line each before a run
    warnings: tuple[str, ...] = ()  # reasons why a run may be meaningless
    reading: Reading | None = None  # None for data that was built in memory
