from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evorec import Item, Outcome, Query
from evorec.agents._mind import Response
from evorec.data._load import load_dataset
from evorec.data._settings import DataSettings
from evorec.data._split import Split
from evorec.simulations._objectives import built_in, measured, scaled
from evorec.simulations._sessions import Page, Session
from evorec.simulations._settings import TaskSettings

K, SIZE = 4, 8
OBJECTIVES = built_in(Split(load_dataset(DataSettings(data="synthetic:60")), 0), TaskSettings(), 100)
RSBENCH = ("accuracy", "diversity", "fairness")

_categories = st.lists(st.sampled_from("abcdef"), max_size=3, unique=True).map(tuple)


@st.composite
def outcomes(draw, complete=True):
    items = tuple(
        Item(str(n), f"Item {n}", draw(_categories), draw(st.integers(0, 3)), draw(st.booleans())) for n in range(SIZE)
    )
    ranking = tuple(draw(st.permutations(range(SIZE))))[: SIZE if complete else draw(st.integers(0, SIZE))]
    return Outcome(Query("u", (), items), ranking, draw(st.integers(0, SIZE - 1)), K, "A prompt.")


def scores(outcome):
    return {name: OBJECTIVES[name].measure(outcome) for name in RSBENCH}


def with_first(outcome, **changes):
    items = list(outcome.query.candidates)
    items[outcome.ranking[0]] = replace(items[outcome.ranking[0]], **changes)
    return replace(outcome, query=replace(outcome.query, candidates=tuple(items)))


@given(outcomes(complete=False), st.lists(st.floats(0, 1), min_size=K, max_size=K))
def test_every_objective_stays_in_the_unit_interval(outcome, appeal):
    response = Response({place: 4 for place, chance in enumerate(appeal) if chance > 0.5}, tuple(appeal), "", False)
    session = Session((Page(outcome.query.candidates[:K], response),), appeal[0], "", ())
    outcome = replace(outcome, _response=response, _sessions=(session,))
    for objective in OBJECTIVES.values():
        for measure in filter(None, (objective.measure, objective.signal)):
            assert 0 <= scaled(objective, measured(objective, measure, outcome)) <= 1


@given(outcomes(), st.randoms())
def test_order_below_k_is_ignored(outcome, random):
    below = random.sample(outcome.ranking[K:], SIZE - K)
    assert scores(replace(outcome, ranking=(*outcome.ranking[:K], *below))) == scores(outcome)


@given(outcomes(), st.permutations(range(SIZE)))
def test_relabelling_the_items_changes_nothing(outcome, moved_to):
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
