"""Users and items reflect on the choices between them, which is how taste spreads in AgentCF."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from evorec.agents import AgentPolicy, Audience, BatchPolicy, ChoiceFeedback, Reflection, Turn, UserAgent
from evorec.arrays import Numbers
from evorec.concurrency import resolved
from evorec.keyed import keyed_hashes, stable_hash
from evorec.memory import Address, Change
from evorec.models import for_each_user

T = TypeVar("T")


def in_waves(steps: Iterable[T], sides: Callable[[T], tuple[int, Hashable]]) -> list[list[T]]:
    """No user or item is twice in a wave, so its steps can be taken at once and no write is lost."""
    waves, user_free, item_free = defaultdict[int, list[T]](list), dict[int, int](), dict[Hashable, int]()
    for step in steps:
        user, item = sides(step)
        number = max(user_free.get(user, 0), item_free.get(item, 0))
        waves[number].append(step)
        user_free[user] = item_free[item] = number + 1
    return list(waves.values())


async def reflections(policy: AgentPolicy, steps: Sequence[tuple[UserAgent, ChoiceFeedback, str]]) -> list[Reflection]:
    """Of each user, feedback and occasion. A request that goes unanswered leaves both memories as they were."""
    if isinstance(policy, BatchPolicy):
        return await policy.reflections([step[0] for step in steps], [step[1] for step in steps])
    said = await for_each_user(steps, lambda row: resolved(policy.reflect(*steps[row])))
    return [new or Reflection(user.memory, its.taken.memory) for new, (user, its, _) in zip(said, steps, strict=True)]


async def reflect_on_clicks(
    audience: Audience, users: Numbers, turn: Turn, most: int, occasion: str, *, explained: bool = True
) -> tuple[dict[Address, str], list[Change]]:
    """The memories rewritten by each user's `most` best clicks and, if `explained`, the edits of the items'."""
    split, clicks, writes, changes = audience.split, [], dict[Address, str](), []
    keys = keyed_hashes(stable_hash(occasion), split.user_keys[users])
    for row in sorted(np.flatnonzero(turn.stars.any(axis=1)).tolist(), key=keys.__getitem__):
        shown, stars = turn.shown[row], turn.stars[row]
        # The best comes last, to be freshest in memory. A user who took all passed over the rest of the catalogue.
        best = shown[np.argsort(-stars, kind="stable")[: min(most, np.count_nonzero(stars))]].tolist()
        skipped = shown[(shown >= 0) & (stars == 0)].tolist() or [int(keys[row]) % split.item_count]
        clicks += [(int(users[row]), item, skipped[at % len(skipped)]) for at, item in enumerate(best)][::-1]
    for wave in in_waves(clicks, lambda click: click[:2]):
        clickers, *sides = zip(*wave, strict=True)
        agents = audience.users([*map(split.user_id, clickers)])
        taken, passed = ([*map(audience.item, split.items(side))] for side in sides)
        feedbacks = [ChoiceFeedback(*pair, True, "", simulated=True) for pair in zip(taken, passed, strict=True)]
        occasions = [f"{occasion}/{each.item.id}" for each in taken]
        after = await reflections(audience.policy, [*zip(agents, feedbacks, occasions, strict=True)])
        wrote: dict[Address, str] = {}
        for user, item, new in zip(agents, taken, after, strict=True):
            address: Address = ("item", item.item.id)
            wrote |= {("short_term", user.id): new.user_memory, address: new.item_memory}
            if explained and new.item_memory != item.memory:
                cause = "A simulated user chose it."
                changes.append(Change.between(address, item.memory, new.item_memory, user.id, item.item.id, cause))
        audience = audience.with_memories(wrote)
        writes |= wrote
    return writes, changes
