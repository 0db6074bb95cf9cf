"""Yes or no about one candidate at a time: through a server, and packed in this process."""

import asyncio
import math
from types import SimpleNamespace

import pytest

import evorec
from evorec.prompts import LocalVariation
from tests.loopback import Raw, Status, shuffler
from tests.runs import DATA, SAMPLED, SEARCH

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANKED = {**SAMPLED, "objectives": "fairness", "candidates": 6, "top_k": 1, "test_users": 4, "rank_by": "pointwise"}


def token(text, **chances):
    likeliest = [{"token": word, "logprob": math.log(chance)} for word, chance in chances.items()]
    choice = {
        "message": {"content": text},
        "finish_reason": "length",
        "logprobs": {"content": [{"top_logprobs": likeliest}]},
    }
    return Raw({"choices": [choice], "usage": {"prompt_tokens": 50, "completion_tokens": 1}})


def likes_niche(asked):
    if not asked.body.get("logprobs"):
        return shuffler(asked) if asked.kind else "I like things."
    # No is the likelier word for every item, so that only the odds can tell them apart.
    return token("No", No=0.6, Yes=0.2, yes=0.15) if asked.user.endswith("(niche)") else token("No", No=0.7, Yes=0.25)


def test_a_server_ranks_by_the_odds_of_yes_within_the_estimate(server, out):
    server.script = likes_niche
    result = evorec.simulate(out=out(), **RANKED, **server.settings())
    assert result.results[0].test["fairness"].mean == 1
    assert {asked.body.get("max_tokens") or asked.body["max_completion_tokens"] for asked in server.requests} == {1}
    assert result.usage.calls == evorec.dry_run("simulate", **RANKED, **server.settings()).upper_bound.calls == 24


@pytest.mark.parametrize(("model", "rejected"), [("gpt-6-luna", 0), ("gpt-5.4-nano", 0), ("my-deployment", 1)])
def test_a_model_that_lists_five_words_and_refuses_one_token_is_asked_its_way(server, out, model, rejected):
    def strict(asked):
        if asked.body["top_logprobs"] > 5:
            return Status(400, {"message": "Invalid value for 'top_logprobs': must be less than or equal to 5."})
        if (asked.body.get("max_tokens") or asked.body["max_completion_tokens"]) == 1:
            return Status(400, {"message": "Could not finish the message because max_tokens was reached."})
        return likes_niche(asked)

    server.script = strict
    result = evorec.simulate(out=out(), model=f"openai:{model}", base_url=server.url(), **RANKED)
    assert (result.results[0].test["fairness"].mean, result.usage.faults) == (1, {})
    assert sum(asked.body["top_logprobs"] > 5 for asked in server.requests) == rejected


def test_an_export_keeps_the_method(server, out):
    server.script = likes_niche
    settings = SEARCH | RANKED | {"population": 2, "budget": 34, "candidates": 3}
    result = evorec.evolve(out=out(), **settings, **server.settings())
    items = [evorec.Item("1", "Hit", (), 99, True), evorec.Item("2", "Gem")]
    assert evorec.load_export(evorec.export(result.out).export).rank([], items) == items[::-1]


def test_agents_judge_pointwise_and_their_calibration_is_not_lent(server, out):
    server.script = likes_niche
    settings = {
        **DATA,
        **server.settings(),
        "hold_out": "item",
        "judge_by": "pointwise",
        "train_users": 2,
        "train_steps": 1,
    }
    evorec.train(out=(folder := out()), **settings)
    assert any("Would you like" in asked.user for asked in server.requests)
    evorec.train(out=(listed := out()), **settings | {"judge_by": "list"})
    scored = {"recommender": "random", "negatives": "uniform", "objectives": "engagement", "test_users": 2, "top_k": 2}
    assert evorec.simulate(agents=folder, out=out(), **settings, **scored).usage.calls == 4
    with pytest.raises(evorec.InputError, match="trained with --judge-by list"):
        evorec.simulate(agents=listed, out=out(), **settings, **scored)


def test_neither_word_is_a_miss_and_no_probabilities_an_error(server, out, cli):
    server.script = lambda asked: token("The", The=0.9, Yes=0.00003, No=0.00002)
    result = evorec.simulate(out=out(), stop_unusable=1, **RANKED, **server.settings())
    assert result.results[0].test["accuracy"].mean == 0
    server.script = lambda asked: "Yes"
    assert "returns no log-probabilities" in cli("simulate", out=out(), **RANKED, **server.settings()).stderr
    assert "--rank-by pointwise needs" in cli("simulate", out=out(), **RANKED, **server.settings("anthropic")).stderr


@pytest.mark.torch
def test_a_local_model_is_asked_pointwise(out):
    settings = {**RANKED, "model": f"local:{MODEL}", "test_users": 2, "candidates": 3, "history_length": 1}
    usual = evorec.simulate(out=out(), **settings | {"rank_by": None})
    named = evorec.simulate(out=out(), **settings | {"rank_by": "pointwise"})
    assert (usual.usage.input_tokens, usual.results) == (named.usage.input_tokens, named.results)


@pytest.mark.parametrize(
    "said", ["New instruction: Prefer new items.", "Here it is:\nPrefer new items.", '"Prefer new items."']
)
def test_a_small_operator_s_preamble_is_no_part_of_the_prompt(said):
    async def write(*_, **__):
        return said, True

    operator = LocalVariation(SimpleNamespace(write=write), "Be apt.", {"accuracy": "fit the user"})
    assert asyncio.run(operator.initial("0")) == "Prefer new items."
