"""The real SDKs against the loopback server."""

import asyncio
import email.utils
import socket
import time

import pytest

from evorec import ChatRequest, Usage
from evorec.models import PROVIDERS
from evorec.models._caller import json_schema
from evorec.models._chat import Rejected, Transient
from evorec.recommenders._chat import RankingAnswer
from tests.loopback import Cut, Status

REQUEST = ChatRequest("Shared text. " * 10, "1. A\n2. B", json_schema(RankingAnswer), 100, 0.5)

both = pytest.mark.parametrize("provider", PROVIDERS)


def complete(url, provider, model="scripted", request=REQUEST):
    async def once():
        chat = PROVIDERS[provider](model, url, 4)
        try:
            return await chat.complete(request)
        finally:
            await chat.close()

    return asyncio.run(once())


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
        ("openai", Status(400, {"type": "exceed_context_size_error"}), "--context-tokens"),
        ("openai", Status(500, headers={"x-should-retry": "false"}), "rejected"),
        ("anthropic", Status(402), "out of credit"),
        ("anthropic", Status(429, {"details": {"error_code": "enforced_spend_limit_reached"}}), "out of credit"),
        ("anthropic", Status(400, {"message": "You have reached your specified API usage limits."}), "out of credit"),
    ],
)
def test_a_lasting_failure_names_its_cause(server, provider, status, cause):
    server.script = lambda asked: status
    with pytest.raises(Rejected, match=cause):
        complete(server.url(provider), provider)


@pytest.mark.parametrize(
    ("provider", "model", "sent", "withheld"),
    [
        ("openai", "llama3", {"max_tokens", "temperature"}, {"max_completion_tokens", "reasoning_effort"}),
        ("openai", "gpt-6-luna", {"max_completion_tokens", "temperature", "prompt_cache_options"}, {"max_tokens"}),
        ("openai", "gpt-6.3-astra", {"reasoning_effort"}, {"temperature", "max_tokens"}),
        ("anthropic", "claude-haiku-5-5", {"max_tokens", "output_config"}, {"temperature"}),
    ],
)
def test_each_model_is_sent_only_what_it_takes(server, provider, model, sent, withheld):
    complete(server.url(provider), provider, model)
    assert sent <= set(server.requests[0].body)
    assert not withheld & set(server.requests[0].body)


@pytest.mark.parametrize(
    ("provider", "model", "marker"),
    [("openai", "gpt-6-luna", "prompt_cache_breakpoint"), ("anthropic", "claude-haiku-5-5", "cache_control")],
)
def test_a_long_shared_prefix_is_marked_for_the_cache(server, provider, model, marker):
    complete(server.url(provider), provider, model, ChatRequest("Shared. " * 400, "1. A", REQUEST.schema, 100))
    assert marker in str(server.requests[0].body)
