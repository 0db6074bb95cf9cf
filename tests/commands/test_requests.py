"""Searching more of a request than its wording, what the operator is shown, and examples to fine-tune on."""

import json
from pathlib import Path

import pytest

import evorec
from evorec.prompts import Prompt
from tests.loopback import shuffler
from tests.runs import DATA, SEARCH

SHAPED = (
    'Fit the taste.\n<request {"history_length":1,"show":"titles","explain":false,"examples":2,"model":"openai:b"}>'
)
RIVALS = {"compare_model": "openai:b", "price": ["openai:scripted=10/10", "openai:b=1/1"]}
UNSTEERED = SEARCH | {"steer": False}  # a shuffler's accuracy is noise, which would decide what keeps to the margin


def test_a_search_finds_a_cheaper_request_and_hides_shapes_from_the_operator(server, out):
    settings = UNSTEERED | RIVALS | {"objectives": "accuracy,cost", "vary": "history,cards,explanation,examples"}
    settings |= {"population": 6, "budget": 120, "test_users": 3}
    result = evorec.evolve(out=out(), **settings, **server.settings())
    assert min(each.test["cost"].mean for each in result.front) < result.seed.test["cost"].mean / 5
    assert {asked.body["model"] for asked in server.requests} == {"scripted", "b"}
    assert not any("<request" in asked.system + asked.user for asked in server.requests)
    assert evorec.resume(result.out) == result


def test_tokens_and_cost_follow_the_request_that_is_sent(server, out):
    settings = {**DATA, **RIVALS, **server.settings(), "objectives": "tokens,cost", "test_users": 2}
    scores = evorec.simulate(prompt=SHAPED, out=out(), **settings).results[0].test
    assert scores["tokens"].mean == pytest.approx(server.billed_tokens / 2)
    assert scores["cost"].mean == pytest.approx(scores["tokens"].mean / 1000)


def test_an_export_carries_the_whole_choice_and_says_that_it_holds_items(server, out):
    result = evorec.evolve(prompt=SHAPED, out=out(), **SEARCH, **RIVALS, **server.settings())
    scored = next(asked for asked in server.requests if "Fit the taste" in asked.system)
    exported = evorec.export(result.out, prompt_id=0)
    assert any("items that real users chose" in warning for warning in exported.warnings)
    evorec.load_export(exported.export).rank(["Old", "New"], ["A", "B"])
    served = server.requests[-1]
    assert (served.system, served.kind, served.body["model"]) == (scored.system, "BareRankingAnswer", "b")
    assert served.user.splitlines()[:4] == [*scored.user.splitlines()[:3], "- New"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"prompt": SHAPED}, "Name it with a further --model"),
        ({"prompt": 'Rank.\n<request {"examples":9}>'}, "no valid <request>"),
        ({"compare_model": "anthropic:b"}, "one protocol"),
        ({"objectives": "accuracy,cost"}, "cost needs a price"),
    ],
)
def test_what_cannot_be_varied_is_refused(settings, said, server, out):
    with pytest.raises(evorec.InputError, match=said):
        evorec.evolve(out=out(), **SEARCH | server.settings() | settings)


def test_an_operator_cannot_choose_a_shape(model, out):
    model.script = lambda asked: {"prompt": SHAPED} if asked.kind == "PromptAnswer" else shuffler(asked)
    assert set(evorec.evolve(out=out(), **SEARCH, model=model).rejected) == {"changes_request"}


def test_one_call_writes_a_brood_and_is_shown_search_users_misses(model, out):
    result = evorec.evolve(brood=3, misses=2, out=out(), **SEARCH, model=model)
    calls = [asked for asked in model.requests if asked.kind.startswith("Prompt")]
    assert len(calls) <= 3 * (result.generations + 1)  # three children are written for each that is scored
    split = evorec.load_data(**DATA)
    targets = [item.title for user in split.search.tolist() for item in split.items(split.held_out(user))]
    missed = [line for asked in calls for line in asked.user.splitlines() if line.startswith("It missed")]
    assert missed
    assert all(any(f"the user chose {title}" in line for title in targets) for line in missed)


def test_examples_hold_each_search_users_true_item_first(cli, tmp_path):
    file = tmp_path / "train.jsonl"
    written = cli(
        "examples", json=True, to=file, answers="numbers,titles", show="titles", negatives="uniform", **DATA
    ).json
    split = evorec.load_data(**DATA)
    assert written["examples"] == len(split.search)
    for user, line in zip(split.search.tolist(), Path(file).read_text().splitlines(), strict=True):
        _, asked, answered = (message["content"] for message in json.loads(line)["messages"])
        answer, title = json.loads(answered), split.item(split.target(user)).title
        assert answer["titles"][0] == title if "titles" in answer else f"\n{answer['ranking'][0]}. {title}\n" in asked
    assert "exists already" in cli("examples", to=file, **DATA).stderr
    assert "Wrote 3 examples" in cli("examples", to=tmp_path / "few.jsonl", count=3, **DATA).stdout


def test_a_prompt_has_one_id_however_its_last_line_is_spelled():
    prompt = Prompt.parse(SHAPED)
    assert (prompt.text, prompt.history_length, prompt.model, str(prompt)) == ("Fit the taste.", 1, "openai:b", SHAPED)
    assert {prompt, Prompt.parse(SHAPED.replace('":', '": ') + "\n")} == {prompt}
    assert (prompt.id, prompt.label) == ("a1409c2f0054", "Fit the taste. [a1409c]")  # stored scores refer to it
    assert Prompt("Fit the taste.").id != prompt.id
