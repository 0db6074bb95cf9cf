"""Online tests, from the export's plan to the stored result."""

import pickle
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evorec
from evorec.memory import load_snapshot
from evorec.metrics import between_users, users_to_decide, within_users
from evorec.serving import team_draft

USERS = 300
SEED = "Prefer niche items from the long tail."


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """Even users have long histories, and everyone prefers the first items."""
    folder, rng = tmp_path_factory.mktemp("online"), np.random.default_rng(0)
    chances = (weights := 1 / np.arange(3, 83)) / weights.sum()
    rows = [
        (f"u{user}", f"i{item}", f"Film {item}", f"c{item % 5}", time)
        for user in range(USERS)
        for time, item in enumerate(rng.choice(80, 5 if user % 2 else 20, replace=False, p=chances))
    ]
    pl.DataFrame(rows, ["user", "item", "title", "categories", "time"], orient="row").write_csv(folder / "data.csv")
    small = {"population": 4, "budget": 400, "train_users": 10, "train_steps": 2, "top_k": 4, "baselines": []}
    result = evorec.evolve(data=folder / "data.csv", objectives="engagement", prompt=SEED, out=folder / "run", **small)
    assert result.recommended.id
    return result


@pytest.fixture
def run(searched, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(searched.out, "run"))


@pytest.fixture
def read(run, cli):
    def reading(log, **settings):
        pl.DataFrame(log).write_csv("log.csv")
        printed = cli("online", run, "--json", log="log.csv", **settings)
        assert printed.code == 0, printed
        return printed.json

    return reading


def clicks(seed, new, users=2000, share=0.5, prefix="stranger"):
    rng = np.random.default_rng(1)
    is_new = rng.random(users) < share
    return pl.DataFrame(
        {
            "user": [f"{prefix}{number}" for number in range(users)],
            "arm": np.where(is_new, "new", "seed"),
            "outcome": 1 * (rng.random(users) < np.where(is_new, new, seed)),
        }
    )


def test_the_export_plans_a_test_and_serves_either_arm_or_both(run, searched, cli):
    plan = cli("export", run, "--json").json["plan"]
    assert (plan["prompt_id"], plan["measure"], plan["serving"]) == (searched.recommended.id, "engagement", None)
    assert plan["ab_users"] > plan["interleaved_users"] > 0
    rounded = f"about {float(format(plan['ab_users'], '.2g')):,.0f} users"
    assert rounded in cli("export", run).stdout
    assert rounded in (run / "report.html").read_text()
    ranker = pickle.loads(pickle.dumps(evorec.load_export(run)))
    seed = evorec.load_export(evorec.export(run, prompt_id=0, to="seed").export)
    items = [evorec.Item(str(number), f"Film {number}", ("c",), 3**number, number > 5) for number in range(8)]
    lists = {"seed": seed.rank([], items), "new": ranker.rank([], items)}
    assert lists["seed"] != lists["new"]
    for user in range(8):
        served = ranker.serve([], items, user=user)
        assert served.items == lists[ranker.arm(str(user))]
        assert [(row["arm"], row["item"]) for row in served.log] == [(ranker.arm(user), e.id) for e in served.items]
    assert 900 < sum(ranker.arm(user, 0.1) == "new" for user in range(10_000)) < 1100
    mixed = [ranker.serve([], items, user=user, interleave=True) for user in range(8)]
    assert {each.log[0]["arm"] for each in mixed} == {"seed", "new"}
    assert all(each.items[0] == lists[each.log[0]["arm"]][0] and len(each.items) == 8 for each in mixed)
    assert ranker.serve([], items, user=0, interleave=True) == mixed[0]
    with pytest.raises(evorec.InputError, match="no second prompt"):
        seed.serve([], items, user="a")
    with pytest.raises(evorec.InputError, match="user's id"):
        ranker.serve([], items, user="")


@given(st.permutations(range(7)), st.permutations(range(7)), st.integers(0, 7), st.integers(0, 99))
def test_in_a_draft_each_arm_takes_its_best_item_left_and_neither_gets_ahead(seed, new, kept, key):
    rankings, taken = {"seed": seed, "new": new[:kept]}, []
    drafted = team_draft(rankings, key)
    for item, arm in drafted.items():
        assert item == next((each for each in rankings[arm] if each not in taken), item)
        taken.append(item)
        counts = Counter(drafted[each] for each in taken)
        assert abs(counts["seed"] - counts["new"]) <= 1
    assert sorted(taken) == list(range(7))


@pytest.mark.parametrize(("new", "decision"), [(0.3, "better"), (0.1, "worse"), (0.2, "undecided")])
def test_a_log_is_decided_and_stored_beside_the_forecast(read, run, new, decision, cli):
    result = read(log := clicks(0.2, new))
    means = dict(log.group_by("arm").agg(pl.mean("outcome")).iter_rows())
    assert (result["decision"], result["users"], result["known_users"]) == (decision, 2000, 0)
    assert result["difference"]["mean"] == pytest.approx(means["new"] - means["seed"])
    assert result["difference"]["low"] < new - 0.2 < result["difference"]["high"]
    assert bool(result["more_users"]) == (decision == "undecided")
    printed = cli("online", run, log="log.csv").stdout
    assert decision in printed and f"seed {len(log.filter(arm='seed')):,}, new" in printed
    assert "outcome=outcome" in printed and "predictions are not used" in printed
    evorec.report(run)
    assert "2,000 users" in (run / "report.html").read_text()


def test_a_users_rows_count_as_one_user_however_they_are_spelled(read):
    log = clicks(0.2, 0.23)
    once, repeated = read(log), read(pl.concat([log] * 20))
    assert (repeated["decision"], repeated["users"]) == ("undecided", 2000)
    assert repeated["more_users"] == pytest.approx(once["more_users"], abs=1)
    arms = log["arm"].replace({"seed": "Control", "new": " NEW"})
    for outcomes in (log["outcome"] > 0, log["outcome"].replace(0, None)):
        assert read({"User ID": log["user"], "Variant": arms, "Clicked": outcomes})["difference"] == once["difference"]


def test_one_large_order_decides_nothing(read):
    log = clicks(0.2, 0.2, share=0.1).sort("arm").with_columns(pl.col("outcome") * 20.0)
    log[0, "outcome"] = log[1, "outcome"] = 1e6
    assert read(log, share=0.1)["decision"] == "undecided"


def test_a_log_that_has_only_begun_is_undecided(read):
    for log in (clicks(0, 0), clicks(1, 1, 1), clicks(0, 1, 6)):
        assert read(log)["decision"] == "undecided"


def test_broken_assignment_is_invalid_with_its_cause(read):
    skewed, log = clicks(0.1, 0.3, share=0.6), clicks(0.1, 0.3)
    result = read(skewed)
    assert (result["decision"], result["difference"]) == ("invalid", None) and "skewed" in result["cause"]
    assert read(skewed, share=0.6)["decision"] == "better"
    moved = log.filter(arm="seed").head(7).with_columns(arm=pl.lit("new"))
    assert "7 of the 2,000 users are in both arms" in read(pl.concat([log, moved]))["cause"]
    assert "not interleaved" in read(log, interleaved=True)["cause"]


def test_an_interleaved_log_is_compared_within_each_user(read):
    log = clicks(0.1, 0.3, 1000).with_columns(
        user=pl.int_range(1000) // 2, arm=pl.Series(["seed", "new"] * 500), outcome=pl.Series([0, 1, 1, 1, 0] * 200)
    )
    assert read(log, interleaved=True)["difference"]["mean"] == 0
    ahead = log.with_columns(outcome=pl.col("outcome") * ((pl.col("arm") == "new") | (pl.col("user") > 200)))
    assert read(ahead.with_columns(design=pl.lit("interleaved")))["decision"] == "better"
    assert "--interleaved" in read(ahead)["cause"]
    unfair = pl.concat([log, log.filter(arm="new")])
    assert "skewed" in read(unfair, interleaved=True)["cause"]


def test_known_users_narrow_the_interval_unless_the_data_is_gone_or_changed(read, searched):
    log = clicks(0.3, 0.7, USERS, prefix="u").with_columns(pl.col("outcome") + 5 * (1 - pl.int_range(USERS) % 2))
    known = read(log)
    assert (known["decision"], known["known_users"]) == ("better", USERS) and known["variance_saved"] > 0.9
    data = Path(searched.out).with_name("data.csv")
    original = data.read_text()
    try:
        data.write_text(original + "u0,i79,Film 79,c4,99\n")
        changed = read(log)
        data.unlink()
        gone = read(log)
    finally:
        data.write_text(original)
    for result in (changed, gone):
        assert (result["decision"], result["variance_saved"]) == ("undecided", 0)
        assert "predictions are not used" in result["notes"][-1]


def test_the_agents_learn_the_chosen_items_and_the_runs_own_stay(read, run, searched, cli):
    before = load_snapshot(run).digest()
    log = {
        "user": ["u1", "u1", "u2"],
        "arm": ["new", "new", "seed"],
        "item": ["i77", "i78", "gone"],
        "outcome": [1, 0, 1],
    }
    learned = load_snapshot(read(log, learn="next")["agents"])
    memory = learned.memories["short_term", "u1"]
    assert "Likes: Film 77" in memory and "Likes: Film 78" not in memory
    assert learned.learned - load_snapshot(run).learned == {("u1", "i77")} and load_snapshot(run).digest() == before
    data = Path(searched.out).with_name("data.csv")
    assert evorec.simulate(data=data, agents="next", objectives="engagement", test_users=3, out="again").results
    for bare in ("next", "next/agents.db"):
        printed = cli("ask", "What do you like?", agents=bare, user="u1")
        assert printed.code == 2 and "--data" in printed.stderr and "MovieLens" not in printed.stderr
    asked = evorec.ask(question="What did you choose lately?", agents="next", data=data, user="u1", out="asked")
    assert "Film 77" in asked.answers[0].answer
    assert "exists already" in cli("online", run, log="log.csv", learn="next").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,arm,outcome\n", "has no rows"),
        ("user,outcome\na,1\n", "no clear arm column"),
        ("user,arm,outcome\na,seed,1\nb,B,0\n", "has the arm 'B'"),
        ("user,arm,outcome\na,seed,1\nb,new,lots\n", "has the outcome 'lots'"),
        ("user,arm,outcome\na,seed,1\n,new,0\n", "has no user"),
        ("user,arm,outcome\na,seed,1e200\nb,new,0\n", "too large"),
    ],
)
def test_a_bad_log_is_refused_by_its_cause(run, cli, text, message):
    Path("log.csv").write_text(text)
    printed = cli("online", run, log="log.csv")
    assert printed.code == 2 and message in printed.stderr


def test_a_run_that_kept_its_seed_takes_the_exported_prompt_or_says_so(run, searched):
    with evorec.runs.read_run(run) as stored:
        stored.note({"result": stored.fact("result") | {"recommended": {"id": 0, "prompt": SEED, "reason": "kept"}}})
    result = evorec.online(run, log=clicks(0.1, 0.3))
    assert (result.decision, result.plan) == ("better", None) and "kept the seed" in result.warnings[0]
    evorec.export(run, prompt_id=searched.recommended.id)
    assert evorec.online(run, log=clicks(0.1, 0.3)).plan.prompt_id == searched.recommended.id


def test_daily_looks_rarely_decide_on_noise_and_the_planned_size_decides_four_in_five():
    rng, wrong, right, planned = np.random.default_rng(0), 0, 0, users_to_decide(0.2, 1)
    for _ in range(200):
        money, is_new, noise = rng.pareto(1.5, 1000), rng.random(1000) < 0.5, rng.normal(size=(1000, 4))
        looks = (between_users(money[:n], is_new[:n], noise[:n]).estimate for n in range(50, 1001, 50))
        wrong += any(each.low > 0 or each.high < 0 for each in looks)
        right += within_users(rng.normal(0.2, 1, planned)).estimate.low > 0
    assert wrong <= 10 and 140 <= right <= 175
