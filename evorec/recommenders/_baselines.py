"""The classical recommenders, by name."""

import difflib
import pkgutil
from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.arrays import Numbers
from evorec.data import Queries, Query, Split, best_first, taken
from evorec.errors import InputError
from evorec.keyed import Keys, keyed_draws, keys_of, stable_hash
from evorec.text import one_line

Scores = NDArray[np.floating]

_CELLS_AT_ONCE = 1_000_000

# Named rather than imported, so that a library is loaded only for the baseline that needs it.
_FITTERS = {
    "retriever": "_baselines:GivenOrder",
    "random": "_baselines:Random",
    "popularity": "_baselines:MostPop",
    "bm25": "_bm25:Bm25",
    "bpr": "_collaborative:fit_bpr",
    "ease": "_collaborative:fit_ease",
    "gru4rec": "_sequential:fit_gru4rec",
    "sasrec": "_sequential:fit_sasrec",
    "lightgcn": "_lightgcn:fit_lightgcn",
}
_NEED_TORCH = ("gru4rec", "sasrec", "lightgcn")

BASELINES: tuple[str, ...] = tuple(_FITTERS)


def available_baselines() -> tuple[str, ...]:
    """The baselines that the installed extras allow."""
    return tuple(name for name in BASELINES if name not in _NEED_TORCH or find_spec("torch"))


def check_baseline(name: str) -> None:
    """Refuse a baseline that does not exist or cannot run here, without loading anything."""
    if name not in BASELINES:
        shown = one_line(name, 40)
        close = difflib.get_close_matches(shown.lower(), BASELINES, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"Choose one of {', '.join(BASELINES)}."
        raise InputError(f"There is no baseline called {shown!r}. {advice}")
    if name not in available_baselines():
        raise InputError(f"The {name} baseline needs PyTorch. In evorec's folder, run: pip install '.[torch]'")


def fit_baseline(name: str, split: Split) -> "Baseline":
    """The baseline, trained on the split's training interactions and seeded by its seed."""
    check_baseline(name)
    baseline: Baseline = pkgutil.resolve_name(f"{__package__}.{_FITTERS[name]}")(split)
    return baseline


class Asked(NamedTuple):
    """A row for each user. In `chosen` and `items`, -1 is padding or an item that the split does not have."""

    user_keys: Keys
    chosen: Numbers
    items: Numbers
    item_keys: Keys
    popularity: Numbers


class Baseline(ABC):
    """Ranks by a score for each candidate. Ties go by a hash of the id, so the order given has no effect."""

    def __init__(self, split: Split) -> None:
        self._seed, self._numbers = split.seed, split.item_numbers

    @abstractmethod
    def scores(self, asked: Asked) -> Scores:
        """One for each of `asked.items`; higher is better."""

    def rank(self, query: Query) -> list[int]:
        """Positions in `query.candidates`, best first."""
        chosen, items = (
            np.array([[self._numbers.get(item.id, -1) for item in each]], np.intp)
            for each in (query.history + query.clicks, query.candidates)
        )
        keys = keys_of(item.id for item in query.candidates)
        popularity = np.array([[item.popularity for item in query.candidates]])
        scores = self.scores(Asked(keys_of([query.user]), chosen, items, keys[None], popularity))[0]
        return list(np.lexsort((keys, -scores)).tolist())

    def rank_batch(self, queries: Queries) -> Numbers:
        split, items = queries.split, queries.candidates
        chosen = queries.history if queries.clicks is None else np.hstack([queries.history, queries.clicks])
        asked = Asked(split.user_keys[queries.users], chosen, items, split.item_keys[items], queries.popularity)
        return best_first(items, -self.scores(asked), asked.item_keys)

    def top_items(self, split: Split, users: Numbers, count: int) -> Numbers:
        """The best of all the items that each user could be offered, best first."""
        lists = np.full((len(users), count), -1, np.int32)
        for rows in np.array_split(np.arange(len(users)), 1 + len(users) * split.item_count // _CELLS_AT_ONCE):
            is_open = split.timeline.debuts <= split.timeline.eras[users[rows], None]
            is_open[split.closed_pairs(users[rows])] = False
            every = np.where(is_open, np.arange(split.item_count), -1)
            lists[rows, : split.item_count] = taken(
                every, self.rank_batch(Queries(split, users[rows], every))[:, :count]
            )
        return lists


class GivenOrder(Baseline):
    """The candidates as the retriever gave them, or as they were logged."""

    def scores(self, asked: Asked) -> Scores:
        return np.zeros(asked.items.shape) - np.arange(asked.items.shape[1])

    def rank_batch(self, queries: Queries) -> Numbers:
        return queries.given_order


class Random(Baseline):
    """Chance: a fixed draw for each user and item."""

    def scores(self, asked: Asked) -> Scores:
        return keyed_draws(stable_hash(self._seed, "random baseline"), asked.user_keys[:, None], asked.item_keys)


class MostPop(Baseline):
    """The most popular first, whoever asks."""

    def scores(self, asked: Asked) -> Scores:
        return asked.popularity.astype(float)
