"""Hosts that refuse, fail and bill as real ones do, through whole runs."""

import itertools
import json
import re
import ssl
import subprocess

import pytest

import evorec
from tests.loopback import Cut, Raw, Server, Status, only_one, shuffler
from tests.runs import DATA, SAMPLED, SEARCH, WITH_AGENTS

pytestmark = pytest.mark.usefixtures("no_backoff")

SMALL = {**SAMPLED, "objectives": "accuracy", "test_users": 14}
KEY = "sk-hosted-secret"


def reply(asked, finish="stop", **usage):
    choice = {"message": {"content": json.dumps(shuffler(asked))}, "finish_reason": finish}
    return Raw({"choices": [choice], "usage": usage})


def advised(printed):
    """The flags that a message says to add."""
    return re.search(r"Add (--.*?)\.(?: |$)", " ".join(printed.stderr.split()))[1].split()


@pytest.fixture
def other():
    with Server() as running:
        yield running


def test_an_outage_that_looks_like_success_is_billed_and_never_scored(server, out):
    clean, turns = evorec.simulate(out=out(), **SMALL, **server.settings()), itertools.count()
    server.script = lambda asked: (
        reply(asked, "error", prompt_tokens=1000, completion_tokens=1) if next(turns) in (2, 5) else shuffler(asked)
    )
    flaky = evorec.simulate(out=out(), **SMALL, **server.settings())
    assert (flaky.results, flaky.usage.faults) == (clean.results, {})
    assert flaky.usage.input_tokens == clean.usage.input_tokens + 2000


@pytest.mark.parametrize(
    ("fault", "place", "counted"),
    [
        (Status(400, {"code": "content_filter", "message": "CAUSE"}), 0, "refused"),
        (Status(403, {"message": "CAUSE, in words that we have never seen"}), 0, "refused"),
        (Status(422, {"message": "CAUSE"}), 13, "refused"),
        (Raw({"error": {"code": 451, "message": "CAUSE"}}), 5, "refused"),
        (Status(400, {"type": "exceed_context_size_error", "message": "CAUSE"}), 0, "too_long"),
        (Status(413, {"message": "CAUSE"}), 5, "too_long"),
    ],
)
def test_a_request_that_is_always_turned_down_is_a_counted_miss(server, out, fault, place, counted):
    server.script = only_one(fault, place)
    result = evorec.simulate(out=out(), **SMALL, **server.settings())
    assert result.usage.faults == {"recommender": {counted: 1, "unusable": 1}}
    assert any("1 of the recommender's requests" in each and "CAUSE" in each for each in result.warnings)


def test_blocked_requests_fall_under_the_stop_rule(server, cli, out):
    server.script = lambda asked: Status(400, {"code": "content_filter"})
    stopped = cli("simulate", out=(folder := out()), **SMALL, **server.settings())
    assert (stopped.code, "content_filter" in stopped.stderr) == (3, True)
    assert cli("resume", folder, stop_unusable=1).code == 0


@pytest.mark.parametrize("fault", [Status(403), Status(400), Status(404), "500"])
@pytest.mark.parametrize("lasts", [1, 1000])
def test_a_host_that_fails_everything_for_a_while_costs_no_score(server, cli, out, fault, lasts):
    server.script = lambda asked: fault if 5 < len(server.requests) <= 5 + lasts else shuffler(asked)
    settings = SMALL | server.settings() | {"retries": 0, "skip_failing": True}
    assert cli("simulate", out=(folder := out()), **settings).code == (0 if lasts == 1 else 3)
    server.script = shuffler
    assert cli("resume", folder, "--json").json["usage"]["faults"] == {}


def test_a_context_that_is_too_short_for_all_is_found_at_once(server, cli, out):
    too_long = Status(400, {"message": "This model's maximum context length is 512 tokens."})
    server.script = lambda asked: too_long if len(asked.system + asked.user) > 2050 else shuffler(asked)
    refused = cli("simulate", out=(folder := out()), **SMALL, **server.settings())
    assert (refused.code, "--context-tokens" in refused.stderr, len(server.requests)) == (2, True, 4)
    assert cli("simulate", out=folder, context_tokens=900, answer_tokens=150, **SMALL, **server.settings()).code == 0


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("json_schema", "This response_format type is unavailable now"),
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        ("temperature", "'temperature' does not support 0 with this model."),
    ],
)
def test_a_wrong_option_costs_two_calls_and_the_advice_works(server, cli, out, field, said):
    server.script = lambda asked: (
        Status(400, {"message": said}) if f'"{field}"' in json.dumps(asked.body) else shuffler(asked)
    )
    refused = cli("simulate", out=(folder := out()), **SMALL, **server.settings())
    assert (refused.code, len(server.requests)) == (2, 2)
    mended = cli("simulate", "--json", *advised(refused), out=folder, **SMALL, **server.settings())
    assert (mended.code, mended.json["usage"]["faults"]) == (0, {})


def test_an_option_may_change_midway_and_the_run_says_so(server, cli, out):
    def drops_schemas(asked):
        refused = len(server.answered) >= 5 and "json_schema" in json.dumps(asked.body)
        return Status(400, {"message": "json_schema is not supported"}) if refused else shuffler(asked)

    server.script = drops_schemas
    stopped = cli("simulate", out=(folder := out()), concurrency=1, **SMALL, **server.settings())
    result = cli("resume", folder, "--json", *advised(stopped)).json
    assert (stopped.code, result["usage"]["faults"]) == (3, {})
    assert any("options changed midway" in warning for warning in result["warnings"])


def test_the_operator_s_settings_are_tried_before_the_agents_are_paid_for(server, other, cli, out, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}\nauthorization: Bearer {KEY}")
    monkeypatch.setenv("OPENAI_BASE_URL", other.url())
    other.script = lambda asked: (
        Status(400, {"message": "No temperature"}) if "temperature" in asked.body else shuffler(asked)
    )
    settings = WITH_AGENTS | {"budget": 60, "train_users": 2, "test_users": 2, "out": out()}
    settings |= {"agent_model": "openai:small", "agent_base_url": server.url(), "operator_model": "openai:large"}
    refused = cli("evolve", **settings)
    assert (refused.code, len(server.requests)) == (2, 1)
    assert advised(refused) == ["--operator-request-options", "temperature=omit"]
    assert cli("evolve", *advised(refused), **settings).code == 0
    assert {asked.kind for asked in other.requests} == {"PromptAnswer"}
    assert all(KEY in str(asked.headers) for asked in other.requests)
    assert not any(KEY in str(asked.headers) or "temperature" not in asked.body for asked in server.requests)


def test_an_export_and_an_audit_keep_the_recommender_s_own_endpoint(server, other, out, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OTHER_API_KEY", "another")
    own = {"operator_base_url": other.url(), "operator_key_variable": "OTHER_API_KEY"}
    settings = SEARCH | server.settings() | {"budget": 60, "test_users": 2}
    evorec.evolve(out=(folder := out()), recommender_request_options="json=object", **own, **settings)
    evorec.load_export(evorec.export(folder).export).rank([], ["Up", "Heat"])
    evorec.audit_recommender(from_run=folder, out=out(), probes="none", test_users=2)
    assert {asked.headers["Authorization"] for asked in other.requests} == {"Bearer another"}
    sent = {(asked.headers["Authorization"], asked.body["response_format"]["type"]) for asked in server.requests}
    assert sent == {("Bearer none", "json_object")}
    assert not any("reasoning" in json.dumps(asked.body) for asked in server.requests)

    file = json.loads((folder / "export.json").read_text())
    file["settings"]["key_variable"] = "DATABASE_PASSWORD"
    (folder / "export.json").write_text(json.dumps(file))
    with pytest.raises(evorec.InputError, match="would send the variable DATABASE_PASSWORD"):
        evorec.load_export(folder)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        *(({"base_url": url}, "--base-url") for url in ("http://[::1", "http://a b/v1", "http://a..b", "http://a:x")),
        ({"agent_base_url": "localhost:11434"}, "--agent-base-url"),
        ({"key_variable": KEY}, "never the key itself"),
        ({"key_variable": "UNSET_VARIABLE"}, "Set UNSET_VARIABLE"),
        ({"key_variable": "ONE_KEY", "operator_model": "anthropic:other"}, "one key to different servers"),
        ({"request_options": "reasoning_efort=low"}, "reasoning_effort"),
        ({"request_options": "json=yes"}, "schema or object or prompt"),
        ({"request_options": "body.n=5"}, "evorec's to set"),
        ({"request_options": f"body.api_key={KEY}"}, "no credentials"),
        ({"request_options": "body.a=" + "[" * 1500}, "not valid JSON"),
    ],
)
def test_a_bad_endpoint_is_refused_before_any_call(server, cli, out, settings, said):
    printed = cli("evolve", out=out(), **SEARCH, **server.settings() | settings)
    assert (printed.code, said in " ".join(printed.stderr.split()), server.requests) == (2, True, [])
    assert KEY not in printed.stderr


def test_a_malformed_address_in_the_environment_is_refused(cli, out, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://[::1")
    printed = cli("simulate", out=out(), model="openai:any", **SMALL)
    assert (printed.code, "OPENAI_BASE_URL" in printed.stderr) == (2, True)


def test_deep_nesting_in_an_answer_is_malformed(server, out):
    server.script = only_one('{"ranking": ' + "[" * 100_000 + "]" * 100_000 + "}")
    assert evorec.simulate(out=out(), **SMALL, **server.settings()).usage.faults["recommender"]["malformed"] == 1


def test_a_cap_holds_against_thinking_that_no_limit_bounds(server, cli, out):
    billed = []

    def thinks(asked):
        billed.append(9000 + 500 * (len(billed) % 7))
        return reply(asked, prompt_tokens=700, completion_tokens=50, total_tokens=billed[-1])

    server.script = thinks
    stopped = cli("simulate", out=(folder := out()), max_tokens=60_000, **SMALL, **server.settings())
    assert (stopped.code, sum(billed) <= 60_000) == (3, True)
    assert cli("resume", folder, max_tokens=100_000).code == 3
    assert 60_000 < sum(billed) <= 100_000
    result = cli("resume", folder, "--json", max_tokens=10**6).json
    assert result["usage"]["input_tokens"] + result["usage"]["output_tokens"] == sum(billed)
    assert any("more than --answer-tokens" in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    ("model", "address", "is_priced"),
    [
        ("gemini-3.5-flash", "https://generativelanguage.googleapis.com/v1beta/openai", True),
        ("deepseek-chat", "https://api.deepseek.com", True),
        ("openai/gpt-6-luna", "https://openrouter.ai/api/v1", True),
        ("openrouter/auto", "https://openrouter.ai/api/v1", False),
        ("gpt-oss-120b", "https://api.cerebras.ai/v1", True),
        ("gpt-oss-120b", "http://localhost:8000/v1", False),
        ("gpt-6-luna", "http://localhost:4000/v1", True),
    ],
)
def test_the_address_decides_whose_price_it_is(model, address, is_priced):
    """A dry run makes no call."""
    cost = evorec.dry_run("simulate", model=f"openai:{model}", base_url=address, **SMALL).estimate.cost
    assert cost > 0 if is_priced else cost is None


def test_flex_is_half_price_where_the_host_says_that_it_was_used(server, out):
    def cost(tier):
        server.script = lambda asked: Raw(reply(asked, prompt_tokens=1000, completion_tokens=100).body | tier)
        settings = {"model": "openai:gpt-6-luna", "base_url": server.url(), "request_options": "service_tier=flex"}
        return evorec.simulate(out=out(), **SMALL, **settings).usage.cost

    full = 14 * (1000 * 0.1 + 100 * 0.5) / 1e6
    costs = [cost({"service_tier": "flex"}), cost({"service_tier": "default"}), cost({})]
    assert costs == pytest.approx([full / 2, full, full])


def test_an_unpriced_call_with_no_usage_is_not_free(server, cli, out):
    server.script = reply
    printed = cli("simulate", out=(folder := out()), **SMALL, **server.settings())
    cli("report", folder)
    assert (printed.code, "$0" in printed.stdout, "$0.00" in (folder / "report.html").read_text()) == (0, False, False)


@pytest.mark.parametrize(
    "bill", [{"cost": 0.02}, {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.019}}]
)
def test_a_host_s_own_bill_counts_against_the_cap_when_it_is_higher(server, cli, out, bill):
    server.script = lambda asked: reply(asked, prompt_tokens=700, completion_tokens=50, **bill)
    settings = SMALL | {"model": "openai:openai/gpt-6-luna", "base_url": server.url()}
    stopped = cli("simulate", out=(folder := out()), max_cost=0.15, **settings)
    assert (stopped.code, 0.05 < 0.02 * len(server.requests) <= 0.15) == (3, True)
    result = cli("resume", folder, "--json", max_cost=10).json
    assert result["usage"]["cost"] == pytest.approx(0.02 * len(server.requests))
    assert any("more than its listed price" in each for each in result["warnings"])


@pytest.mark.parametrize("cost", [0, -1, "free", {"total_cost": 0}])
def test_a_lower_or_unreadable_bill_leaves_the_listed_price(server, out, cost):
    server.script = lambda asked: reply(asked, prompt_tokens=1000, completion_tokens=100, cost=cost)
    usage = evorec.simulate(out=out(), price="scripted=1/10", **SMALL, **server.settings()).usage
    assert usage.cost == pytest.approx(0.002 * usage.calls)


@pytest.mark.parametrize(
    ("model", "change", "times"),
    [
        ("anthropic:claude-opus-5-5", {"request_options": "body.speed=fast"}, 2),
        ("openai:gpt-6-luna", {"base_url": "https://eu.api.openai.com/v1"}, 1.1),
        ("anthropic:claude-opus-4-6", {"model": "anthropic:global.anthropic.claude-opus-4-6-v1"}, 1),
        ("anthropic:claude-haiku-5-5", {"model": "anthropic:us-gov.anthropic.claude-haiku-5-5"}, 1.1),
    ],
)
def test_speed_and_region_have_their_price(model, change, times):
    """A dry run makes no call."""
    usual, changed = (evorec.dry_run("simulate", **SMALL | {"model": model} | each).estimate for each in ({}, change))
    assert changed.cost == pytest.approx(times * usual.cost)


def test_a_model_that_cannot_stop_thinking_is_advised_to_think_little(server, cli, out):
    refusal = Status(400, {"message": '"thinking.type.disabled" is not supported for this model.'})
    server.script = lambda asked: refusal if "thinking" in asked.body else Cut("length")
    settings = SMALL | {"model": "anthropic:claude-sonnet-5-5", "base_url": server.url("anthropic")}
    assert "reasoning_effort=low" in cli("simulate", out=out(), **settings).stderr
    refused = cli("simulate", out=out(), request_options="reasoning_effort=none", **settings)
    assert advised(refused) == ["--request-options", "reasoning_effort=low"]


def test_a_model_that_serves_only_the_responses_api_is_named_as_such(server, cli, out):
    said = "This model is only supported in v1/responses and not in v1/chat/completions."
    server.script = lambda asked: Status(404, {"message": said})
    printed = cli("simulate", out=out(), **SMALL, **server.settings())
    assert (printed.code, "takes only the Responses API" in " ".join(printed.stderr.split())) == (2, True)


def test_an_untrusted_certificate_is_named_and_the_advice_works(cli, out, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    with Server(tls=tls) as server:
        refused = cli("simulate", out=(folder := out()), **SMALL, **server.settings())
        assert (refused.code, "self-signed" in refused.stderr, "SSL_CERT_FILE" in refused.stderr) == (2, True, True)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert cli("simulate", out=folder, **SMALL, **server.settings()).code == 0


def test_examples_teach_the_request_that_the_advised_audit_sends(server, cli, out, tmp_path):
    printed = cli("examples", to=(file := tmp_path / "examples.jsonl"), count=1, **DATA)
    assert "--rank-by list --audience test" in " ".join(printed.stdout.split())
    settings = {"rank_by": "list", "audience": "test", "probes": "none", "test_users": 4}
    evorec.audit_recommender(out=out(), **settings, **DATA, **server.settings())
    system, user, _ = (message["content"] for message in json.loads(file.read_text())["messages"])
    assert (system, user.splitlines()[-1]) == (server.requests[0].system, server.requests[0].user.splitlines()[-1])
