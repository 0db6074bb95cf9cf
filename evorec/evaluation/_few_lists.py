"""How a search sees a measure of all lists: on the same few users for every prompt, however many each has met."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evorec.arrays import Numbers, Values
from evorec.data import best_first
from evorec.evaluation._outcomes import Outcomes
from evorec.evaluation._trial import MeasuredWorld
from evorec.keyed import keyed_draws, stable_hash
from evorec.prompts import Prompt
from evorec.recommenders import Rankings
from evorec.simulations import Contender

PANEL = 4  # users
_MOST_CALIBRATED = 1000


class FewLists:
    """A user's figure is that of their list and the prompt's latest others, scaled to as many users as the test has.

    The scale is a line through four rankers that cost nothing. It matters only for how far a prompt is from a limit.
    """

    def __init__(self, world: MeasuredWorld) -> None:
        self._world, self._measures = world, [each for each in world.measures if each.overall]
        self._latest: dict[Prompt, pl.DataFrame] = {}
        users = world.split.search[: min(len(world.test_users()), _MOST_CALIBRATED)]
        free = _free_rankers(world, users) if self._measures else []
        few = np.array([self._on_panels(each, range(len(users))).mean(axis=0) for each in free])
        many = np.array(
            [[m.overall(each)(np.arange(len(users))) for m in self._measures if m.overall] for each in free]
        )
        self._lines = [_line(*pair) for pair in zip(few.T, many.T, strict=True)]

    def added(self, prompt: Prompt, users: Numbers, scores: pl.DataFrame) -> Sequence[dict[str, float]]:
        """For each of these users' scores, the figures by name; none if it was unanswered."""
        figures: list[dict[str, float]] = [{} for _ in users]
        if not self._measures or not len(rows := np.flatnonzero(scores["ranking"].is_not_null())):
            return figures
        fresh = scores.select("ranking", number=users)[rows]
        lists = pl.concat([self._latest.get(prompt, fresh.clear()), fresh])
        self._latest[prompt] = lists.tail(PANEL - 1)
        if len(lists) >= min(PANEL, len(users)):
            outcomes = self._world.restored(Contender("prompt", prompt), lists["number"].to_numpy(), lists)
            for row, found in zip(rows, self._on_panels(outcomes, range(len(lists))[-len(rows) :]), strict=True):
                figures[row] = {
                    m.name: float(np.polyval(*each))
                    for m, *each in zip(self._measures, self._lines, found, strict=True)
                }
        return figures

    def _on_panels(self, outcomes: Outcomes, rows: range) -> Values:
        count, figures = len(outcomes.k), [each.overall(outcomes) for each in self._measures if each.overall]
        return np.array([[figure((row - np.arange(min(PANEL, count))) % count) for figure in figures] for row in rows])


def _line(few: Values, many: Values) -> tuple[float, float]:
    slope = float(np.cov(few, many)[0, 1] / max(few.var(ddof=1), 1e-12))
    slope = slope if slope > 0.1 else 1.0
    return slope, float(many.mean() - slope * few.mean())


def _free_rankers(world: MeasuredWorld, users: Numbers) -> list[Outcomes]:
    """The most and the least popular first, a shuffle, and one order of the catalogue for everyone."""
    cases, split = world.candidates.cases(users), world.split
    queries, keys = cases.queries, split.item_keys[cases.queries.candidates]
    shuffle = keyed_draws(stable_hash(split.seed, "calibration"), split.user_keys[users, None], keys)
    orders = [best_first(queries.candidates, each) for each in (-queries.popularity, queries.popularity, shuffle, keys)]
    k = queries.sizes.clip(1, world.candidates.top)
    return [Outcomes(cases, Rankings(order, {}, np.zeros(len(users), bool)), k) for order in orders]
