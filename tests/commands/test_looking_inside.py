"""The calls and compare commands, and what a comparison counts."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evorec
from tests.loopback import Asked, shuffler
from tests.runs import SAMPLED

SMALL = {**SAMPLED, "objectives": "accuracy,fairness", "test_users": 12, "audience": "all"}
LONG = "A sentence that every request repeats. " * 20


class Sloppy:
    """Under the second prompt, every third answer is prose, and every third cut short."""

    name = "sloppy"

    def __init__(self):
        self.sent = []

    def complete(self, request):
        self.sent.append(request)
        turn = sum("Second" in each.system for each in self.sent) % 3 if "Second" in request.system else 0
        answer = json.dumps(shuffler(Asked(request.schema["title"], request.system, request.user)))
        return evorec.ChatReply([answer, "I would rather not.", answer[:9]][turn], "length" if turn == 2 else "stop")


@pytest.fixture(scope="module")
def sloppy(tmp_path_factory):
    model, folder = Sloppy(), tmp_path_factory.mktemp("sloppy")
    return model, evorec.simulate(model=model, prompt=[LONG, "Second."], stop_unusable=1, out=folder, **SMALL)


def test_every_request_comes_back_as_it_was_sent_and_shared_text_is_stored_once(sloppy):
    model, result = sloppy
    stored = evorec.read_calls(result.out)["request"]
    assert sorted(stored) == sorted(f"{each.system}\n\n{each.user}" for each in model.sent)
    with closing(sqlite3.connect(f"{result.out}/run.db")) as db:
        lines = [line for (line,) in db.execute("SELECT line FROM lines")]
    assert sum(map(len, lines)) < stored.str.len_bytes().sum() / 2


def test_calls_are_found_by_fault_prompt_user_and_role(sloppy, cli):
    folder = sloppy[1].out
    found = cli("calls", folder, fault="unusable", json=True).json["calls"]
    assert len(found) == 8 and all("Second." in each["request"] and each["label"] == "prompt 2" for each in found)
    assert set(evorec.read_calls(folder, fault="malformed")["answer"]) == {"I would rather not."}
    assert len(evorec.read_calls(folder, user=found[0]["user"])) == 2
    assert len(evorec.read_calls(folder, prompt="Second")) == len(evorec.read_calls(folder, prompt_id=1)) == 12
    assert evorec.read_calls(folder, role="agent").is_empty()
    assert cli("calls", folder).stdout.count("A request: ") == 5
    assert "the run has unusable (8)" in cli("calls", folder, fault="mistyped").stdout


def test_each_bad_answer_is_counted_once_and_the_page_shows_some(sloppy, cli):
    result = sloppy[1]
    assert result.usage.unusable == {"recommender": {"malformed": 4, "truncated": 4}}
    said = "answers could not be used: 4 not in the form asked for and 4 cut off at the limit of tokens."
    assert f"8 of the recommender's 24 {said}" in cli("resume", result.out).stdout
    page = Path(result.out, "report.html").read_text(encoding="utf-8")
    assert said in page and "I would rather not." in page


def test_compare_names_what_changed_and_which_scores_still_compare(out, cli):
    settings = SMALL | {"objectives": "engagement,fairness", "test_users": 30, "train_steps": 0}
    popular = evorec.simulate(prompt="Prefer popular items.", out=out(), **settings)
    niche = evorec.simulate(prompt="Prefer niche items.", out=out(), **settings | {"train_steps": 1})
    found = evorec.compare(popular.out, niche.out)
    assert {each.name for each in found.changes} == {"prompt", "--train-steps", "agents"}
    scores = {each.measure: each for each in found.scores}
    assert not scores["engagement"].comparable and scores["engagement"].difference is None
    assert scores["fairness"].standing == "gains"
    assert scores["fairness"].difference.mean == pytest.approx(
        niche.results[0].test["fairness"].mean - popular.results[0].test["fairness"].mean
    )
    assert "Do not compare engagement: the runs differ in agents." in cli("compare", popular.out, niche.out).stdout
    other = evorec.simulate(recommender="random", out=out(), **SMALL | {"data": "synthetic:50"})
    across = cli("compare", popular.out, other.out, json=True).json
    assert "data" in {each["kind"] for each in across["changes"]}
    assert across["scores"] and not any(each["comparable"] for each in across["scores"])
    assert not evorec.compare(other.out, other.out).changes


def test_heeding_is_not_compared_across_other_assumptions(out):
    settings = SMALL | {"recommender": "random", "objectives": "heeding,fairness", "remarks": True, "train_steps": 0}
    runs = [evorec.simulate(remark_chance=chance, out=out(), **settings).out for chance in (0.2, 1)]
    comparable = {each.measure: each.comparable for each in evorec.compare(*runs).scores}
    assert (comparable["heeding"], comparable["fairness"]) == (False, True)


def test_each_new_contender_against_a_stored_side_widens_the_intervals(out):
    stored = evorec.simulate(recommender="random", out=out(), **SMALL).out

    def against(name):
        return evorec.simulate(recommender=name, against=stored, out=out())

    first, again, _, third = map(against, ("popularity", "popularity", "bm25", "popularity"))
    assert [each.comparisons for each in (first, again, third)] == [1, 1, 2]
    narrow, wide = (each.results[1].difference["fairness"] for each in (first, third))
    assert narrow.mean == wide.mean and wide.low < narrow.low
