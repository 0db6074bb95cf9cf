"""An outage is never a score, and a score knows which model made it."""

import json

import pytest

import evorec
from evorec.memory import load_snapshot
from tests.loopback import Raw, Status, only_one, shuffler
from tests.runs import DATA, SAMPLED, SEARCH

pytestmark = pytest.mark.usefixtures("no_backoff")

SMALL = {**SAMPLED, "objectives": "accuracy", "test_users": 14}


def calls_of(result):
    return result["usage"]["calls"], result["usage"]["faults"]


@pytest.mark.parametrize("fault", ["500", Status(404), Raw({"error": "Upstream is down"})])
def test_a_failing_request_is_tried_on_every_resume_and_never_scored(server, cli, out, fault):
    clean = cli("simulate", "--json", out=out(), **SMALL, **server.settings()).json
    server.script = only_one(fault, 3)
    stopped = cli("simulate", out=(folder := out()), retries=1, **SMALL, **server.settings())
    assert (stopped.code, "--skip-failing" in stopped.stderr, cli("resume", folder).code) == (3, True, 3)
    server.script = shuffler
    healed = cli("resume", folder, "--json").json
    assert (healed["results"], calls_of(healed)) == (clean["results"], calls_of(clean))


def test_a_run_that_went_on_without_a_request_says_so_and_a_resume_makes_it_whole(server, cli, out):
    settings = SMALL | server.settings() | {"recommender": "popularity", "prompt": "Rank."}
    clean = cli("simulate", "--json", out=out(), **settings).json
    server.script = only_one("500", 0)
    partial = cli("simulate", "--json", out=(folder := out()), skip_failing=True, **settings).json
    assert (partial["left_out"], partial["test_users"]) == (1, clean["test_users"] - 1)
    answered = evorec.read_scores(folder).filter(kind="prompt")["user"]
    control = evorec.read_scores(folder).filter(kind="recommender").join(answered.to_frame(), on="user")
    assert partial["results"][1]["test"]["ndcg"]["mean"] == pytest.approx(control["ndcg"].mean())
    assert calls_of(partial) == (clean["usage"]["calls"] - 1, {})
    assert any("1 of the recommender's requests kept failing" in each for each in partial["warnings"])
    server.script = shuffler
    healed = cli("resume", folder, "--json").json
    assert (healed["results"], healed["warnings"]) == (clean["results"], clean["warnings"])


@pytest.mark.parametrize(
    ("kind", "command", "settings"),
    [
        ("Prompt", "evolve", SEARCH | {"budget": 60, "test_users": 2}),
        ("Reflection", "train", DATA | {"train_users": 4, "train_steps": 2}),
        ("Page", "simulate", DATA | {"train_users": 2, "train_steps": 1, "test_users": 4, "objectives": "click_rate"}),
    ],
)
def test_every_role_can_go_on_without_a_request(server, out, kind, command, settings):
    failing = only_one("500", 1)
    server.script = lambda asked: failing(asked) if asked.kind.startswith(kind) else shuffler(asked)
    result = getattr(evorec, command)(out=out(), skip_failing=True, retries=1, **settings, **server.settings())
    assert any("requests kept failing" in each for each in result.warnings)
    assert not any("unusable" in faults for faults in result.usage.faults.values())


def test_a_resume_retries_a_step_that_training_left_out(server, out):
    settings = DATA | server.settings() | {"train_users": 2, "train_steps": 2, "retries": 1, "skip_failing": True}
    evorec.train(out=(clean := out()), **settings)
    failing = only_one("500", 1)
    server.script = lambda asked: failing(asked) if asked.kind.startswith("Reflection") else shuffler(asked)
    evorec.train(out=(folder := out()), **settings)
    assert load_snapshot(folder).digest() != load_snapshot(clean).digest()
    server.script = shuffler
    evorec.resume(folder)
    assert load_snapshot(folder).digest() == load_snapshot(clean).digest()


@pytest.mark.parametrize(("fault", "named"), [("500", "HTTP 500"), ("529", "HTTP 529"), ("drop", "connection broke")])
def test_a_server_that_is_down_from_the_start_costs_one_call_and_none_of_the_cap(server, cli, out, fault, named):
    server.script = lambda asked: fault
    stopped = cli("simulate", out=(folder := out()), max_tokens=20_000, skip_failing=True, **SMALL, **server.settings())
    assert (stopped.code, named in " ".join(stopped.stderr.split()), len(server.requests)) == (3, True, 6)
    assert (cli("resume", folder).code, len(server.requests)) == (3, 12)
    server.script = shuffler
    assert cli("resume", folder, "--json").json["usage"]["unconfirmed_tokens"] == 0


def test_a_server_that_goes_down_midway_is_tried_by_one_call(server, cli, out):
    server.script = lambda asked: "500" if len(server.requests) > 3 else shuffler(asked)
    settings = SMALL | {"audience": "all", "test_users": 60, "concurrency": 8}
    stopped = cli("simulate", out=out(), skip_failing=True, **settings, **server.settings())
    assert (stopped.code, "HTTP 500" in stopped.stderr) == (3, True)
    assert len(server.requests) < 50  # of 60 requests with 11 attempts each


def test_another_model_behind_the_name_stops_the_run_and_its_resume(server, cli, out):
    def swapped(asked):
        server.served_by = "ranker-v1" if len(server.requests) <= 5 else "ranker-v2"
        return shuffler(asked)

    server.script = swapped
    stopped = cli("simulate", out=(folder := out()), concurrency=1, **SMALL, **server.settings())
    again = cli("resume", folder)
    for printed in (stopped, again):
        assert (printed.code, "from ranker-v1 to ranker-v2" in " ".join(printed.stderr.split())) == (3, True)
    mixed = cli("resume", folder, "--json", allow_model_change=True).json
    assert any("mix ranker-v1 and ranker-v2" in each for each in mixed["warnings"])


def cutting(server, limit, characters_per_token=4):
    """Drops the start of a long request, and reports the tokens that are left."""

    def script(asked):
        tokens = min(limit, int(len(asked.system + asked.user) / characters_per_token))
        choice = {"message": {"content": json.dumps(shuffler(asked))}, "finish_reason": "stop"}
        return Raw({"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 40}})

    server.script = script


@pytest.mark.parametrize(("limit", "prompt"), [(256, "Be apt."), (2048, "Be apt. " * 600)], ids=["much", "a little"])
def test_a_request_that_the_server_cut_short_is_never_scored(server, cli, out, limit, prompt):
    settings = SMALL | server.settings() | {"prompt": prompt, "skip_failing": True}
    cutting(server, limit, 3)
    stopped = cli("simulate", out=(folder := out()), **settings)
    assert (stopped.code, "OLLAMA_CONTEXT_LENGTH" in stopped.stderr, len(server.requests)) == (2, True, 3)
    cutting(server, 8192, 3)
    assert calls_of(cli("simulate", "--json", out=folder, **settings).json)[0] == len(server.requests) - 3


@pytest.mark.parametrize(("limit", "characters_per_token"), [(8192, 7), (10, 1)], ids=["thrifty", "constant"])
def test_a_low_count_of_tokens_is_not_taken_for_a_cut(server, out, limit, characters_per_token):
    cutting(server, limit, characters_per_token)
    usage = evorec.simulate(out=out(), **SMALL, **server.settings()).usage
    assert usage.calls < len(server.requests) <= usage.calls + 6
