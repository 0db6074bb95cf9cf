"""The feedback loop: users visit, clicks join histories, agents reflect, and the recommender learns."""

import copy
import inspect
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.agents import Audience, appended
from evorec.arrays import Numbers, Values, from_lists
from evorec.concurrency import resolved
from evorec.data import Split
from evorec.errors import InputError
from evorec.keyed import keyed_draws, stable_hash
from evorec.memory import Address, Change, Pages, Past, Snapshot
from evorec.progress import Progress
from evorec.recommenders import BASELINES, AnyRecommender, fit_baseline
from evorec.settings import RoundSettings
from evorec.simulations._long_run import GROUPS, figures
from evorec.simulations._records import Impression
from evorec.simulations._reflection import reflect_on_clicks
from evorec.simulations._simulator import Executor, Models, Simulator
from evorec.simulations._visit_measures import chance_of_leaving, less_boredom
from evorec.simulations._visits import Visits, run_visits
from evorec.simulations._word_of_mouth import Tip, WordOfMouth
from evorec.simulations._world import Contender, World
from evorec.text import one_line

_EVENTS = {"user": pl.String, "page": pl.Int32, "item": pl.String, "stars": pl.Int8}
_Batch = tuple[list[NDArray[Any]], dict[Address, str]]  # the visits' columns, and the users' memories afterwards


@dataclass
class Trajectory:
    """One world after its rounds, with each round's figures, events and, as far as they were asked for, edits."""

    snapshot: Snapshot
    figures: list[Values] = field(default_factory=list)
    events: list[pl.DataFrame] = field(default_factory=list)
    edits: list[list[Change]] = field(default_factory=list)
    unanswered: int = 0  # visits
    tips: list[Tip] | None = None


@dataclass(frozen=True)
class Rounds:
    """Visits go through the executor. Reflections stay in this process, like training: they write shared memories."""

    settings: RoundSettings
    users: Numbers
    models: Models
    executor: Executor
    progress: Progress
    word_of_mouth: WordOfMouth | None = None

    async def run(self, world: World, contender: Contender, watched: Container[str] | None = None) -> Trajectory:
        """Goes on from the world's snapshot. Edits are kept of the `watched` users, or with None of every agent."""
        made, name, taught = Trajectory(world.snapshot), contender.text, 0
        own = {name: forked(world.recommenders[name])} if contender.kind == "recommender" else {}
        earlier = (pages for visited in world.snapshot.past.rounds for pages in visited.values())
        shown = _numbers(world.split, earlier)
        exposure = np.zeros((GROUPS + 1, world.split.item_count), np.intp)  # the last row is of earlier runs
        np.add.at(exposure[-1], shown[shown >= 0], 1)
        for left in reversed(range(self.settings.rounds or 0)):
            now, past = replace(world, snapshot=made.snapshot), made.snapshot.past
            audience = Simulator(now, self.models).audience()
            # It is taught all the rounds before this one, so a saved world needs no saved model.
            if own and name in BASELINES and past.clicks:
                own = {name: fit_baseline(name, audience.split)}
            elif callable(update := getattr(own.get(name), "update", None)):
                while taught < len(past.rounds):
                    await resolved(update(_impressions(world.split, past, taught := taught + 1)))
            everyone, reviewed = await self._visits(replace(now, recommenders=own), contender)
            everyone, visits, past = self._after(everyone, past)
            memories, edits = await self._reflections(audience, visits, reviewed, past, watched)
            if mouth := self.word_of_mouth:
                made.tips = [*(made.tips or ()), *(tips := mouth.tips(visits, past))]
                told = replace(audience, memories=memories)
                for (_, user), memory in mouth.heard(told, tips).items():
                    edits += remember(memories, user, told.user(user).memory, memory, "A friend's tip.", watched)
            rows = np.nonzero(seen := visits.shown >= 0)[0]
            np.add.at(exposure, (visits.users[rows] % GROUPS, visits.shown[seen]), 1)
            made.snapshot = replace(made.snapshot, memories=memories, past=past)
            made.figures.append(figures(everyone, self.users, exposure, past, is_last=not left))
            made.events.append(_events(visits).select(pl.lit(len(past.rounds)).alias("round"), pl.all()))
            made.edits.append(edits)
            made.unanswered += len(everyone) - len(visits)
        return made

    async def _visits(self, world: World, contender: Contender) -> tuple[Visits, dict[Address, str]]:
        """In the order of the users' numbers, however the batches come back."""
        coming = self.users[[world.split.user_id(user) not in world.snapshot.past.gone for user in self.users.tolist()]]
        nobody = Visits.begun(
            world.split, coming[:0], coming[:0], np.zeros((0, world.sessions.pool), int), world.sessions
        )
        parts, memories = [nobody], dict[Address, str]()

        def done(_: int, users: Numbers, batch: _Batch) -> None:
            parts.append(Visits(world.split, *batch[0]))
            memories.update(batch[1])
            self.progress.advance(len(users))

        await self.executor.run(world, _visit, [(coming, contender)], done)
        self.progress.advance(len(self.users) - len(coming))
        visits = Visits.joined(parts)
        return visits.where(visits.users.argsort()), memories

    def _after(self, everyone: Visits, past: Past) -> tuple[Visits, Visits, Past]:
        """The visits with boredom taken off their satisfaction, those of them that count, and the past with those."""
        split = everyone.split
        before = _numbers(split, (past.latest_visit(split.user_id(user)) for user in everyone.users.tolist()))
        felt = less_boredom(everyone.satisfaction, split, np.hstack([before, everyone.items]), self.settings)
        visits = (everyone := replace(everyone, satisfaction=felt)).where(~everyone.unanswered)
        draws = keyed_draws(
            stable_hash(past.seed(split.seed), "churn", len(past.rounds)), split.user_keys[visits.users]
        )
        leavers = visits.users[draws < chance_of_leaving(visits.satisfaction, self.settings)]
        visited: dict[str, list[list[tuple[str, int]]]] = {split.user_id(user): [] for user in visits.users.tolist()}
        for user, page, item, stars in _events(visits).iter_rows():
            visited[user] += [[]] if page == len(visited[user]) else []
            visited[user][-1].append((item, stars))
        return everyone, visits, past.then(visited, map(split.user_id, leavers.tolist()))

    async def _reflections(
        self, before: Audience, visits: Visits, reviewed: dict[Address, str], past: Past, watched: Container[str] | None
    ) -> tuple[dict[Address, str], list[Change]]:
        seed, number = past.seed(before.split.seed), len(past.rounds)
        writes, changes = await reflect_on_clicks(
            before.with_memories(reviewed),
            visits.users,
            visits.turn(seed),
            self.settings.reflections,
            f"{seed}/{number - 1}",
            explained=watched is None,
        )
        memories = {**before.memories, **reviewed, **writes}
        for user in before.users(list(past.rounds[-1])):
            after = memories["short_term", user.id]
            changes += remember(memories, user.id, user.memory, after, f"Round {number}.", watched)
        return memories, changes


def remember(
    memories: dict[Address, str], user: str, before: str, after: str, cause: str, watched: Container[str] | None = None
) -> list[Change]:
    """Writes a user's new short-term memory, and adds what is new in it to the long-term one."""
    if before == after:
        return []
    memories["short_term", user] = after
    memories["long_term", user] = appended(memories.get(("long_term", user), ""), before, after)
    is_told = watched is None or user in watched
    return [Change.between(("short_term", user), before, after, user, "", cause)] if is_told else []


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


async def _visit(simulator: Simulator, users: Numbers, contender: Contender) -> _Batch:
    (visits,) = await run_visits(simulator.environment, simulator.recommender(contender, for_pages=True), users, 1)
    return visits.without_words().columns, visits.where(~visits.unanswered).memories()


def _numbers(split: Split, visits: Iterable[Pages]) -> Numbers:
    return from_lists([[split.item_numbers.get(item, -1) for page in pages for item, _ in page] for pages in visits])


def _events(visits: Visits) -> pl.DataFrame:
    data, (row, page, _) = visits.split.dataset, np.nonzero(seen := visits.shown >= 0)
    users = [data.user_ids[user] for user in visits.users[row].tolist()]
    items = [data.item_ids[item] for item in visits.shown[seen].tolist()]
    return pl.DataFrame([users, page, items, visits.stars[seen]], _EVENTS, orient="col")


def _impressions(split: Split, past: Past, number: int) -> list[Impression]:
    return [
        Impression(user, split.catalogue[item], stars, number, place)
        for user, pages in past.rounds[number - 1].items()
        for place, page in enumerate(pages)
        for item, stars in page
        if item in split.catalogue
    ]
