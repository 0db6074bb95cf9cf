import asyncio
import itertools
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import evorec
from evorec.prompts import DEFAULT_PROMPT
from tests.loopback import Cut, Status, shuffler
from tests.runs import CLI, DATA, SEARCH, WITH_AGENTS, essence, launch


def rows(folder, query):
    with closing(sqlite3.connect(folder / "run.db")) as db:
        return db.execute(query).fetchall()


@pytest.mark.parametrize(
    "algorithm", ["nsga2", *(pytest.param(name, marks=pytest.mark.slow) for name in ("moead", "ibea"))]
)
def test_the_embedded_model_finds_a_real_trade_off(cli, out, algorithm):
    result = cli(
        "evolve", "--json", data="synthetic:200", algorithm=algorithm, budget=700, train_steps=4, out=out()
    ).json
    assert 3 <= len({each["prompt"] for each in result["front"]}) == len(result["front"]) <= 10
    for each in (result["seed"], *result["front"]):
        assert list(each["test"]) == ["engagement", "ild", "fairness", "accuracy", "ndcg", "diversity"]
        assert all(0 <= score["low"] <= score["mean"] <= score["high"] <= 1 for score in each["test"].values())
    assert result["hypervolume"]["test"] > 1.05 * result["hypervolume"]["seed"]
    assert result["verdict"] != "no_detectable_gain"
    assert result["rankings"] <= 700
    assert result["usage"]["calls"] == 0


@pytest.mark.slow
def test_the_same_seed_gives_the_same_result_in_any_process(cli, out):
    here = cli("evolve", "--json", out=out(), **WITH_AGENTS).json
    there = launch(
        "evolve", "--json", env=os.environ | {"PYTHONHASHSEED": "7"}, out=out(), concurrency=1, **WITH_AGENTS
    )
    assert essence(json.loads(there.communicate()[0])) == essence(here)
    assert essence(cli("evolve", "--json", out=out(), seed=1, **WITH_AGENTS).json) != essence(here)


def test_a_runs_config_repeats_it(cli, out):
    first = cli("evolve", "--json", out=(folder := out()), prompt='Prefer "niche" {items}.\nMix genres.', **SEARCH).json
    assert essence(cli("evolve", "--json", out=out(), config=folder / "config.toml").json) == essence(first)


def test_the_record_holds_every_prompt_and_score_and_keeps_the_groups_apart(out):
    result = evorec.evolve(out=(folder := out()), **SEARCH | {"budget": 120})
    prompts = {number: json.loads(parents) for number, parents in rows(folder, "SELECT id, parents FROM prompts")}
    assert {each.id for each in result.front} <= set(prompts)
    assert all(parents and max(parents) < number for number, parents in prompts.items() if number)
    scores = evorec.read_scores(folder)
    assert (scores["group"] != "test").sum() == result.rankings
    assert scores["group"].n_unique() == 3 and scores.n_unique(["user", "group"]) == scores["user"].n_unique()
    assert not (folder / "agents.db").exists()


def test_the_judge_is_out_of_reach(model, out):
    evorec.evolve(out=out(), prompt="SEED-WORDS come first.", **WITH_AGENTS, model=model)
    seen = {
        kind: " ".join(a.system + a.user for a in group)
        for kind, group in itertools.groupby(sorted(model.requests, key=lambda a: a.kind), lambda a: a.kind)
    }
    for kind in ("PageAnswer", "ChoiceAnswer", "ReflectionAnswer"):
        assert not re.search(r"SEED-WORDS|RECOMMENDER-WORDS|Prefer \w+", seen[kind])
    assert "PRIVATE" in seen["PageAnswer"]
    assert not re.search("PRIVATE|AGENT-REASON", seen["RankingAnswer"])
    assert re.search(r"scored.*\nAim the mutation at \w+.*\nA user remarked: AGENT-REASON", seen["PromptAnswer"])


def test_unfit_children_are_drawn_again_and_the_population_keeps_its_size(model, out):
    def flawed(asked):
        if asked.kind != "PromptAnswer":
            titles.extend(asked.titles)
            return shuffler(asked)
        quoting = f"Put {max(titles, key=len)} first." if titles else ""
        texts = ["", "word " * 400, "Prefer the usual.", quoting]
        return asked.rng.choice([*({"prompt": text} for text in texts), Cut("length"), *[shuffler(asked)] * 4])

    titles = []
    model.script = flawed
    result = evorec.evolve(out=(folder := out()), **SEARCH | {"budget": 200}, model=model)
    assert set(result.rejected) == {"unusable", "overlong", "duplicate", "quotes_titles"}
    assert all(
        text.startswith("Prefer")
        for (text,) in rows(
            folder, "SELECT text FROM prompts JOIN texts ON texts.id = text_id WHERE origin IN ('initial', 'child')"
        )
    )
    assert {len(json.loads(each)) for (each,) in rows(folder, "SELECT population FROM generations")} == {3}


@pytest.mark.parametrize("protocol", ["robust", "paper"])
def test_an_operator_that_only_repeats_itself_ends_the_search(model, out, protocol):
    model.script = lambda asked: {"prompt": "The same."} if asked.kind == "PromptAnswer" else shuffler(asked)
    result = evorec.evolve(out=out(), protocol=protocol, **SEARCH | {"budget": 5000}, model=model)
    assert sum(asked.kind == "PromptAnswer" for asked in model.requests) < 100
    assert any("duplicate" in warning for warning in result.warnings)


def test_a_model_that_only_shuffles_shows_no_gain_and_the_seed_is_kept(model, out):
    result = evorec.evolve(out=out(), **SEARCH | {"test_users": 20}, model=model)
    assert (result.verdict, result.recommended.id) == ("no_detectable_gain", 0)


def test_prompts_can_be_evolved_on_sessions_and_for_brevity(out):
    settings = WITH_AGENTS | {"objectives": "click_rate,prompt_length", "pages": 2, "budget": 200}
    result = evorec.evolve(out=out(), **settings)
    assert result.minimised == ["prompt_length"]
    assert min(each.test["prompt_length"].mean for each in result.front) < len(DEFAULT_PROMPT)


def test_the_api_works_inside_a_running_event_loop(out):
    async def notebook_cell():
        return evorec.evolve(out=out(), **SEARCH)

    assert essence(asyncio.run(notebook_cell())) == essence(evorec.evolve(out=out(), **SEARCH))


def test_the_printed_front_keeps_hostile_text_inert(cli, out):
    printed = cli("evolve", out=out(), prompt="[red]Be good[/bold] :smile: \x1b[2J now.", **WITH_AGENTS)
    assert "[red]Be good[/bold] :smile:" in printed.stdout
    assert "\x1b" not in printed.stdout
    assert re.search(r"^accuracy +\d\.\d{3} |^Seed +\d\.\d{3} \[", printed.stdout, re.MULTILINE)
    assert "Fidelity" in printed.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--data nowhere.csv", "nowhere.csv"),
        ("--model gpt-6", "unknown model"),
        ("--model openai:gpt-6-luna", "OPENAI_API_KEY"),
        ("--operator-model anthropic:claude-haiku-5-5", "ANTHROPIC_API_KEY"),
        ("--model openai:x --base-url http://me:secret@localhost/v1", "credentials"),
        ("--encoder /", "onnx/model.onnx"),
        ("--population 1", "--population"),
        ("--budget 10", "too small"),
        ("--budget lots", "--budget lots"),
        ("--max-cost nan", "--max-cost"),
        ("--objectives acuracy", "Did you mean accuracy"),
        ("--objectives accuracy,accuracy", "twice"),
        ("--top-k 20", "--top-k"),
        ("--negatives given", "--negatives"),
        ("--algorithm nsga3", "nsga2"),
        ("--require speed>=1", "speed"),
        ("--price cheap", "--price"),
        ("--prompt a --prompt b --prompt c --population 2", "--population"),
        ("--prompt-file nowhere.txt", "nowhere.txt"),
        ("--prompt mine.txt", "--prompt-file"),
        ("--agents nowhere.db", "nowhere.db"),
        ("--cluster local:0", "--cluster"),
        ("--baselines popular", "Did you mean popularity"),
        ("--populaton 4", "Did you mean --population"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(cli, out, arguments, cause):
    data = () if "--data" in arguments else ("--data", DATA["data"])
    printed = cli("evolve", *data, *arguments.split(), out=(folder := out()))
    assert (printed.code, printed.stdout) == (2, "")
    assert len(printed.stderr.splitlines()) == 1
    assert cause in printed.stderr
    assert "secret" not in printed.stderr
    assert not folder.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("populaton = 4", "Did you mean population"),
        ("budget = ", "not valid TOML"),
        ("x = " + "[" * 9999, "not valid TOML"),
    ],
)
def test_a_faulty_config_is_refused(cli, tmp_path, text, cause):
    (config := tmp_path / "run.toml").write_text(text)
    assert cause in cli("evolve", config=config).stderr


def test_a_mistyped_model_leaves_the_folder_free(cli, server, out):
    server.script = lambda asked: Status(404)
    settings = SEARCH | server.settings() | {"out": out()}
    assert cli("evolve", **settings).code == 2
    server.script = shuffler
    assert cli("evolve", **settings).code == 0


def test_settings_that_do_nothing_are_warned_about(server, out):
    prompts = ["Be nice.", "Prefer popular items."]
    result = evorec.simulate(prompt=prompts, base_url=server.url(), objectives="accuracy", out=out(), **DATA)
    unread, unused = result.warnings
    assert "no instruction in 'Be nice.'" in unread
    assert "--base-url is not used" in unused


def test_help_imports_nothing_heavy():
    log = subprocess.run([sys.executable, "-X", "importtime", CLI, "evolve", "--help"], capture_output=True, text=True)
    assert "--objectives" in log.stdout
    assert not re.search(
        r"\| +(openai|anthropic|numpy|polars|onnxruntime|torch|distributed)$", log.stderr, re.MULTILINE
    )


def test_the_front_can_be_audited(server, cli, out):
    printed = cli("evolve", audit=True, out=(folder := out()), **SEARCH, **server.settings())
    result = evorec.resume(folder)
    assert "cand_dif" in printed.stdout
    assert all(result.audit[each.id]["hr"] == each.test["accuracy"] for each in result.front)
    assert result.audit[0]["hallucination"].mean == 0


def test_a_prompt_that_is_surely_worse_is_left_off_the_front(out):
    result = evorec.evolve(
        out=out(), **SEARCH | {"objectives": "prompt_length", "population": 6, "budget": 200}, recommend="knee"
    )
    assert len({len(each.prompt) for each in result.front}) == 1


def test_without_an_encoder_the_error_says_how_to_supply_one(out, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    process = launch("evolve", env=offline, out=out(), **SEARCH)
    assert "--encoder FOLDER" in process.communicate()[1]
    assert process.returncode == 2
