"""Finished lists from elsewhere, such as yesterday's production output, as contenders."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from evorec.arrays import Numbers
from evorec.data import Pairs, Responses, read_lists
from evorec.errors import InputError
from evorec.evaluation import FixedLists
from evorec.runtime import Experiment
from evorec.simulations import Contender


@dataclass(frozen=True)
class FinishedLists:
    by_name: dict[str, FixedLists]

    @classmethod
    def read(cls, experiment: Experiment[Any], source: str, held_out: Responses | None = None) -> Self:
        """Their likes are those of `held_out`, or else the split's. A short list is scored with its places empty."""
        split, top = experiment.split, experiment.settings.ranking.top_k
        given = read_lists(experiment.plugins.table("lists", source), experiment.settings.dataset, split.dataset)
        content = b"".join(name.encode() + lists.tobytes() for name, lists in given.items.items())
        experiment.further_digests["lists"] = hashlib.sha256(content).hexdigest()
        experiment.notes += given.notes
        experiment.warnings += given.warnings
        users, cuts = np.arange(split.user_count), np.full(split.user_count, top)
        likes = None
        if held_out is not None:
            owners = np.array([split.user_numbers.get(user, -1) for user in held_out.user_ids])[held_out.users]
            items = np.array([split.item_numbers.get(item.id, -1) for item in held_out.catalogue])[held_out.items]
            known = held_out.liked & (owners >= 0) & (items >= 0)
            likes = Pairs(owners[known], items[known])
        return cls(
            {
                name: FixedLists(users, lists[:, :top], cuts, likes and likes.within(lists[:, :top]).astype(float))
                for name, lists in given.items.items()
            }
        )

    @property
    def contenders(self) -> list[Contender]:
        return [Contender("lists", name) for name in self.by_name]

    def users(self, experiment: Experiment[Any]) -> Numbers:
        """Those who have a list from every recommender, so that all are compared on the same people."""
        settings, split = experiment.settings, experiment.split
        lists = np.sum([(each.items >= 0).any(axis=1) for each in self.by_name.values()], axis=0)
        audience = split.test if settings.audience == "test" else split.everyone
        users: Numbers = audience[lists[audience] == len(self.by_name)]
        if len(users) < 2:
            raise InputError(
                f"Only {len(users)} of the {len(audience):,} users have a list from every recommender in --lists. "
                "Give lists for the same users, or add --audience all."
            )
        if partly := np.count_nonzero(lists[audience]) - len(users):
            experiment.notes.append(f"Left out {partly:,} users who lack a list from some recommender in --lists.")
        return users[: settings.ranking.test_users]
