"""The built-in objectives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from evorec.agents import Response
from evorec.data import Split
from evorec.keyed import stable_hash
from evorec.metrics import (
    average_popularity,
    category_diversity,
    discounted_share,
    hit,
    intra_list_diversity,
    long_tail_share,
    ndcg,
    recall,
    reciprocal_rank,
    self_information,
    serendipity,
    target_ranks,
)
from evorec.models import UNUSABLE
from evorec.settings import SessionSettings
from evorec.simulations._objective import Invariance, Objective
from evorec.simulations._records import Outcome, Session

_SOFTNESS = 2.5  # in ranks: how gradually the smooth hit falls off around the cut
_OF_THE_TOP_K: tuple[Invariance, ...] = ("order_below_k", "relabelling")


def built_in(split: Split, task: SessionSettings, longest_prompt: int) -> dict[str, Objective]:
    """The objectives by name. Some bounds depend on the data and the settings."""
    users = max(2, split.user_count, int(split.popularity.max()))
    pleasing = "match the user's taste; the user's most recent choices; prefer popular items"
    varied = "mix many different categories"
    niche = "prefer niche items from the long tail; prefer moderately popular items"

    def on_sessions(name: str, measure: Callable[[Session], float], aim: str, most: float = 1.0) -> Objective:
        return Objective(name, lambda o: fmean(map(measure, o.sessions)), bounds=(0, most), aim=aim, needs="sessions")

    def share_of_slots(count: Callable[[Session], int]) -> Callable[[Session], float]:
        return lambda session: count(session) / (task.page_size * max(1, len(session.pages)))

    def clicks(session: Session) -> int:
        return len(session.clicks)

    def long_tail(session: Session) -> int:
        return sum(not item.head for page in session.pages for item in page.items)

    objectives = [
        Objective("engagement", _engagement, aim=pleasing, signal=_expected_engagement, needs="response"),
        Objective("accuracy", _accuracy, aim=pleasing, signal=_smooth_hit),
        Objective("ild", _intra_list_diversity, aim=varied),
        Objective("diversity", _diversity, aim=varied),
        Objective("fairness", _fairness, aim=niche),
        on_sessions("click_rate", share_of_slots(clicks), pleasing),
        on_sessions("satisfaction", lambda session: session.satisfaction, pleasing),
        on_sessions("pages_seen", lambda session: len(session.pages), pleasing, task.pages),
        on_sessions("tail_exposure", share_of_slots(long_tail), niche),
        Objective("hr", _accuracy, aim=pleasing, signal=_smooth_hit),
        Objective("ndcg", lambda o: ndcg(o.ranking, o.targets, o.k), aim=pleasing),
        Objective("mrr", lambda o: reciprocal_rank(o.ranking, o.targets, o.k), aim=pleasing),
        Objective("recall", lambda o: recall(o.ranking, o.targets, o.k), aim=pleasing),
        Objective("aplt", _fairness, aim=niche),
        Objective(
            "arp",
            lambda o: average_popularity(o.ranking, _popularity(o), o.k),
            maximise=False,
            bounds=(0, max(1, int(split.popularity.max()))),
            aim=niche,
        ),
        Objective("serendipity", _serendipity, aim=f"match the user's taste; {niche}"),
        Objective(
            "self_information",
            lambda o: self_information(o.ranking, _popularity(o), users, o.k),
            bounds=(0, math.log2(users)),
            aim=niche,
        ),
        Objective("prompt_length", lambda o: len(o.prompt), False, (0, longest_prompt), "use fewer words"),
    ]
    # Serendipity settles ties in popularity by the items' ids.
    return {
        each.name: replace(each, invariant_to="order_below_k" if each.name == "serendipity" else _OF_THE_TOP_K)
        for each in objectives
    }


def _accuracy(outcome: Outcome) -> float:
    return hit(outcome.ranking, outcome.targets, outcome.k)


def _smooth_hit(outcome: Outcome) -> float:
    """A hit with a soft edge: tenth place and eleventh are nearly the same evidence."""
    if not (ranks := target_ranks(outcome.ranking, outcome.targets, len(outcome.ranking))):
        return 0.0
    return smooth_hit(ranks[0], outcome.k)


def smooth_hit(rank: int, k: int) -> float:
    return 0.5 - 0.5 * math.tanh((rank + 0.5 - k) / (2 * _SOFTNESS))


def _diversity(outcome: Outcome) -> float:
    return category_diversity([item.categories for item in outcome.top], outcome.k)


def _intra_list_diversity(outcome: Outcome) -> float:
    return intra_list_diversity([item.categories for item in outcome.top], outcome.k)


def _fairness(outcome: Outcome) -> float:
    return long_tail_share([item.head for item in outcome.top], outcome.k)


def acceptance(response: Response, k: int) -> Sequence[float]:
    """Whether the agent accepts each of the top k or, if its chances are calibrated, is expected to."""
    return response.appeal if response.calibrated else [place in response.ratings for place in range(k)]


def engagement_of(response: Response, k: int) -> float:
    return discounted_share(acceptance(response, k), k)


def _engagement(outcome: Outcome) -> float:
    return engagement_of(outcome.response, outcome.k) if outcome.response else 0.0


def _expected_engagement(outcome: Outcome) -> float:
    return discounted_share(outcome.response.appeal if outcome.response else (), outcome.k)


def _popularity(outcome: Outcome) -> list[int]:
    return [item.popularity for item in outcome.query.candidates]


def _serendipity(outcome: Outcome) -> float:
    items = outcome.query.candidates
    most_popular = sorted(range(len(items)), key=lambda at: (-items[at].popularity, stable_hash(items[at].id)))
    return serendipity(outcome.ranking, most_popular, outcome.targets, outcome.k)


# What a search can hold within limits.
UNUSABLE_SHARE = Objective("unusable", lambda o: float(UNUSABLE in o.faults), maximise=False)
POSITION_BIAS = Objective(
    "position_bias",
    lambda o: hit(o.target_first, 0, o.k) - hit(o.ranking, o.target, o.k),
    maximise=False,
    bounds=(-1, 1),
    needs="target_first",
)
