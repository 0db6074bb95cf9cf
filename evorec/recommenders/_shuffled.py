"""A remedy for position bias, at the price of one ranking per shuffle."""

from dataclasses import dataclass, replace

from evorec.concurrency import gather_map
from evorec.data import Query
from evorec.keyed import keyed_rng, stable_hash
from evorec.models import UNUSABLE, Ranking
from evorec.recommenders._protocol import Recommender, ranked


@dataclass(frozen=True)
class Shuffled:
    """Ranks several shuffles of the candidates and merges the answers by Borda count."""

    recommender: Recommender
    shuffles: int

    async def rank(self, query: Query) -> Ranking:
        size = len(query.candidates)
        # Shuffles start from the ids' order, so the order given has no effect at all.
        by_id = sorted(range(size), key=lambda place: query.candidates[place].id)
        points: dict[int, int] = {}

        async def vote(shuffle: int) -> tuple[str, ...]:
            places = keyed_rng("shuffle", query.user, shuffle).permutation(by_id).tolist()
            ranking = await ranked(
                self.recommender, replace(query, candidates=tuple(query.candidates[p] for p in places))
            )
            for rank, shown in enumerate(ranking.order):
                points[places[shown]] = points.get(places[shown], 0) + size - rank
            return ranking.faults

        faults = {fault for each in await gather_map(vote, range(self.shuffles)) for fault in each}
        order = sorted(points, key=lambda place: (-points[place], stable_hash(query.candidates[place].id)))
        return Ranking(tuple(order), tuple(sorted(faults - {UNUSABLE} if order else faults)))
