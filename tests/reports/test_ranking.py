import asyncio
import json
import multiprocessing
import pickle
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import evorec
from evorec.runs import read_run
from tests.loopback import Cut, shuffler
from tests.reports.conftest import SMALL

VERSION_1 = Path(__file__).with_name("export_v1.json")
TITLES = ["Moon", "Heat", "Moon", "Up"]

pytestmark = pytest.mark.filterwarnings("error:.*was edited")


def evolved(shop, folder, **settings):
    """An exported run's test queries, as listed before any shuffle, and the rankings that it stored."""
    queries = {}

    def note(outcome):
        queries[outcome.query.user] = outcome.query
        return 0.0

    objectives = ["fairness", evorec.Objective("noted", note)]
    result = evorec.evolve(
        data=shop, out=folder, objectives=objectives, baselines=[], **SMALL | {"budget": 60} | settings
    )
    prompt = evorec.export(folder, prompt_id=result.front[-1].id).prompt
    with read_run(folder) as run:
        rows = run.scores("prompt", prompt, "test").select("user", "ranking").rows()
    assert len(rows) == result.test_users
    return [(queries[user], ranking) for user, ranking in rows]


def assert_reproduces(ranker, cases):
    for query, ranking in cases:
        assert ranker.rank(query.history, query.candidates, user=query.user) == [query.candidates[at] for at in ranking]


@pytest.mark.parametrize("settings", [{}, {"shuffles": 2, "budget": 120, "show": "titles", "history_length": 2}])
def test_the_embedded_model_ranks_as_it_was_scored(shop, tmp_path, settings):
    cases = evolved(shop, tmp_path, **settings)
    assert_reproduces(evorec.load_export(tmp_path), cases)


@pytest.mark.parametrize(
    ("provider", "settings"),
    [
        ("openai", {"shuffles": 2, "budget": 120, "strategy": "in_context", "temperature": 0.4, "history_length": 3}),
        ("anthropic", {"strategy": "recency", "show": "titles", "answer_tokens": 200, "context_tokens": 600}),
    ],
)
def test_a_chat_model_is_sent_the_requests_that_were_scored(server, shop, tmp_path, provider, settings):
    cases = evolved(shop, tmp_path, **settings, **server.settings(provider))
    scored = {json.dumps(asked.body) for asked in server.requests}
    server.requests.clear()
    assert_reproduces(evorec.load_export(tmp_path / "export.json"), cases)
    assert len(server.requests) == len(cases) * settings.get("shuffles", 1)
    assert {json.dumps(asked.body) for asked in server.requests} <= scored


@pytest.mark.torch
def test_a_local_model_ranks_as_it_was_scored(shop, tmp_path):
    small = {"population": 2, "budget": 48, "test_users": 2, "candidates": 3, "top_k": 1, "history_length": 1}
    model = {"recommender_model": "local:distilbert/distilgpt2", "prompt": "Be apt.", "max_prompt_length": 100}
    cases = evolved(shop, tmp_path, show="titles", **small, **model)
    assert_reproduces(evorec.load_export(tmp_path), cases)
    file = json.loads((tmp_path / "export.json").read_text())
    assert file["answer_schema"] is None and len(file["template"]["continuations"]) == 2


def test_a_model_of_ones_own_is_passed_again(shop, tmp_path):
    class Backwards:
        name = "backwards"

        def complete(self, request):
            return evorec.ChatReply(json.dumps({"reasoning": "", "ranking": list(range(8, 0, -1))}))

    cases = evolved(shop, tmp_path, recommender_model=Backwards())
    with pytest.raises(evorec.InputError, match="Give it to load_export as model="):
        evorec.load_export(tmp_path)
    assert_reproduces(evorec.load_export(tmp_path, model=Backwards()), cases)


@pytest.fixture
def ranker(server):
    return evorec.load_export(VERSION_1, base_url=server.url(), retries=2)


def test_a_first_version_export_still_sends_its_own_example(server, ranker):
    """If this fails, keep the old wording for old exports. Never write the stored file again."""
    history = [
        evorec.Item("a", "A title chosen earlier", ("Category A",)),
        evorec.Item("b", "The title chosen last", ["Category A", "Category B"]),
    ]
    candidates = [
        evorec.Item(3, "A popular candidate", "Category B", 450, True),
        evorec.Item(4, "A little-known candidate", ("Category C",), 4),
    ]
    assert set(ranker.rank(history, candidates)) == set(candidates)
    template = json.loads(VERSION_1.read_text())["template"]
    assert (server.requests[0].system, server.requests[0].user) == (template["system"], template["example_request"])


def test_titles_are_ranked_inside_an_event_loop_too(ranker):
    async def both_ways():
        return [ranker.rank(["Alien"], TITLES), *await asyncio.gather(*(ranker.arank(["Alien"], TITLES) for _ in "ab"))]

    order = ranker.rank(["Alien"], iter(TITLES))
    assert sorted(order) == sorted(TITLES)
    assert asyncio.run(both_ways()) == [order] * 3
    assert ranker.rank([], []) == []


def test_an_outage_is_retried_and_then_named(server, ranker, no_backoff):
    server.script = lambda asked: "500" if len(server.requests) != 2 else shuffler(asked)
    assert len(ranker.rank([], TITLES)) == 4
    with pytest.raises(evorec.RankingFailed, match="failed 3 times"):
        ranker.rank([], TITLES)


@pytest.mark.parametrize(
    ("answer", "said"),
    [("No idea", "malformed.*No idea"), (Cut("length"), "answer_tokens"), ({"reasoning": "", "ranking": [9]}, "range")],
)
def test_an_unusable_answer_is_an_error_and_is_not_remembered(server, ranker, answer, said):
    server.script = lambda asked: answer
    with pytest.raises(evorec.RankingFailed, match=said):
        ranker.rank([], TITLES)
    server.script = lambda asked: {"reasoning": "", "ranking": [4, 2]}
    assert ranker.rank([], TITLES) == ["Up", "Heat"]


@pytest.mark.parametrize(
    ("history", "candidates"),
    [("Alien", TITLES), (None, TITLES), ([], [7]), ([], ["a"] * 2001), ([], [evorec.Item("1", "Up", (), "high")])],
)
def test_bad_arguments_are_refused_before_any_call(server, ranker, history, candidates):
    with pytest.raises(evorec.InputError):
        ranker.rank(history, candidates)
    assert not server.requests


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{", "not a whole evorec export"),
        ('{"format": "evorec-export", "version": 1}', "prompt field required"),
        ('{"format": "evorec-export", "version": 4}', "newer evorec"),
    ],
)
def test_other_files_are_refused(tmp_path, text, said):
    (tmp_path / "export.json").write_text(text)
    with pytest.raises(evorec.InputError, match=said):
        evorec.load_export(tmp_path)


def test_an_edited_export_warns_that_its_evidence_may_not_hold(tmp_path):
    (tmp_path / "export.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | {"prompt": "Be brief."}))
    with pytest.warns(UserWarning, match="evidence may not hold"):
        assert evorec.load_export(tmp_path).prompt == "Be brief."
    with pytest.raises(evorec.InputError, match="shuffles cannot be changed"):
        evorec.load_export(VERSION_1, shuffles=3)


def test_the_example(server, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    monkeypatch.setattr(sys, "argv", ["example", str(VERSION_1)])
    server.script = lambda asked: {"reasoning": "", "ranking": [2, 3, 1]}
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "rank_with_export.py"))
    assert capsys.readouterr().out == "1 Moon (2009)\n2 The Thing (1982)\n3 Notting Hill (1999)\n"


def test_one_connection_serves_every_ranking_until_the_ranker_is_dropped(server):
    ranker = evorec.load_export(VERSION_1, base_url=server.url())

    def connections():
        return [
            each.laddr for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == server.port
        ]

    ranker.rank([], TITLES)
    [first] = connections()
    ranker.rank([], TITLES)
    asyncio.run(ranker.arank([], TITLES))
    assert connections() == [first]
    del ranker
    assert not connections()


def test_threads_copies_and_forked_workers_share_a_ranker(ranker):
    order = ranker.rank(["Alien"], TITLES)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ranker.rank, [["Alien"]] * 8, [TITLES] * 8)) == [order] * 8
    assert pickle.loads(pickle.dumps(ranker)).rank(["Alien"], TITLES) == order
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(ranker.rank(["Alien"], TITLES) != order)
    )
    worker.start()
    worker.join(30)
    assert worker.exitcode == 0 and ranker.rank(["Alien"], TITLES) == order
