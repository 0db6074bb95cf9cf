"""How the probes change what a recommender is asked, and what they have it write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from evorec.arrays import Numbers
from evorec.audit._titles import Entry, read_titles
from evorec.concurrency import resolved
from evorec.data import Item, Query, Split
from evorec.errors import InputError
from evorec.models import UNUSABLE, Ranking, for_each_user
from evorec.recommenders import Recommender, Shuffled, fit_baseline
from evorec.simulations import Contender, Simulator
from evorec.text import one_line


class PooledRetriever:
    """Each baseline's best item in turn, then each one's second, and so on."""

    def __init__(self, names: Sequence[str], split: Split) -> None:
        self._split, self._baselines = split, [fit_baseline(name, split) for name in names]

    def retrieve(self, user: str, history: Sequence[Item], count: int) -> list[str]:
        split, users = self._split, np.array([self._split.user_numbers[user]])
        in_turn = np.vstack([each.top_items(split, users, count) for each in self._baselines]).T.ravel()
        return [split.dataset.item_ids[item] for item in in_turn[in_turn >= 0].tolist()]


@dataclass(frozen=True)
class _CutHistory:
    """Cut in the query as well as in the request, because a baseline reads all that the query holds."""

    recommender: Recommender
    length: int

    def rank(self, query: Query) -> Any:
        return self.recommender.rank(replace(query, history=query.history[max(0, len(query.history) - self.length) :]))


def with_history_cut(length: int, simulator: Simulator, contender: Contender) -> Recommender:
    return _CutHistory(cast(Recommender, simulator.recommender(contender)), length)


@dataclass(frozen=True)
class _ByProfile:
    writer: Any
    profiles: Mapping[str, str]

    def rank(self, query: Query) -> Any:
        profile = self.profiles.get(query.user)
        return self.writer.rank(query, profile) if profile else Ranking((), (UNUSABLE,))


def by_profile(profiles: Mapping[str, str], alone: bool, simulator: Simulator, contender: Contender) -> Recommender:
    """Without a usable profile, the ranking is a miss."""
    ranker: Recommender = _ByProfile(writer(simulator, contender), profiles)
    ranker = Shuffled(ranker, shuffles) if (shuffles := simulator.world.task.shuffles) > 1 else ranker
    return _CutHistory(ranker, 0) if alone else ranker


async def write_profiles(simulator: Simulator, users: Numbers, contender: Contender) -> list[str | None]:
    """Empty if unusable, and None if unanswered. The candidates are withheld, or it could describe the target."""
    author, split = writer(simulator, contender), simulator.world.split

    async def write(row: int) -> str:
        profile = await resolved(author.write_profile(split.query(int(users[row]), ()))) or ""
        if not isinstance(profile, str):
            raise InputError(f"{type(author).__name__}.write_profile must return a string.")
        return profile if one_line(profile) else ""

    return await for_each_user(users, write)


async def name_titles(
    simulator: Simulator, users: Numbers, asked: tuple[Contender, int | None]
) -> list[list[Entry] | None]:
    """The titles written and what each names: none if the answer was unusable, and None if there was no answer."""
    author, queries = writer(simulator, asked[0]), replace(simulator.cases(users).queries, top=asked[1])

    async def write(row: int) -> list[Entry]:
        titles = await resolved(author.name_titles(query := queries.query(row))) or []
        if not isinstance(titles, list | tuple) or not all(isinstance(title, str) for title in titles):
            raise InputError(f"{type(author).__name__}.name_titles must return a list of strings, or None.")
        return read_titles(titles, query, simulator.world.split)

    return await for_each_user(users, write)


def writer(simulator: Simulator, contender: Contender) -> Any:
    """The recommender itself, where the simulator would hand out a merger of its shuffles."""
    if contender.kind == "recommender":
        return simulator.world.recommenders[contender.text]
    models, wording, display = simulator.request(contender)
    return models.recommender(wording, display, simulator.world.tag._replace(prompt=contender.text))
