"""How a search sees a measure of all lists: on the same few users for every prompt, however many each has met."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evorec.arrays import Numbers
from evorec.data import best_first
from evorec.evaluation._measure import Figure
from evorec.evaluation._outcomes import Outcomes
from evorec.evaluation._trial import MeasuredWorld
from evorec.keyed import keyed_draws, stable_hash
from evorec.prompts import Prompt
from evorec.recommenders import Rankings
from evorec.simulations import Contender

PANEL = 8  # users
_MOST_CALIBRATED = 1000


class FewLists:
    """A prompt's users are taken a panel at a time, and the figure is scaled to as many users as the test has.

    The scale is a line through four rankers that cost nothing. It matters only for how far a prompt is from a limit.
    """

    def __init__(self, world: MeasuredWorld) -> None:
        self._world, self._measures = world, [each for each in world.measures if each.overall]
        self._latest: dict[Prompt, pl.DataFrame] = {}
        users = world.split.search[: min(len(world.test_users()), _MOST_CALIBRATED)]
        free = _free_rankers(world, users) if self._measures else []
        self._lines = [
            _line([overall(each) for each in free], len(users)) for m in self._measures if (overall := m.overall)
        ]

    def added(self, prompt: Prompt, users: Numbers, scores: pl.DataFrame) -> list[dict[str, float]]:
        """For each of these users' scores, the values by name; none if it was unanswered, or no panel is full."""
        found: list[dict[str, float]] = [{} for _ in users]
        answered = np.flatnonzero(scores["ranking"].is_not_null()) if self._measures else np.zeros(0, int)
        for start in range(0, len(answered), PANEL):
            rows = answered[start : start + PANEL]
            fresh = scores.select("ranking", number=users)[rows]
            panel = self._latest[prompt] = pl.concat([self._latest.get(prompt, fresh.clear()), fresh]).tail(PANEL)
            if len(panel) >= min(PANEL, len(self._world.split.search)):
                outcomes = self._world.restored(Contender("prompt", prompt), panel["number"].to_numpy(), panel)
                for measure, line in zip(self._measures, self._lines, strict=True):
                    for row, value in zip(rows, np.polyval(line, measure.values(outcomes))[-len(rows) :], strict=True):
                        found[row][measure.name] = float(value)
        return found


def _line(rankers: Sequence[Figure], users: int) -> tuple[float, float]:
    rows = np.arange(users)
    panels = [rows[start : start + PANEL] for start in range(0, max(1, users - PANEL + 1), PANEL)]
    few, many = np.array([(np.mean([*map(figure, panels)]), figure(rows)) for figure in rankers]).T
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
