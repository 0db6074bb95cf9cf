import runpy
import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import evorec
from tests.runs import CLI

ID = "evorec:evorec/Session-v0"


class Patient(evorec.AgentPolicy):
    """Clicks about half of the items, and never leaves."""

    def browse(self, user, page, visit):
        ratings = {place: 4 for place, each in enumerate(page) if (each.item.popularity + len(user.memory)) % 2}
        return evorec.agents.Response(ratings, (0.5,) * len(page), "Why not.")

    def appeal(self, user, items):
        return [0.5] * len(items)


SETTINGS = {"data": "synthetic:30", "train_steps": 0, "policy": Patient(), "pages": 3}


@pytest.fixture(scope="module")
def env():
    with gymnasium.make(ID, **SETTINGS) as made:
        yield made.unwrapped


def episode(env, seed, **options):
    env.action_space.seed(seed)
    steps = [env.reset(seed=seed, options=options), env.step(env.action_space.sample())]
    while not steps[-1][2]:
        steps.append(env.step(env.action_space.sample()))
    return steps


def test_gymnasiums_checker_has_nothing_to_say():
    with warnings.catch_warnings(action="error"), gymnasium.make(ID, data="synthetic:30", train_steps=0) as made:
        check_env(made.unwrapped)
        episode(made, 0)


def test_an_episode_is_the_visit_that_the_environment_gives(env):
    def ids(numbers):
        return [env.catalogue[number].id for number in numbers if number != env.padding]

    user, clicks = env.users[3], []
    (seen, _), *steps = episode(env, 1, user=user)
    with evorec.Environment(**SETTINGS) as plain:
        query = plain.reset(user)
        assert seen["user"] == 3
        assert ids(seen["history"]) == [item.id for item in query.history[::-1][:20]]
        assert ids(seen["candidates"]) == [item.id for item in query.candidates]
        for page, (seen, reward, terminated, truncated, info) in enumerate(steps, 1):
            step = plain.step([[item.id for item in query.candidates].index(each) for each in ids(info["shown"])])
            query, clicks = step.query, [*step.clicks[::-1], *clicks]
            assert (reward, terminated, truncated) == (len(step.clicks), query is None, False)
            assert info["ratings"].tolist() == [step.ratings.get(each, 0) for each in step.shown]
            assert (seen["page"], ids(seen["clicks"])) == (page, clicks) and seen in env.observation_space
            if query:
                assert ids(seen["candidates"][seen["mask"] == 1]) == [item.id for item in query.candidates]
    assert clicks and page == 3 and info["satisfaction"] == step.session.satisfaction


def test_a_seed_gives_the_same_episode_whatever_came_before(env):
    first = episode(env, 5)
    assert len({episode(env, seed)[0][1]["user"] for seed in range(6)}) > 2
    assert data_equivalence(tuple(episode(env, 5)), tuple(first), exact=True)


def test_repeated_and_masked_places_give_way_to_the_next_that_is_free(env):
    places = env.reset(seed=0)[0]["candidates"].tolist().index
    for action, shown in [([7, 7, 8, 99], [7, 9, 8, 99]), ([99, 7, 0, 0], [1, 10, 0, 2])]:
        assert [*map(places, env.step(action)[4]["shown"])] == shown


def test_a_small_catalogue_is_padded_and_runs_out(tmp_path):
    rows = [f"u{user},i{(user + n) % 9},Title {(user + n) % 9},{n}" for user in range(20) for n in range(4)]
    (tmp_path / "small.csv").write_text("\n".join(["user,item,title,time", *rows]))
    with gymnasium.make(ID, **SETTINGS | {"data": tmp_path / "small.csv"}) as made:
        steps = episode(made, 0)
    assert [step[0]["mask"].sum() for step in steps] == [6, 2, 0]
    assert steps[-1][4]["shown"].tolist().count(9) == 2


@pytest.mark.parametrize("action", [[0, 1, 2], [0, 1, 2, 100], [-1, 0, 1, 2], [0.5, 1, 2, 3], "abcd", None, [[0], 1]])
def test_an_action_outside_the_space_is_refused(env, action):
    env.reset(seed=0)
    with pytest.raises(evorec.InputError, match="4 whole numbers from 0 to 99"):
        env.step(action)


def test_other_misuse_is_refused(env):
    episode(env, 0)
    for call, said in [
        (lambda: env.step(np.arange(4)), "No visit"),
        (lambda: env.reset(options={"user": "nobody"}), "no user 'nobody'"),
        (lambda: env.reset(options={"usr": "1"}), "no option 'usr'"),
        (lambda: gymnasium.make(ID, page_sise=2), "page.size"),
        (lambda: gymnasium.make(ID, history_length=0), "history_length"),
    ]:
        with pytest.raises(evorec.InputError, match=said):
            call()


def test_the_vector_environment_is_gymnasiums_own_vector_of_single_ones():
    settings = {"data": "synthetic:30", "train_steps": 0, "pages": 3}
    ours, theirs = (gymnasium.make_vec(ID, 5, mode, **settings) for mode in (None, "sync"))
    assert isinstance(ours, evorec.gym.SessionVectorEnv)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    ours.action_space.seed(0)
    seen, restarts = ours.reset(seed=0)[0], 0
    theirs.reset()
    begun = np.ones(5, bool)
    for _ in range(8):
        for row in np.flatnonzero(begun):  # the two draw their users differently
            theirs.envs[row].reset(options={"user": ours.users[seen["user"][row]]})
        actions, begun = ours.action_space.sample(), theirs._autoreset_envs.copy()
        (seen, *told, info), (its_seen, *its_told, its_info) = ours.step(actions), theirs.step(actions)
        assert seen in ours.observation_space and data_equivalence(told, its_told, exact=True)
        assert all((seen[name] == its_seen[name])[~begun].all() for name in seen) and not seen["page"][begun].any()
        for name in info.keys() & its_info.keys() - {"shown"} if begun.any() else info.keys() & its_info.keys():
            assert (info[name] == its_info[name]).all(), name
        restarts += begun.sum()
    assert restarts > 5
    assert data_equivalence(ours.reset(seed=3), ours.reset(seed=3), exact=True)
    assert ours.reset(options={"user": ours.users[4::-1]})[0]["user"].tolist() == [4, 3, 2, 1, 0]
    ours.close(), theirs.close()


def test_gymnasiums_vector_wrappers_count_its_episodes():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(ID, 4, **SETTINGS))
    envs.reset(seed=0)
    steps = [envs.step(envs.action_space.sample()) for _ in range(7)]
    envs.close()
    assert steps[-1][4]["episode"]["l"].tolist() == [3] * 4
    assert steps[-1][4]["episode"]["r"].tolist() == sum(step[1] for step in steps[4:]).tolist()


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, evorec",
        "import evorec, evorec.cli; assert not {'gymnasium', 'numpy'} & set(sys.modules); import gymnasium",
    ],
)
def test_it_is_registered_whichever_is_imported_first(imports):
    script = f"import sys; {imports}; gymnasium.spec('evorec/Session-v0')"
    subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=CLI.parent, check=True)


@pytest.mark.parametrize("example", ["gym_agent.py", "gym_vector.py"])
@pytest.mark.slow
def test_the_examples_learn(capsys, example):
    found = runpy.run_path(str(CLI.parent / "examples" / example))
    assert np.mean(found["learned"]) > 1.2 * np.mean(found["chance"])
    assert "after learning" in capsys.readouterr().out
