from pathlib import Path

import numpy as np
import polars as pl
import pytest

import evorec
from evorec import metrics

DATA = {"data": "synthetic:300", "negatives": "retrieved", "hold_out": "window"}
FEW_AGENTS = {"train_users": 10, "train_steps": 1}


def labels(outcome):
    return [item.categories for item in outcome.top]


def popularity(outcome):
    return [item.popularity for item in outcome.query.candidates]


ORACLES = {
    "accuracy": lambda o: metrics.hit(o.ranking, o.targets, o.k),
    "mrr": lambda o: metrics.reciprocal_rank(o.ranking, o.targets, o.k),
    "ild": lambda o: metrics.intra_list_diversity(labels(o), o.k),
    "diversity": lambda o: metrics.category_diversity(labels(o), o.k),
    "fairness": lambda o: metrics.long_tail_share([item.head for item in o.top], o.k),
    "arp": lambda o: metrics.average_popularity(o.ranking, popularity(o), o.k) if o.ranking else 0,
}


class Counting:
    """Gives short lists to some users, and counts who was asked."""

    def __init__(self):
        self.asked = []

    def rank(self, query):
        self.asked.append(query.user)
        return list(range(len(query.candidates)))[::-1][: 1 + len(query.history) % 20]


def test_each_users_built_in_scores_are_those_of_their_own_list(out):
    own = [evorec.Objective(f"own_{name}", oracle, bounds=(0, 1000)) for name, oracle in ORACLES.items()]
    result = evorec.simulate(**DATA, recommender=Counting(), objectives=[*ORACLES, *own], out=out())
    scores = evorec.read_scores(result.out)
    assert 0 < result.retrieval.with_like.mean < 1
    for name in ORACLES:
        assert scores[name].to_numpy() == pytest.approx(scores[f"own_{name}"].to_numpy())


def test_no_ranking_is_asked_for_a_list_that_every_order_misses(out):
    asked, everyone = Counting(), Counting()
    result = evorec.simulate(**DATA, recommender=asked, objectives="ndcg", out=out())
    whole = evorec.simulate(**DATA, recommender=everyone, objectives="ndcg,ild", out=out())
    assert len(asked.asked) == round(result.retrieval.with_like.mean * result.test_users) < len(everyone.asked)
    assert result.results[0].test["ndcg"] == whole.results[0].test["ndcg"]


def test_a_users_scores_do_not_depend_on_who_else_is_scored(out):
    first = evorec.simulate(**DATA, **FEW_AGENTS, test_users=3, out=out())
    second = evorec.simulate(**DATA, **FEW_AGENTS, test_users=40, out=out())
    few, many = (evorec.read_scores(each.out) for each in (first, second))
    assert few.equals(many.filter(pl.col("user").is_in(few["user"].implode())))


def test_the_list_as_it_came_is_a_control_in_every_run_and_is_not_gated(out):
    settings = {"recommender": "random,ease", "objectives": "ndcg", "require": "ndcg<=0.99"}
    result = evorec.simulate(**DATA, **settings, out=out())
    assert [(each.prompt, each.control) for each in result.results[1:]] == [("ease", False), ("retriever", True)]
    assert [check.result for check in result.gate.checks] == [1]


def test_an_objective_that_needs_a_target_is_told_why_there_is_none(out):
    needy = evorec.Objective("needy", lambda outcome: float(outcome.query.candidates[outcome.target].head))
    with pytest.raises(evorec.InputError, match=r"needy failed .* holds no held-out like"):
        evorec.simulate(**DATA, recommender="random", objectives=needy, out=out())


def test_finished_lists_come_first_and_are_scored_as_they_stand(out):
    split = evorec.load_data(data=DATA["data"], hold_out="window")
    ids, rows = split.dataset.item_ids, []
    for user in range(split.user_count):
        liked = ids[split.held_out(user)[0]]
        other = next(ids[item] for item in range(split.item_count) if item not in split.held_out(user))
        rows += [("second", split.user_id(user), 1, other), ("second", split.user_id(user), 2, liked)]
        rows += [("first", split.user_id(user), 1, liked), ("never", split.user_id(user), 1, other)]
        rows += [("copy", split.user_id(user), 1, other), ("copy", split.user_id(user), 2, liked)]
    lists = pl.DataFrame(rows, ["recommender", "user", "position", "item"], orient="row")
    result = evorec.simulate(**DATA, **FEW_AGENTS, lists=lists, objectives="mrr,engagement", out=out())
    scored = [(each.prompt, each.test["mrr"].mean) for each in result.results]
    assert scored[:3] == [("second", 0.5), ("first", 1), ("never", 0)] and not result.usage.calls
    assert [each.prompt for each in result.results if each.same_lists] == ["copy"]
    said = Path(result.out, "summary.md").read_text()
    assert "second and copy are identical" in said and "built-in" in said and "No ranking can hit" not in said
    with pytest.raises(evorec.InputError, match="cannot fill the pages"):
        evorec.simulate(**DATA, lists=lists, objectives="click_rate", out=out())


def test_an_interval_for_revenue_stands_a_few_huge_orders():
    rng, users, missed = np.random.default_rng(0), 200, np.zeros(2)
    for _ in range(300):
        spent = (rng.random(users) < 0.2) * rng.lognormal(0, 1.6, users)
        for at, interval in enumerate((metrics.mean_estimate, metrics.heavy_tailed_estimate)):
            found = interval(spent, (0, np.inf))
            missed[at] += not found.low <= 0.2 * np.exp(1.6**2 / 2) <= found.high
    assert missed[1] / 300 < 0.12 and missed[0] > 1.5 * missed[1]
