"""A prompt as changes to the seed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evorec.evolution import Change
from evorec.prompts import DEFAULT_PROMPT, Prompt, PromptEdits

SEED = ["Be brief.", "Avoid sequels!", "Match the taste."]
NEW = ["Prefer hits.", "Mix genres?", "Keep to 1.5 hours."]


@given(st.lists(st.sampled_from(SEED + NEW), unique=True, min_size=1), st.data())
def test_undoing_some_changes_leaves_exactly_the_others(said, data):
    edits, prompt = PromptEdits(Prompt(" ".join(SEED))), Prompt(" ".join(said), history_length=3)
    changes = edits.changes(prompt)
    differing = {Change(each, removed=each in SEED) for each in {*said} ^ {*SEED}}
    assert set(changes) == {*differing, Change("history_length=3", region=None)}
    undone = data.draw(st.sets(st.sampled_from(changes)))
    assert set(edits.changes(edits.undone(prompt, undone))) == set(changes) - undone
    assert edits.undone(prompt, changes) == edits.seed


def test_sentences_that_refer_to_one_another_go_and_return_together():
    edits, prompt = PromptEdits(Prompt(DEFAULT_PROMPT)), Prompt("Find the genres. Rank by those. Prefer hits.")
    dropped, first, second, _ = edits.changes(prompt)
    assert dropped == Change(DEFAULT_PROMPT, removed=True)
    assert edits.undone(prompt, [first]) is None
    assert edits.undone(prompt, [dropped, first, second]).text == f"{DEFAULT_PROMPT} Prefer hits."


@pytest.mark.parametrize("form", ["- Be brief\n- {}\n- Be kind", "1. Be brief.\n2. {}.\n3. Be kind."])
def test_a_list_keeps_its_lines(form):
    edits = PromptEdits(Prompt(form.format("Avoid sequels")))
    prompt = Prompt(form.format("Prefer hits") + "\nMix genres.")
    *swap, _ = edits.changes(prompt)
    assert edits.undone(prompt, swap).text == f"{edits.seed.text}\nMix genres."


def test_a_change_belongs_to_its_region_and_an_unfit_result_is_none():
    template = "<evolve>{}</evolve> {{candidates}} <evolve>{}</evolve>"
    seed = Prompt(template.format("Be brief.", "Be kind."), is_template=True)
    prompt = seed.with_regions(["Be brief. Prefer hits.", "Be kind. Prefer hits."])
    first, second = PromptEdits(seed).changes(prompt)
    assert (first.region, second.region) == (0, 1)
    assert PromptEdits(seed).undone(prompt, [second]).regions == ("Be brief. Prefer hits.", "Be kind.")
    assert PromptEdits(seed, lambda _: "overlong").undone(prompt, [second]) is None


def test_a_sentence_returns_only_in_place_of_its_rewording():
    edits, prompt = PromptEdits(Prompt("Be brief. Prefer hits.")), Prompt("Be brief. Strongly prefer hits. Mix genres.")
    old, new, other = edits.changes(prompt)
    assert edits.undone(prompt, [old, other]).text == "Be brief. Strongly prefer hits."
    assert edits.undone(prompt, [old, new]).text == "Be brief. Prefer hits. Mix genres."
