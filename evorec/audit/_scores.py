"""From rankings to figures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evorec.audit._cases import ABSENT, Member
from evorec.audit._results import Accuracy, Variant
from evorec.data import Case, Split
from evorec.metrics import (
    Estimate,
    RankedCase,
    Targets,
    average_popularity,
    beyond_utility,
    hit,
    long_tail_share,
    mean_estimate,
    ndcg,
    paired_estimate,
    reciprocal_rank,
    self_information,
    serendipity,
)
from evorec.recommenders import MostPop

SHARE = (0, 1)


@dataclass(frozen=True)
class Outcomes:
    """Each user's hit and NDCG."""

    hits: NDArray[np.float64]
    gains: NDArray[np.float64]

    @classmethod
    def of(cls, rankings: Iterable[Iterable[int]], targets: Iterable[Targets], k: int) -> Self:
        pairs = list(zip(map(tuple, rankings), targets, strict=True))
        return cls(*(np.array([measure(*pair, k) for pair in pairs]) for measure in (hit, ndcg)))

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy(hr=mean_estimate(self.hits, SHARE), ndcg=mean_estimate(self.gains, SHARE))


def variants(outcomes: Mapping[str, Outcomes]) -> dict[str, Variant]:
    """Each one's accuracy, and its paired gain over the first."""
    first = next(iter(outcomes.values()))
    return {
        name: Variant(
            **dict(each.accuracy), gain=None if each is first else paired_estimate(each.gains, first.gains, SHARE)
        )
        for name, each in outcomes.items()
    }


class Lists:
    """One recommender's lists for the audit's users."""

    def __init__(
        self, split: Split, members: Sequence[Member], cases: Sequence[Case], rankings: Iterable[Iterable[int]], k: int
    ) -> None:
        self._split = split
        self._members = members
        self._k = k
        # Popularity that the data gives may have been counted among more users than it holds.
        self._user_count = max(split.user_count, int(split.popularity.max()))
        self._ranked = [
            RankedCase(case, tuple(ranking), len(split.training_items(member.user)), MostPop(split).rank(case.query))
            for member, case, ranking in zip(members, cases, rankings, strict=True)
        ]

    def metrics(self) -> dict[str, Estimate | None]:
        metrics = self._measured(self._ranked)
        if any(one.case.target == ABSENT for one in self._ranked):
            # PopREO groups users by their target's popularity, which it looks up among the candidates.
            metrics["pop_reo"] = self._measured(map(self._with_target, self._members, self._ranked))["pop_reo"]
        return metrics

    def lead_over(self, other: Self) -> dict[str, Estimate]:
        """Paired differences in the metrics that are means over users."""
        mine, theirs = ([self._per_user(one) for one in lists._ranked] for lists in (self, other))
        bounds = {"arp": (0, math.inf), "self_information": (0, math.log2(self._user_count))}
        return {
            name: paired_estimate([a[name] for a in mine], [b[name] for b in theirs], bounds.get(name, SHARE))
            for name in mine[0]
        }

    def _measured(self, ranked: Iterable[RankedCase]) -> dict[str, Estimate | None]:
        return beyond_utility(ranked, k=self._k, user_count=self._user_count, seed=self._split.seed)

    def _with_target(self, member: Member, one: RankedCase) -> RankedCase:
        if one.case.target != ABSENT:
            return one
        candidates = (*one.case.query.candidates, self._split.item(self._split.target(member.user)))
        return replace(one, case=Case(replace(one.case.query, candidates=candidates), len(candidates) - 1))

    def _per_user(self, one: RankedCase) -> dict[str, float]:
        ranking, target, k = one.ranking, one.case.targets, self._k
        return {
            "hr": hit(ranking, target, k),
            "ndcg": ndcg(ranking, target, k),
            "mrr": reciprocal_rank(ranking, target, k),
            "aplt": long_tail_share([item.head for item in one.top(k)], min(k, len(one.popularity))),
            "arp": average_popularity(ranking, one.popularity, k),
            "serendipity": serendipity(ranking, one.popular_ranking, target, k),
            "self_information": self_information(ranking, one.popularity, self._user_count, k),
        }
