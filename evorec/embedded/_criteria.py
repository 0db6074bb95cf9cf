"""What the embedded recommender can tell of a query's candidates, whatever the prompt."""

import functools
import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evorec.data import Item, Query, popularity_tier
from evorec.embedded._item_table import ItemTable
from evorec.keyed import keyed_uniforms
from evorec.metrics import jaccard
from evorec.models import Vectors, unit
from evorec.text import words

Scores = NDArray[np.float64]

_RECENCY_DECAY = 0.7
_ERA_YEARS = 5
_LEAST_SQUARE = 1e-6  # of a length; less is rounding
_NOT_READY = np.zeros(0, np.intp)
_CACHED_VIEWS = 1024
_YEAR = re.compile(r"\((1[89]\d\d|20\d\d)\)")


class View:
    """Each measure is worked out when a prompt first asks for it. `places` maps its order to the query's."""

    def __init__(self, query: Query, table: ItemTable, history_length: int) -> None:
        # In a fixed order, so that not even rounding depends on the order given.
        ids = [item.id for item in query.candidates]
        self.places = sorted(range(len(ids)), key=ids.__getitem__)
        self._items = list(map(query.candidates.__getitem__, self.places))
        self._history = [*query.history[max(0, len(query.history) - history_length) :], *query.clicks]
        self._table = table
        self._rows = _NOT_READY
        self._cards = table.show == "cards"
        self._criteria: dict[str, Scores] = {}

    async def ready(self) -> None:
        if self._rows is _NOT_READY:
            self._rows = await self._table.rows(self._items + self._history)

    def criterion(self, criterion: str) -> Scores:
        """With mean 0 and deviation 1 over the candidates; all 0 where it cannot be told."""
        if criterion not in self._criteria:
            values = np.zeros(len(self._items)) + self._measure(criterion)
            values -= values.sum() / len(values)
            self._criteria[criterion] = values / max(math.sqrt(values @ values / len(values)), 1e-6)
        return self._criteria[criterion]

    def named_by(self, topic: frozenset[str]) -> Scores:
        """1 for each candidate with a category that the topic's words name."""
        labels, member = self._categories
        named: Scores = member @ np.array([bool(label) and label <= topic for label in labels], dtype=float)
        return named.clip(max=1)

    @functools.cached_property
    def overlap(self) -> Scores:
        """Entry (a, b) is how much of b repeats a: in categories, or failing those in meaning."""
        labels, member = self._categories
        if labels:
            shared: Scores = member @ member.T / np.maximum(member.sum(axis=1), 1)
            return shared
        offered = self._vectors()[: len(self._items)]
        return (offered @ offered.T).clip(min=0).astype(float)

    def _measure(self, criterion: str) -> Scores | list[float] | float:
        items, history = self._items, self._history
        match criterion:
            case "whim":
                return keyed_uniforms(history[-1].title if history else "", [item.title for item in items])
            case "fit" if history:
                return self._likeness(1 / len(history))
            case "recency" if history:
                return self._likeness(_RECENCY_DECAY ** np.arange(len(history), dtype=np.float32)[::-1])
            case "closeness" if history:
                vectors = self._vectors()
                return list((vectors[: len(items)] @ vectors[len(items) :].T).max(axis=1))
            case "shared_categories" if history and self._cards:
                return _shared_categories(items, history)
            case "shared_words":
                return _shared_words(items, history)
            case "shared_era":
                return _shared_era(items, history)
            case "newness":
                years = [_year(item) for item in items]
                typical = sum(years) / max(1, sum(map(bool, years)))
                return [year or typical for year in years]
            case "popularity" if self._cards:
                return [math.log1p(popularity_tier(item)) + item.head for item in items]
            case "moderation" if self._cards:
                tiers = np.log1p([popularity_tier(item) for item in items])
                return np.where([item.head for item in items], tiers.mean(), tiers)
            case "purity" if self._cards:
                return [-math.sqrt(len(item.categories)) for item in items]
        return 0.0

    def _likeness(self, weights: Vectors | float) -> Scores:
        """Each candidate's cosines with the history, weighted and summed, among the centred vectors of `_vectors`.

        They are never formed: for unit vectors, a few products with the centre give the same at a fifth of the cost.
        """
        vectors, count = self._table.vectors.take(self._rows, axis=0), len(self._items)
        centre = np.full(count, 1 / count, np.float32) @ vectors[:count]
        lengths = np.sqrt(np.maximum(float(1 + centre @ centre) - 2 * (vectors @ centre), _LEAST_SQUARE))
        shares = weights / lengths[count:]
        past = shares @ vectors[count:] - shares.sum() * centre
        likeness: Scores = (vectors[:count] @ past - centre @ past) / lengths[:count]
        return likeness

    @functools.cached_property
    def _categories(self) -> tuple[list[frozenset[str]], Scores]:
        """The words of each category shown, and which candidates have it."""
        labels = sorted({label for item in self._items for label in item.categories}) if self._cards else []
        columns = {label: column for column, label in enumerate(labels)}
        member = np.zeros((len(self._items), len(labels)))
        for row, item in enumerate(self._items if labels else ()):
            member[row, [columns[label] for label in item.categories]] = 1
        return [stems(label) for label in labels], member

    def _vectors(self) -> Vectors:
        """Centred, because what all the candidates share tells none of them apart."""
        vectors = self._table.vectors.take(self._rows, axis=0)
        return unit(vectors - vectors[: len(self._items)].mean(axis=0))


def _shared_categories(items: Sequence[Item], history: Sequence[Item]) -> list[float]:
    """The Jaccard index of each item's categories with a past item's, summed over the history."""
    chosen = [set(past.categories) for past in history if past.categories]
    offered = (set(item.categories) for item in items)
    return [sum(jaccard(ours, theirs) for theirs in chosen) for ours in offered]


def _shared_words(items: Sequence[Item], history: Sequence[Item]) -> list[float]:
    """Words of each title that the history's titles have too. One that many candidates have counts for little."""
    chosen = {stem for past in history for stem in stems(past.title)}
    offered = [stems(item.title) for item in items]
    holders = Counter(stem for title in offered for stem in title)
    # fsum, because the order of a set differs between processes.
    return [math.fsum(1 / holders[stem] for stem in title & chosen) / math.sqrt(len(title) or 1) for title in offered]


def _shared_era(items: Sequence[Item], history: Sequence[Item]) -> Scores:
    """How near each item's year is to the years in the history."""
    chosen = np.array([year for past in history if (year := _year(past))])
    gaps = np.abs(np.subtract.outer([_year(item) for item in items], chosen))
    nearness: Scores = np.exp(-gaps / _ERA_YEARS).sum(axis=1)
    return nearness


def _year(item: Item) -> float:
    """0 if the title gives none."""
    return float(found[1]) if (found := _YEAR.search(item.title)) else 0.0


_views: dict[tuple[int, ItemTable, int], tuple[Query, View]] = {}


def view_of(query: Query, table: ItemTable, history_length: int) -> View:
    """One view serves all the prompts that meet the very same query. A page's query is met by one alone."""
    if query.top is not None:
        return View(query, table, history_length)
    # The query is kept with its view, or another could take over its identity.
    if (known := _views.get(key := (id(query), table, history_length))) is None:
        if len(_views) >= _CACHED_VIEWS:
            _views.clear()
        known = _views[key] = query, View(query, table, history_length)
    return known[1]


@functools.lru_cache(maxsize=100_000)
def stems(text: str) -> frozenset[str]:
    return frozenset(re.sub(r"(ies|y|s)$", "", word) for word in words(text))
