import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import variation

from evorec.data import Case, Item, Query
from evorec.metrics import Estimate, RankedCase, average_popularity, beyond_utility, cand_dif, self_information
from evorec.metrics._beyond_utility import METRICS

USERS = 64
CATALOGUE = [Item(f"i{n}", f"Item {n}", popularity=USERS // (n + 1), head=n < 20) for n in range(100)]
UPPER_BOUNDS = {"arp": math.inf, "self_information": math.log2(USERS), "pop_reo": 2}


def ranked_case(user, numbers, target, ranking, history_length=1):
    query = Query(f"u{user}", (), tuple(CATALOGUE[n] for n in numbers))
    return RankedCase(Case(query, target), ranking, history_length, np.argsort(numbers).tolist())


def measure(cases, k=5):
    return beyond_utility(cases, k=k, user_count=USERS)


def means(cases, k=5):
    return {name: found and found.mean for name, found in measure(cases, k).items()}


def sample(seed, users=80):
    """Lists that lean to the popular and favour the target, whoever the user is."""
    rng = np.random.default_rng(seed)
    cases = []
    for user in range(users):
        numbers = rng.choice(len(CATALOGUE), 10, replace=False)
        order = np.argsort(numbers + rng.normal(0, 15, 10) - 30 * (np.arange(10) == 0))
        cases.append(ranked_case(user, numbers.tolist(), 0, order.tolist(), int(rng.integers(1, 50))))
    return cases


@st.composite
def any_cases(draw):
    cases = []
    for user in range(draw(st.integers(1, 8))):
        numbers = draw(st.lists(st.sampled_from([0, 1, 2, 5, 9, 30, 70, 99]), min_size=1, max_size=7))
        positions = st.integers(0, len(numbers) - 1)
        ranking = draw(st.lists(positions, unique=True))
        cases.append(ranked_case(user, numbers, draw(positions), ranking, draw(st.integers(0, 4))))
    return cases


@given(any_cases(), st.integers(1, 8))
def test_every_interval_holds_its_figure_and_stays_in_range(cases, k):
    found = measure(cases, k)
    assert tuple(found) == METRICS
    for name, estimate in found.items():
        if estimate is not None:
            assert 0 <= estimate.low <= estimate.mean <= estimate.high <= UPPER_BOUNDS.get(name, 1) + 1e-12
            assert math.isfinite(estimate.high)
    assert found["serendipity"].mean <= found["hr"].mean
    assert found["mrr"].mean <= found["ndcg"].mean <= found["hr"].mean


@given(any_cases(), st.integers(1, 8))
def test_order_of_users_and_candidates_and_places_past_k_change_nothing(cases, k):
    def mirrored(one):
        query, last = one.case.query, len(one.case.query.candidates) - 1
        case = Case(replace(query, candidates=query.candidates[::-1]), last - one.case.target)
        ranking, popular = ([last - at for at in order[:k]] for order in (one.ranking, one.popular_ranking))
        return RankedCase(case, ranking, one.history_length, popular)

    assert measure(map(mirrored, reversed(cases)), k) == measure(cases, k)


@given(st.lists(st.integers(0, 100), min_size=1, max_size=8), st.integers(1, 8), st.data())
def test_cutting_a_list_short_never_makes_it_more_novel(popularity, k, data):
    ranking = data.draw(st.permutations(range(len(popularity))))
    short = ranking[: data.draw(st.integers(0, len(ranking)))]
    assert average_popularity(short, popularity, k) >= average_popularity(ranking, popularity, k)
    assert self_information(short, popularity, USERS, k) <= self_information(ranking, popularity, USERS, k)


def test_a_worked_example():
    cases = [  # items 0, 1, 3, 31 and 99 have popularity 64, 32, 16, 2 and 0
        ranked_case(0, [0, 1, 31], target=2, ranking=[2, 0, 1], history_length=9),
        ranked_case(1, [0, 3, 99], target=1, ranking=[2, 0, 1], history_length=2),
    ]
    assert means(cases, k=2) == pytest.approx(
        {"hr": 0.5, "ndcg": 0.5, "mrr": 0.5, "aplt": 0.5, "arp": 32.5, "serendipity": 0.5}
        | {"self_information": 2.75, "pop_reo": 1, "coverage": 0.6, "oic": 1, "gini": 0.5}
        | {"dpd": 1, "jain": 0.5}
    )


def test_accuracy_agrees_with_trec_eval():
    cases = sample(0)
    relevant = {one.case.query.user: {str(one.case.target): 1} for one in cases}
    run = {one.case.query.user: {str(at): -n for n, at in enumerate(one.ranking[:5])} for one in cases}
    names = {"hr": "success_5", "ndcg": "ndcg_cut_5", "mrr": "recip_rank"}
    theirs = pytrec_eval.RelevanceEvaluator(relevant, set(names.values())).evaluate(run).values()
    ours = means(cases)
    for name, their_name in names.items():
        assert ours[name] == pytest.approx(np.mean([user[their_name] for user in theirs]))


def test_overlap_and_gini_agree_with_their_definitions_over_pairs():
    cases = sample(1, users=12)
    lists = [(set(one.case.query.candidates), set(one.top(5))) for one in cases]
    shared = np.sum([(len(a & b), len(x & y)) for (a, x), (b, y) in itertools.combinations(lists, 2)], 0)
    offered = set().union(*(candidates for candidates, _ in lists))
    exposure = np.array([sum(item in top for _, top in lists) for item in offered])
    found = means(cases)
    assert found["oic"] == pytest.approx(shared[1] / shared[0])
    assert found["gini"] == pytest.approx(np.abs(exposure[:, None] - exposure).mean() / 2 / exposure.mean())


def test_pop_reo_is_the_variation_of_the_hit_rate_over_fifths():
    hits_of_four = {0: 4, 1: 3, 2: 3, 3: 1, 4: 0}
    cases = [
        ranked_case(f"{item}.{n}", [item, 99], 0, [0] if n < hits else [1])
        for item, hits in hits_of_four.items()
        for n in range(4)
    ]
    assert means(cases)["pop_reo"] == pytest.approx(variation(list(hits_of_four.values())))


def test_what_is_undefined_is_none():
    def undefined(cases):
        return {name for name, found in measure(cases).items() if found is None}

    assert undefined([]) == set(METRICS)
    assert undefined(sample(2, users=1)) >= {"pop_reo", "oic", "dpd"}
    assert undefined([replace(one, ranking=[]) for one in sample(2)]) == {"pop_reo", "oic", "gini", "jain"}


def test_intervals_cover_what_other_samples_of_users_give():
    runs = [measure(sample(seed)) for seed in range(60)]
    truths = {name: np.mean([run[name].mean for run in runs]) for name in METRICS} | {"dpd": 0}
    for name, truth in truths.items():
        assert np.mean([run[name].low <= truth <= run[name].high for run in runs]) >= 0.85, name
        width = np.mean([run[name].high - run[name].low for run in runs])
        assert width < 9 * np.std([run[name].mean for run in runs]), name


def test_pop_reo_reaches_zero_when_hits_ignore_popularity():
    def low(seed):
        hits = np.random.default_rng(seed).random(100) < 0.5
        cases = [ranked_case(n, [n % 5], 0, [0] if found else []) for n, found in enumerate(hits)]
        return measure(cases)["pop_reo"].low

    assert sum(low(seed) == 0 for seed in range(30)) >= 26


@given(st.lists(st.booleans(), min_size=1))
def test_cand_dif_is_exactly_zero_when_position_changes_nothing(hits):
    assert cand_dif(hits, hits) == Estimate(mean=0, low=0, high=0)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_cand_dif_is_finite_and_changes_sign_with_its_arms(pairs):
    one, other = zip(*pairs, strict=True)
    forward, backward = cand_dif(one, other), cand_dif(other, one)
    assert -math.inf < forward.low <= forward.mean <= forward.high < math.inf
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))


def test_cand_dif_follows_its_formula_and_counts_half_a_miss_for_none():
    at_random = [1] * 25 + [0] * 75
    assert cand_dif(at_random, [1] * 60 + [0] * 40).mean == pytest.approx(math.log(0.75) - math.log(0.4))
    keeps_the_order = cand_dif(at_random, [1] * 100)
    assert keeps_the_order.mean == pytest.approx(math.log(75 / 0.5))
    assert keeps_the_order.low > 2


def test_cand_dif_covers_a_known_bias():
    luck = np.random.default_rng(0).random((400, 200))
    found = [cand_dif(users < 0.4, users < 0.6) for users in luck]
    assert 0.92 < np.mean([one.low <= math.log(0.6 / 0.4) <= one.high for one in found]) < 0.98
