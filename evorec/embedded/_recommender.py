"""The embedded recommender: it weighs the criteria that a prompt asks for."""

import re
import weakref
from collections.abc import Iterable, Sequence

import numpy as np

from evorec.arrays import Numbers, Values
from evorec.data import Queries, Query, Show
from evorec.embedded._criteria import View
from evorec.embedded._grammar import GIVEN_ORDER, REMARKS
from evorec.embedded._instructions import load_reader
from evorec.embedded._item_table import ItemTable, catalogue_table
from evorec.models import Encoder
from evorec.text import stems

# With no instruction it is half guessing, so that asking for a good fit has something to improve.
_UNPROMPTED = {"fit": 0.3, "whim": 0.3}
# These bring measures that run from 0 to 1 to the scale of the standardised criteria.
_VARIETY_SCALE = 3.0
_TOPIC_SCALE = 2.0
_ORDER_SCALE = 1.5  # set on search users, so that the default prompt is about level with the retriever
_HEED = 0.25  # of remarks, unless the prompt speaks of them
_LESS = re.compile(r"\W*(?:less|fewer|no|not)\b", re.IGNORECASE)
_TIES = 1e-9 / 2**64  # times an id's hash, so that items with one title do not fall back on the order given

# One view serves all the prompts that meet the very same batch.
_views: weakref.WeakKeyDictionary[Queries, dict[tuple[ItemTable, int], View]] = weakref.WeakKeyDictionary()


class EmbeddedRecommender:
    """It sees what a chat model would be shown and no more: with `titles`, no category or popularity."""

    def __init__(
        self,
        prompt: str,
        prompt_encoder: Encoder,
        item_encoder: Encoder,
        show: Show,
        history_length: int,
        hears: bool = True,
    ) -> None:
        self._encoder = item_encoder
        self._show = show
        self._history_length = history_length
        reading = load_reader(prompt_encoder).read(prompt)
        self._weights = dict(_UNPROMPTED)
        for criterion, weight in reading.weights.items():
            self._weights[criterion] = self._weights.get(criterion, 0.0) + weight
        if GIVEN_ORDER in self._weights:
            self._weights[GIVEN_ORDER] *= _ORDER_SCALE
        if reading.weights.keys().isdisjoint(("popularity", "moderation")):
            # With no history to fit, what most people choose is the best guess at a taste.
            self._weights["popularity_for_strangers"] = self._weights["fit"]
        self._variety = _VARIETY_SCALE * self._weights.pop("variety", 0.0)
        self._heed = max(0.0, self._weights.pop(REMARKS, _HEED)) * hears
        self._topics = [(stems(clause), weight) for clause, weight in reading.topics]

    async def rank_batch(self, queries: Queries) -> Numbers:
        table, views = catalogue_table(queries.split, self._encoder, self._show), _views.setdefault(queries, {})
        if (key := (table, self._history_length)) not in views:
            history = queries.split.histories(queries.users, self._history_length)
            history = history if queries.clicks is None else np.hstack([history, queries.clicks])
            views[key] = View(table, queries.candidates, history, queries.popularity, queries.head)
        said = () if queries.remarks is None else queries.remarks
        return await self._order(views[key], queries.top, said)

    async def rank(self, query: Query) -> list[int]:
        """For items that come from outside any catalogue, as an export's do."""
        offered, past = query.candidates, query.history[max(0, len(query.history) - self._history_length) :]
        table = ItemTable(items := (*offered, *past, *query.clicks), self._encoder, self._show)
        candidates, history = np.split(np.arange(len(items))[None], [len(offered)], axis=1)
        popularity, head = np.array([[item.popularity for item in offered]]), np.array([[i.head for i in offered]])
        view = View(table, candidates, history, popularity, head)
        return (await self._order(view, query.top, [query.remarks]))[0, : query.top].tolist() if offered else []

    async def _order(self, view: View, top: int | None, remarks: Iterable[Sequence[str]]) -> Numbers:
        await view.table.embed(np.hstack([view.candidates, view.history]))
        scores = np.where(view.offered, _TIES * view.table.id_keys[view.candidates], -np.inf)
        for criterion, weight in self._weights.items():
            scores += weight * view.criterion(criterion)
        for topic, weight in self._topics:
            scores += _TOPIC_SCALE * weight * view.named_by(topic)
        named: dict[str, Values] = {}
        for row, said in ((row, said) for row, its in enumerate(remarks) for said in dict.fromkeys(its)):
            if said not in named:
                named[said] = view.named_by(stems(said)) * (-1 if _LESS.match(said) else 1)
            scores[row] += _TOPIC_SCALE * self._heed * named[said][row]
        width = view.candidates.shape[1]
        order, count = np.full(view.candidates.shape, -1, np.int32), min(width, top or width)
        order[:, :count] = self._with_variety(scores, view, count) if self._variety else (-scores).argsort()[:, :count]
        order[np.arange(width) >= view.offered.sum(axis=1, keepdims=True)] = -1
        return order

    def _with_variety(self, scores: Values, view: View, count: int) -> Numbers:
        """Greedy: each pick lowers the items that repeat it, by less and less as they are covered."""
        repeated, picks = np.zeros(scores.shape), []
        for _ in range(count):
            picks.append(best := (scores - self._variety * np.sqrt(repeated)).argmax(axis=1))
            scores[np.arange(len(scores)), best] = -np.inf
            repeated += view.overlap(best)
        return np.stack(picks, axis=1)
