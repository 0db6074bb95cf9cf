import json

import pytest

from evorec.data import Split
from evorec.errors import InputError


def session(history='1."Heat",2."12", 7."Single"', **changes):
    return {
        "input": f'Current session interactions: [{history}]\n Candidate set: [1."Twin"]',
        "candidate_set": ["Twin", "Heat", "Twin", "Twin", "M&amp;M"],
        "target_index": 3,
        "category_list": [["A", "A"], ["</span>"], ["A", "A"], ["B"], []],
        "rating_list": [5, 90, 5, 1, 7],
        "popular_list": [False, False, False, True, False],
    } | changes


def test_a_session_is_used_as_given(write, load):
    case = Split(load(write({"valid.json": json.dumps([session()])})), 0).case(0, "given")
    assert case.target == 2
    assert [(item.title, item.categories, item.popularity, item.head) for item in case.query.candidates] == [
        ("Twin", ("A", "A"), 5, False),
        ("Heat", ("</span>",), 90, False),
        ("Twin", ("A", "A"), 5, False),
        ("Twin", ("B",), 1, True),
        ("M&M", (), 7, False),
    ]
    assert len({item.id for item in case.query.candidates}) == 5
    assert [item.title for item in case.query.history] == ["Heat", '12", 7."Single']
    assert case.query.history[0] == case.query.candidates[1]


def test_bundle_wraps_its_history_in_a_tuple(write, load):
    wrapped = repr(('1."Ann\'s Tea", 2."Jam"', ["Ann's Tea", "Jam"]))
    split = Split(load(write({"valid.json": json.dumps([session(wrapped)])})), 0)
    assert [item.title for item in split.history(0)] == ["Ann's Tea", "Jam"]


def test_a_folder_is_its_search_file_with_its_test_file(tmp_path, write, load):
    search = write({"train_50.json": json.dumps([session()] * 2), "valid.json": json.dumps([session('1."Up"')])})
    dataset = load(tmp_path)
    assert dataset.given_test_users.tolist() == [False, False, True]
    assert dataset.given_candidates[0] == dataset.given_candidates[2]
    assert dataset.fingerprint == load(search, test_data=str(tmp_path / "valid.json")).fingerprint
    assert "not held out" in load(search, test_data=search).warnings[0]


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ({key: value for key, value in session().items() if key != "candidate_set"}, "lacks candidate_set"),
        (session(target_index=0), "must be 1 to 5"),
        (session(rating_list=[1]), "unequal length"),
        (session(input="Hello"), "no history"),
        (session(""), "has a history"),
    ],
)
def test_a_broken_session_is_refused(broken, message, write, load):
    with pytest.raises(InputError, match=message):
        load(write({"valid.json": json.dumps([broken])}))


def test_filters_do_not_apply(write, load):
    with pytest.raises(InputError, match="Drop --k-core"):
        load(write({"valid.json": json.dumps([session()])}), k_core=5)
