"""Choosing, ranking and browsing for models that give each item a number."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evorec._concurrent import gather_map
from evorec._keyed import keyed_uniform, stable_hash
from evorec.agents._mind import Calibration, Choice, Farewell, Persona, Response, Visit
from evorec.agents._notes import LIKES, item_name, with_notes
from evorec.models._answers import Ranking

# The chance of leaving after a page. These are assumptions: logs of choices do not record leaving.
_LEAVES_PLEASED = 0.1
_LEAVES_BORED = 0.6


class ScoringMind(ABC):
    """An item is accepted where it looks more like one that the user took than like a popular other."""

    def __init__(self, calibration: Calibration, seed: int) -> None:
        self._calibration = calibration
        self._seed = seed

    @abstractmethod
    async def scores(self, user: Persona, items: Sequence[str]) -> NDArray[np.float64]: ...

    def why(self, user: Persona, item: str) -> str:
        return f"{item_name(item)} suits me best."

    async def choose(self, user: Persona, options: tuple[str, str], occasion: str) -> Choice:
        picked = (await self.rank(user, options)).order[0]
        return Choice(picked, self.why(user, options[picked]))

    async def rank(self, user: Persona, candidates: Sequence[str]) -> Ranking:
        scores = (await self.scores(user, candidates)).tolist()
        order = sorted(range(len(scores)), key=lambda at: (-scores[at], stable_hash(item_name(candidates[at]))))
        return Ranking(tuple(order))

    async def browse(self, user: Persona, page: Sequence[str], visit: Visit) -> Response:
        margins = await self.scores(user, page) - self._calibration.get("threshold", 0.0)
        appeal = (0.5 + 0.5 * np.tanh(0.5 * margins * self._calibration.get("slope", 1.0))).tolist()
        ratings = {place: min(5, int(6 * chance)) for place, chance in enumerate(appeal) if chance > 0.5}
        if ratings:
            reason = self.why(user, page[int(margins.argmax())])
        else:
            reason = f"Nothing here is for me, least of all {item_name(page[int(margins.argmin())])}."
        draw = keyed_uniform(self._seed, "patience", user.id, visit.number, visit.pages)
        return Response(ratings, tuple(appeal), reason, draw < (_LEAVES_PLEASED if ratings else _LEAVES_BORED))

    async def take_leave(self, user: Persona, visit: Visit) -> Farewell:
        """Satisfaction is the share of all possible stars that the items shown earned."""
        stars = sum(rating for _, rating in visit.liked)
        liked = [item_name(item) for item, _ in reversed(visit.liked)]
        return Farewell(stars / (5 * visit.shown), with_notes(user.memory, {LIKES: liked}))

    async def calibrate(self, trials: Sequence[tuple[Persona, str, str]]) -> Calibration:
        """A linear discriminant between the two kinds of item, at even odds."""
        if len(trials) < 2:
            return self._calibration
        scores = np.array(await gather_map(lambda trial: self.scores(trial[0], trial[1:]), trials))
        taken, passed = scores.mean(axis=0)
        spread = max(float(np.sqrt(scores.var(axis=0).mean())), 1e-6)
        # An agent that learned nothing must still prefer its higher scores.
        slope = max(float(taken - passed), 0.1 * spread) / spread**2
        return {**self._calibration, "threshold": float(taken + passed) / 2, "slope": slope}
