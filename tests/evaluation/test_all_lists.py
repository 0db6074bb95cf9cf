"""Objectives over all users' lists, and the credit for a sentence, through the commands."""

import random
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evorec

DATA = {"data": "synthetic:150", "negatives": "uniform", "candidates": 20, "top_k": 4}


class Spreader:
    """Everyone gets the same items first, unless the prompt says to spread them."""

    def __init__(self):
        self.offered = {}

    def rank(self, query, prompt):
        ids = self.offered[query.user] = [item.id for item in query.candidates]
        return sorted(
            range(len(ids)), key=lambda at: random.Random(query.user * ("Spread" in prompt) + ids[at]).random()
        )


class Appender:
    def initial(self, draw):
        return self.child(("Rank.", "Rank."), None, draw)

    def child(self, parents, feedback, draw):
        return f"{parents[0]} {random.Random(draw).choice(['Spread out.', 'Be kind.', 'Be brief.', 'Think hard.'])}"


def distinct_items(outcomes):
    return len({item.id for outcome in outcomes for item in outcome.top}) / (4 * len(outcomes))


def lists_of(result, prompt):
    events = evorec.read_events(result.out).filter(group="test", recommender=prompt)
    return dict(events.group_by("user").agg(pl.col("item")).iter_rows())


def test_figures_are_those_of_the_lists_and_their_intervals_the_jackknifes(out):
    own = evorec.AudienceObjective("distinct", distinct_items)
    settings = {"objectives": ["coverage", "gini", own], "test_users": 30, "require": "coverage>=seed"}
    result = evorec.simulate(**DATA, **settings, recommender=(model := Spreader()), prompt=["A", "Spread"], out=out())
    sides = [lists_of(result, each) for each in ("A", "Spread")]

    def coverage(lists, users):
        return len({i for user in users for i in lists[user]}) / len({i for user in users for i in model.offered[user]})

    users, second = list(sides[0]), result.results[1]
    shown = Counter(item for each in sides[1].values() for item in each)
    counts = np.array([shown[item] for item in {item for user in users for item in model.offered[user]}])
    assert second.test["coverage"].mean == pytest.approx(coverage(sides[1], users))
    assert second.test["gini"].mean == pytest.approx(np.abs(counts - counts[:, None]).mean() / (2 * counts.mean()))
    assert second.test["distinct"].mean == pytest.approx(len(shown) / 120)
    gaps = [np.subtract(*(coverage(each, {*users} - {user}) for each in sides[::-1])) for user in users]
    by = second.difference["coverage"]
    assert by.high - by.mean == pytest.approx(
        stats.t.ppf(1 - 0.0125 / (len(result.results) - 1) / len(second.test), 29) * np.sqrt(29 * np.var(gaps))
    )
    assert result.gate.checks[0].status == ("met" if by.low >= 0 else "undecided")


def test_a_search_gains_coverage_and_names_the_one_sentence_that_earns_it(out):
    search = {"variation": Appender(), "prompt": "Rank.", "population": 4, "budget": 900, "baselines": ()}
    result = evorec.evolve(
        **DATA, **search, recommender=Spreader(), objectives="coverage", require="accuracy>=0", out=(folder := out())
    )
    assert result.recommended.prompt == "Rank. Spread out."
    assert [(each.text, each.gains) for each in result.credit] == [("Spread out.", ["coverage"])]
    assert 'The gain comes from adding "Spread out." (coverage +' in result.summary
    assert sum("Spread" in each.prompt for each in result.front) == 1
    assert "<ins>Spread out.</ins>" in (folder / "report.html").read_text()


def test_an_objective_of_all_lists_cannot_ask_for_the_agents():
    with pytest.raises(evorec.InputError, match="lists alone"):
        evorec.AudienceObjective("distinct", distinct_items, needs="response")


class TwoIdeas:
    """Each of two sentences puts the long tail first for half of the users."""

    def rank(self, query, prompt):
        heeds = ("Spread" if random.Random(query.user).random() < 0.5 else "kind") in prompt
        return sorted(range(len(query.candidates)), key=lambda at: query.candidates[at].head == heeds)


def test_each_change_is_credited_against_the_same_prompt_without_it(out):
    search = {"variation": Appender(), "prompt": "Rank.", "population": 4, "budget": 400, "baselines": ()}
    settings = DATA | search | {"recommender": TwoIdeas(), "objectives": "fairness", "require": "accuracy>=0"}
    result = evorec.evolve(**settings, out=out())
    assert {each.text: each.gains for each in result.credit} == {"Spread out.": ["fairness"], "Be kind.": ["fairness"]}
    scores = evorec.read_scores(result.out).filter(group="test", kind="prompt")
    means = dict(scores.group_by("recommender").agg(pl.col("fairness").mean()).iter_rows())
    assert scores["prompt_id"].null_count() == 0
    for each in result.credit:
        without = means[result.recommended.prompt.replace(f" {each.text}", "")]
        assert each.difference["fairness"].mean == pytest.approx(means[result.recommended.prompt] - without)


class Reworder(Appender):
    def child(self, parents, feedback, draw):
        return "Rank. Spread the list out, kindly."


def test_a_reworded_sentence_earns_only_what_its_old_wording_did_not(out):
    search = {"variation": Reworder(), "prompt": "Rank. Spread the list out.", "population": 2, "budget": 100}
    settings = DATA | search | {"recommender": TwoIdeas(), "objectives": "fairness", "require": "accuracy>=0"}
    result = evorec.evolve(**settings, baselines=(), out=out())
    [credit] = result.credit
    assert (credit.text, credit.replaces) == ("Spread the list out, kindly.", "Spread the list out.")
    chosen = next(each for each in result.front if each.id == result.choice)
    gain = chosen.test["fairness"].mean - result.seed.test["fairness"].mean
    assert credit.difference["fairness"].mean == pytest.approx(gain)
    assert 'rewording a sentence as "Spread the list out, kindly."' in result.summary
