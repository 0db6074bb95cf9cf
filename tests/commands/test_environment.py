"""A user's own loop, and the seams that it and a search offer."""

import asyncio

import polars as pl
import pytest

import evorec
from evorec.memory import load_snapshot
from tests.runs import DATA

TRAINING = {**DATA, "train_steps": 2}


class Backwards:
    def rank(self, query):
        return range(len(query.candidates))[11::-1]


class Even(evorec.AgentPolicy):
    """Users click the items whose number has the parity of their own."""

    def appeal(self, user, items):
        return [float(int(user.id[-1]) % 2 == int(each.item.id[-1]) % 2) for each in items]


def visit(env, user):
    query, steps = env.reset(user), []
    while query:
        steps.append(env.step(Backwards().rank(query)))
        query = steps[-1].query
    return steps


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    return evorec.train(out=tmp_path_factory.mktemp("agents") / "run", **TRAINING).out


@pytest.fixture
def env(agents):
    with evorec.Environment(agents=agents, **DATA) as opened:
        yield opened


def test_an_own_loop_meets_what_simulate_meets(env, agents, out):
    asked = {**DATA, "negatives": "retrieved"}
    result = evorec.simulate(agents=agents, recommender=Backwards(), test_users=8, out=out(), **asked)
    events, scores = evorec.read_events(result.out).drop_nulls("visit"), evorec.read_scores(result.out)
    events, scores = (each.filter(pl.col("recommender") != "retriever") for each in (events, scores))
    assert set(scores["user"]) == set(env.users[:8])
    assert scores["click_rate"].mean() == pytest.approx(result.results[0].test["click_rate"].mean)
    assert events["clicked"].any()
    for user in env.users[:8]:
        steps, its = visit(env, user), events.filter(user=user)
        assert [(item, step.ratings.get(item)) for step in steps for item in step.shown] == its["item", "rating"].rows()
        assert steps[-1].session.satisfaction == scores.filter(user=user)["satisfaction"].item()


def test_a_fork_goes_its_own_way_and_only_memories_that_visited_change(env, agents):
    user = next(user for user in env.users if any(step.clicks for step in visit(env.fork(), user)))
    before = env.memory(user)
    query = env.reset(user)
    fork = env.fork()
    assert fork.step(range(4)) == env.fork().step(range(4))
    assert env.step(range(4, 8)).shown == tuple(item.id for item in query.candidates[4:8])
    with evorec.Environment(agents=agents, **DATA) as fresh:
        clicks = {item for step in visit(fresh, user) for item in step.clicks}
        assert fresh.memory(user) != before == load_snapshot(agents).memories["short_term", user]
        assert not clicks & {item.id for item in fresh.reset(user).candidates}


def test_many_users_step_as_they_would_alone_from_plain_or_async_code(env):
    pages = {user: range(place, place + 4) for place, user in enumerate(env.users[:5])}
    env.reset_many(pages)
    alone = {user: env.fork().step(page, user) for user, page in pages.items()}
    assert asyncio.run(env.fork().astep_many(pages)) == alone
    with pytest.raises(evorec.InputError, match="repeated"):
        env.step_many({**pages, env.users[4]: [0, 0]})
    assert env.step_many(pages) == alone


@pytest.mark.parametrize(
    ("misuse", "said"),
    [
        (lambda env: env.step([0]), "reset"),
        (lambda env: env.reset("nobody"), "env.users"),
        (lambda env: env.reset(env.users[0]) and env.step([100]), "outside 0 to 99"),
        (lambda env: env.reset(env.users[0]) and env.step(["i1"]), "whole numbers"),
        (lambda env: env.close() or env.reset(env.users[0]), "closed"),
    ],
)
def test_misuse_is_named(env, misuse, said):
    with pytest.raises(evorec.InputError, match=said):
        misuse(env)


def test_a_loop_with_a_folder_keeps_to_its_cap_and_never_pays_twice(server, out):
    settings = {**DATA, **server.settings(), "train_steps": 0, "out": out()}

    def loop(**cap):
        with evorec.Environment(**settings, **cap) as env:
            return [visit(env, user) for user in env.users[:6]]

    with pytest.raises(evorec.RunStopped, match="same out="):
        loop(max_tokens=6000)
    assert 0 < server.billed_tokens <= 6000
    assert loop() == loop()
    assert len({asked.system + asked.user for asked in server.answered}) == len(server.answered)


def test_a_policy_of_one_method_plays_every_agent_and_an_objective_sees_its_clicks(out):
    seen = []
    sessions = evorec.Objective("pages", lambda o: seen.append(o) or 0, needs=["response", "sessions"])
    result = evorec.simulate(policy=Even(), objectives=[sessions], recommender="random", out=out(), **TRAINING)
    for outcome in seen:
        shown = [item for page in outcome.sessions[0].pages for item in page.items]
        for items, clicks in ((outcome.top, outcome.clicks), (shown, outcome.sessions[0].clicks)):
            assert clicks == [item for item in items if int(item.id[-1]) % 2 == int(outcome.query.user[-1]) % 2]
    assert len(seen) == len(result.results) * result.test_users


def test_every_seed_and_every_child_of_an_own_operator_is_tried_and_each_generation_is_told(out):
    class Numbered:
        def initial(self, draw):
            return f"Prefer popular items. Draft {draw}."

        def child(self, parents, feedback, draw):
            return f"Prefer a diverse list. Draft {draw}."

    generations, seeds = [], ["Match the user's taste.", "Prefer niche items."]
    search = {"objectives": "accuracy,ild", "population": 3, "budget": 120, "test_users": 4}
    result = evorec.evolve(
        prompt=seeds, variation=Numbered(), on_generation=generations.append, out=out(), **DATA, **search
    )
    tried = evorec.read_scores(result.out).filter(pl.col("group") == "search").unique("prompt_id").sort("prompt_id")
    assert tried["recommender"][:2].to_list() == seeds and result.seed.prompt == seeds[0]
    assert tried["recommender"][2:].str.contains("Draft").all() and len(tried) > 3
    assert [each.number for each in generations] == list(range(len(generations))) and len(generations) > 1
