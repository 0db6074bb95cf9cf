import json
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import evorec
from evorec import InputError
from evorec.agents import ItemAgent, UserAgent
from tests.loopback import shuffler
from tests.models.test_pointwise import likes_niche
from tests.runs import CLI, DATA, essence

PRODUCTS = CLI.parent / "examples/shop/products.csv"
PAID = {**DATA, "train_users": 2, "train_steps": 1}
TASTES = {"mugs": "Collects mugs, and hates candles.", "candles": "I love candles but never buy a mug."}
ROUNDS = {**DATA, "rounds": 3, "worlds": 2, "objectives": "ild", "audience": "all", "churn": 0}


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    return evorec.train(**DATA, out=tmp_path_factory.mktemp("agents") / "run").out


@pytest.fixture(scope="module")
def env(agents):
    with evorec.Environment(**DATA, agents=agents, remarks=True, remark_chance=1) as opened:
        yield opened


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    rows = [(f"{kind}{number}", text, kind) for kind, text in TASTES.items() for number in range(20)]
    path = tmp_path_factory.mktemp("personas") / "personas.csv"
    pl.DataFrame(rows, ["user", "persona", "kind"], orient="row").write_csv(path)
    return {"personas": path, "items": PRODUCTS}


def speaking(asked):
    return shuffler(asked) if asked.kind else "=I said so."


def test_removing_the_notes_of_a_reason_changes_the_chance_as_it_says(env):
    policy, sides = env._batch.audience.policy, set()
    for user in env.users[:4]:
        memory, pool = env.memory(user), env.fork().reset(user).candidates
        for item in (pool[0], pool[-1]):
            reason, met = env.why(user, item), [env._batch.audience.item(item)]
            lacking = "\n".join(line for line in memory.splitlines() if line not in reason.notes)
            found = [env._opened.run(lambda m=m: policy.appeal(UserAgent(user, m), met))[0] for m in (memory, lacking)]  # noqa: B023
            assert found == pytest.approx([reason.chance, reason.without])
            assert not reason.notes or (reason.without < reason.chance) == reason.takes
            assert env.ask(user, f"Would you take {item.title}?") == reason.text
            sides |= {reason.takes} if reason.notes else set()
        assert env.memory(user) == memory
    assert sides == {True, False}


def test_an_embedded_agent_answers_from_its_notes_or_says_that_it_cannot(env):
    user = env.users[0]
    latest = next(line for line in env.memory(user).splitlines() if line.startswith("Likes: "))
    assert latest in env.ask(user, "What did you choose lately?")
    assert "Chooses from" in env.ask(user, "What's your favourite genre?")
    for question in ("What is the capital of Peru?", "What do you like for breakfast?", "How much would you pay?"):
        assert "beyond me" in env.ask(user, question)
    for bad in ((user, " "), ("nobody", "Why?"), (user, "Why?", "no such item")):
        with pytest.raises(InputError):
            env.ask(*bad)


def test_a_run_s_agents_are_asked_on_its_data(agents, cli, out):
    printed = cli("ask", "What do you like?", agents=agents, count=3, out=(folder := out()))
    table = pl.read_csv(folder / "answers.csv")
    assert len(table) == 3
    assert all(user in printed.stdout for user in table["user"].cast(str))
    assert "My notes say" in (folder / "report.html").read_text()


def test_a_run_that_needed_no_agents_says_so(cli, out):
    run = evorec.simulate(**DATA, recommender="popularity", objectives="accuracy", out=out()).out
    printed = cli("ask", "What do you like?", agents=run)
    assert printed.code == 2 and "objectives needed none" in printed.stderr and "evorec train" in printed.stderr


@pytest.mark.parametrize("asked", [{"question": "Why are you here?"}, {"item": None}])
def test_a_chat_agent_s_answers_are_planned_capped_and_paid_for_once(asked, env, server, out):
    server.script, asked = speaking, {"item": env.catalogue[0].id} if "item" in asked else asked
    settings = {**PAID, **server.settings(), **asked, "count": 3, "out": out()}
    most = evorec.dry_run("ask", **settings).upper_bound.calls
    with pytest.raises(evorec.RunStopped):
        evorec.ask(**settings, max_tokens=6000)
    result = evorec.resume(settings["out"], max_tokens=10**7)
    assert len(server.requests) == result.usage.calls <= most
    if "question" in asked:
        assert [each.answer for each in result.answers] == ["=I said so."] * 3
        assert "'=I said so." in (settings["out"] / "answers.csv").read_text()
    else:
        assert all(0 < each.chance < 1 for each in result.answers)


def test_personas_choose_as_they_are_described(shop, out):
    with evorec.Environment(**shop) as env:
        mug, candle = (next(item for item in env.catalogue if kind in item.categories) for kind in ("Mug", "Candle"))
        assert env.why("mugs0", mug).chance > 3 * env.why("mugs0", candle).chance
        assert env.why("candles0", candle).chance > 3 * env.why("candles0", mug).chance
        assert env.why("candles0", candle).notes == (f"Persona: {TASTES['candles']}",)
    answers = evorec.ask(**shop, segment="Kind=CANDLES", question="Who are you?", count=50, out=out()).answers
    assert len(answers) == 20
    assert all(TASTES["candles"] in each.answer for each in answers)


def test_a_run_with_no_log_is_a_rehearsal_with_no_verdict(shop, cli, out):
    result = evorec.evolve(**shop, population=3, budget=200, rounds=1, worlds=2, out=(folder := out()))
    assert (result.rehearsal, result.verdict) == (True, "rehearsal")
    assert not {"accuracy", "ndcg", "fairness"} & result.seed.test.keys()
    page = (folder / "report.html").read_text()
    assert "no verdict on real users" in page
    assert "Verdict:" not in page
    assert "--persona-rate" in page
    assert json.loads(Path(evorec.export(folder).export).read_text())["evidence"]["verdict"] == "rehearsal"
    printed = cli("simulate", **shop, recommender="popularity,random", remarks=True, transcripts=1, out=out())
    assert printed.stdout.startswith("Rehearsal")
    assert "Persona: " in printed.stdout
    for command, more in (("fidelity", {}), ("audit", {}), ("simulate", {"objectives": "ndcg"})):
        refused = cli(command, **shop, **more, out=out())
        assert (refused.code, "--data" in refused.stderr) == (2, True)


def test_a_persona_joins_a_log_s_memory_and_outlives_a_chat_model_s_rewriting(env, server, out):
    user, folder = env.users[0], out()
    settings = {**PAID, **server.settings(), "out": folder}
    with evorec.Environment(**settings, personas=pl.DataFrame({"user": [user], "persona": ["A pilot."]})) as told:
        told.reset(user)
        step = told.step([0, 1])
        step = step if step.session else told.step([])
        assert all(each in step.session.memory for each in ("Persona: A pilot.\n", "Choices made: ", "PRIVATE Now"))
        assert "Persona: A pilot." in server.requests[-1].user
    with pytest.raises(InputError, match="personas changed"):
        evorec.Environment(**settings, personas=pl.DataFrame({"user": [user], "persona": ["A cook."]}))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1,A\n1,B", "Row 3.*another persona"), ("1," + "x" * 1001, "past 1,000"), ("1,", "is empty")],
)
def test_a_faulty_table_of_personas_is_refused(rows, cause, tmp_path):
    (tmp_path / "p.csv").write_text(f"user,persona\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        evorec.load_data(personas=tmp_path / "p.csv", items=PRODUCTS)


def test_remarks_name_only_categories_and_last_for_one_visit(env):
    categories, heard = {name for item in env.catalogue for name in item.categories}, []
    fork = env.fork()
    for user in env.users:
        query = fork.reset(user)
        assert query.remarks == ()
        while after := (step := fork.step(range(4))).query:
            assert after.remarks[: len(query.remarks)] == query.remarks
            query = after
        assert query.remarks == tuple(page.remark for page in step.session.pages if page.remark)
        heard += query.remarks
    assert {each.split()[0] for each in heard} == {"More", "Less"}
    assert {each[5:].removesuffix(", please.") for each in heard} <= categories


def test_a_prompt_that_follows_remarks_heeds_them_more(agents, out):
    prompts = ["Ignore the user's remarks.", "Prefer popular items.", "Strongly follow the user's remarks."]
    settings = {**DATA, "agents": agents, "prompt": prompts, "audience": "all", "objectives": "click_rate"}
    result = evorec.simulate(**settings | {"objectives": "heeding,click_rate"}, remarks=True, transcripts=5, out=out())
    deaf, plain, keen = (each.test for each in result.results[:3])
    assert deaf["heeding"].mean < plain["heeding"].mean < keen["heeding"].mean
    assert keen["heeding"].low > deaf["heeding"].mean
    assert any("--remark-chance" in note for note in result.notes)
    assert evorec.simulate(**settings, out=out()).results[0].test["click_rate"] == deaf["click_rate"]
    for name in ("transcripts.txt", "report.html"):
        assert "Says to the recommender" in Path(result.out, name).read_text()


def test_a_language_model_hears_remarks_in_either_request(server, out, tmp_path):
    (tmp_path / "t.txt").write_text("Said: <{remarks}>\n{history}\n{candidates}")
    settings = {**PAID, **server.settings(), "remarks": True, "remark_chance": 1, "test_users": 4}
    settings |= {"objectives": "heeding", "prompt": "Be kind.", "template": tmp_path / "t.txt"}
    server.script = lambda asked: shuffler(asked) if asked.kind else asked.user.splitlines()[-1]
    result = evorec.simulate(**settings, out=out())
    assert result.usage.calls <= evorec.dry_run("simulate", **settings).upper_bound.calls
    texts = [each.user for each in server.requests if each.kind in ("", "RankingAnswer")]
    for words in ('the user said: "More ', "Said: <More ", "Said: <>"):
        assert any(words in text for text in texts)
    assert not any("PRIVATE" in text for text in texts)


def test_launched_items_enter_at_their_round_with_borrowed_notes(env, out):
    new = pl.DataFrame(
        [(f"new{n}", f"{it.title} II", "|".join(it.categories)) for n, it in enumerate(env.catalogue[:9])],
        ["item", "title", "category"],
        orient="row",
    )
    result = evorec.simulate(**ROUNDS, launch=new, recommender="random,popularity", out=(folder := out()))
    events = pl.read_parquet(folder / "rounds.parquet").filter(pl.col("item").str.starts_with("new"), result=0)
    assert set(events["round"]) == {2, 3}
    shown = events.n_unique(["world", "user", "item"]) / 2 / 9 / result.test_users
    assert result.results[0].long_run.spread["launch_shown_to"].mean == pytest.approx(shown)
    assert result.results[1].long_run.spread_difference["launch_shown_to"].mean < 0
    assert "launch_rounds_to_click" in (folder / "report.html").read_text()
    memory = evorec.read_memory(agents=folder, item="new0").memories[0].text
    assert "Notes borrowed from: " in memory
    assert "Often chosen with: " in memory
    assert "Times chosen" not in memory
    with pytest.raises(InputError, match="not new"):
        evorec.load_data(**DATA, launch=pl.DataFrame({"item": [max(env.catalogue, key=lambda it: it.popularity).id]}))
    with pytest.raises(InputError, match="end before"):
        evorec.simulate(**ROUNDS, launch=new, launch_round=4, out=out())


def test_friends_hear_of_what_was_liked_in_a_note_that_names_its_source(env, agents, out):
    users = env.users
    friends = pl.DataFrame({"user": users[0:40:2], "friend": users[1:40:2]})
    settings = {**ROUNDS, "agents": agents, "recommender": "retriever", "save_memories": True}
    result = evorec.simulate(**settings, friends=friends, tip_chance=1, out=(folder := out()))
    tips, events = (pl.read_parquet(folder / f"{name}.parquet") for name in ("tips", "rounds"))
    pairs = {*friends.iter_rows(), *friends["friend", "user"].iter_rows()}
    assert len(tips) > 20
    assert {*tips["user", "friend"].iter_rows()} <= pairs
    assert tips.join(events.filter(pl.col("stars") > 0), on=["world", "round", "user", "item"], how="anti").is_empty()
    told = tips.filter(world=0)["user", "friend"].iter_rows()
    assert any(
        f"(by user {user}, " in evorec.read_memory(agents=folder, user=friend).memories[0].text for user, friend in told
    )
    assert "--tip-chance" in result.results[0].long_run.assumptions
    silent = evorec.simulate(**settings, friends=friends, tip_chance=0, out=out())
    assert (
        essence(silent)["results"][0]["rounds"]
        == essence(evorec.simulate(**settings, out=out()))["results"][0]["rounds"]
    )


def test_a_tip_raises_the_chance_of_its_item(env):
    user, audience = env.users[0], env._batch.audience
    item: ItemAgent = audience.item(env.fork().reset(user).candidates[-1])
    plain = UserAgent(user, env.memory(user))
    told = replace(plain, memory=f"{plain.memory}\nRecommended to me: {item.name} (by user 7, share 0.25)")
    before, after = (env._opened.run(lambda a=agent: audience.policy.appeal(a, [item]))[0] for agent in (plain, told))
    assert after > 1.1 * before


@pytest.mark.parametrize("judge_by", ["list", "pointwise"])
def test_a_language_model_plays_personas_who_answer_remark_and_tell(judge_by, shop, server, out):
    server.script = likes_niche
    settings = {**shop, "agent_model": "openai:m", "base_url": server.url(), "judge_by": judge_by, "train_users": 2}
    asked = evorec.ask(**settings, question="What do you like?", user="mugs0", out=out())
    assert asked.table["answer"].to_list() == ["I like things."]
    assert TASTES["mugs"] in server.requests[-1].user
    settings |= {"remarks": True, "remark_chance": 1, "word_of_mouth": True, "rounds": 1, "worlds": 1, "pages": 2}
    settings |= {"test_users": 6, "reflections": 0, "recommender": "random", "objectives": "heeding"}
    result = evorec.simulate(**settings, out=out())
    assert result.usage.calls <= evorec.dry_run("simulate", **settings).upper_bound.calls
    assert "please." in Path(result.out, "transcripts.txt").read_text()
    assert "tips_per_user" in result.results[0].long_run.spread
