"""A stored side is measured again where that is free, and is otherwise compared only with its like."""

from pathlib import Path

import polars as pl
import pytest

import evorec
from tests.own_system.conftest import shop  # noqa: F401
from tests.runs import DATA, SEARCH

AGENTS = {**DATA, "train_users": 4, "train_steps": 1}


def changes(result):
    return {name: each.mean for name, each in result.results[1].difference.items() if each.mean}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A run with visits, and other agents."""
    folder = tmp_path_factory.mktemp("stored")
    evorec.train(out=folder / "agents", **AGENTS | {"train_users": 20, "train_steps": 0})
    return folder, evorec.simulate(out=folder / "run", test_users=6, pages=2, **AGENTS)


def test_new_prices_give_identical_rankings_no_gain(shop, server):  # noqa: F811
    settings = {"template": "ranker.txt", "objectives": "value:price", "test_users": 30, **shop}
    old = evorec.simulate(out="old", **settings)
    pl.read_csv("products.csv").with_columns(pl.col("price") * 2).write_csv("products.csv")
    new = evorec.simulate(out="new", against="old", require="value:price>=seed+0.5", **settings)
    assert (changes(new), new.gate.passed, new.usage.calls) == ({}, False, old.usage.calls)
    assert new.results[0].test["value:price"].mean == pytest.approx(2 * old.results[0].test["value:price"].mean) != 0


def test_the_same_agents_keep_the_stored_visits(stored, out):
    folder, old = stored
    new = evorec.simulate(out=out(), against=folder / "run")
    assert (changes(new), new.results[0].test) == ({}, old.results[0].test)
    assert new.transcripts[0] == old.transcripts[0]


def test_other_agents_judge_both_sides_or_are_refused(stored, out):
    folder, old = stored
    other = {"against": folder / "run", "agents": folder / "agents"}
    new = evorec.simulate(out=out(), objectives="engagement,ndcg", **other)
    assert changes(new) == {}
    assert new.results[0].test["engagement"] != old.results[0].test["engagement"]
    with pytest.raises(evorec.InputError, match=r"other agents\. Leave click_rate"):
        evorec.simulate(out=out(), **other)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"seed": 1}, "another --seed"),
        ({"data": "synthetic:61"}, "other data"),
        ({"top_k": 5}, "another --top-k"),
        ({"pages": 3}, "another --pages"),
        ({"test_users": 7}, "only 6 users"),
        ({"objectives": "genre_entropy"}, "did not measure genre_entropy"),
        ({"agent_model": "openai:other"}, "embedded played the agents"),
    ],
)
def test_what_differs_is_named(stored, out, settings, said):
    with pytest.raises(evorec.InputError, match=said):
        evorec.simulate(out=out(), against=stored[0] / "run", **settings)


def test_another_model_behind_the_name_is_refused_at_its_first_answer(shop, server, cli):  # noqa: F811
    settings = {"template": "ranker.txt", "objectives": "accuracy", "test_users": 8, **shop}
    server.served_by = "january"
    evorec.simulate(out="old", **settings)
    server.served_by, before = "june", len(server.requests)
    printed = cli("simulate", out="new", against="old", require="accuracy>=seed-1", **settings)
    assert (printed.code, "from january to june" in printed.stderr, len(server.requests)) == (2, True, before + 1)
    assert evorec.resume("new", allow_model_change=True).results[0].stored


def test_other_token_prices_are_refused_only_where_cost_is_measured(shop):  # noqa: F811
    settings = {"template": "ranker.txt", "test_users": 4, **shop}
    evorec.simulate(out="old", objectives="cost", price="openai:scripted=1/2", **settings)
    settings |= {"against": "old", "price": "openai:scripted=2/4"}
    with pytest.raises(evorec.InputError, match="another --price"):
        evorec.simulate(out="new", **settings)
    assert changes(evorec.simulate(out="new", objectives="accuracy", **settings)) == {}


def test_users_whom_the_stored_run_left_out_are_left_out_by_choice(shop, server):  # noqa: F811
    settings = {"template": "ranker.txt", "objectives": "diversity", "retries": 0, "concurrency": 1, **shop}
    script = server.script
    server.script = lambda asked: (
        "500" if [asked.user] == [each.user for each in server.requests[3:4]] else script(asked)
    )
    assert evorec.simulate(out="old", test_users=8, skip_failing=True, **settings).test_users == 7
    server.script = script
    with pytest.raises(evorec.InputError, match="has failed requests"):
        evorec.simulate(out="new", against="old", **settings)
    new = evorec.simulate(out="new", against="old", skip_failing=True, **settings)
    assert (new.test_users, changes(new)) == (7, {})


def test_stored_lists_stand_first(shop):  # noqa: F811
    evorec.simulate(out="made", recommender="popularity", objectives="diversity", test_users=8, config="shop.toml")
    events = evorec.read_events("made").filter(recommender="popularity")
    events.select("recommender", "user", "position", "item").write_csv(Path("lists.csv"))
    old = evorec.simulate(out="old", lists="lists.csv", objectives="diversity", config="shop.toml")
    new = evorec.simulate(out="new", against="old", recommender="popularity")
    assert (new.results[0].test, changes(new)) == (old.results[0].test, {})


def test_a_search_s_recommendation_stands_first(out):
    old = evorec.evolve(out=(folder := out()), **SEARCH)
    new = evorec.simulate(out=out(), against=folder, prompt=old.recommended.prompt)
    recommended = next((each for each in old.front if each.id == old.recommended.id), old.seed)
    assert (changes(new), new.results[0].test["accuracy"]) == ({}, recommended.test["accuracy"])
