"""What users said of the items that they met: ratings, or clicks and their absence."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evorec.data._cutoffs import Cutoffs
from evorec.data._interactions import Interactions
from evorec.data._order import sort_by_time
from evorec.data._records import Item
from evorec.data._scale import Scale

_TIE_SALT = 0x9E3779B9


@dataclass(frozen=True, eq=False)
class Responses:
    """One response for each user and item, by user and then in time order.

    They have numbers of their own, because they also cover users and items that too few choices keep out of a split.
    """

    user_ids: Sequence[str]
    catalogue: Sequence[Item]
    users: NDArray[np.intp]
    items: NDArray[np.intp]
    ratings: NDArray[np.float64]
    scale: Scale

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def liked(self) -> NDArray[np.bool_]:
        return self.ratings >= self.scale.like

    @cached_property
    def stars(self) -> NDArray[np.float64]:
        return self.scale.stars(self.ratings)

    @cached_property
    def user_numbers(self) -> dict[str, int]:
        return {user_id: user for user, user_id in enumerate(self.user_ids)}

    @cached_property
    def item_numbers(self) -> dict[str, int]:
        return {item.id: number for number, item in enumerate(self.catalogue)}

    @cached_property
    def pairs(self) -> NDArray[np.intp]:
        """One number for each row's user and item."""
        return self.users * len(self.catalogue) + self.items

    @cached_property
    def ages(self) -> NDArray[np.intp]:
        """How many of the same user's responses follow each one."""
        return self._offsets[self.users + 1] - 1 - np.arange(len(self))

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.pairs.tobytes() + self.ratings.tobytes()).hexdigest()

    def rows_of(self, user_id: str) -> slice:
        user = self.user_numbers.get(user_id)
        return slice(0, 0) if user is None else slice(*self._offsets[user : user + 2].tolist())

    def rejected_by(self, user_id: str) -> list[Item]:
        """Oldest first."""
        rows = self.rows_of(user_id)
        return [self.catalogue[item] for item in self.items[rows][~self.liked[rows]].tolist()]

    def where(self, kept: NDArray[np.bool_]) -> Self:
        return replace(self, users=self.users[kept], items=self.items[kept], ratings=self.ratings[kept])

    def latest(self, share: float) -> NDArray[np.bool_]:
        """Marks this share of each user's responses, rounded to the nearest but never all."""
        counts = np.diff(self._offsets)
        return np.asarray(self.ages < np.minimum(np.rint(share * counts), counts - 1)[self.users])

    @cached_property
    def _offsets(self) -> NDArray[np.intp]:
        return np.searchsorted(self.users, np.arange(len(self.user_ids) + 1))


@dataclass(frozen=True, eq=False)
class ResponseLog:
    """The rows as read, with a "rating". They are ordered only if agents need them, which halves a large load.

    `described` holds the items that are not in the data set's catalogue.
    """

    found: Interactions
    scale: Scale
    described: Mapping[str, Item]
    cutoffs: Cutoffs

    def _ordered(self, found: Interactions) -> Interactions:
        """A user's latest word on an item stands, except that passing over it again takes no click back."""
        order = found.order_columns
        rows = found.rows.sort(["rating", *order] if self.scale.is_clicks else [*order, "rating"])
        ordered = replace(found, rows=rows.unique(["user", "item"], keep="last"))
        # Not as choices' ties are settled: the latest response before a cut would then tell of the cut.
        sort_by_time(ordered, salt=_TIE_SALT)
        return ordered

    @cached_property
    def fingerprint(self) -> str:
        columns = (column.to_numpy().tobytes() for column in self._ordered(self.found).rows["user", "item", "rating"])
        return hashlib.sha256(b"".join(columns)).hexdigest()

    def responses(self, catalogue: Mapping[str, Item]) -> Responses:
        """Those before each user's cut."""
        return self._numbered(self.cutoffs.before(self.found), catalogue)

    def held_out(self, known: Responses) -> Responses:
        """The rest, on items that the user had not yet responded to."""
        everything = self._numbered(self.found, {item.id: item for item in known.catalogue})
        return everything.where(~np.isin(everything.pairs, known.pairs))

    def _numbered(self, found: Interactions, catalogue: Mapping[str, Item]) -> Responses:
        found = self._ordered(found)
        known = [catalogue.get(item) or self.described.get(item) or Item(item, item) for item in found.item_ids]
        users, items = found.numbers("user").astype(np.intp), found.numbers("item").astype(np.intp)
        return Responses(found.user_ids.to_list(), known, users, items, found.numbers("rating"), self.scale)
