"""The users of an audit with their candidates: drawn around the target, or pooled from baselines."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from evorec.data import Case
from evorec.recommenders import Baseline
from evorec.simulations import Simulator, World

ABSENT = -1  # the target's position in a pool that lacks it

Pool = tuple[int, ...]  # item numbers; empty in the ranking setting


class Member(NamedTuple):
    user: int
    pool: Pool = ()


def case_of(world: World, user: int, pool: Pool) -> Case:
    split = world.split
    if not pool:
        return split.case(user, world.negatives, world.task.candidates)
    # Any item of the held-out order that the baselines recall is a hit.
    targets = [pool.index(item) for item in split.held_out(user)[::-1].tolist() if item in pool] or [ABSENT]
    return Case(split.query(user, split.items(pool)), targets[0], tuple(targets[1:]))


async def recall_pool(simulator: Simulator, user: int, baselines: Sequence[str]) -> Pool:
    """Each baseline's best item in turn, then each one's second, and so on. The target is never slipped in."""
    world, size = simulator.world, simulator.world.task.candidates
    users = np.array([user])
    lists = [
        cast(Baseline, world.recommenders[name]).top_items(world.split, users, size)[0].tolist() for name in baselines
    ]
    return tuple(dict.fromkeys(n for n in chain.from_iterable(zip(*lists, strict=True)) if n >= 0))[:size]
