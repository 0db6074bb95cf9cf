"""The feedback loop: users visit, clicks join histories, agents reflect, and the recommender learns."""

import copy
import inspect
import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from evorec.agents import Turn, appended
from evorec.arrays import Numbers, Values, from_lists
from evorec.concurrency import resolved
from evorec.data import Split, after_clicks
from evorec.errors import InputError
from evorec.keyed import keyed_draws, stable_hash
from evorec.memory import Address, Change, Pages, Past, Snapshot
from evorec.progress import Progress
from evorec.recommenders import BASELINES, AnyRecommender, fit_baseline
from evorec.settings import RoundSettings
from evorec.simulations._long_run import Figures, RoundMeter, RoundVisits
from evorec.simulations._records import Impression
from evorec.simulations._reflection import reflect_on_clicks
from evorec.simulations._simulator import Executor, Models, Simulator
from evorec.simulations._visit_measures import chance_of_leaving, less_boredom
from evorec.simulations._visits import run_visits
from evorec.simulations._world import Contender, World
from evorec.text import one_line

_Batch = tuple[RoundVisits, dict[Address, str]]  # of the users who were answered, with their memories afterwards


@dataclass
class Trajectory:
    """One world after its rounds, with each round's figures, events and, as far as they were asked for, edits."""

    snapshot: Snapshot
    figures: list[Figures] = field(default_factory=list)
    events: list[pl.DataFrame] = field(default_factory=list)
    edits: list[list[Change]] = field(default_factory=list)
    unanswered: int = 0  # visits


@dataclass(frozen=True)
class Rounds:
    """Visits go through the executor. Reflections stay in this process, like training: they write shared memories."""

    settings: RoundSettings
    users: Numbers
    models: Models
    executor: Executor
    progress: Progress

    async def run(self, world: World, contender: Contender, watched: Container[str] | None = None) -> Trajectory:
        """Goes on from the world's snapshot. Edits are kept of the `watched` users, or with None of every agent."""
        split, made = world.split, Trajectory(world.snapshot)
        meter, learner = RoundMeter(split, self.users, world.snapshot.past), _Learner(contender, world)
        for _ in range(self.settings.rounds or 0):
            now, past = replace(world, snapshot=made.snapshot), made.snapshot.past
            now = replace(now, recommenders=await learner.caught_up(now, past))
            coming = self.users[[split.user_id(user) not in past.gone for user in self.users.tolist()]]
            visits, reviewed = await self._visits(now, contender, coming)
            ids = [*map(split.user_id, visits.users.tolist())]
            memories, edits = await self._reflections(now, visits, reviewed, watched)
            visits = visits._replace(satisfaction=self._satisfaction(split, past, ids, visits))
            key = stable_hash(past.seed(split.seed), "churn", len(past.rounds))
            luck = keyed_draws(key, split.user_keys[visits.users])
            leavers = np.flatnonzero(luck < chance_of_leaving(visits.satisfaction, self.settings))
            past = past.then(dict(zip(ids, _pages(split, visits), strict=True)), (ids[row] for row in leavers))
            made.snapshot = replace(made.snapshot, memories=memories, past=past)
            made.figures.append(meter.figures(visits, len(coming) - len(ids), past))
            made.events.append(_events(len(past.rounds), visits))
            made.edits.append(edits)
            made.unanswered += len(coming) - len(ids)
        return made

    async def _visits(self, world: World, contender: Contender, coming: Numbers) -> _Batch:
        """In the audience's order, however the batches come back."""
        none = np.zeros((0, world.sessions.pages, world.sessions.page_size), np.int8)
        parts, memories = [RoundVisits(coming[:0], none.astype(np.int32), none, np.zeros(0))], {}

        def done(_: int, users: Numbers, batch: _Batch) -> None:
            parts.append(batch[0])
            memories.update(batch[1])
            self.progress.advance(len(users))

        await self.executor.run(world, _visit, [(coming, contender)], done)
        self.progress.advance(len(self.users) - len(coming))
        visits = RoundVisits(*map(np.concatenate, zip(*parts, strict=True)))
        _, theirs, ours = np.intersect1d(coming, visits.users, return_indices=True)
        return visits.where(ours[np.argsort(theirs)]), memories

    def _satisfaction(self, split: Split, past: Past, ids: list[str], visits: RoundVisits) -> Values:
        numbers = split.item_numbers
        earlier = [[numbers.get(item, -1) for page in past.latest_visit(user) for item, _ in page] for user in ids]
        shown = np.hstack([from_lists(earlier), visits.shown.reshape(len(ids), math.prod(visits.shown.shape[1:]))])
        return less_boredom(visits.satisfaction, split, shown, self.settings)

    async def _reflections(
        self, world: World, visits: RoundVisits, reviewed: Mapping[Address, str], watched: Container[str] | None
    ) -> tuple[dict[Address, str], list[Change]]:
        before, past = Simulator(world, self.models).audience(), world.snapshot.past
        seed, (count, pages, size) = past.seed(world.split.seed), visits.shown.shape
        shown, stars = visits.shown.reshape(count, pages * size), visits.stars.reshape(count, pages * size)
        turn = Turn(seed, np.zeros(count, int), (visits.shown[..., 0] >= 0).sum(axis=1), shown, stars, size)
        writes, changes = await reflect_on_clicks(
            before.with_memories(reviewed),
            visits.users,
            turn,
            self.settings.reflections,
            f"{seed}/{len(past.rounds)}",
            explained=watched is None,
        )
        memories, cause = {**world.snapshot.memories, **reviewed, **writes}, f"Round {len(past.rounds) + 1}."
        for user in map(world.split.user_id, visits.users.tolist()):
            edits = remember(memories, user, before.user(user).memory, memories["short_term", user], cause)
            changes += edits if watched is None or user in watched else []
        return memories, changes


def remember(memories: dict[Address, str], user: str, before: str, after: str, cause: str) -> list[Change]:
    """Writes a user's new short-term memory, and adds what is new in it to the long-term one."""
    if before == after:
        return []
    memories["short_term", user] = after
    memories["long_term", user] = appended(memories.get(("long_term", user), ""), before, after)
    return [Change.between(("short_term", user), before, after, user, "", cause)]


def forked(recommender: AnyRecommender) -> AnyRecommender:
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

    async def caught_up(self, world: World, past: Past) -> dict[str, AnyRecommender]:
        if self._recommender is None:
            return {}
        if self._name in BASELINES and past.clicks:
            self._recommender = fit_baseline(self._name, after_clicks(world.split, past.clicks))
        elif callable(update := getattr(self._recommender, "update", None)):
            for seen in _impressions(world.split, past, self._taught):
                await resolved(update(seen))
        self._taught = len(past.rounds)
        return {self._name: self._recommender}


async def _visit(simulator: Simulator, users: Numbers, contender: Contender) -> _Batch:
    (visits,) = await run_visits(simulator.environment, simulator.recommender(contender, for_pages=True), users, 1)
    visits = visits.where(~visits.unanswered)
    return RoundVisits(visits.users, visits.shown, visits.stars, visits.satisfaction), visits.memories()


def _pages(split: Split, visits: RoundVisits) -> Iterator[Pages]:
    ids = split.dataset.item_ids
    for shown, stars in zip(visits.shown.tolist(), visits.stars.tolist(), strict=True):
        pages = (zip(items, given, strict=True) for items, given in zip(shown, stars, strict=True) if items[0] >= 0)
        yield [[(ids[item], given) for item, given in page if item >= 0] for page in pages]


def _events(number: int, visits: RoundVisits) -> pl.DataFrame:
    """Users and items are still numbers."""
    row, page, _ = where = np.nonzero(visits.shown >= 0)
    columns = {"user": visits.users[row], "page": page, "item": visits.shown[where], "stars": visits.stars[where]}
    return pl.DataFrame({"round": np.full(len(row), number), **columns}).cast({pl.Int64: pl.Int32})


def _impressions(split: Split, past: Past, start: int) -> Iterator[list[Impression]]:
    """Those of each round, from the one at `start`."""
    for number, visited in enumerate(past.rounds[start:], start + 1):
        yield [
            Impression(user, split.catalogue[item], stars, number, place)
            for user, pages in visited.items()
            for place, page in enumerate(pages)
            for item, stars in page
            if item in split.catalogue
        ]
