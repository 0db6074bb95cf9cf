"""Goals from columns, segments, several models, and the gate."""

import re
from pathlib import Path

import polars as pl
import pytest

import evorec
from tests.own_system.test_templates import shop_data

SHOP = {"top_k": 4, "audience": "all", "objectives": "accuracy"}


@pytest.fixture
def targets(shop):
    return dict(pl.read_csv("impressions.csv").filter(clicked=1)["customer", "sku"].rows())


class Knowing:
    """Puts the real choice first for the users that it favours, and last for the others."""

    def __init__(self, name, targets, favours):
        self.name, self.targets, self.favours = name, targets, favours

    def rank(self, query):
        sign = -1 if self.favours(query) else 1
        keys = [sign * (item.id == self.targets[query.user]) for item in query.candidates]
        return sorted(range(len(keys)), key=keys.__getitem__)


def test_goals_are_what_the_tables_say(targets, out):
    def priced(outcome):
        said = outcome.response
        chances = said.appeal if said.calibrated else [place in said.ratings for place in range(outcome.k)]
        gains = [chance * float(item.attributes["price"]) for chance, item in zip(chances, outcome.top, strict=True)]
        return evorec.metrics.discounted_share(gains, outcome.k)

    own = evorec.Objective("own", priced, bounds=(0, 1e6), needs="response")
    goals = ["value:Price", "engagement:price", "share:in_stock", own]
    result = evorec.simulate(
        recommender="random", train_steps=1, out=out(), **shop_data(), **SHOP | {"objectives": goals}
    )
    shown = (
        evorec.read_events(result.out)
        .filter(recommender="random")
        .join(pl.read_csv("products.csv"), left_on="item", right_on="sku")
    )
    chosen = pl.col("item") == pl.col("user").replace_strict(targets)
    expected = shown.group_by("user").agg(
        value=(pl.col("price") * chosen).sum(), share=(pl.col("in_stock") == "yes").mean()
    )
    both = evorec.read_scores(result.out).filter(recommender="random").join(expected, on="user")
    assert both["value:Price"].to_list() == both["value"].to_list() and both["value"].max() > 0
    assert both["share:in_stock"].to_list() == both["share"].to_list()
    assert both["engagement:price"].to_list() == pytest.approx(both["own"].to_list())


def test_a_significant_loss_in_one_country_is_named_and_a_slight_one_is_not(targets, out):
    def abroad(query):
        return query.user_attributes["country"] != "UK"

    def new_favours(query):
        return query.user_attributes["country"] != "Germany" and query.user not in few

    few = pl.read_csv("customers.csv").filter(country="France")["customer"][:5].to_list()
    recommenders = [Knowing("old", targets, abroad), Knowing("new", targets, new_favours)]
    result = evorec.simulate(
        recommender=recommenders, segment="Country", test_users=240, out=out(), **shop_data(), **SHOP
    )
    by_country = {each.group: each for each in result.results[1].segments}
    assert {name: each.losses for name, each in by_country.items()} == {
        "UK": [],
        "France": [],
        "Germany": ["accuracy", "ndcg"],
    }
    slight = by_country["France"].difference["accuracy"]
    assert slight.mean < 0 <= slight.high and 0 < by_country["UK"].difference["accuracy"].mean == 1
    assert re.search(r"loses accuracy -1\.000 .* where country is Germany", Path(result.out, "summary.md").read_text())


@pytest.mark.parametrize(
    ("lost_every", "limit", "status"),
    [
        (50, "accuracy>=seed-0.1", "met"),
        (2, "accuracy>=seed-0.1", "regression"),
        (14, "accuracy>=seed-0.1", "undecided"),
    ],
)
def test_a_gate_is_passed_only_with_confidence(targets, out, cli, lost_every, limit, status):
    old = Knowing("old", targets, lambda query: True)
    new = Knowing("new", targets, lambda query: int(query.user[1:]) % lost_every)
    result = evorec.simulate(recommender=[old, new], require=limit, test_users=240, out=out(), **shop_data(), **SHOP)
    [check] = result.gate.checks
    assert (check.status, result.gate.passed) == (status, status == "met")
    if status == "undecided":
        loss = 18 / 240
        textbook = (1.96 + 0.84) ** 2 * loss * (1 - loss) / (0.1 - loss) ** 2
        assert textbook <= check.users_needed <= 2 * textbook
        assert "the data has 240" in check.advice


def test_the_command_line_exits_with_4_and_a_stored_side_is_not_paid_for(shop, server, cli):
    Path("good.txt").write_text(Path("ranker.txt").read_text().replace("Put the best gifts first.", "Match them."))
    stored = cli("simulate", template="good.txt", objectives="accuracy", out="old", json=True, **shop).json
    server.requests.clear()
    gate = {"template": "ranker.txt", "against": "old", "require": "accuracy>=seed-0.05", **shop}
    printed = cli("simulate", out="new", **gate)
    assert printed.code == 4 and "Regression: prompt 2 misses" in printed.stdout
    assert len(server.requests) == stored["test_users"] and not any("Match" in each.user for each in server.requests)
    assert cli("resume", "new", json=True).json["results"][0]["test"] == stored["results"][0]["test"]
    assert "another --seed" in cli("simulate", seed=1, **gate).stderr
    assert "did not measure tokens" in cli("simulate", objectives="tokens", **gate).stderr
    assert "there is no other" in cli("simulate", template="ranker.txt", require="accuracy>=seed", **shop).stderr


def test_repeated_models_are_compared_with_their_cost_and_other_repeats_are_refused(shop, server, cli):
    prices = ("--price", "openai:scripted=1/2,openai:dear=10/20", "--model", "openai:dear")
    settings = {"template": "ranker.txt", "objectives": "accuracy", "test_users": 4, **shop}
    assert cli("simulate", *prices, dry_run=True, json=True, **settings).json["estimate"]["calls"] == 8
    result = cli("simulate", *prices, json=True, **settings).json
    dear, cheap, *_ = result["results"]
    assert (dear["model"], cheap["model"]) == ("openai:dear", "openai:scripted")
    assert sorted(each.body["model"] for each in server.requests) == ["dear"] * 4 + ["scripted"] * 4
    assert dear["serving"]["cost"] == pytest.approx(10 * cheap["serving"]["cost"])
    assert dear["serving"]["cost"] + cheap["serving"]["cost"] == pytest.approx(result["usage"]["cost"] * 1000 / 4)
    assert "use simulate" in cli("audit", *prices, model="openai:scripted").stderr
    assert "--seed is given twice" in cli("simulate", "--seed", "1", "--seed", "2").stderr


def test_a_run_s_config_serves_the_commands_that_only_read_data(shop, cli):
    assert cli("data", config="shop.toml", json=True).json["users"] == 240
    assert cli("examples", config="shop.toml", count=2, json=True).json["examples"] == 2
    assert cli("audit", "--dry-run", config="shop.toml").code == 0
