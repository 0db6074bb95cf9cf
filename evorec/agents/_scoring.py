"""Policies that give each item a number, and learn in training what that number is worth."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evorec.agents._calibrated import CalibratedPolicy
from evorec.agents._policy import Calibration, best_first, stars_for
from evorec.agents._records import ItemAgent, Response, UserAgent, Visit
from evorec.agents._response_curve import logistic
from evorec.concurrency import gather_map

_LEAST_SEPARATION = 0.1  # in deviations; an agent that learned nothing must still prefer its higher scores


class ScoringPolicy(CalibratedPolicy):
    """With only choices to go by, it accepts what looks more like an item that was taken than like a popular other."""

    @abstractmethod
    async def scores(self, user: UserAgent, items: Sequence[ItemAgent]) -> NDArray[np.float64]:
        """How likely each item is to be the user's next choice, on any scale."""

    async def judgements(self, user: UserAgent, items: Sequence[ItemAgent]) -> NDArray[np.float64]:
        return await self.scores(user, items)

    async def appeal(self, user: UserAgent, items: Sequence[ItemAgent]) -> list[float]:
        if self.curve:
            return self._forecast(self.curve, user, items, await self.judgements(user, items))[0]
        margins = await self.scores(user, items) - self._calibration.get("threshold", 0.0)
        chances: list[float] = logistic(margins * self._calibration.get("slope", 1.0)).tolist()
        return chances

    async def rank(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> list[int]:
        return best_first((await self.scores(user, candidates)).tolist(), candidates)

    async def browse(self, user: UserAgent, page: Sequence[ItemAgent], visit: Visit) -> Response:
        if self.curve:
            forecast = self._forecast(self.curve, user, page, await self.judgements(user, page))
            return self._drawn_response(user, page, visit, *forecast)
        appeal = await self.appeal(user, page)
        ratings = {place: stars_for(chance) for place, chance in enumerate(appeal) if chance > 0.5}
        return self._response(user, page, visit, ratings, appeal)

    async def calibrate(self, trials: Sequence[tuple[UserAgent, ItemAgent, ItemAgent]]) -> Calibration:
        """A linear discriminant, at even odds, from (user, item taken, item passed) before reflection."""
        if len(trials) < 2:
            return {}
        scores = np.array(await gather_map(lambda trial: self.scores(trial[0], trial[1:]), trials))
        taken, passed = scores.mean(axis=0)
        spread = max(float(np.sqrt(scores.var(axis=0).mean())), 1e-6)
        slope = max(float(taken - passed), _LEAST_SEPARATION * spread) / spread**2
        return {"threshold": float(taken + passed) / 2, "slope": slope}
