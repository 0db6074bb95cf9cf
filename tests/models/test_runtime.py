"""Failures, faulty answers, limits and money, through whole runs."""

import itertools
import json
import random
import time

import pytest

import evorec
from tests.loopback import FAULTS, Cut, Server, Status, shuffler
from tests.runs import DATA, SAMPLED, SEARCH, WITH_AGENTS, essence

pytestmark = pytest.mark.usefixtures("no_backoff")

ONE_PROMPT = {**SAMPLED, "objectives": "accuracy,diversity,fairness", "test_users": 20}
EVERYONE = list(range(1, 21))


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_fifth_of_replies_failing_changes_nothing(server, out, provider):
    settings = WITH_AGENTS | server.settings(provider) | {"budget": 60, "train_steps": 1, "test_users": 4}
    clean = evorec.evolve(out=out(), concurrency=3, **settings)
    luck = random.Random(0)
    server.script = lambda asked: luck.choice(FAULTS) if luck.random() < 0.2 else shuffler(asked)
    flaky = evorec.evolve(out=out(), concurrency=50, timeout=0.5, **settings)
    assert essence(flaky) == essence(clean)
    assert flaky.usage.unconfirmed_tokens > 0 == clean.usage.unconfirmed_tokens


def test_independent_calls_fill_the_limit_and_never_pass_it(server, out):
    server.latency, crowds = 0.01, []

    def waits_for_a_crowd(asked):
        if asked.kind == "RankingAnswer":
            crowds.append(server.in_flight)
            if len(crowds) == 2:  # the first may go alone, to try the settings
                server.hold_until(4)
        return shuffler(asked)

    server.script = waits_for_a_crowd
    evorec.evolve(out=out(), concurrency=4, algorithm="moead", **WITH_AGENTS, **server.settings())
    assert max(crowds[:10]) == server.most_in_flight == 4


@pytest.mark.slow
def test_concurrency_backs_off_under_429s_and_recovers(server, out):
    server.latency, crowd = 0.02, []

    def strict_at_first(asked):
        crowd.append(server.in_flight)
        if len(crowd) in (2, 400):
            server.hold_until(16)
        return "429" if len(server.answered) < 150 and server.in_flight > 3 else shuffler(asked)

    server.script = strict_at_first
    settings = ONE_PROMPT | {"test_users": 60, "audience": "all", "prompt": [f"Prompt {n}." for n in range(7)]}
    result = evorec.simulate(out=out(), concurrency=16, retries=30, **settings, **server.settings())
    assert len(server.requests) - result.usage.calls < 60
    assert max(crowd[60:140]) <= 8 < max(crowd[-100:])


@pytest.mark.parametrize("rate", [{"requests_per_minute": 1200}, {"tokens_per_minute": 1_200_000}])
def test_a_rate_spaces_the_calls_out(server, out, rate):
    times = []
    server.script = lambda asked: times.append(time.monotonic()) or shuffler(asked)
    evorec.simulate(out=out(), **rate, **ONE_PROMPT, **server.settings())
    assert times[-1] - times[0] > 0.5


def test_the_paper_protocol_makes_one_call_for_each_ranking_and_child(server, out):
    settings = SEARCH | server.settings() | {"budget": 150}
    result = evorec.evolve(out=out(), protocol="paper", algorithm="ibea", **settings)
    assert {line.role: line.calls for line in result.usage.lines if line.phase == "search"} == {
        "recommender": 150,
        "operator": 15,
    }
    assert result.usage.calls == len(server.requests)
    assert result.usage.input_tokens + result.usage.output_tokens == server.billed_tokens


def scores_when_answered(answer, folder):
    with Server(lambda asked: answer) as server:
        result = evorec.simulate(out=folder, stop_unusable=1, **ONE_PROMPT, **server.settings())
    return [result.results[0].test[name].mean for name in ("accuracy", "diversity", "fairness")], result.usage.faults


@pytest.fixture(scope="module")
def in_order(tmp_path_factory):
    scores, faults = scores_when_answered({"reasoning": "", "ranking": EVERYONE}, tmp_path_factory.mktemp("in_order"))
    assert not faults
    return scores


@pytest.mark.parametrize(
    ("answer", "fault", "usable"),
    [
        (f'<think>{{"ranking": [9]}}</think>{json.dumps({"reasoning": "", "ranking": EVERYONE})}', "think_block", True),
        (f"```json\n{json.dumps({'reasoning': '', 'ranking': EVERYONE})}\n```", "wrapped", True),
        ({"reasoning": "", "ranking": [1, 1, *EVERYONE]}, "repeated", True),
        ({"reasoning": "", "ranking": [0, 21, -1, *EVERYONE]}, "out_of_range", True),
        ({"reasoning": "", "ranking": EVERYONE[:10]}, "missing", True),
        ({"reasoning": "", "ranking": []}, "malformed", False),
        (Cut("length", '{"reasoning": "'), "truncated", False),
        (Cut("refusal"), "refused", False),
        ("I suggest the first one.", "malformed", False),
        ("", "empty", False),
    ],
)
def test_faults_are_counted_and_an_unusable_answer_is_a_miss(in_order, out, answer, fault, usable):
    found, faults = scores_when_answered(answer, out())
    assert faults["recommender"][fault] == 20
    assert found == (in_order if usable else [0, 0, 0])


def test_a_model_that_mostly_fails_stops_the_run_with_an_example(server, cli, out):
    server.script = lambda asked: "I like \x1b[31mturtles." if asked.kind == "RankingAnswer" else shuffler(asked)
    printed = cli("evolve", out=out(), **SEARCH, **server.settings())
    assert printed.code == 3
    assert "turtles" in printed.stderr
    assert "\x1b" not in printed.stderr
    assert len(server.requests) < 30


def test_a_bad_key_stops_at_once_and_is_never_shown_or_stored(server, cli, out, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-very-secret-key")
    server.script = lambda asked: Status(401, {"message": f"Incorrect API key: {key}, or sk-ver*****-key"})
    printed = cli("evolve", out=(folder := out()), key_variable="OPENAI_API_KEY", **SEARCH, **server.settings())
    assert (printed.code, "refused the API key" in printed.stderr) == (3, True)
    assert len(server.requests) <= SEARCH["population"]
    assert "sk-ver" not in printed.stderr + printed.stdout
    server.script = shuffler
    assert cli("resume", folder).code == 0
    assert server.requests[-1].headers["Authorization"] == f"Bearer {key}"
    assert not [path for path in folder.iterdir() if key.encode() in path.read_bytes()]


def test_requests_fit_the_context_however_much_a_model_writes(model, out):
    def verbose(asked):
        return {name: value * 500 if isinstance(value, str) else value for name, value in shuffler(asked).items()}

    model.script = verbose
    settings = {"context_tokens": 2700, "answer_tokens": 200, "history_length": 200, "train_users": 10, "test_users": 4}
    evorec.simulate(out=out(), visits=2, **SAMPLED, **settings, model=model)
    assert max(len((asked.system + asked.user).encode()) for asked in model.requests) <= 3 * 2500


@pytest.mark.parametrize("protocol", ["robust", pytest.param("paper", marks=pytest.mark.slow)])
def test_a_cap_cuts_the_search_short_and_keeps_enough_to_score_the_front(server, cli, out, protocol):
    settings = SEARCH | server.settings() | {"budget": 150, "protocol": protocol}
    printed = cli("evolve", "--json", out=(folder := out()), max_tokens=80_000, **settings)
    assert (printed.code, printed.json["test_users"]) == (3, 8)
    assert printed.json["front"]
    assert 40_000 < server.billed_tokens <= 80_000
    calls = len(server.requests)
    assert cli("resume", folder, "--json").json == printed.json
    assert len(server.requests) == calls
    raised = cli("resume", folder, "--json", max_tokens=10**7)
    assert (raised.code, raised.json["front"]) == (0, cli("evolve", "--json", out=out(), **settings).json["front"])


@pytest.mark.parametrize("cap", [0.001, 0.02, 0.05])
def test_a_cost_cap_holds_when_usage_never_arrives(server, cli, out, cap):
    turns = itertools.cycle([shuffler, shuffler, lambda asked: "drop"])
    server.script = lambda asked: next(turns)(asked)
    printed = cli(
        "evolve", out=out(), max_cost=cap, price="scripted=1/1", answer_tokens=100, **SEARCH, **server.settings()
    )
    at_most = sum(len(asked.system + asked.user) // 4 + 100 for asked in server.requests) / 1e6
    assert (printed.code, "--max-cost" in printed.stderr) == (3, True)
    assert at_most <= cap


def test_cost_comes_from_the_table_or_an_override_and_is_never_assumed(server, cli, out):
    def usage(model, **settings):
        return evorec.simulate(out=out(), model=model, base_url=server.url(), **ONE_PROMPT, **settings).usage

    listed = usage("openai:gpt-6-luna")
    assert listed.cost == pytest.approx((0.1 * listed.input_tokens + 0.5 * listed.output_tokens) / 1e6, rel=0.05)
    own = usage("openai:mine", price="openai:mine=2/8")
    assert own.cost == pytest.approx((2 * own.input_tokens + 8 * own.output_tokens) / 1e6)
    assert usage("openai:mine").cost is None
    refused = cli("evolve", out=out(), max_cost=1, **SEARCH, **server.settings())
    assert (refused.code, "--price" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("evolve", WITH_AGENTS),
        ("simulate", {**DATA, "train_users": 3, "test_users": 6}),
        ("train", {**DATA, "train_users": 4}),
        ("fidelity", {**DATA, "train_users": 2, "test_users": 3, "ablations": True}),
    ],
)
def test_a_dry_run_makes_no_call_and_bounds_the_real_one(server, out, command, settings):
    settings = settings | server.settings() | {"price": "scripted=1/4"}
    planned = evorec.dry_run(command, out=(folder := out()), **settings)
    assert not server.requests
    assert not folder.exists()
    spent = getattr(evorec, command)(out=folder, **settings).usage
    for figure in ("calls", "input_tokens", "output_tokens", "cost"):
        assert getattr(spent, figure) <= getattr(planned.upper_bound, figure)
    assert spent.calls / 2 < planned.estimate.calls < spent.calls * 2
    assert spent.cost / 3 < planned.estimate.cost < spent.cost * 3
