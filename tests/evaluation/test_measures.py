import math
import random
from dataclasses import replace

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import logistic

from evorec import InputError, Item, Objective, Outcome, Query, metrics
from evorec.agents import Response
from evorec.evaluation import Measure, measured
from evorec.models import UNUSABLE
from evorec.testing import Scope, check_objective
from tests.evaluation.one_list import measures, objectives

K, SIZE = 4, 8
RSBENCH = ("accuracy", "diversity", "fairness")

_categories = st.lists(st.sampled_from("abcdef"), max_size=3, unique=True).map(tuple)


@st.composite
def outcomes(draw):
    items = tuple(
        Item(str(n), f"Item {n}", draw(_categories), draw(st.integers(0, 3)), draw(st.booleans())) for n in range(SIZE)
    )
    ranking = tuple(draw(st.permutations(range(SIZE))))
    return Outcome(Query("u", (), items), ranking, draw(st.integers(0, SIZE - 1)), K, "A prompt.")


def scores(outcome):
    return {name: objective.measure(outcome) for name, objective in objectives().items() if name in RSBENCH}


def with_first(outcome, **changes):
    items = list(outcome.query.candidates)
    items[outcome.ranking[0]] = replace(items[outcome.ranking[0]], **changes)
    return replace(outcome, query=replace(outcome.query, candidates=tuple(items)))


@pytest.mark.parametrize("name", objectives())
def test_every_objective_keeps_its_contract_and_its_claims(name):
    scope = Scope(candidates=6, top_k=3, pages=3, page_size=K, history_length=1, popularity=40, prompt_length=100)
    check_objective(objectives()[name], scope, examples=12)


@given(outcomes(), st.permutations(range(SIZE)))
def test_listing_the_candidates_in_another_order_changes_nothing(outcome, moved_to):
    items = [replace(outcome.query.candidates[moved_to.index(n)], id=f"x{n}", title="Other") for n in range(SIZE)]
    ranking = tuple(moved_to[place] for place in outcome.ranking)
    assert scores(Outcome(Query("u", (), tuple(items)), ranking, moved_to[outcome.target], K)) == scores(outcome)


@given(outcomes())
def test_each_moves_the_right_way_when_an_item_is_swapped(outcome):
    assert scores(replace(outcome, target=outcome.ranking[K - 1]))["accuracy"] == 1
    assert scores(replace(outcome, target=outcome.ranking[K]))["accuracy"] == 0
    niche, popular = (scores(with_first(outcome, head=head))["fairness"] for head in (False, True))
    assert niche - popular == pytest.approx(1 / K)
    as_many_but_new = tuple(f"new {name}" for name in outcome.top[0].categories)
    repeats = set(outcome.top[0].categories) & {name for item in outcome.top[1:] for name in item.categories}
    gain = scores(with_first(outcome, categories=as_many_but_new))["diversity"] - scores(outcome)["diversity"]
    assert gain > 0 if repeats else gain == 0


def test_the_papers_equations_on_a_list_worked_by_hand():
    items = (
        Item("1", "A", ("drama", "war"), head=True),
        Item("2", "B", ("drama",)),
        Item("3", "C", ("comedy",)),
        Item("4", "D", ("horror",)),
    )
    outcome = Outcome(Query("u", (), items), (0, 1, 2, 3), target=2, k=3)
    assert scores(outcome) == pytest.approx({"accuracy": 1, "diversity": 3 / 4, "fairness": 2 / 3})
    assert scores(replace(outcome, ranking=(3,))) == pytest.approx(
        {"accuracy": 0, "diversity": 1 / 3, "fairness": 1 / 3}
    )
    assert scores(replace(outcome, ranking=())) == dict.fromkeys(RSBENCH, 0)


def sampled(count=40):
    """Seeded lists of every length, with an agent's response to the top K. No two items are equally popular."""
    for seed in range(count):
        rng = random.Random(seed)
        items = tuple(
            Item(str(n), "", tuple(rng.choices("abcde", k=rng.randint(0, 3))), popularity, rng.random() < 0.4)
            for n, popularity in enumerate(rng.sample(range(41), SIZE))
        )
        ranking = tuple(rng.sample(range(SIZE), SIZE if seed % 2 else seed // 2 % SIZE))
        appeal = tuple(rng.randint(0, 100) / 100 for _ in ranking[:K])
        ratings = {place: rng.randint(1, 5) for place, chance in enumerate(appeal) if rng.random() < chance}
        response = Response(ratings, appeal, "", False) if ranking else None
        yield Outcome(Query("u", (), items), ranking, rng.randrange(SIZE), K, "x" * seed, response=response)


def trec(measure, relevance, ranking):
    """trec_eval's figure for one list."""
    run = {str(item): -float(place) for place, item in enumerate(ranking)} or {"nothing": 0.0}
    judged = {str(item): grade for item, grade in relevance.items()}
    return pytrec_eval.RelevanceEvaluator({"u": judged}, {measure}).evaluate({"u": run})["u"][measure]


@pytest.mark.parametrize(
    ("name", "measure"),
    [("accuracy", f"success_{K}"), ("hr", f"success_{K}"), ("ndcg", f"ndcg_cut_{K}"), ("mrr", "recip_rank")],
)
def test_measures_of_the_held_out_item_agree_with_trec_eval(name, measure):
    for outcome in sampled():
        expected = trec(measure, {outcome.target: 1}, outcome.ranking[:K])
        assert objectives()[name].measure(outcome) == pytest.approx(expected)


def test_engagement_is_ndcg_against_a_list_that_is_accepted_whole():
    engagement, perfect = objectives()["engagement"], {f"unlisted {n}": 100 for n in range(K)}
    for outcome in sampled():
        response = outcome.response or Response({}, (), "", False)
        clicked = dict.fromkeys(response.ratings, 100)
        likely = {place: round(100 * chance) for place, chance in enumerate(response.appeal)}
        for measure, grades in [(engagement.measure, clicked), (engagement.signal, likely)]:
            assert measure(outcome) == pytest.approx(trec(f"ndcg_cut_{K}", perfect | grades, range(K)))


@pytest.mark.parametrize("name", ["accuracy", "hr"])
def test_the_soft_hit_is_the_chance_of_a_hit_if_the_cut_had_logistic_noise(name):
    cut = logistic(K + 0.5, 2.5)
    for outcome in sampled():
        rank = outcome.ranking.index(outcome.target) + 1 if outcome.target in outcome.ranking else math.inf
        assert objectives()[name].signal(outcome) == pytest.approx(cut.sf(rank))


def test_measures_of_the_listed_items_follow_their_definitions():
    surprises = 0
    for outcome in sampled():
        items = outcome.query.candidates
        top, target = [items[at] for at in outcome.ranking[:K]], items[outcome.target]
        labels = [label for item in top for label in item.categories]
        # An empty place counts as the most popular candidate.
        counts = np.array([item.popularity for item in top] + [max(item.popularity for item in items)] * K)[:K]
        expected = {
            "diversity": len(set(labels)) / len(labels) * len(top) / K if labels else 0,
            "fairness": [item.head for item in top].count(False) / K,
            "aplt": [item.head for item in top].count(False) / K,
            "arp": counts.mean(),
            "self_information": -np.log2(counts.clip(min=1) / 64).mean(),
            "serendipity": float(target in top and sum(item.popularity > target.popularity for item in items) >= K),
            "prompt_length": len(outcome.prompt),
        }
        assert {name: objectives()[name].measure(outcome) for name in expected} == pytest.approx(expected)
        surprises += expected["serendipity"]
    assert surprises > 2


@pytest.mark.parametrize("k", [2, K])
def test_intra_list_diversity_is_the_mean_jaccard_distance_over_all_pairs_of_places(k):
    for outcome in sampled():
        top = [outcome.query.candidates[at] for at in outcome.ranking[:k]]
        labels = np.array([[label in item.categories for label in "abcde"] for item in top if item.categories])
        expected = pdist(labels.reshape(-1, 5), "jaccard").sum() / (k * (k - 1) / 2)
        assert objectives()["ild"].measure(replace(outcome, k=k)) == pytest.approx(expected)
        assert objectives()["ild"].measure(replace(outcome, k=1)) == 0


def test_among_equally_popular_items_serendipity_ignores_the_order_of_the_candidates():
    def surprising(ids):
        query = Query("u", (), tuple(Item(each, "") for each in ids))
        measure = objectives()["serendipity"].measure
        return {each for at, each in enumerate(ids) if measure(Outcome(query, (at,), at, K))}

    assert surprising("abcdefgh") == surprising("hgfedcba")
    assert len(surprising("abcdefgh")) == SIZE - K


def test_the_constraints_count_unusable_answers_and_hits_owed_to_being_listed_first():
    bias, unusable = objectives()["position_bias"], objectives()["unusable"]
    missed = Outcome(Query("u", (), (Item("a", ""), Item("b", ""))), (0, 1), target=1, k=1, target_first=(1, 0))
    assert bias.measure(missed) == 1
    assert bias.measure(replace(missed, ranking=(1, 0))) == 0
    assert bias.measure(replace(missed, target=0)) == -1
    assert [unusable.measure(replace(missed, faults=faults)) for faults in [("other",), (UNUSABLE,)]] == [0, 1]


@pytest.mark.parametrize(
    ("users", "most_popular", "worst_arp", "bits"), [(64, 40, 40, 6), (8, 32, 32, 5), (1, 0, 1, 1)]
)
def test_each_objective_runs_from_its_worst_to_its_best(users, most_popular, worst_arp, bits):
    unusual = {"arp": (worst_arp, 0), "self_information": (0, bits), "prompt_length": (100, 0), "pages_seen": (0, 5)}
    unusual |= {"unusable": (1, 0), "position_bias": (1, -1), "heeding": (-1, 1), "genre_entropy": (0, math.log(2))}
    for name, measure in measures(users, most_popular).items():
        assert [measure.scaled(value) for value in unusual.get(name, (0, 1))] == [0, 1]


def test_each_aim_points_the_operator_the_right_way():
    told = {
        "taste": {"engagement", "accuracy", "hr", "ndcg", "mrr", "click_rate", "satisfaction", "pages_seen"},
        "long tail": {"fairness", "aplt", "arp", "self_information", "tail_exposure", "serendipity"},
        "categories": {"diversity", "ild", "genre_entropy"},
        "fewer words": {"prompt_length"},
    }
    told["taste"] |= {"serendipity", "recall", "liking", "repeat_hits", "new_hits", "retention"}
    for words, names in told.items():
        assert {name for name, objective in measures().items() if words in objective.aim} == names


@pytest.mark.parametrize(("maximise", "shares"), [(True, [0, 0.25, 1]), (False, [1, 0.75, 0])])
def test_scaling_is_linear_between_the_bounds(maximise, shares):
    objective = Objective("profit", len, maximise, bounds=(-2, 6))
    assert Measure.of(objective).scaled(np.array([-2, 0, 6])).tolist() == shares


@pytest.mark.parametrize(("given", "taken"), [(2 - 1e-9, 2), (3, 3), (np.float32(4.5), 4.5), (5 + 1e-9, 5)])
def test_rounding_beyond_a_bound_is_forgiven(given, taken):
    value = measured(Objective("profit", len, bounds=(2, 5)), lambda outcome: outcome, given)
    assert value == taken and isinstance(value, int | float)


@pytest.mark.parametrize("value", [1.999, 5.001, math.nan, None, "3"])
def test_a_value_outside_the_bounds_is_refused(value):
    with pytest.raises(InputError, match=r"profit gave .* bounds 2 to 5"):
        measured(Objective("profit", len, bounds=(2, 5)), lambda outcome: value, None)


@pytest.mark.parametrize("bounds", [(1, 1), (2, 1), (0, math.inf), (-math.inf, 0), (math.nan, 1)])
def test_bounds_must_be_finite_and_in_order(bounds):
    with pytest.raises(InputError, match="bounds of profit"):
        Objective("profit", len, bounds=bounds)


def test_the_functions_for_one_list_agree_with_the_measures_of_a_batch():
    for outcome in sampled():
        hits, labels = (outcome.ranking, outcome.target, K), [item.categories for item in outcome.top]
        clicks = [bool(outcome.response) and place in outcome.response.ratings for place in range(K)]
        expected = {
            "accuracy": metrics.hit(*hits),
            "recall": metrics.recall(*hits),
            "ndcg": metrics.ndcg(*hits),
            "mrr": metrics.reciprocal_rank(*hits),
            "engagement": metrics.discounted_share(clicks, K),
            "diversity": metrics.category_diversity(labels, K),
            "ild": metrics.intra_list_diversity(labels, K),
            "fairness": metrics.long_tail_share([item.head for item in outcome.top], K),
        }
        assert {name: objectives()[name].measure(outcome) for name in expected} == pytest.approx(expected)
