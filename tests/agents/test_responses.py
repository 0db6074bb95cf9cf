"""Agents that learn from rejections, in a shop whose truth is planted and whose titles say nothing."""

import asyncio

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import mannwhitneyu

import evorec
from evorec.agents import ItemAgent, UserAgent, Visit
from evorec.ease import ease_weights
from evorec.embedded import EmbeddedPolicy
from evorec.memory import load_snapshot
from evorec.metrics import ForecastScorer
from evorec.models import load_encoder
from tests.loopback import shuffler

USERS, ITEMS = 160, 48
SMALL = {"train_steps": 1, "candidates": 8, "top_k": 4}


def planted():
    """Two camps of users, each liking its own half of the items; users also differ in how hard they are to please."""
    rng = np.random.default_rng(0)
    user, item = (each.ravel() for each in np.meshgrid(np.arange(USERS), np.arange(ITEMS)))
    taste = np.where(user % 2 == item % 2, 1, -1) + rng.normal(0, 0.5, USERS)[user] + rng.normal(0, 0.7, len(user))
    ratings = pl.DataFrame({"user": user, "item": item, "rating": np.rint(3.2 + taste).clip(1, 5)})
    ratings = ratings.with_columns(title=pl.format("Lot {}", "item"))
    known = rng.random(len(user)) < 0.6
    return ratings.filter(known), ratings.filter(~known)


KNOWN, LATER = planted()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    KNOWN.write_csv(folder / "ratings.csv")
    LATER.write_csv(folder / "later.csv")
    evorec.train(data=folder / "ratings.csv", min_rating=4, train_steps=1, out=folder / "agents")
    return {"data": folder / "ratings.csv", "min_rating": 4, "agents": folder / "agents"}, folder / "later.csv"


def test_agents_foretell_responses_from_what_audiences_have_in_common(shop, cli, out):
    settings, later = shop
    printed = cli("fidelity", responses=later, test_users=30, out=(folder := out()), **settings, **SMALL)
    result = evorec.resume(folder)
    agents, linear, means = (result.responses[name] for name in ("agents", "linear", "user_item_mean"))
    assert agents.responses == len(LATER)
    assert agents.auc.mean > linear.auc.mean - 0.01 > 0.85
    assert agents.user_auc.mean > 0.85 > 0.6 > means.user_auc.mean
    assert agents.stars_error.mean < 0.8 * means.stars_error.mean
    assert all(abs(each.forecast - each.observed.mean) < 0.12 for each in agents.calibration if each.responses > 200)
    assert result.real_engagement.judges["agents"].level_error.mean < 0.08
    assert "AUC within a user" in printed.stdout
    assert "share really liked" in (folder / "report.html").read_text()


def test_without_a_file_fidelity_holds_out_responses_that_the_agents_never_met(out):
    noise = KNOWN.filter(pl.col("user") < 60).with_columns(pl.col("rating").shuffle(1))
    agents = evorec.fidelity(data=noise, test_users=4, out=out(), **SMALL).responses["agents"]
    assert agents.responses == pytest.approx(len(noise) / 5, rel=0.2)
    assert agents.auc.low < 0.5 < agents.auc.high


def test_a_low_rating_is_a_dislike_even_where_it_counts_as_a_choice(out):
    data = {"data": KNOWN, "hold_out": "item", "keep_dislikes": True}
    result = evorec.train(**data, train_users=5, train_steps=2, out=(folder := out()))
    split, memories = evorec.load_data(**data), load_snapshot(folder).memories
    for part, user in [address for address in memories if address[0] == "short_term"]:
        held_out = split.item(split.target(split.user_numbers[user])).title
        rated = dict(KNOWN.filter(pl.col("user") == int(user), pl.col("title") != held_out)["title", "rating"].rows())
        noted = {
            label: {
                line.split(": ")[1].split(" (")[0]
                for line in memories[part, user].splitlines()
                if line.startswith(label)
            }
            for label in ("Likes", "Dislikes", "Pleased by")
        }
        assert noted["Likes"] == {title for title, rating in rated.items() if rating >= 4}
        assert noted["Dislikes"] == {title for title, rating in rated.items() if rating < 4}
        assert noted["Pleased by"] == {f"{len(noted['Likes'])} of {len(rated)}"}
    assert "calibrated on real responses" in result.notes[0]


def test_the_held_out_rating_and_later_ones_change_no_memory(out):
    timed = KNOWN.filter(pl.col("user") < 40).with_columns(time=1_600_000_000 + pl.col("item") * 100_000)
    last_like = pl.col("time").filter(pl.col("rating") >= 4).max().over("user")
    other = timed.with_columns(
        rating=pl.when(pl.col("time") == last_like).then(9 - pl.col("rating"))
        .when(pl.col("time") > last_like).then(4 - pl.col("rating"))
        .otherwise("rating")
    )  # fmt: skip
    folders = [
        evorec.train(data=each, min_rating=4, hold_out="item", train_steps=1, out=out()).out for each in (timed, other)
    ]
    assert not timed.equals(other)
    assert load_snapshot(folders[0]) == load_snapshot(folders[1])


def test_editing_a_note_changes_the_chance_of_a_like(shop):
    snapshot = load_snapshot(shop[0]["agents"])
    policy = EmbeddedPolicy(load_encoder(), snapshot.calibration)

    def chance(*notes):
        item = ItemAgent(evorec.Item("0", "Lot 0"), snapshot.memories["item", "0"])
        return asyncio.run(policy.browse(UserAgent("new", "\n".join(notes)), [item], Visit())).liking[0]

    def tastes(liked, disliked):
        return [*(f"Likes: Lot {n}" for n in liked), *(f"Dislikes: Lot {n}" for n in disliked)]

    its_camp, other_camp = range(2, 22, 2), range(1, 21, 2)
    assert chance(*tastes(its_camp, other_camp)) > 0.5 > 0.2 > chance(*tastes(other_camp, its_camp))
    mixed = tastes(range(2, 12), range(12, 22))
    assert chance(*mixed, "Pleased by: 1 of 40") < chance(*mixed, "Pleased by: 39 of 40") - 0.1
    assert chance(*tastes(its_camp, [0, *other_camp])) < 0.05


def test_unclicked_items_are_rejections_and_no_choices():
    clicks = KNOWN.select(
        "user", "item", "title", clicked=pl.when(pl.col("rating") >= 4).then(pl.lit("Yes")).otherwise(pl.lit("no"))
    )
    summary, liked = evorec.describe_data(data=clicks), evorec.describe_data(data=KNOWN, min_rating=4)
    assert (summary.kept, summary.rejections) == (liked.kept, (KNOWN["rating"] < 4).sum())
    ignored = evorec.describe_data(data=clicks, rejections=False)
    assert (ignored.kept, ignored.rejections) == (liked.kept, 0)


def test_chat_agents_reflect_on_rejections_and_their_engagement_is_calibrated(shop, server, out):
    def eager(asked):
        everything = {"clicked": list(range(1, len(asked.listed) + 1)), "ratings": [5] * len(asked.listed)}
        return shuffler(asked) | (everything if asked.kind == "PageAnswer" else {})

    server.script = eager
    chat = {"agent_model": "openai:scripted", "base_url": server.url(), "train_users": 25, "test_users": 30}
    settings = {"data": KNOWN, "min_rating": 4, "objectives": "engagement", "recommender": "random", **chat, **SMALL}
    bound = evorec.dry_run("simulate", **settings).upper_bound.calls
    result = evorec.simulate(out=out(), **settings)
    assert sum("did not like it" in asked.user for asked in server.requests) == 25
    assert "Dislikes: Lot" in server.requests[-1].user and "Disappoints fans of: Lot" in server.requests[-1].user
    assert 0.01 < result.results[0].test["engagement"].mean < 0.5
    assert result.usage.calls <= bound


def test_agents_that_another_model_trained_are_refused_where_they_would_click_at_random(server, cli, out):
    small = {"data": "synthetic:60", "train_users": 3, "train_steps": 1}
    trained = evorec.train(out=out(), **small, **server.settings())
    assert "is not a rate" in trained.notes[0]
    printed = cli("simulate", agents=trained.out, out=out(), **small)
    assert printed.code == 2
    assert "trained by openai:scripted" in printed.stderr


def test_real_responses_veto_a_choice_that_the_log_would_allow(shop, out, tmp_path):
    settings = {"data": shop[0]["data"], "min_rating": 4, "candidates": 8, "top_k": 4, "objectives": "fairness"}
    settings |= {"require": "accuracy>=0", "population": 4, "budget": 200, "baselines": ()}
    free = evorec.evolve(out=out(), **settings)
    head = [int(item.id) for item in evorec.load_data(data=KNOWN, min_rating=4).catalogue.values() if item.head]
    LATER.with_columns(rating=pl.when(pl.col("item").is_in(head)).then(5).otherwise(1)).write_csv(tmp_path / "real.csv")
    checked = evorec.evolve(out=out(), responses=tmp_path / "real.csv", **settings)
    assert free.recommended.id == checked.choice == checked.real_engagement.id != 0
    assert checked.recommended.id == 0
    assert "gave up real engagement" in checked.summary


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (KNOWN, "not in the data"),
        (LATER.with_columns(pl.col("user") + 9999), "same ids"),
        (LATER.drop("rating"), "neither ratings nor clicks"),
        (LATER.with_columns(rating=pl.lit("good")), "Write a number"),
    ],
)
def test_responses_that_could_prove_nothing_are_refused(shop, cli, out, tmp_path, frame, cause):
    frame.write_csv(tmp_path / "r.csv")
    printed = cli("fidelity", responses=tmp_path / "r.csv", out=out(), **shop[0], **SMALL)
    assert printed.code == 2 and cause in printed.stderr


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(0, 4)), min_size=1))
def test_auc_is_the_mann_whitney_statistic_overall_and_within_users(rows):
    users, liked, scores = map(np.array, zip(*rows, strict=True))

    def oracle(kept):
        likes, dislikes = scores[kept & liked], scores[kept & ~liked]
        return (
            mannwhitneyu(likes, dislikes).statistic / likes.size / dislikes.size
            if likes.size and dislikes.size
            else np.nan
        )

    within = [auc for user in set(users) if not np.isnan(auc := oracle(users == user))]
    scorer = ForecastScorer(users, liked)
    assert scorer.auc(scores)[0] == pytest.approx(oracle(users >= 0), nan_ok=True)
    assert scorer.user_auc(scores)[0] == pytest.approx(np.mean(within) if within else np.nan, nan_ok=True)


@pytest.mark.parametrize("users", [20, 160])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(users):
    split = evorec.load_data(data=KNOWN.filter(pl.col("user") < users), min_rating=4)
    chosen = np.array(
        [np.isin(np.arange(split.item_count), split.training_items(u)) for u in range(split.user_count)], float
    )
    scores = chosen[0] @ ease_weights(sparse.csr_array(chosen), 200)
    for item in np.flatnonzero((chosen[0] == 0) & chosen.any(axis=0)):
        others = np.delete(chosen, item, axis=1)
        weights = np.linalg.solve(others.T @ others + 200 * np.eye(others.shape[1]), others.T @ chosen[:, item])
        assert scores[item] == pytest.approx(others[0] @ weights, abs=1e-5)
