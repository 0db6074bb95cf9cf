"""Users pass on what they liked, to their friends or to people like them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from evorec.agents import Audience, labels, subjects, with_notes
from evorec.arrays import Numbers
from evorec.data import Split, name
from evorec.keyed import keyed_draws, stable_hash
from evorec.memory import Address, Past
from evorec.settings import RoundSettings
from evorec.simulations._visits import Visits

_LOOKALIKES = 5
_CIRCLE = 2000  # users among whom they are sought, since pairs grow with the square


class Tip(NamedTuple):
    round: int
    user: str
    friend: str
    item: str


@dataclass(frozen=True)
class WordOfMouth:
    """`friends` holds pairs of the `users`. With None, each user's are those whose choices are most like theirs."""

    settings: RoundSettings
    users: Numbers
    friends: Numbers | None

    @property
    def assumptions(self) -> str:
        """Sentences, with a space before them."""
        whom = f"of the {_LOOKALIKES} users most like them" if self.friends is None else "friend"
        return (
            f" Word of mouth is assumed too: a user tells each {whom} of a visit's best click with a chance of "
            f"{self.settings.tip_chance:.0%} (--tip-chance), and the tip counts as if {self.settings.tip_weight:.0%} "
            "more of the hearer's peers had chosen the item (--tip-weight)."
        )

    def tips(self, visits: Visits, past: Past) -> list[Tip]:
        """Of each user's best click, in the round that ends the `past`."""
        split, stars = visits.split, visits.stars.reshape(visits.items.shape)
        best = np.full(split.user_count, -1)
        best[visits.users] = np.where(stars.any(axis=1), visits.items[np.arange(len(visits)), stars.argmax(axis=1)], -1)
        pairs = self._lookalikes(split) if self.friends is None else self.friends
        draws = keyed_draws(stable_hash(past.seed(split.seed), "tips", len(past.rounds)), *split.user_keys[pairs].T)
        told = pairs[(draws < self.settings.tip_chance) & (best[pairs[:, 0]] >= 0)].tolist()
        ids, items = split.dataset.user_ids, split.dataset.item_ids
        tips = (Tip(len(past.rounds), ids[user], ids[friend], items[best[user]]) for user, friend in told)
        return [tip for tip in tips if tip.friend not in past.gone]

    def heard(self, audience: Audience, tips: list[Tip]) -> dict[Address, str]:
        """The friends' memories with a note of each tip, unless they know the item already."""
        memories: dict[Address, str] = {}
        for tip, friend in zip(tips, audience.users([tip.friend for tip in tips]), strict=True):
            memory = memories.get(("short_term", friend.id), friend.memory)
            item, source = name(audience.split.catalogue[tip.item]), tip.user.replace("(", "[")
            if item not in (*subjects(memory, labels.LIKES), *subjects(memory, labels.DISLIKES)):
                note = f"{item} (by user {source}, share {self.settings.tip_weight:.2f})"
                memories["short_term", friend.id] = with_notes(memory, {labels.HEARD: [note]})
        return memories

    def _lookalikes(self, split: Split) -> Numbers:
        pairs = []
        for circle in np.array_split(self.users, 1 + len(self.users) // _CIRCLE):
            rows, items = split.training_pairs(circle)
            chosen = sparse.csr_array((np.ones(len(rows)), (rows, items)), (len(circle), split.item_count)).sign()
            likeness = (chosen @ chosen.T).toarray() / np.sqrt(np.diff(chosen.indptr).clip(1))
            np.fill_diagonal(likeness, 0)
            nearest = np.argsort(-likeness, axis=1, kind="stable")[:, :_LOOKALIKES]
            rows, places = np.nonzero(np.take_along_axis(likeness, nearest, axis=1))
            pairs.append(np.column_stack([circle[rows], circle[nearest[rows, places]]]))
        return np.vstack(pairs)
