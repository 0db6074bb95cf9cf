"""Repairing an answer in titles: each stray title becomes one of the candidates that were left out.

Jiang et al. search the whole catalogue. Only a candidate can be a hit, so only candidates are searched.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evorec.audit._cases import Pool, case_of
from evorec.audit._titles import Entry
from evorec.keyed import keyed_rng, stable_hash
from evorec.models import load_encoder
from evorec.recommenders import Scores, TextIndex
from evorec.simulations import Simulator

METHODS = ("none", "random", "bm25", "embedding")
EMPTY = -2  # a place in a ranking that names no candidate; it is never the target, even an absent one


class Repair(NamedTuple):
    method: str
    entries: Sequence[Entry]
    pool: Pool
    encoder: str


def is_stray(entry: Entry) -> bool:
    return entry.fault in ("not_in_catalogue", "not_a_candidate")


async def ground(simulator: Simulator, user: int, repair: Repair) -> list[int]:
    """The answer's top K as positions. A title that is not repaired keeps its place, as a miss."""
    top = repair.entries[: simulator.world.task.top_k]
    ranking = [EMPTY if entry.place is None else entry.place for entry in top]
    if repair.method == "none" or not any(map(is_stray, top)):
        return ranking
    query = case_of(simulator.world, user, repair.pool).query
    # In the order of the ids' hashes, so that no tie is settled by the order given.
    places = sorted(range(len(query.candidates)), key=lambda place: stable_hash(query.candidates[place].id))
    likeness = _likeness(
        repair, [query.candidates[place].title for place in places], simulator.world.split.seed, query.user
    )
    free = ~np.isin(places, [entry.place for entry in repair.entries if entry.place is not None])
    for rank, entry in enumerate(top):
        if is_stray(entry) and (scores := np.where(free, likeness(entry.text), 0)).any():
            best = int(scores.argmax())
            ranking[rank], free[best] = places[best], False
    return ranking


def _likeness(repair: Repair, titles: Sequence[str], seed: int, user: str) -> Callable[[str], Scores]:
    """How like each of the titles a text is: above zero, or zero where the method finds nothing."""
    if repair.method == "bm25":
        return TextIndex(titles).scores
    if repair.method == "embedding":
        encoder = load_encoder(repair.encoder)
        return lambda text: 2 + encoder.encode(titles) @ encoder.vector(text)
    rng = keyed_rng(seed, "grounding", user)
    return lambda _: 1 + rng.random(len(titles))
