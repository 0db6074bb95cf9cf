"""What the built-in policies share: where the data has responses, their chances are fitted to real ones."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from evorec.agents._policy import MOST_STARS, AgentPolicy, Calibration
from evorec.agents._records import ItemAgent, UserAgent
from evorec.agents._response_curve import ResponseCurve
from evorec.agents._response_statistics import Values
from evorec.agents._track_record import evidence, track_record

_SECOND_THOUGHTS = 0.02  # the chance of a click on the very item that a user remembers disliking


class CalibratedPolicy(AgentPolicy, ABC):
    """The chance of a click weighs the track records in both memories, and the model's own judgement of them."""

    notes_companions = False  # whether items list what they are chosen with; too long for a request to hold

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self.curve = ResponseCurve(**calibration["curve"]) if "curve" in calibration else None

    @abstractmethod
    async def judgements(self, user: UserAgent, items: Sequence[ItemAgent]) -> Values:
        """What the model makes of each item, on any scale: a number for each, or a row of them."""

    async def preview(self, memories: Iterable[str]) -> None:
        """Meets memories that it will soon be shown, in case they are cheaper to read together. It learns nothing."""

    @staticmethod
    def evidence(user: UserAgent, items: Sequence[ItemAgent], judgements: Values, like_rate: float) -> Values:
        records = [track_record(item.memory) for item in items]
        return np.column_stack([evidence(track_record(user.memory), records, like_rate), judgements])

    def _forecast(
        self, curve: ResponseCurve, user: UserAgent, items: Sequence[ItemAgent], judgements: Values
    ) -> tuple[list[float], list[int]]:
        """Each item's chance of a like, and its likeliest stars."""
        weighed, disliked = self.evidence(user, items, judgements, curve.like_rate), track_record(user.memory).disliked
        chances = np.where([item.name in disliked for item in items], _SECOND_THOUGHTS, curve.chances(weighed))
        return chances.tolist(), np.rint(curve.expected_stars(weighed)).clip(1, MOST_STARS).astype(int).tolist()
