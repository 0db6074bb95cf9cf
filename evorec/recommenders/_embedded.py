"""The embedded recommender: a prompt's criteria, measured with the sentence encoder."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evorec._keyed import keyed_uniform
from evorec._text import words
from evorec.data._cards import Show, name, popularity_tier
from evorec.data._records import Item, Query
from evorec.models._encoder import Encoder, unit
from evorec.recommenders._instructions import load_reader

Scores = NDArray[np.float64]

# With no instruction it is half guessing, so that asking for a good fit has something to improve.
_UNPROMPTED = {"fit": 0.3, "whim": 0.3}
_RECENCY_DECAY = 0.7
_VARIETY_SCALE = 3.0  # brings overlap, which runs from 0 to 1, to the scale of the other criteria
_YEAR = re.compile(r"\((1[89]\d\d|20\d\d)\)")


@dataclass(frozen=True)
class _View:
    """What can be told of one set of candidates, whatever the prompt."""

    criteria: dict[str, Scores]  # each with mean 0 and deviation 1 over the candidates
    overlap: Scores  # entry (a, b): how much of b repeats a


class EmbeddedRecommender:
    """It sees what a chat model would be shown and no more: with `titles`, no category or popularity."""

    def __init__(self, prompt: str, encoder: Encoder, show: Show, history_length: int) -> None:
        self._encoder = encoder
        self._show = show
        self._history_length = history_length
        self._reading = load_reader(encoder).read(prompt)
        self._weights = dict(_UNPROMPTED)
        for criterion, weight in self._reading.weights.items():
            self._weights[criterion] = self._weights.get(criterion, 0.0) + weight
        self._topics = [({*map(_stem, words(clause))}, weight) for clause, weight in self._reading.topics]

    async def rank(self, query: Query) -> list[int]:
        # In a fixed order, so that not even rounding depends on the order given.
        places = sorted(range(len(query.candidates)), key=lambda place: query.candidates[place].id)
        candidates = tuple(query.candidates[place] for place in places)
        history = (*query.history[max(0, len(query.history) - self._history_length) :], *query.clicks)
        await self._encoder.ready(name(item, self._show) for item in (*candidates, *history))
        view = _view(self._encoder, self._show, history, candidates)
        scores = sum(
            (weight * view.criteria[key] for key, weight in self._weights.items() if key in view.criteria),
            self._topic_scores(candidates),
        )
        variety = _VARIETY_SCALE * self._weights.get("variety", 0.0)
        order = (
            _with_variety(scores, view.overlap, variety, query.top) if variety else np.argsort(-scores, kind="stable")
        )
        return [places[index] for index in order]

    def _topic_scores(self, candidates: Sequence[Item]) -> Scores:
        scores = np.zeros(len(candidates))
        if self._show == "cards" and self._topics:
            named = {
                category: sum(weight for clause, weight in self._topics if stems <= clause)
                for category in {category for item in candidates for category in item.categories}
                if (stems := _category_stems(category))
            }
            if any(named.values()):
                scores += [2 * sum(named.get(label, 0) for label in item.categories) for item in candidates]
        return scores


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


@functools.lru_cache(maxsize=1024)
def _view(encoder: Encoder, show: Show, history: tuple[Item, ...], candidates: tuple[Item, ...]) -> _View:
    vectors = encoder.encode([name(item, show) for item in (*candidates, *history)])
    # Centred, because what all the candidates share tells none of them apart.
    vectors = unit(vectors - vectors[: len(candidates)].mean(axis=0))
    offered, chosen = vectors[: len(candidates)], vectors[len(candidates) :]
    last = history[-1].title if history else ""
    years = np.array([_year(item.title) for item in candidates])
    criteria = {"whim": np.array([keyed_uniform(last, item.title) for item in candidates])}
    if not np.isnan(years).all():
        criteria["newness"] = np.nan_to_num(years, nan=float(np.nanmean(years)))
    if history:
        similarity = offered @ chosen.T
        criteria["fit"] = similarity.mean(axis=1)
        criteria["recency"] = similarity @ _RECENCY_DECAY ** np.arange(len(history))[::-1]
        criteria["closeness"] = similarity.max(axis=1)
    overlap = (offered @ offered.T).clip(min=0).astype(float)
    if show == "cards":
        tiers = np.log1p([popularity_tier(item) for item in candidates])
        head = np.array([item.head for item in candidates])
        criteria["popularity"] = tiers + head
        criteria["moderation"] = np.where(head, tiers.mean(), tiers)
        criteria["purity"] = -np.sqrt([len(item.categories) for item in candidates])
        if any(item.categories for item in candidates):
            overlap = _category_overlap(candidates)
    table = np.array(list(criteria.values()), dtype=float)
    table = (table - table.mean(axis=1, keepdims=True)) / np.maximum(table.std(axis=1, keepdims=True), 1e-6)
    return _View(dict(zip(criteria, table, strict=True)), overlap)


def _category_overlap(items: Sequence[Item]) -> Scores:
    columns: dict[str, int] = {}
    cells = [
        (row, columns.setdefault(label, len(columns))) for row, item in enumerate(items) for label in item.categories
    ]
    member = np.zeros((len(items), len(columns)))
    member[tuple(zip(*cells, strict=True))] = 1
    overlap: Scores = member @ member.T / np.maximum(member.sum(axis=1), 1)
    return overlap


@functools.lru_cache(maxsize=100_000)
def _year(title: str) -> float:
    found = _YEAR.search(title)
    return float(found[1]) if found else math.nan


@functools.lru_cache(maxsize=100_000)
def _category_stems(category: str) -> frozenset[str]:
    return frozenset(map(_stem, words(category)))


def _stem(word: str) -> str:
    return re.sub(r"(ies|y|s)$", "", word)
