"""The feedback loop: users visit, clicks join histories, agents reflect, and the recommender learns."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evorec.agents import Audience, appended
from evorec.concurrency import resolved
from evorec.data import Split, after_clicks
from evorec.errors import InputError
from evorec.keyed import keyed_uniform
from evorec.memory import Address, Change, Pages, Past, Snapshot
from evorec.progress import Progress
from evorec.recommenders import BASELINES, Recommender, fit_baseline
from evorec.settings import RoundSettings
from evorec.simulations._environment import serve
from evorec.simulations._long_run import Census, Figures
from evorec.simulations._loyalty import chance_of_leaving, satisfaction
from evorec.simulations._records import Impression, Session
from evorec.simulations._reflection import reflect
from evorec.simulations._simulator import Executor, Models, Simulator, singly
from evorec.simulations._world import Contender, World
from evorec.text import one_line


@dataclass
class Lived:
    """One world after its rounds. `edits` holds each round's changes of memory, as far as they were asked for."""

    snapshot: Snapshot
    figures: list[Figures] = field(default_factory=list)
    edits: list[list[Change]] = field(default_factory=list)


@dataclass(frozen=True)
class Rounds:
    """Visits go through the executor. Reflections stay in this process, like training: they write shared memories."""

    settings: RoundSettings
    users: Sequence[int]
    models: Models
    executor: Executor
    progress: Progress

    async def live(self, world: World, contender: Contender, *, watched: Sequence[str] | None = None) -> Lived:
        """Goes on from the world's snapshot. Edits are kept of the `watched` users, or with None of every agent."""
        split, lived = world.split, Lived(world.snapshot)
        census = Census(split, [*map(split.user_id, self.users)], world.snapshot.past)
        learner = _Learner(contender, world)
        for _ in range(self.settings.rounds or 0):
            past = lived.snapshot.past
            present = after_clicks(split, past.clicks)
            now = replace(world, snapshot=lived.snapshot, recommenders=await learner.caught_up(present, past))
            sessions = await self._visits(now, contender)
            satisfied = {user: self._satisfaction(split, past, user, session) for user, session in sessions.items()}
            memories, edits = await self._reflections(now, present, sessions)
            past = past.then({user: _pages(each) for user, each in sessions.items()}, self._leavers(now, satisfied))
            lived.snapshot = replace(lived.snapshot, memories=memories, past=past)
            lived.figures.append(census.take(sessions, satisfied.values(), past))
            lived.edits.append([e for e in edits if watched is None or (e.part != "item" and e.agent in watched)])
        return lived

    async def _visits(self, world: World, contender: Contender) -> dict[str, Session]:
        split, sessions = world.split, dict[int, Session]()
        coming = [user for user in self.users if split.user_id(user) not in world.snapshot.past.gone]

        def done(unit: int, _: object, session: Session) -> None:
            sessions[unit] = session
            self.progress.advance()

        await self.executor.run(world, singly, [(np.array([user]), (_visit, contender)) for user in coming], done)
        self.progress.advance(len(self.users) - len(coming))
        return {split.user_id(user): sessions[index] for index, user in enumerate(coming)}

    def _satisfaction(self, split: Split, past: Past, user: str, session: Session) -> float:
        numbers = split.item_numbers
        before = [numbers[item] for page in past.latest_visit(user) for item, _ in page if item in numbers]
        return satisfaction(session, split.items(before), self.settings)

    def _leavers(self, world: World, satisfied: Mapping[str, float]) -> Iterator[str]:
        past = world.snapshot.past
        for user, felt in satisfied.items():
            draw = keyed_uniform(past.seed(world.split.seed), "churn", user, len(past.rounds))
            if draw < chance_of_leaving(felt, self.settings):
                yield user

    async def _reflections(
        self, world: World, present: Split, sessions: Mapping[str, Session]
    ) -> tuple[dict[Address, str], list[Change]]:
        snapshot, past = world.snapshot, world.snapshot.past
        memories = dict(snapshot.memories)
        audience = Audience(present, memories, self.models.policy(snapshot.calibration, world.tag))
        before = {user: audience.user(user).memory for user in sessions}
        memories.update({("short_term", user): session.memory for user, session in sessions.items()})
        occasion = f"{past.seed(present.seed)}/{len(past.rounds)}"
        changes = await reflect(audience, memories, sessions, self.settings.reflections, occasion)
        for user, old in before.items():
            changes += remember(memories, user, old, memories["short_term", user], f"Round {len(past.rounds) + 1}.")
        return memories, changes


def remember(memories: dict[Address, str], user: str, before: str, after: str, cause: str) -> list[Change]:
    """Writes a user's new short-term memory, and adds what is new in it to the long-term one."""
    if before == after:
        return []
    memories["short_term", user] = after
    memories["long_term", user] = appended(memories.get(("long_term", user), ""), before, after)
    return [Change.between(("short_term", user), before, after, user, "", cause)]


def impressions(split: Split, past: Past, start: int = 0) -> Iterator[list[Impression]]:
    """Those of each round, from the one at `start`."""
    numbers = split.item_numbers
    for number, visited in enumerate(past.rounds[start:], start + 1):
        yield [
            Impression(user, split.item(numbers[item]), stars, number, place)
            for user, pages in visited.items()
            for place, page in enumerate(pages)
            for item, stars in page
            if item in numbers
        ]


def forked(recommender: Recommender) -> Recommender:
    """A copy of one that learns, so that no world is taught by another."""
    if not callable(update := getattr(recommender, "update", None)):
        return recommender
    name = type(recommender).__name__
    try:
        inspect.signature(update).bind([])
    except TypeError:
        raise InputError(f"{name}.update must take one argument: a round's list of evorec.Impression.") from None
    try:
        return copy.deepcopy(recommender)
    except Exception as error:
        raise InputError(
            f"Each world needs its own copy of {name}, which cannot be copied ({one_line(str(error), 100)}). "
            "Give it a __deepcopy__ method that copies what update changes."
        ) from None


class _Learner:
    """A recommender, taught all rounds before the one to come. So a saved world needs no saved model."""

    def __init__(self, contender: Contender, world: World) -> None:
        self._name, self._taught = contender.text, 0
        self._recommender = forked(world.recommenders[self._name]) if contender.kind == "recommender" else None

    async def caught_up(self, present: Split, past: Past) -> dict[str, Recommender]:
        if self._recommender is None:
            return {}
        if self._name in BASELINES and past.clicks:
            self._recommender = fit_baseline(self._name, present)
        elif callable(update := getattr(self._recommender, "update", None)):
            for seen in impressions(present.logged, past, self._taught):
                await resolved(update(seen))
        self._taught = len(past.rounds)
        return {self._name: self._recommender}


async def _visit(simulator: Simulator, user: int, contender: Contender) -> Session:
    pager = simulator.recommender(contender, for_pages=True)
    return await serve(simulator.environment(), pager, simulator.world.split.user_id(user))


def _pages(session: Session) -> Pages:
    return [
        [(item.id, int(page.response.ratings.get(place, 0))) for place, item in enumerate(page.items)]
        for page in session.pages
    ]
