"""The users of an audit with their candidates: drawn around the target, or pooled from baselines."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, cast

from evorec.data import Case, Query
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
    query = Query(split.user_id(user), split.history(user), tuple(map(split.item, pool)))
    return Case(query, pool.index(split.target(user)) if split.target(user) in pool else ABSENT)


async def recall_pool(simulator: Simulator, user: int, baselines: Sequence[str]) -> Pool:
    """Each baseline's best item in turn, then each one's second, and so on. The target is never slipped in."""
    world, size = simulator.world, simulator.world.task.candidates
    lists = [cast(Baseline, world.recommenders[name]).top_items(world.split, user, size) for name in baselines]
    return tuple(dict.fromkeys(chain.from_iterable(zip(*lists, strict=True))))[:size]
