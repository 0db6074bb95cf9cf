"""After a round, users and items reflect on the clicks between them, which is how taste spreads in AgentCF."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.agents import Audience, ChoiceFeedback, Response, Turn
from evorec.concurrency import gather_map, resolved
from evorec.data import Item
from evorec.keyed import stable_hash
from evorec.memory import Address, Change
from evorec.simulations._records import Page, Session


class _Click(NamedTuple):
    user: str
    taken: Item
    passed: Item
    reason: str


async def reflect_on_clicks(
    audience: Audience, users: NDArray[np.integer], turn: Turn, most: int, occasion: str, *, explained: bool = True
) -> tuple[dict[Address, str], list[Change]]:
    """The memories rewritten by each user's `most` best clicks and, if `explained`, the edits of the items'."""
    split, memories, sessions = audience.split, dict(audience.memories), {}
    for user, shown, stars in zip(users.tolist(), turn.shown, turn.stars, strict=True):
        ratings = {place: given for place, given in enumerate(stars[shown >= 0].tolist()) if given}
        page = Page(split.items(shown[shown >= 0]), Response(ratings, ()))
        sessions[split.user_id(user)] = Session((page,), 0.0, "")
    changes = await reflect(Audience(split, memories, audience.policy), memories, sessions, most, occasion)
    writes = {address: text for address, text in memories.items() if audience.memories.get(address) != text}
    return writes, changes if explained else []


async def reflect(
    audience: Audience, memories: dict[Address, str], sessions: Mapping[str, Session], most: int, occasion: str
) -> list[Change]:
    """Rewrites `memories`, which are the audience's own, and returns the edits of the items'."""
    changes = []

    async def learn(click: _Click) -> dict[Address, str]:
        taken = audience.item(click.taken)
        feedback = ChoiceFeedback(taken, audience.item(click.passed), True, click.reason, simulated=True)
        after = await resolved(
            audience.policy.reflect(audience.user(click.user), feedback, f"{occasion}/{click.taken.id}")
        )
        return {("short_term", click.user): after.user_memory, ("item", click.taken.id): after.item_memory}

    users = sorted(sessions, key=lambda user: stable_hash(occasion, user))
    for wave in _waves([click for user in users for click in _best_clicks(audience, user, sessions[user], most)]):
        for click, writes in zip(wave, await gather_map(learn, wave), strict=True):
            address: Address = ("item", click.taken.id)
            if (before := audience.item(click.taken).memory) != writes[address]:
                cause = "A simulated user chose it."
                changes.append(Change.between(address, before, writes[address], click.user, click.taken.id, cause))
            memories.update(writes)
    return changes


def _best_clicks(audience: Audience, user: str, session: Session, most: int) -> list[_Click]:
    """The best comes last, to be freshest in memory. A user who took all passed over the rest of the catalogue."""
    split, taken = audience.split, session.clicks
    skipped = [item for item in session.shown if item not in taken]
    skipped = skipped or [split.item(stable_hash("passed", user, len(taken)) % split.item_count)]
    rated = [
        (stars, page.items[place], page.response.reason)
        for page in session.pages
        for place, stars in page.response.ratings.items()
    ]
    best = sorted(rated, key=lambda click: -click[0])[:most]
    return [_Click(user, item, skipped[at % len(skipped)], reason) for at, (_, item, reason) in enumerate(best)][::-1]


def _waves(clicks: list[_Click]) -> list[list[_Click]]:
    """No user or item is twice in a wave, so its reflections can be made at once and none is lost."""
    waves: defaultdict[int, list[_Click]] = defaultdict(list)
    free: dict[tuple[str, str], int] = {}
    for click in clicks:
        sides = ("user", click.user), ("item", click.taken.id)
        number = max(free.get(side, 0) for side in sides)
        waves[number].append(click)
        free.update(dict.fromkeys(sides, number + 1))
    return list(waves.values())
