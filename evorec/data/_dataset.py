"""A data set after reading and cleaning, as compact arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evorec.data._attributes import Attributes
from evorec.data._responses import ResponseLog


@dataclass(frozen=True)
class GivenCandidates:
    """Candidates that the files fix for one user: item numbers, the target's position, and any other clicks'.

    `weights` has one for each of those positions, unless all are 1.
    """

    items: tuple[int, ...]
    target: int
    other_targets: tuple[int, ...] = ()
    weights: tuple[float, ...] = ()


@dataclass(frozen=True)
class ItemLists:
    """List `n` is `items[offsets[n]:offsets[n + 1]]`."""

    offsets: NDArray[np.int64]
    items: NDArray[np.int32]
    times: NDArray[np.float64] | None = None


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
    """Users' interactions in time order.

    Users and items are numbered in the order of their ids. User `u` chose
    `items[offsets[u]:offsets[u + 1]]`: a history, which is empty for a new user, and then `held_counts[u]` that are
    held out.
    """

    name: str
    user_ids: Sequence[str]
    item_ids: Sequence[str]
    titles: Sequence[str]
    categories: Sequence[tuple[str, ...]]
    offsets: NDArray[np.int64]
    items: NDArray[np.int32]
    fingerprint: str = ""  # a digest of everything above and below, by which `resume` notices changed data
    held_counts: NDArray[np.int64] | None = None  # None if every user has one
    background: ItemLists | None = None  # the histories of users who are not scored; models learn from them too
    is_window: bool = False  # whether the latest part of each history is held out, and not an order or an item
    times: NDArray[np.float64] | None = None  # aligned with `items`, in seconds; kept only for a window
    date: float | None = None  # from which everyone's choices are held out
    spent: NDArray[np.float64] | None = None  # aligned with `items`
    quantities: NDArray[np.float64] | None = None  # likewise
    money_columns: frozenset[str] = frozenset()  # the files' names for the prices and totals behind `spent`
    has_repeats: bool = False  # whether users choose items again, and that counts
    is_listed: NDArray[np.bool_] | None = None  # the items of a table of items, which exist even if nobody chose them
    first_seen: NDArray[np.float64] | None = None  # the time of each item's first row of any kind, if it has one
    retrieved: ItemLists | None = None  # each user's list from --retrieved, best first
    retriever: object = None  # the user's own, or a baseline's name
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
    personas: Mapping[str, str] = field(default_factory=dict)  # by user id
    launch: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))  # items that nobody has met
    launch_round: int = 1  # from which they are on offer
    is_launched: bool = False
    notes: tuple[str, ...] = ()  # worth one line each before a run
    warnings: tuple[str, ...] = ()  # reasons why a run may be meaningless
    reading: Reading | None = None  # None for data that was built in memory

    @property
    def is_rehearsal(self) -> bool:
        """Whether the users are personas with no log."""
        return self.held_counts is not None and bool(self.personas) and not self.held_counts.any()
