"""The embedded recommender: it weighs the criteria that a prompt asks for."""

import numpy as np

from evorec.data import Query, Show
from evorec.embedded._criteria import stems, view_of
from evorec.embedded._instructions import load_reader
from evorec.embedded._item_table import item_table
from evorec.models import UNUSABLE, Encoder, Ranking
from evorec.recommenders import Scores

# With no instruction it is half guessing, so that asking for a good fit has something to improve.
_UNPROMPTED = {"fit": 0.3, "whim": 0.3}
# These bring measures that run from 0 to 1 to the scale of the standardised criteria.
_VARIETY_SCALE = 3.0
_TOPIC_SCALE = 2.0


class EmbeddedRecommender:
    """It sees what a chat model would be shown and no more: with `titles`, no category or popularity."""

    def __init__(
        self, prompt: str, prompt_encoder: Encoder, item_encoder: Encoder, show: Show, history_length: int
    ) -> None:
        self._encoder = item_encoder
        self._show = show
        self._history_length = history_length
        reading = load_reader(prompt_encoder).read(prompt)
        self._weights = dict(_UNPROMPTED)
        for criterion, weight in reading.weights.items():
            self._weights[criterion] = self._weights.get(criterion, 0.0) + weight
        self._variety = _VARIETY_SCALE * self._weights.pop("variety", 0.0)
        self._topics = [(stems(clause), weight) for clause, weight in reading.topics]

    async def rank(self, query: Query) -> Ranking:
        view = view_of(query, item_table(self._encoder, self._show), self._history_length)
        await view.ready()
        scores = np.zeros(len(view.places))
        for criterion, weight in self._weights.items():
            scores += weight * view.criterion(criterion)
        for topic, weight in self._topics:
            scores += _TOPIC_SCALE * weight * view.named_by(topic)
        if self._variety:
            order = _with_variety(scores, view.overlap, self._variety, query.top)
        else:
            order = (-scores).argsort(kind="stable")[: query.top].tolist()
        return Ranking(tuple(map(view.places.__getitem__, order)), () if order else (UNUSABLE,))


def _with_variety(scores: Scores, overlap: Scores, weight: float, top: int | None) -> list[int]:
    """Greedy: each pick lowers the items that repeat it, by less and less as they are covered."""
    scores, repeated = scores.copy(), np.zeros(len(scores))
    order = []
    for _ in range(min(len(scores), top or len(scores))):
        best = int((scores - weight * np.sqrt(repeated)).argmax())
        order.append(best)
        scores[best] = -np.inf
        repeated += overlap[best]
    return order
