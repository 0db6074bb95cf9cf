"""Which interactions the agents live through, and which of them can run at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evorec.data import Item, Split
from evorec.keyed import keyed_hashes, stable_hash
from evorec.memory import Snapshot
from evorec.simulations._reflection import in_waves


class TrainingStep(NamedTuple):
    user: int
    position: int  # in the user's training items
    taken: int
    passed: int  # drawn by popularity


class TrainingPlan(NamedTuple):
    """The steps, in waves. `judged` is how many users' pages a language model is asked about to calibrate it."""

    users: Sequence[int] = ()
    choices: Sequence[Sequence[TrainingStep]] = ()
    rejections: Sequence[Sequence[tuple[int, Item]]] = ()
    judged: int = 0


def plan_training(split: Split, base: Snapshot, count: int, steps: int, rejections: int = 0) -> TrainingPlan:
    """The latest likes and rejections that are new to the agents. A user's first like gives the first memory instead.

    The users come from each group in proportion, starting with those whom a run meets first.
    """
    groups, ids = (split.search, split.selection, split.test), split.dataset.item_ids
    places = np.concatenate([np.arange(len(group)) / max(1, len(group)) for group in groups])
    users = np.concatenate(groups)[np.argsort(places, kind="stable")][:count]
    keys = keyed_hashes(stable_hash(split.seed, "training"), split.user_keys[users])
    popular = split.sampler.popular(users, keys, split.training_pairs(users), max(1, steps))
    choices, rejected = list[tuple[int, int, TrainingStep]](), list[tuple[int, int, tuple[int, Item]]]()
    for user, key, drawn in zip(users.tolist(), keys.tolist(), popular, strict=True):
        user_id, items, liked = split.user_id(user), split.training_items(user).tolist(), split.liked_positions(user)
        others = drawn[drawn >= 0].tolist()
        for back, at in enumerate(liked[:0:-1][:steps] if others else ()):
            if (user_id, ids[items[at]]) in base.learned and items.index(items[at]) == at:
                break
            choices.append((-back, key, TrainingStep(user, at, items[at], others[back % len(others)])))
        latest = split.responses.rejected_by(user_id)[::-1][:rejections] if rejections and split.responses else []
        rejected += [(-at, key, (user, it)) for at, it in enumerate(latest) if (user_id, it.id) not in base.learned]
    return TrainingPlan(
        users.tolist(),
        in_waves((step for *_, step in sorted(choices)), lambda step: (step.user, step.taken)),
        in_waves((step for *_, step in sorted(rejected, key=lambda each: each[:2])), lambda step: step),
        len(users),
    )
