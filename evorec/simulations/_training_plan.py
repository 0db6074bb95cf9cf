"""Which interactions the agents live through, and which of them can run at once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from evorec.data import Item, Split
from evorec.keyed import stable_hash
from evorec.memory import Snapshot

T = TypeVar("T")


class TrainingStep(NamedTuple):
    user: int
    position: int  # in the user's training items
    last: bool


class Rejection(NamedTuple):
    user: int
    item: Item


class TrainingPlan(NamedTuple):
    """No round holds a user or an item twice, so no write is lost and their order does not matter.

    `judged` is how many users' responses are set beside the model's judgement, and the most of each user's.
    """

    users: Sequence[int] = ()
    choices: Sequence[Sequence[TrainingStep]] = ()
    rejections: Sequence[Sequence[Rejection]] = ()
    judged: tuple[int, int] = (0, 0)


def trainees(split: Split, count: int) -> list[int]:
    """A sample that takes from each group in proportion, starting with the users whom a run meets first."""
    groups = (split.search, split.selection, split.test)
    places = np.concatenate([np.arange(len(group)) / max(1, len(group)) for group in groups])
    users: list[int] = np.concatenate(groups)[np.argsort(places, kind="stable")][:count].tolist()
    return users


def plan_choices(split: Split, base: Snapshot, users: Sequence[int], steps: int) -> list[list[TrainingStep]]:
    """Each user's last `steps` likes that are new to the agents. The first is no step: it gives the first memory."""
    due = []
    for user in users:
        user_id, items = split.user_id(user), split.training_items(user).tolist()
        liked = split.liked_positions(user)
        positions = liked[max(1, len(liked) - steps) :]
        known = [at for at in positions if (user_id, split.dataset.item_ids[items[at]]) in base.learned]
        due += [
            (back, user_id, split.dataset.item_ids[items[at]], TrainingStep(user, at, back == 0))
            for back, at in enumerate(reversed(positions))
            if at > max(known, default=-1)
        ]
    return _in_rounds(due)


def plan_rejections(split: Split, base: Snapshot, users: Sequence[int], steps: int) -> list[list[Rejection]]:
    """Each user's last `steps` rejections that are new to the agents."""
    if split.responses is None:
        return []
    return _in_rounds(
        (back, split.user_id(user), item.id, Rejection(user, item))
        for user in users
        for back, item in enumerate(split.responses.rejected_by(split.user_id(user))[::-1][:steps])
        if (split.user_id(user), item.id) not in base.learned
    )


def _in_rounds(due: Iterable[tuple[int, str, str, T]]) -> list[list[T]]:
    """From (how many steps follow it, user id, item id, step)."""
    rounds: dict[int, list[T]] = defaultdict(list)
    user_free: dict[str, int] = defaultdict(int)
    item_free: dict[str, int] = defaultdict(int)
    for _, user, item, step in sorted(due, key=lambda each: (-each[0], stable_hash(each[1]))):
        number = max(user_free[user], item_free[item])
        rounds[number].append(step)
        user_free[user] = item_free[item] = number + 1
    return [rounds[number] for number in sorted(rounds)]
