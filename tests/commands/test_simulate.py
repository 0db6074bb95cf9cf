import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorec
from tests.loopback import shuffler
from tests.runs import DATA

PROMPTS = ("Prefer popular items.", "Prefer niche items.", "Match the user's taste. Keep the list diverse.")


UNTRAINED = {**DATA, "negatives": "uniform", "train_steps": 0, "train_users": 2}


def calls_on_test_users(result):
    return {line.role: line.calls for line in result.usage.lines if line.phase == "test"}


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    return evorec.train(out=tmp_path_factory.mktemp("agents"), train_steps=8, **DATA).agents


@settings(max_examples=3)
@given(prompts=st.permutations(PROMPTS), visits=st.integers(1, 2))
def test_scoring_a_then_b_equals_scoring_b_alone(agents, prompts, visits):
    def last(prompt):
        with tempfile.TemporaryDirectory() as folder:
            return (
                evorec.simulate(prompt=prompt, agents=agents, visits=visits, test_users=8, out=folder, **DATA)
                .results[-1]
                .test
            )

    assert last(prompts) == last(prompts[-1])


def test_results_keep_their_order_and_differ_in_exposure(cli, agents, out, tmp_path):
    (file := tmp_path / "prompt.txt").write_text(PROMPTS[0] + "\r\n", encoding="utf-8-sig")
    arguments = ("--prompt-file", file, "--prompt", PROMPTS[1], "--recommender", "popularity")
    results = cli("simulate", *arguments, "--json", agents=agents, out=(folder := out()), **DATA).json["results"]
    assert [each["prompt"] for each in results] == [*PROMPTS[:2], "popularity", "retriever"]
    assert results[1]["difference"]["tail_exposure"]["low"] > 0.3
    assert "Visit 1, page 1" in (folder / "transcripts.txt").read_text()
    printed = cli("simulate", *arguments, transcripts=1, agents=agents, out=out(), **DATA).stdout
    assert printed.count("served by") == 3


def test_any_object_with_rank_can_recommend_and_sees_the_clicks(agents, out):
    class Alphabetical:
        def rank(self, query):
            queries.append(query)
            return sorted(range(len(query.candidates)), key=lambda place: query.candidates[place].title)

    queries = []
    result = evorec.simulate(recommender=Alphabetical(), agents=agents, visits=3, transcripts=20, out=out(), **DATA)
    pages = [query for query in queries if query.top]
    assert min(len(query.candidates) for query in pages) > 70
    assert any(query.clicks for query in pages)
    assert not any(set(query.clicks) & set(query.candidates) for query in pages)
    assert all(len(transcript.visits) == 3 for transcript in result.transcripts)
    assert any(each.visits[0].memory != each.memory for each in result.transcripts)


def test_memories_change_only_when_asked_to(agents, out):
    evorec.simulate(agents=agents, out=(plain := out()), **DATA)
    saved = evorec.simulate(agents=agents, save_memories=True, transcripts=20, out=(folder := out()), **DATA)
    assert [len(evorec.read_memory(agents=each).snapshots) for each in (agents, plain, folder)] == [1, 1, 2]
    changed = next(each for each in saved.transcripts if each.visits[-1].memory != each.memory)
    before, after = (evorec.read_memory(agents=folder, snapshot=n, user=changed.user).memories[0].text for n in (1, 2))
    assert (before, after) == (changed.memory, changed.visits[-1].memory)


def test_a_session_costs_one_agent_call_a_page_and_one_more(model, out):
    model.script = lambda asked: shuffler(asked) | ({"leave": False} if asked.kind == "PageAnswer" else {})
    result = evorec.simulate(objectives="pages_seen", test_users=3, out=out(), **UNTRAINED, model=model)
    assert result.results[0].test["pages_seen"].mean == 5
    assert calls_on_test_users(result) == {"agent": 3 * (5 + 1), "recommender": 3 * (1 + 5)}


def test_an_agent_is_not_asked_twice_about_the_same_page(model, out):
    model.script = lambda asked: (
        shuffler(asked) | ({"ranking": [*range(1, 21)]} if asked.kind == "RankingAnswer" else {})
    )
    result = evorec.simulate(prompt=PROMPTS, objectives="engagement", test_users=5, out=out(), **UNTRAINED, model=model)
    assert calls_on_test_users(result) == {"recommender": 15, "agent": 5}


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        ({"recommender": type("Wrong", (), {"rank": lambda self, query: query.candidates})()}, "whole numbers"),
        ({"objectives": evorec.Objective("large", lambda outcome: 7)}, "outside its bounds"),
        ({"objectives": evorec.Objective("unknown", lambda outcome: float("nan"))}, "outside its bounds"),
    ],
)
def test_a_faulty_plugin_is_named(out, plugin, cause):
    with pytest.raises(evorec.InputError, match=cause):
        evorec.simulate(out=out(), **{"objectives": "accuracy", **plugin}, **DATA)


@pytest.mark.parametrize("answer", [range(1, 21), [3, 3, 1], [0.5], None])
def test_a_faulty_python_recommender_is_refused_and_not_scored(out, answer):
    class Faulty:
        def rank(self, query):
            return answer

    with pytest.raises(evorec.InputError, match=r"Faulty\.rank returned"):
        evorec.simulate(recommender=Faulty(), objectives="accuracy", out=out(), **DATA)
