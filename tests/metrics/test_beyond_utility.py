import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import variation

from evorec.keyed import keys_of
from evorec.metrics import across_users, average_popularity, cand_dif, hit, ndcg, self_information

USERS = 64
METRICS = ("pop_reo", "coverage", "oic", "gini", "dpd", "jain")
UPPER_BOUNDS = {"pop_reo": 2}


@dataclass
class RankedCase:
    user: str
    candidates: list
    target: int
    ranking: list
    history_length: int = 1

    def top(self, k):
        return [self.candidates[at] for at in self.ranking[:k]]


def ranked_case(user, numbers, target, ranking, history_length=1):
    return RankedCase(f"u{user}", numbers, target, ranking, history_length)


def measure(cases, k=5):
    cases = list(cases)
    return across_users(
        *(np.array([of(one.ranking, one.target, k) for one in cases]) for of in (hit, ndcg)),
        np.array([(one.candidates + [-1] * 10)[:10] for one in cases]),
        np.array([(one.top(k) + [-1] * k)[:k] for one in cases]),
        np.array([USERS // (one.candidates[one.target] + 1) for one in cases]),
        np.array([one.history_length for one in cases]),
        keys_of(one.user for one in cases),
    )


def means(cases, k=5):
    return {name: found and found.mean for name, found in measure(cases, k).items()}


def sample(seed, users=80):
    """Lists that lean to the popular and favour the target, whoever the user is."""
    rng = np.random.default_rng(seed)
    cases = []
    for user in range(users):
        numbers = rng.choice(100, 10, replace=False)
        order = np.argsort(numbers + rng.normal(0, 15, 10) - 30 * (np.arange(10) == 0))
        cases.append(ranked_case(user, numbers.tolist(), 0, order.tolist(), int(rng.integers(1, 50))))
    return cases


@st.composite
def any_cases(draw):
    cases = []
    for user in range(draw(st.integers(1, 8))):
        numbers = draw(st.lists(st.sampled_from([0, 1, 2, 5, 9, 30, 70, 99]), min_size=1, max_size=7, unique=True))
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


@given(any_cases(), st.integers(1, 8))
def test_order_of_users_and_candidates_and_places_past_k_change_nothing(cases, k):
    def mirrored(one):
        last = len(one.candidates) - 1
        ranking = [last - at for at in one.ranking[:k]]
        return replace(one, candidates=one.candidates[::-1], target=last - one.target, ranking=ranking)

    assert means(map(mirrored, reversed(cases)), k) == pytest.approx(means(cases, k))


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
        {"pop_reo": 1, "coverage": 0.6, "oic": 1, "gini": 0.5, "dpd": 1, "jain": 0.5}
    )


def test_overlap_and_gini_agree_with_their_definitions_over_pairs():
    cases = sample(1, users=12)
    lists = [(set(one.candidates), set(one.top(5))) for one in cases]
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
def test_cand_dif_is_zero_but_uncertain_when_no_user_differs(hits):
    found = cand_dif(hits, hits)
    assert found.low < found.mean == 0 < found.high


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
