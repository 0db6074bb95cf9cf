"""The built-in measures, over arrays. Tests hold them to the functions of one list in `evorec.metrics`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from evorec.agents import Reactions
from evorec.arrays import Numbers, Values, by_user, summed_overlaps
from evorec.evaluation._measure import Measure
from evorec.evaluation._outcomes import Outcomes
from evorec.models import UNUSABLE
from evorec.recommenders import CandidateSource
from evorec.settings import RoundSettings, SessionSettings
from evorec.simulations import most_entropy, visit_measures

_SOFTNESS = 2.5  # in ranks: how gradually the smooth hit falls off around the cut
_PLEASING = "match the user's taste; the user's most recent choices; prefer popular items"
_HEEDING = "follow the user's remarks"
_VARIED = "mix many different categories"
_NICHE = "prefer niche items from the long tail; prefer moderately popular items"


def built_in(
    candidates: CandidateSource,
    sessions: SessionSettings | None = None,
    assumed: RoundSettings | None = None,
    longest_prompt: int = 1,
) -> dict[str, Measure]:
    """By name. Some bounds depend on the data and the settings."""
    split, sessions = candidates.split, sessions or SessionSettings()
    most_popular = max(1, int(split.popularity.max()))
    users = max(2, split.user_count, most_popular)  # popularity that the data gives may count more users than it holds
    pleasing = _PLEASING + "; the order given" * (candidates.kind == "retrieved")  # no other order means anything
    hits = partial(Measure, aim=pleasing, bounds=(0, candidates.largest_gain), logged=True)
    judged = partial(Measure, aim=pleasing, needs=["response"])

    def of_visits(name: str, aim: str, most: float = 1.0, least: float = 0) -> Measure:
        aim += f"; {_HEEDING}" * (sessions.remarks and aim == pleasing)
        values = partial(_of_visits, name, assumed or RoundSettings())
        return Measure(name, values, aim, (least, most), needs=["sessions"])

    measures = [
        judged(
            "engagement",
            lambda o: discounted(o, reactions(o).engagement),
            signal=lambda o: discounted(o, reactions(o).appeal),
        ),
        judged("liking", lambda o: discounted(o, reactions(o).liking)),
        *(hits(name, _hit, signal=lambda o: soft_top(o, o.cases.gains).max(axis=1)) for name in ("accuracy", "hr")),
        hits("ndcg", _ndcg),
        hits("mrr", lambda o: (o.in_top(o.cases.gains) / np.arange(1, o.places.shape[1] + 1)).max(axis=1)),
        hits("recall", lambda o: o.in_top(o.cases.gains).sum(axis=1) / np.maximum(o.cases.held, 1)),
        hits("repeat_hits", lambda o: o.in_top(o.cases.gains * o.cases.repeats).max(axis=1)),
        hits("new_hits", lambda o: o.in_top(o.cases.gains * ~o.cases.repeats).max(axis=1)),
        hits("serendipity", _serendipity, aim=f"match the user's taste; {_NICHE}"),
        Measure("ild", _intra_list_diversity, _VARIED),
        Measure("diversity", _diversity, _VARIED),
        *(Measure(name, _long_tail_share, _NICHE) for name in ("fairness", "aplt")),
        Measure("arp", partial(_mean_of_popularity, lambda count: count), _NICHE, (0, most_popular), maximise=False),
        Measure(
            "self_information",
            partial(_mean_of_popularity, lambda count: np.log2(users / count.clip(1)).clip(0)),
            _NICHE,
            (0, math.log2(users)),
        ),
        Measure("prompt_length", _prompt_length, "use fewer words", (0, longest_prompt), maximise=False),
        of_visits("click_rate", pleasing),
        of_visits("satisfaction", pleasing),
        of_visits("pages_seen", pleasing, sessions.pages),
        of_visits("tail_exposure", _NICHE),
        of_visits("heeding", _HEEDING, least=-1),
        of_visits("retention", "fit the user's taste without sameness"),
        of_visits("genre_entropy", _VARIED, most_entropy(split)),
    ]
    return {each.name: each for each in measures}


def faults(candidates: CandidateSource) -> dict[str, Measure]:
    """What a search can hold within limits."""
    most = candidates.largest_gain
    measures = [
        Measure("unusable", _unusable, maximise=False),
        Measure("position_bias", _position_bias, "", (-most, most), False, needs=["target_first"], logged=True),
    ]
    return {each.name: each for each in measures}


def reactions(outcomes: Outcomes) -> Reactions:
    assert outcomes.reactions
    return outcomes.reactions


def discounted(outcomes: Outcomes, gains: Values) -> Values:
    """The mean gain of the top k, discounted as in NDCG."""
    return _discounted_sum(gains) / _ideal(outcomes.k)


def soft_top(outcomes: Outcomes, of_candidates: Values) -> Values:
    """In ranked order, fading around the cut: tenth place and eleventh are nearly the same evidence."""
    order = outcomes.rankings.order
    weights = 0.5 - 0.5 * np.tanh((np.arange(order.shape[1]) + 0.5 - outcomes.k[:, None]) / (2 * _SOFTNESS))
    return np.where(order < 0, 0.0, weights * np.take_along_axis(of_candidates, order, axis=1))


def _discounted_sum(gains: Values) -> Values:
    # Added up place by place, so that neither the batch nor its padding changes a rounding.
    return np.cumsum(gains / np.log2(np.arange(gains.shape[1]) + 2), axis=1)[:, -1]


def _ideal(places: Numbers) -> Values:
    return np.asarray(np.cumsum(1 / np.log2(np.arange(places.max(initial=1)) + 2))[places.clip(1) - 1])


def _hit(outcomes: Outcomes) -> Values:
    return np.asarray(outcomes.in_top(outcomes.cases.gains).max(axis=1))


def _ndcg(outcomes: Outcomes) -> Values:
    """The ideal list holds the user's likes whether the retriever found them or not."""
    return _discounted_sum(outcomes.in_top(outcomes.cases.gains)) / _ideal(np.minimum(outcomes.k, outcomes.cases.held))


def _serendipity(outcomes: Outcomes) -> Values:
    queries = outcomes.cases.queries
    by_popularity = np.lexsort(
        (outcomes.split.item_keys[queries.candidates], -queries.popularity, queries.candidates < 0)
    )
    is_obvious = np.argsort(by_popularity, axis=1) < outcomes.k[:, None]
    return np.asarray(outcomes.in_top(outcomes.cases.gains * ~is_obvious).max(axis=1))


def _long_tail_share(outcomes: Outcomes) -> Values:
    return np.asarray(outcomes.in_top(~outcomes.cases.queries.head).sum(axis=1) / outcomes.k)


def _mean_of_popularity(of: Callable[[Values], Values], outcomes: Outcomes) -> Values:
    """An empty place counts as the most popular candidate, so that naming fewer items never looks more novel."""
    popularity = outcomes.cases.queries.popularity
    named = outcomes.places >= 0
    empty = (outcomes.k - named.sum(axis=1)) * of(popularity.max(axis=1).astype(float))
    return np.asarray((np.cumsum(of(outcomes.in_top(popularity)) * named, axis=1)[:, -1] + empty) / outcomes.k)


def _diversity(outcomes: Outcomes) -> Values:
    count, width = outcomes.top.shape
    labels = by_user(outcomes.split.category_matrix, outcomes.top).tocoo()
    users = labels.row[np.unique(labels.col, return_index=True)[1]] // width
    slots = outcomes.of_top(outcomes.split.category_counts).sum(axis=1)
    shares = np.bincount(users, minlength=count) / slots.clip(1)
    return np.asarray(shares * (outcomes.top >= 0).sum(axis=1) / outcomes.k)


def _intra_list_diversity(outcomes: Outcomes) -> Values:
    matrix = outcomes.split.category_matrix
    labelled = np.count_nonzero(outcomes.of_top(np.diff(matrix.indptr)), axis=1)
    distances = labelled * (labelled - 1) / 2 - summed_overlaps(matrix, outcomes.top)
    return np.asarray(distances / (outcomes.k * (outcomes.k - 1) / 2).clip(1))


def _prompt_length(outcomes: Outcomes) -> Values:
    return np.full(len(outcomes.k), float(len(outcomes.prompt)))


def _of_visits(name: str, assumed: RoundSettings, outcomes: Outcomes) -> Values:
    return visit_measures(outcomes.visits, assumed, [name])[name]


def _unusable(outcomes: Outcomes) -> Values:
    return np.array([float(UNUSABLE in outcomes.rankings.faults.get(row, ())) for row in range(len(outcomes.k))])


def _position_bias(outcomes: Outcomes) -> Values:
    assert outcomes.target_first
    return _hit(replace(outcomes, rankings=outcomes.target_first)) - _hit(outcomes)
