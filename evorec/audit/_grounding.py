"""Repairing an answer in titles: each stray title becomes one of the candidates that were left out.

Jiang et al. search the whole catalogue. Only a candidate can be a hit, so only candidates are searched.
"""

from collections.abc import Callable, Sequence

import numpy as np

from evorec.arrays import Numbers
from evorec.audit._titles import Entry
from evorec.data import Queries, Query
from evorec.keyed import keyed_rng, stable_hash
from evorec.models import load_encoder
from evorec.recommenders import Scores, TextIndex

METHODS = ("none", "random", "bm25", "embedding")


def is_stray(entry: Entry) -> bool:
    return entry.fault in ("not_in_catalogue", "not_a_candidate")


def grounded(method: str, answers: Sequence[Sequence[Entry]], queries: Queries, k: int, encoder: str) -> Numbers:
    """Each answer's top k as places among the candidates. A title that is not repaired keeps its place, as a miss."""
    order = np.full((len(answers), k), -1)
    for row, entries in enumerate(answers):
        top = entries[:k]
        order[row, : len(top)] = [-1 if entry.place is None else entry.place for entry in top]
        if method == "none" or not any(map(is_stray, top)):
            continue
        query = queries.query(row)
        # In the order of the ids' hashes, so that no tie is settled by the order given.
        places = np.argsort([stable_hash(item.id) / 2**64 for item in query.candidates])
        likeness = _likeness(method, query, places, queries.split.seed, encoder)
        free = ~np.isin(places, [entry.place for entry in entries if entry.place is not None])
        for rank, entry in enumerate(top):
            if is_stray(entry) and (scores := np.where(free, likeness(entry.text), 0)).any():
                order[row, rank], free[scores.argmax()] = places[scores.argmax()], False
    return order


def _likeness(method: str, query: Query, places: Numbers, seed: int, encoder: str) -> Callable[[str], Scores]:
    """How like each of the titles a text is: above zero, or zero where the method finds nothing."""
    titles = [query.candidates[place].title for place in places]
    if method == "bm25":
        return TextIndex(titles).scores
    if method == "embedding":
        model = load_encoder(encoder)
        return lambda text: 2 + model.encode(titles) @ model.vector(text)
    rng = keyed_rng(seed, "grounding", query.user)
    return lambda _: 1 + rng.random(len(titles))
