"""The classical recommenders, by name."""

import difflib
import pkgutil
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from evorec.data import Query, Split
from evorec.errors import InputError
from evorec.keyed import keyed_uniform
from evorec.recommenders._order_blind import Baseline, Scores
from evorec.text import one_line

# Named rather than imported, so that a library is loaded only for the baseline that needs it.
_FITTERS = {
    "random": "_baselines:fit_random",
    "popularity": "_baselines:fit_popularity",
    "bm25": "_bm25:Bm25",
    "bpr": "_factorisation:fit_bpr",
    "ease": "_ease:fit_ease",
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
        mend = f"Did you mean {close[0]}?" if close else f"Choose one of {', '.join(BASELINES)}."
        raise InputError(f"There is no baseline called {shown!r}. {mend}")
    if name not in available_baselines():
        raise InputError(f"The {name} baseline needs PyTorch. In evorec's folder, run: pip install '.[torch]'")


def fit_baseline(name: str, split: Split) -> Baseline:
    """The baseline, trained on the split's training interactions and seeded by its seed."""
    check_baseline(name)
    baseline: Baseline = pkgutil.resolve_name(f"{__package__}.{_FITTERS[name]}")(split)
    return baseline


@dataclass(frozen=True)
class Random(Baseline):
    """Chance: a fixed draw for each user and item."""

    seed: int

    def scores(self, query: Query) -> Scores:
        return np.array([self._draw(query.user, item.id) for item in query.candidates])

    def catalogue_scores(self, split: Split, user: int) -> Scores:
        return np.array([self._draw(split.user_id(user), item) for item in split.dataset.item_ids])

    def _draw(self, user: str, item: str) -> float:
        return keyed_uniform(self.seed, "random baseline", user, item)


class MostPop(Baseline):
    """The most popular first, whoever asks."""

    def scores(self, query: Query) -> Scores:
        return np.array([item.popularity for item in query.candidates], dtype=float)

    def catalogue_scores(self, split: Split, user: int) -> Scores:
        return split.popularity.astype(float)


def fit_random(split: Split) -> Baseline:
    return Random(split.seed)


def fit_popularity(split: Split) -> Baseline:
    return MostPop()
