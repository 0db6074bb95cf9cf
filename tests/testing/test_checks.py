"""Each check passes sound code, and names what is wrong with a planted fault."""

import asyncio
import itertools
import math
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import hypothesis
import numpy as np
import pytest
from hypothesis import given, settings

import evorec
from evorec import AgentPolicy, InputError, Objective, RunStopped
from evorec.agents import Choice, Reflection, SessionReview
from evorec.evolution import NSGA2, Fitness
from evorec.testing import (
    CheckFailed,
    Scope,
    check_algorithm,
    check_objective,
    check_policy,
    check_recommender,
    items,
    outcomes,
    populations,
    queries,
)
from tests.runs import CLI

SMALL = Scope(candidates=3, top_k=2, pages=2, page_size=2, history_length=1, prompt_length=0, popularity=3)
TICKS = itertools.count()
BELOW, NAMES = {"invariant_to": "order_below_k"}, {"invariant_to": "relabelling"}


@pytest.fixture
def unshrunk(monkeypatch):
    """Shrinking takes most of a failing check's time, and has a test of its own."""
    only = hypothesis.Phase.generate
    monkeypatch.setattr("evorec.testing._falsify.Phase", SimpleNamespace(generate=only, shrink=only))


def share(name="mine", measure=lambda outcome: len(outcome.top) / outcome.k, **rest):
    return Objective(name, measure, **rest)


@pytest.mark.parametrize(
    ("measure", "rest", "said"),
    [
        (lambda o: len(o.top), {}, "measure gave 2, which is not a number within its bounds"),
        (lambda o: math.nan, {}, "gave nan"),
        (lambda o: None, {}, "gave None"),
        (lambda o: 1 / len(o.top), {}, "ZeroDivisionError"),
        (lambda o: o.top[o.k - 1].head if o.top else 0, {}, "IndexError"),
        (lambda o: 1 / len(o.query.history), {}, "ZeroDivisionError"),
        (lambda o: 1 / len(o.query.candidates[0].categories), {}, "ZeroDivisionError"),
        (lambda o: 1 / len(o.sessions[0].pages), {"needs": "sessions"}, "ZeroDivisionError"),
        (lambda o: len(o.clicks) / o.k, {}, 'needs="response"'),
        (lambda o: len(o.clicks), {"needs": "response"}, "gave 2"),
        (lambda o: o.response.ratings.pop(0, 0) / 5, {"needs": "response"}, "changed the outcome"),
        (lambda o: next(TICKS) % 2, {}, "not deterministic"),
        (lambda o: 0, {"signal": lambda o: -1}, "signal gave -1"),
        (lambda o: o.ranking[-1:] == (o.target,), BELOW, "invariance to order_below_k.* with ranking="),
        (lambda o: o.target_first[-1:] == (0,), BELOW | {"needs": "target_first"}, "with target_first="),
        (lambda o: o.query.candidates[0].id < o.query.candidates[1].id, NAMES, "with the ids renamed"),
        (lambda o: "Drama" in o.query.candidates[0].categories, NAMES, "with the categories renamed"),
    ],
)
@pytest.mark.usefixtures("unshrunk")
def test_a_faulty_objective_is_caught(measure, rest, said):
    with pytest.raises(CheckFailed, match=said):
        check_objective(share(measure=measure, **rest), SMALL)


def test_the_message_rebuilds_a_shrunken_counterexample_and_is_the_same_each_time():
    def failure():
        with pytest.raises(AssertionError) as caught:
            check_objective(share(measure=lambda o: 1 / (2 - min(2, len(o.top)))), replace(SMALL, candidates=5))
        return caught.value

    first = failure()
    outcome = eval(str(first).partition("found:\n")[2], {name: getattr(evorec, name) for name in evorec.__all__})
    assert outcome == first.example
    assert (outcome.ranking, outcome.k, outcome.query.history, len(outcome.query.candidates)) == ((0, 1), 2, (), 3)
    assert isinstance(first.__cause__, ZeroDivisionError)
    assert str(failure()) == str(first)


def test_bounds_that_depend_on_the_data_hold_within_its_scope_and_no_further():
    data = evorec.load_data(data="synthetic:30")
    arp = share(measure=lambda o: max([0, *(i.popularity for i in o.top)]), bounds=(0, data.popularity.max()))
    check_objective(arp, replace(SMALL, data=data), examples=20)
    with pytest.raises(CheckFailed, match="bounds"):
        check_objective(replace(arp, bounds=(0, arp.bounds[1] - 0.5)), replace(SMALL, data=data))
    prices = dict.fromkeys(data.dataset.item_ids, 0.5)
    check_objective(share(measure=lambda o: sum(prices[i.id] for i in o.top)), replace(SMALL, data=data), examples=20)


def test_ones_own_outcomes_replace_the_made_up_ones():
    whole = outcomes(SMALL).filter(lambda outcome: outcome.ranking)
    check_objective(share(measure=lambda o: 1 / len(o.top)), outcomes=whole, examples=10)


def test_an_outage_is_no_counterexample_and_ends_the_calls():
    calls = []

    def stopped(outcome):
        calls.append(outcome)
        raise RunStopped("The cap is spent.")

    with pytest.raises(RunStopped):
        check_objective(share(measure=stopped), SMALL, examples=5)
    assert len(calls) == 1


@settings(max_examples=25)
@given(outcomes(SMALL, needs=["response", "sessions", "target_first"]), queries(SMALL), items(SMALL), populations(3))
def test_strategies_give_what_a_run_could(outcome, query, item, population):
    size = len(outcome.query.candidates)
    assert outcome.k < size == len({each.id for each in outcome.query.candidates}) <= 3
    for order in (outcome.ranking, outcome.target_first):
        assert len(set(order) & set(range(size))) == len(order)
    assert ("missing" in outcome.faults) == (len(outcome.ranking) < size)
    assert len(outcome.response.appeal) == len(outcome.top) >= len(outcome.clicks)
    shown = [each for page in outcome.sessions[0].pages for each in page.items]
    assert len(set(shown)) == len(shown) <= 4
    assert not set(query.clicks) & set(query.candidates)
    everything = {item, *shown, *query.candidates, *query.history, *outcome.query.candidates}
    assert len({each.id for each in everything}) == len(everything)
    assert {len(fitness.values) for fitness in population} == {3}


class Ranks:
    def __init__(self, rank):
        self.rank = rank


def as_listed(query):
    return range(len(query.candidates))


@pytest.mark.parametrize(
    ("rank", "rest", "said"),
    [
        (lambda q: [at + 1 for at in as_listed(q)], {}, r"rank gave \[1\]: a position that is repeated, or outside"),
        (lambda q: [item.id for item in q.candidates], {}, "other than whole numbers"),
        (lambda q: None, {}, "rank gave None"),
        (lambda q: [0], {}, "fills 1 of 2"),
        (lambda q: q.history[-1] and as_listed(q), {}, "IndexError"),
        (lambda q: np.roll(as_listed(q), next(TICKS)), {}, "not deterministic"),
        (as_listed, {"order_blind": True}, "not order-blind"),
    ],
)
def test_a_faulty_recommender_is_caught(rank, rest, said):
    with pytest.raises(CheckFailed, match=said):
        check_recommender(Ranks(rank), SMALL, **rest)


def test_an_async_recommender_is_checked_on_one_loop_even_from_inside_another():
    loops = set()

    async def first_only(query):
        loops.add(asyncio.get_running_loop())
        return [0]

    async def notebook():
        check_recommender(Ranks(first_only), SMALL, complete=False, examples=5)

    asyncio.run(notebook())
    assert len(loops) == 1


def told(change):
    return lambda self, children, fitness: NSGA2.tell(self, children, {n: change(f) for n, f in fitness.items()})


def stale(self, children, fitness):
    self.first = {**fitness, **getattr(self, "first", {})}
    NSGA2.tell(self, children, self.first)


def hoarding(self, children, fitness):
    NSGA2.tell(self, children, fitness)
    self.population = self.population * 2


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"tell": told(lambda f: Fitness(tuple(-v for v in f.values), f.violation))}, "dominate"),
        ({"tell": told(lambda f: Fitness(f.values))}, "with violation"),
        ({"tell": stale}, "dominate"),
        ({"tell": hoarding}, "population has 4 members"),
        ({"tell": lambda self, born, fitness: self.population or NSGA2.tell(self, born, fitness)}, "dominate"),
        (
            {"tell": lambda self, born, fitness: [fitness[each] for each in born] and NSGA2.tell(self, born, fitness)},
            "KeyError",
        ),
        ({"ask": lambda self, rng: []}, "no mating"),
        ({"ask": lambda self, rng: [(0, 99)]}, "not two known"),
        ({"ask": lambda self, rng: [(0, 0)] * (1 + next(TICKS) % 2)}, "not deterministic"),
        ({"result": lambda self: self.population}, "repeats"),
        ({"result": lambda self: []}, "empty"),
    ],
)
def test_a_faulty_algorithm_is_caught(methods, said):
    with pytest.raises(CheckFailed, match=said):
        check_algorithm(type("Faulty", (NSGA2,), methods)(2), objectives=1)


def test_an_algorithm_may_ignore_constraints_if_it_says_so_and_is_left_as_new():
    algorithm = type("Free", (NSGA2,), {"tell": told(lambda f: Fitness(f.values))})(2)
    check_algorithm(algorithm, constraints=False, examples=15)
    assert algorithm.population == []


class Even(AgentPolicy):
    def appeal(self, user, items):
        return [0.5] * len(items)


@pytest.mark.parametrize(
    ("method", "answer", "said"),
    [
        ("appeal", lambda user, items: [item.item.popularity for item in items], "appeal gave"),
        ("appeal", lambda user, items: [1 / (1 + next(TICKS))] * len(items), "appeal is not deterministic"),
        ("first_memory", lambda history, reviews: history[-1].title, "first_memory raised IndexError"),
        ("rank", lambda user, items: [0], "fills 1 of 2"),
        ("choose", lambda *_: Choice(2, ""), "choose gave"),
        ("reflect", lambda user, *_: Reflection(user.memory, "Liked."), "first line"),
        ("browse", lambda *_: evorec.agents.Response({1: 5}, (1,)), "place 1 on a page of 1"),
        ("browse", lambda *_: evorec.agents.Response({0: 6}, (1,)), "6 stars"),
        ("browse", lambda *_: evorec.agents.Response({}, ()), "the appeal"),
        ("end_session", lambda user, visit: SessionReview(1 / len(visit.liked), ""), "ZeroDivisionError"),
        ("end_session", lambda user, visit: SessionReview(7, ""), "satisfaction from 0 to 1"),
    ],
)
def test_a_faulty_policy_is_caught(method, answer, said):
    with pytest.raises(CheckFailed, match=said):
        check_policy(type("Faulty", (Even,), {method: staticmethod(answer)})(), replace(SMALL, pages=1))


def test_a_policy_needs_only_appeal_or_only_the_methods_named():
    class Browser(AgentPolicy):
        def browse(self, user, page, visit):
            return evorec.agents.Response({}, (0,) * len(page))

    check_policy(Even(), SMALL, examples=15)
    check_policy(Browser(), SMALL, methods=["browse", "end_session"], examples=5)
    with pytest.raises(CheckFailed, match="no appeal method"):
        check_policy(Browser(), SMALL)


@pytest.mark.parametrize(
    "call",
    [
        lambda: check_objective(len),
        lambda: check_objective(share(), "synthetic"),
        lambda: check_objective(share(), examples=0),
        lambda: check_algorithm(NSGA2),
        lambda: check_algorithm(NSGA2(2), objectives=0),
        lambda: check_recommender(len),
        lambda: check_policy(Even),
        lambda: check_policy(Even(), methods=["brows"]),
        lambda: Scope(candidates=1),
        lambda: Scope(data="synthetic"),
        lambda: outcomes(needs="clicks"),
    ],
)
def test_bad_input_is_refused_in_one_line(call):
    with pytest.raises(InputError, match=r"^[^\n]+\.$"):
        call()


def test_a_check_leaves_hypothesis_as_it_was():
    def state():
        home = hypothesis.configuration.storage_directory(intent_to_write=False)
        return getattr(home, "path", home), settings().max_examples

    before = state()
    check_objective(share(), SMALL, examples=1)
    assert state() == before


@pytest.mark.slow
def test_the_example_runs_outside_pytest_and_leaves_no_file(tmp_path):
    script = f"import runpy, sys; sys.path[:0] = [{str(CLI.parent)!r}]; runpy.run_path(sys.argv[1])"
    example = CLI.parent / "examples" / "property_test.py"
    done = subprocess.run([sys.executable, "-c", script, example], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "ZeroDivisionError" in done.stdout and "ranking=()," in done.stdout and "passes" in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_without_the_extras_all_else_works_and_the_error_names_the_extra():
    script = """
import inspect, sys
sys.modules.update(hypothesis=None, gymnasium=None, wrapt=None)
import evorec
from evorec import *
inspect.getmembers(evorec)
for name in ("testing", "gym"):
    try:
        getattr(evorec, name)
    except ModuleNotFoundError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=CLI.parent, capture_output=True, text=True)
    assert "'.[test]'" in done.stdout and "'.[gym]'" in done.stdout, done.stderr


def test_a_measure_that_remembers_earlier_lists_is_caught():
    seen = set()

    def running_coverage(outcome):
        seen.update(item.id for item in outcome.top)
        return min(1, len(seen) / 50)

    with pytest.raises(CheckFailed, match=r"keeps state between calls.*AudienceObjective"):
        check_objective(evorec.Objective("running", running_coverage), SMALL)


def covered(outcomes):
    shown = {item.id for each in outcomes for item in each.top}
    return len(shown) / len({item.id for each in outcomes for item in each.query.candidates})


@pytest.mark.parametrize(
    ("measure", "said"),
    [
        (lambda lists: covered(lists[:1]), "no fixed order"),
        (lambda lists: 1 / sum(len(each.top) for each in lists), "ZeroDivisionError"),
        (lambda lists: len(lists), "not a number within its bounds"),
        (lambda lists: covered([lists.pop()]), "changed the outcome"),
        (lambda lists: any(each.ranking[-1:] == (0,) for each in lists), "invariance to order_below_k"),
    ],
)
@pytest.mark.usefixtures("unshrunk")
def test_a_faulty_objective_of_all_lists_is_caught(measure, said):
    with pytest.raises(CheckFailed, match=said):
        check_objective(evorec.AudienceObjective("mine", measure, **BELOW), SMALL)


def test_a_sound_objective_of_all_lists_passes():
    claims = ["order_below_k", "relabelling"]
    check_objective(evorec.AudienceObjective("covered", covered, invariant_to=claims), SMALL, examples=30)
