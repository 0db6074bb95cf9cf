"""Policies that give each item a number, and learn in training what that number is worth."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from evorec.agents._policy import AgentPolicy, Calibration, best_first, stars_for
from evorec.agents._records import ItemAgent, Response, UserAgent, Visit
from evorec.concurrency import gather_map

_LEAST_SEPARATION = 0.1  # in deviations; an agent that learned nothing must still prefer its higher scores


class ScoringPolicy(AgentPolicy, ABC):
    """An item is accepted where it looks more like one that the user took than like a popular other."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration

    @abstractmethod
    async def scores(self, user: UserAgent, items: Sequence[ItemAgent]) -> NDArray[np.float64]: ...

    async def preview(self, memories: Iterable[str]) -> None:
        """Meets memories that it will soon be shown, in case they are cheaper to read together. It learns nothing."""

    async def appeal(self, user: UserAgent, items: Sequence[ItemAgent]) -> list[float]:
        margins = await self.scores(user, items) - self._calibration.get("threshold", 0.0)
        chances: list[float] = (0.5 + 0.5 * np.tanh(0.5 * margins * self._calibration.get("slope", 1.0))).tolist()
        return chances

    async def rank(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> list[int]:
        return best_first((await self.scores(user, candidates)).tolist(), candidates)

    async def browse(self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit) -> Response:
        appeal = await self.appeal(user, page)
        ratings = {place: stars_for(chance) for place, chance in enumerate(appeal) if chance > 0.5}
        return self._response(user, page, visit, ratings, appeal)

    async def calibrate(self, trials: Sequence[tuple[UserAgent, ItemAgent, ItemAgent]]) -> Calibration:
        """A linear discriminant, at even odds, from (user, item taken, item passed) before reflection."""
        if len(trials) < 2:
            return self._calibration
        scores = np.array(await gather_map(lambda trial: self.scores(trial[0], trial[1:]), trials))
        taken, passed = scores.mean(axis=0)
        spread = max(float(np.sqrt(scores.var(axis=0).mean())), 1e-6)
        slope = max(float(taken - passed), _LEAST_SEPARATION * spread) / spread**2
        return {**self._calibration, "threshold": float(taken + passed) / 2, "slope": slope}
