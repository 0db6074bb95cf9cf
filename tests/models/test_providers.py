"""The real SDKs against the loopback server."""

import asyncio
import email.utils
import json
import socket
import time

import pytest

from evorec import ChatRequest, Usage
from evorec.models import AnthropicModel, OpenAIModel
from evorec.models._client import json_schema
from evorec.models._failures import Rejected, Transient
from evorec.prompts._request import RankingAnswer
from evorec.settings import ModelSettings, parse
from tests.loopback import Cut, Raw, Server, Status

REQUEST = ChatRequest("Shared text. " * 10, "1. A\n2. B", json_schema(RankingAnswer), 100, 0.5)

PROVIDERS = {"openai": OpenAIModel, "anthropic": AnthropicModel}
ANSWER = '{"explanation": "", "ranking": [2, 1]}'
USED = {"prompt_tokens": 50, "completion_tokens": 9}

both = pytest.mark.parametrize("provider", PROVIDERS)


def complete(url, provider, model="scripted", request=REQUEST, **settings):
    async def once():
        models = parse(ModelSettings, {"model": f"{provider}:{model}", "base_url": url, **settings})
        chat = PROVIDERS[provider](models.endpoint("recommender"), 4)
        try:
            return await chat.complete(request)
        finally:
            await chat.close()

    return asyncio.run(once())


def chat(message=ANSWER, finish="stop", usage=USED, **more):
    message = message if isinstance(message, dict) else {"content": message}
    return Raw({"choices": [{"message": message, "finish_reason": finish}], "usage": usage, **more})


def claude(text=ANSWER, reason="end_turn", tokens=9, **more):
    usage = {"input_tokens": 5 * tokens, "output_tokens": tokens}
    return Raw({"content": [{"type": "text", "text": text}], "stop_reason": reason, "usage": usage, **more})


@both
def test_text_and_usage_come_back_with_cached_tokens_included(server, provider):
    reply = complete(server.url(provider), provider)
    assert sorted(RankingAnswer.model_validate_json(reply.text).ranking) == [1, 2]
    assert reply.usage == Usage(len(REQUEST.system + REQUEST.user) // 4, len(reply.text) // 4, cache_read_tokens=10)


@both
@pytest.mark.parametrize("finish", ["length", "refusal"])
def test_an_answer_that_is_cut_short_says_so_and_is_still_billed(server, provider, finish):
    server.script = lambda asked: Cut(finish, "Some words")
    reply = complete(server.url(provider), provider)
    assert (reply.finish, reply.usage.output_tokens) == (finish, 2)


@both
@pytest.mark.parametrize("fault", ["429", "500", "529", "drop", "html", Status(408), Status(200)])
def test_a_passing_failure_is_one_attempt_and_is_worth_another(server, provider, fault):
    server.script = lambda asked: fault
    with pytest.raises(Transient):
        complete(server.url(provider), provider)
    assert len(server.requests) == 1


@both
def test_a_refused_connection_costs_nothing(provider):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        with pytest.raises(Transient) as failure:
            complete(f"http://127.0.0.1:{unlistening.getsockname()[1]}", provider)
    assert not failure.value.billed


@pytest.mark.parametrize(
    ("headers", "wait"),
    [({"Retry-After": "7"}, 7), ({"Retry-After": "7", "retry-after-ms": "250"}, 0.25), ({"Retry-After": "soon"}, 0)],
)
def test_retry_after_is_read(server, headers, wait):
    server.script = lambda asked: Status(429, headers=headers)
    with pytest.raises(Transient) as failure:
        complete(server.url(), "openai")
    assert failure.value.wait == wait


def test_retry_after_may_be_a_date(server):
    server.script = lambda asked: Status(
        429, headers={"Retry-After": email.utils.formatdate(time.time() + 600, usegmt=True)}
    )
    with pytest.raises(Transient) as failure:
        complete(server.url(), "openai")
    assert 500 < failure.value.wait <= 600


@pytest.mark.parametrize(
    ("provider", "status", "cause"),
    [
        ("openai", Status(401), "refused the API key"),
        ("openai", Status(429, {"type": "insufficient_quota"}), "out of credit"),
        ("openai", Status(429, {"code": "project_spend_limit_exceeded"}), "out of credit"),
        ("openai", Status(404), "model's name"),
        ("openai", Status(400, {"message": "API key not valid."}), "refused the API key"),
        ("openai", Raw({"error": {"code": 402, "message": "Insufficient credits"}}), "out of credit"),
        ("anthropic", Status(402), "out of credit"),
        ("anthropic", Status(429, {"details": {"error_code": "enforced_spend_limit_reached"}}), "out of credit"),
        ("anthropic", Status(400, {"message": "You have reached your specified API usage limits."}), "out of credit"),
    ],
)
def test_a_lasting_failure_names_its_cause(server, provider, status, cause):
    server.script = lambda asked: status
    with pytest.raises(Rejected) as failure:
        complete(server.url(provider), provider)
    assert cause in f"{failure.value.verb} {failure.value.fix}"


@pytest.mark.parametrize(
    ("provider", "reply", "cause"),
    [
        *(("openai", chat(finish=word), word) for word in ("error", "abort", "insufficient_system_resource", "novel")),
        ("openai", chat('{"explanation": "It', None), "finish reason null"),
        ("openai", chat("", usage={"prompt_tokens": 0, "completion_tokens": 0}), "empty"),
        ("openai", chat(None, "length", None), "empty"),
        ("openai", Raw({"error": {"code": 502, "message": "Upstream is down"}}), "Upstream is down"),
        ("openai", Raw({"error": "Upstream is down"}), "Upstream is down"),
        ("openai", Raw([{"error": {"code": 503, "message": "Upstream is down"}}]), "Upstream is down"),
        ("openai", Raw({"choices": [{"finish_reason": "stop", "error": {"message": "Lost"}}]}), "Lost"),
        ("openai", Raw({"base_resp": {"status_msg": "Too busy"}}), "Too busy"),
        ("openai", Status(402, {"message": "Credit is held"}, {"Retry-After": "1"}), "Credit is held"),
        ("openai", Raw("[" * 100_000), "not the API's JSON"),
        ("openai", Raw("[" * 100_000 + "]" * 100_000, 500), "HTTP 500"),
        ("anthropic", Raw("[" * 100_000 + "]" * 100_000), "not the API's JSON"),
        ("anthropic", claude(reason="pause_turn"), "pause_turn"),
        ("anthropic", claude("", tokens=0), "empty"),
        ("anthropic", Raw({"type": "error", "error": {"type": "overloaded_error"}}), "overloaded_error"),
    ],
)
def test_an_outage_is_no_answer_whatever_its_status_and_keeps_its_cause(server, provider, reply, cause):
    server.script = lambda asked: reply
    with pytest.raises(Transient, match=cause):
        complete(server.url(provider), provider)


@pytest.mark.parametrize(
    "reply",
    [
        chat([{"type": "thinking", "thinking": [{"text": "Hmm"}]}, {"type": "text", "text": ANSWER}]),
        chat([{"type": "text", "text": ANSWER[:9]}, ANSWER[9:]]),
        chat({"content": "", "reasoning_content": ANSWER}),
        chat({"content": None, "reasoning": f'Perhaps {{"ranking": [1]}}, {{or}} rather {ANSWER} Done.'}),
        chat({"content": ANSWER, "reasoning_content": '{"ranking": [1]}'}),
        *(chat(finish=word) for word in ("STOP", "eos", "end_turn", None)),
        chat(usage={"prompt_tokens": 10**30, "completion_tokens": -1}),
    ],
)
def test_an_answer_is_found_wherever_the_host_puts_it(server, reply):
    server.script = lambda asked: reply
    found = complete(server.url(), "openai")
    assert (found.text, found.finish) == (ANSWER, "stop")


def test_a_finish_reason_of_the_host_s_own_can_be_declared(server):
    server.script = lambda asked: chat(finish="all_done")
    with pytest.raises(Transient) as failure:
        complete(server.url(), "openai")
    assert "--request-options finish_reason=all_done" in failure.value.fix
    assert complete(server.url(), "openai", request_options="finish_reason=all_done").finish == "stop"


@pytest.mark.parametrize(
    ("usage", "billed"),
    [
        ({"completion_tokens": 9, "total_tokens": 559}, 509),
        ({"total_tokens": 559}, 509),
        ({"completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 500}}, 509),
        ({"completion_tokens": 509, "total_tokens": 559, "completion_tokens_details": {"reasoning_tokens": 500}}, 509),
    ],
)
def test_thinking_is_counted_once_wherever_it_is_reported(server, usage, billed):
    server.script = lambda asked: chat(usage={"prompt_tokens": 50, **usage})
    assert complete(server.url(), "openai").usage == Usage(50, billed)


@pytest.mark.parametrize(
    ("provider", "reply", "cause"),
    [
        ("anthropic", claude("", "refusal", stop_details={"category": "reasoning_extraction"}), "reasoning_extraction"),
        ("openai", chat("", "content_filter: PROHIBITED_CONTENT"), "PROHIBITED_CONTENT"),
        ("openai", chat([{"type": "refusal", "refusal": "Not that."}]), "Not that."),
        ("openai", Status(400, {"code": "content_filter"}), "content_filter"),
    ],
)
def test_a_refusal_comes_with_its_cause(server, provider, reply, cause):
    server.script = lambda asked: reply
    found = complete(server.url(provider), provider)
    assert (found.finish, cause in found.text) == ("refusal", True)


def parameters(server):
    """Those of the last request, with Anthropic's effort under OpenAI's name."""
    body = dict(server.requests[-1].body)
    if effort := body.pop("output_config", {}).get("effort"):
        body["reasoning_effort"] = effort
    return {name: body[name] for name in body.keys() - {"model", "messages", "system", "response_format"}}


PLAIN = {"max_tokens": 100, "temperature": 0.5}
NEWER = {"max_completion_tokens": 100}
CACHED = {"prompt_cache_options": {"mode": "explicit"}}
LUNA = NEWER | CACHED | {"temperature": 0.5, "reasoning_effort": "none"}


UNTHINKING = NEWER | {"temperature": 0.5, "reasoning_effort": "none"}
LOW = {"max_tokens": 100, "reasoning_effort": "low"}


@pytest.mark.parametrize(
    ("models", "sent"),
    [
        ("openai:llama3 openai:gpt-oss-120b openai:gpt-35-turbo openai:o2-telecom-ranker", PLAIN),
        ("openai:gpt-6-luna openai:openai/gpt-6-luna openai:gpt-6-sol openai:gpt-5.6-sol", LUNA),
        ("openai:gpt-5.1 openai:gpt-5.2 openai:gpt-5.4 openai:gpt-5.4-mini-2026-03-17", UNTHINKING),
        ("openai:gpt-6.3-astra", NEWER | CACHED | {"reasoning_effort": "low"}),
        ("openai:gpt-5-mini openai:o3", NEWER | {"reasoning_effort": "low"}),
        ("openai:gpt-4o-mini", NEWER | {"temperature": 0.5}),
        ("openai:anthropic/claude-sonnet-5.5 anthropic:claude-haiku-5-5 anthropic:claude-fable-5-1", LOW),
        ("anthropic:us-gov.anthropic.claude-haiku-5-5 anthropic:global.anthropic.claude-opus-5-5-v1", LOW),
        ("anthropic:claude-opus-4-7", {"max_tokens": 100}),
        ("anthropic:claude-haiku-4-5-20251001 anthropic:claude-opus-4-20250514", PLAIN),
    ],
)
def test_only_a_known_id_changes_the_parameters(server, models, sent):
    for provider, _, name in (model.partition(":") for model in models.split()):
        complete(server.url(provider), provider, name)
        assert parameters(server) == sent, name


@pytest.mark.parametrize(
    "options",
    [
        'service_tier=flex, token-limit=max_tokens,temperature=omit,cache=omit,body.a.b=[1,"x"],body.c=word',
        {"service_tier": "flex", "token_limit": "max_tokens", "temperature": "omit", "cache": "omit"}
        | {"body": {"a": {"b": [1, "x"]}, "c": "word"}},
    ],
)
def test_options_win_over_what_is_known(server, options):
    complete(
        server.url(),
        "openai",
        "gpt-6-luna",
        request_options=options,
        recommender_request_options="reasoning_effort=high",
    )
    more = {"a": {"b": [1, "x"]}, "c": "word"}
    assert parameters(server) == {"max_tokens": 100, "reasoning_effort": "high", "service_tier": "flex", **more}


@pytest.mark.parametrize(("mode", "sent"), [("object", {"type": "json_object"}), ("prompt", None)])
def test_without_schema_mode_the_schema_is_in_the_text(server, mode, sent):
    complete(server.url(), "openai", request_options=f"json={mode}")
    assert server.requests[0].body.get("response_format") == sent
    assert json.dumps(REQUEST.schema) in server.requests[0].system


@both
def test_a_request_may_have_no_schema_and_no_system_text(server, provider):
    server.script = lambda asked: "2, 1"
    assert complete(server.url(provider), provider, request=ChatRequest("", "Rank.", None, 9)).text == "2, 1"
    assert server.requests[0].body["messages"] == [{"role": "user", "content": "Rank."}]
    assert not server.requests[0].body.keys() & {"system", "response_format", "output_config"}


def test_only_a_closed_schema_is_sent_as_strict(server):
    server.script = lambda asked: ANSWER
    for schema in (REQUEST.schema, {"type": "object", "properties": {"ids": {"type": "array"}}}):
        complete(server.url(), "openai", request=ChatRequest("", "Rank.", schema, 9))
    sent = [asked.body["response_format"]["json_schema"] for asked in server.requests]
    assert [(each["name"], each["strict"]) for each in sent] == [("RankingAnswer", True), ("answer", False)]


@pytest.mark.parametrize(
    ("provider", "model", "marker"),
    [("openai", "gpt-6-luna", "prompt_cache_breakpoint"), ("anthropic", "claude-haiku-5-5", "cache_control")],
)
def test_a_long_shared_prefix_is_marked_for_the_cache(server, provider, model, marker):
    complete(server.url(provider), provider, model, ChatRequest("Shared. " * 400, "1. A", REQUEST.schema, 100))
    assert marker in str(server.requests[0].body)


@pytest.mark.parametrize(
    "body",
    [
        [{"error": {"code": 429, "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "37s"}]}}],
        {"error": {"message": "Quota exceeded. Please retry in 37.0s."}},
    ],
)
def test_a_pause_may_be_asked_for_in_the_body(server, body):
    server.script = lambda asked: Raw(body, 429)
    with pytest.raises(Transient) as failure:
        complete(server.url(), "openai")
    assert failure.value.wait == 37


@both
def test_a_reply_names_the_model_that_served_it(server, provider):
    server.served_by = "scripted-2026-12-01"
    assert complete(server.url(provider), provider).served_by == server.served_by


def test_deepseek_is_told_not_to_think_unless_the_user_asks_for_it():
    """No call is made."""

    def body(*options):
        settings = {"model": "openai:deepseek-chat", "base_url": "https://api.deepseek.com", "request_options": options}
        return OpenAIModel(parse(ModelSettings, settings).endpoint("agent"), 1)._whole_body(REQUEST)

    assert body()["thinking"] == body("reasoning_effort=none")["thinking"] == {"type": "disabled"}
    assert "thinking" not in body("reasoning_effort=high")
    assert body("body.thinking.type=enabled")["thinking"] == {"type": "enabled"}


@both
def test_a_vendor_s_credentials_go_only_to_the_address_of_its_sdk(server, provider, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{provider.upper()}_{name}", f"SECRET-{name}")
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", "X-Team: SECRET-TEAM\nAuthorization: Bearer SECRET-OWN")
    monkeypatch.setenv("MY_KEY", "mine")

    def sent(**settings):
        complete(server.url(provider), provider, **settings)
        return str(server.requests[-1].headers)

    assert "SECRET" not in sent() + (named := sent(key_variable="MY_KEY"))
    assert "mine" in named
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url(provider))
    assert "SECRET-TEAM" in sent() and (provider == "anthropic" or "SECRET-ORG_ID" in sent())
    assert "SECRET" not in sent(key_variable="none")


@both
def test_a_redirect_does_not_take_the_key_elsewhere(server, provider):
    with Server() as elsewhere, pytest.raises(Rejected, match="307"):
        server.script = lambda asked: Status(307, headers={"Location": f"{elsewhere.url()}/messages"})
        complete(server.url(provider), provider)
    assert not elsewhere.requests
