"""What a log of responses says of each user and item, and of one item's audience at another."""

import functools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from evorec.agents import _notes as labels
from evorec.agents._notes import MOST_NOTES, Notes
from evorec.arrays import Numbers, Values
from evorec.data import Responses, name
from evorec.ease import ease_weights

# Imagined average responses, which keep a few real ones from counting for much. These constants were set on the
# training responses of Jester and ml-latest-small.
_USER_PRIOR = 3
_ITEM_PRIOR = 5
_LATELY_PRIOR = 2
_LATELY_DECAY = 0.9
_SWEEPS = 8
_RIDGE = 300  # in variances of a surprise
_MOST_RELATED_ITEMS = 2000  # the most rated; the fit grows with the cube of this
_FEWEST_RESPONSES = 5  # for an item to be related to others
_LEAST_WEIGHT = 0.002


@dataclass(frozen=True, eq=False)
class ResponseStatistics:
    """Stars are the overall mean, plus an offset of the user's and one of the item's, plus a surprise."""

    responses: Responses
    mean: float
    user_offsets: Values
    item_offsets: Values

    @classmethod
    def of(cls, responses: Responses) -> "ResponseStatistics":
        users, items, mean = responses.users, responses.items, float(responses.stars.mean())
        sizes = len(responses.user_ids), len(responses.catalogue)
        user_counts, item_counts = np.bincount(users, minlength=sizes[0]), np.bincount(items, minlength=sizes[1])
        centred, user_offsets = responses.stars - mean, np.zeros(sizes[0])
        for _ in range(_SWEEPS):
            item_offsets = np.bincount(items, centred - user_offsets[users], sizes[1]) / (item_counts + _ITEM_PRIOR)
            user_offsets = np.bincount(users, centred - item_offsets[items], sizes[0]) / (user_counts + _USER_PRIOR)
        return cls(responses, mean, user_offsets, item_offsets)

    @cached_property
    def surprises(self) -> Values:
        responses = self.responses
        return responses.stars - self.mean - self.user_offsets[responses.users] - self.item_offsets[responses.items]

    @cached_property
    def lately(self) -> Values:
        """Each user's mean surprise, the latest weighing most."""
        responses, size = self.responses, len(self.user_offsets)
        weights = _LATELY_DECAY ** (responses.ages + 1.0)
        return np.bincount(responses.users, weights * self.surprises, size) / (
            np.bincount(responses.users, weights, size) + _LATELY_PRIOR
        )

    @cached_property
    def user_tallies(self) -> Numbers:
        """A row for each user: likes, and responses."""
        return self._tallies(self.responses.users, len(self.user_offsets))

    @cached_property
    def item_tallies(self) -> Numbers:
        return self._tallies(self.responses.items, len(self.item_offsets))

    @cached_property
    def relations(self) -> tuple[Numbers, Values]:
        """Some items, and weights: entry (a, b) is how much of a user's surprise at a is seen again at b.

        They are a ridge regression of each item on the others, in the closed form of Steck's EASE.
        """
        responses, counts = self.responses, self.item_tallies[:, 1]
        items = np.argsort(-counts, kind="stable")[
            : min(_MOST_RELATED_ITEMS, np.count_nonzero(counts >= _FEWEST_RESPONSES))
        ]
        shape = len(self.user_offsets), len(self.item_offsets)
        table = sparse.csc_array((self.surprises, (responses.users, responses.items)), shape=shape)[:, items]
        ridge = _RIDGE * max(float(self.surprises.var()), np.finfo(float).eps)
        return items, ease_weights(table, ridge)

    def user_notes(self, user_id: str) -> Notes:
        """How hard they are to please, and how far each like and dislike strayed from what was to be expected."""
        responses, rows = self.responses, self.responses.rows_of(user_id)
        if rows.start == rows.stop:
            return {}
        user = responses.user_numbers[user_id]
        notes = {
            labels.PLEASED_BY: ["{} of {}".format(*self.user_tallies[user])],
            labels.RATES: [f"{self.user_offsets[user]:+.2f}"],
            labels.LATELY: [f"{self.lately[user]:+.2f}"],
        }
        for label, wanted in ((labels.LIKES, True), (labels.DISLIKES, False)):
            kept = rows.start + np.flatnonzero(responses.liked[rows] == wanted)[::-1][: MOST_NOTES[label]]
            said = zip(responses.items[kept].tolist(), self.surprises[kept].tolist(), strict=True)
            notes[label] = [f"{self._names[item]} (surprise {surprise:+.1f})" for item, surprise in said]
        return notes

    def item_notes(self, item_id: str) -> Notes:
        """How often it pleased, and whose fans it pleases or disappoints."""
        if (item := self.responses.item_numbers.get(item_id)) is None or not self.item_tallies[item, 1]:
            return {}
        related, weights = self.relations
        its = weights[:, related == item].ravel().round(3)  # before sorting, so that last digits reorder nothing
        strongest = np.argsort(-np.abs(its), kind="stable")[: MOST_NOTES[labels.PLEASES]]
        said = [*zip(related[strongest].tolist(), its[strongest].tolist(), strict=True)]
        return {
            labels.PLEASED: ["{} of {}".format(*self.item_tallies[item])],
            labels.RATED: [f"{self.item_offsets[item]:+.2f}"],
        } | {
            label: [f"{self._names[other]} (weight {abs(by):.3f})" for other, by in said if sign * by >= _LEAST_WEIGHT]
            for label, sign in ((labels.PLEASES, 1), (labels.DISAPPOINTS, -1))
        }

    @cached_property
    def _names(self) -> list[str]:
        return [*map(name, self.responses.catalogue)]

    def _tallies(self, owners: Numbers, size: int) -> Numbers:
        return np.column_stack(
            [np.bincount(owners[self.responses.liked], minlength=size), np.bincount(owners, minlength=size)]
        )


statistics_of = functools.lru_cache(maxsize=2)(ResponseStatistics.of)
