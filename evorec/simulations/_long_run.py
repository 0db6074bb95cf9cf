"""What is measured round by round, and its intervals over repeated worlds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from evorec.data import Split
from evorec.memory import Pages, Past
from evorec.metrics import Estimate, entropy, gini, homogenisation, mean_estimate, wilson_estimate
from evorec.settings import RoundSettings, SessionSettings
from evorec.simulations._loyalty import chance_of_leaving, satisfaction
from evorec.simulations._objective import Objective
from evorec.simulations._records import Outcome, Session

Figures = dict[str, float | None]

_MOST_COMPARED = 1000  # users, since pairs grow with the square
_SO_FAR = ("retention", "homogenisation", "gini", "coverage")  # the last round's sums up the run


class Round(BaseModel):
    """One round, counted from 1. A measure is null where nobody came, or the data has no categories.

    `clicks` is for each user of the whole audience, and `retention` is the share of them who came. `click_rate`,
    `satisfaction`, `tail_exposure` and `genre_entropy` (of a page) are of those who came. `homogenisation`, `gini`
    and `coverage` count all rounds so far.
    """

    round: int
    clicks: Estimate | None = None
    click_rate: Estimate | None = None
    satisfaction: Estimate | None = None
    retention: Estimate | None = None
    genre_entropy: Estimate | None = None
    homogenisation: Estimate | None = None
    gini: Estimate | None = None
    coverage: Estimate | None = None
    tail_exposure: Estimate | None = None


ROUND_MEASURES = tuple(name for name in Round.model_fields if name != "round")


class Census:
    """Takes the figures of one world's rounds, in order. Which items are the long tail is as the log says."""

    def __init__(self, split: Split, audience: Sequence[str], past: Past) -> None:
        self._split = split
        self._audience = audience
        self._exposure = np.zeros(split.item_count, np.intp)
        for visited in past.rounds:
            self._count(visited.values())

    def take(self, sessions: Mapping[str, Session], satisfied: Iterable[float], past: Past) -> Figures:
        """`past` ends with the round of these sessions."""
        self._count(past.rounds[-1].values())
        split, size = self._split, len(self._audience)
        shown = [split.item_numbers[item.id] for session in sessions.values() for item in session.shown]
        clicks = sum(len(session.clicks) for session in sessions.values())
        varied = [_genre_entropy([each]) for each in sessions.values() if each.pages and split.dataset.has_categories]
        return {
            "clicks": clicks / size,
            "click_rate": clicks / len(shown) if shown else None,
            "satisfaction": fmean(satisfied) if sessions else None,
            "retention": len(sessions) / size,
            "genre_entropy": fmean(varied) if varied else None,
            "homogenisation": homogenisation([past.clicks.get(user, ()) for user in self._audience[:_MOST_COMPARED]]),
            "gini": gini(np.ones_like(self._exposure), self._exposure),
            "coverage": np.count_nonzero(self._exposure) / split.item_count,
            "tail_exposure": 1 - float(split.head[shown].mean()) if shown else None,
        }

    def _count(self, visits: Iterable[Pages]) -> None:
        numbers = self._split.item_numbers
        shown = [numbers[item] for pages in visits for page in pages for item, _ in page if item in numbers]
        np.add.at(self._exposure, shown, 1)


class Curves:
    """Figures by world and round. Users who share a world sway one another, so a world is one observation."""

    def __init__(
        self, worlds: Sequence[Sequence[Figures]], split: Split, sessions: SessionSettings, users: int
    ) -> None:
        self._worlds = worlds
        self._users = users
        self._most = {"clicks": sessions.pages * sessions.page_size, "genre_entropy": _most_entropy(split)}

    def by_round(self, first: int) -> list[Round]:
        rounds = zip(*self._worlds, strict=True)
        return [Round(round=number, **self._estimates(worlds)) for number, worlds in enumerate(rounds, first)]

    def overall(self) -> dict[str, Estimate]:
        return self._estimates(self._overall())

    def less(self, other: "Curves") -> dict[str, Estimate]:
        """Paired by world."""
        differences: list[Figures] = [
            {name: value - theirs[name] for name, value in ours.items() if name in theirs}
            for ours, theirs in zip(self._overall(), other._overall(), strict=True)
        ]
        return self._estimates(differences, signed=True)

    def _overall(self) -> list[dict[str, float]]:
        def of(rounds: Sequence[Figures]) -> dict[str, float]:
            known = {name: _known(rounds, name) for name in ROUND_MEASURES}
            return {name: values[-1] if name in _SO_FAR else fmean(values) for name, values in known.items() if values}

        return [of(rounds) for rounds in self._worlds]

    def _estimates(self, worlds: Sequence[Mapping[str, float | None]], *, signed: bool = False) -> dict[str, Estimate]:
        estimates = {}
        for name in ROUND_MEASURES:
            if values := _known(worlds, name):
                most = self._most.get(name, 1)
                estimates[name] = self._estimate(values, -most if signed else 0, most)
        return estimates

    def _estimate(self, values: Sequence[float], least: float, most: float) -> Estimate:
        """Worlds that tie do not prove that luck plays no part, so each user in each then counts as a coin."""
        if len(values) == 1 or max(values) > min(values):
            return mean_estimate(values, (least, most))
        coins, mean = self._users * len(values), values[0]
        share = wilson_estimate(abs(mean) / most, coins)
        half = most * max(share.high - share.mean, share.mean - share.low)
        return Estimate(mean=mean, low=max(least, mean - half), high=min(most, mean + half))


def long_run_objectives(split: Split, settings: RoundSettings) -> dict[str, Objective]:
    """The measures that one user's own visits decide, so that a search can afford them."""

    def retention(outcome: Outcome) -> float:
        before = [[], *(session.shown for session in outcome.sessions)]
        felt = (
            satisfaction(session, shown, settings) for session, shown in zip(outcome.sessions, before, strict=False)
        )
        return math.prod(1 - chance_of_leaving(each, settings) for each in felt)

    objectives = [
        Objective("retention", retention, True, (0, 1), "fit the user's taste without sameness", needs="sessions"),
        Objective(
            "genre_entropy",
            lambda outcome: _genre_entropy(outcome.sessions),
            True,
            (0, _most_entropy(split)),
            "mix many categories",
            needs="sessions",
        ),
    ]
    return {each.name: each for each in objectives}


def _genre_entropy(sessions: Iterable[Session]) -> float:
    """Page by page, or a longer visit would seem a more varied one."""
    pages = [page.items for session in sessions for page in session.pages]
    return fmean(entropy(label for item in page for label in item.categories) for page in pages) if pages else 0.0


def _most_entropy(split: Split) -> float:
    return math.log(1 + max(1, len({label for labels in split.dataset.categories for label in labels})))


def _known(figures: Iterable[Mapping[str, float | None]], name: str) -> list[float]:
    return [value for each in figures if (value := each.get(name)) is not None]
