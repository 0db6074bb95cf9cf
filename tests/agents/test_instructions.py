"""The embedded recommender follows plain English."""

import asyncio

import pytest

import evorec
from evorec.data import load_dataset
from evorec.embedded import EmbeddedRecommender, load_reader
from evorec.embedded._variation import _GENES
from evorec.models import load_encoder
from evorec.settings import DataSettings

BASE = "Slightly prefer what the user likes."
INSTRUCTIONS = [
    ("Please dig out things that hardly anyone has found.", "fairness", 1),
    ("Don't show me famous stuff.", "fairness", 1),
    ("Put the crowd's darlings ahead of obscure ones.", "fairness", -1),
    ("Never promote niche titles.", "fairness", -1),
    ("Offer a rich mixture of genres.", "diversity", 1),
    ("Do not let the list be all of one kind.", "diversity", 1),
    ("Do not limit the list to one genre.", "diversity", 1),
    ("If a book is obscure, move it down.", "fairness", -1),
    ("Break away from what this reader usually likes.", "accuracy", -1),
    ("Avoid variety.", "diversity", -1),
    ("Avoid anything that suits this user's taste.", "accuracy", -1),
]
IRRELEVANT = ["The library closes at six.", "Please answer courteously.", "Do not use exclamation marks."]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    added = [*(text for text, *_ in INSTRUCTIONS), *IRRELEVANT]
    result = evorec.simulate(
        data="synthetic",
        test_users=100,
        prompt=[BASE, *(f"{BASE} {text}" for text in added)],
        objectives="accuracy,diversity,fairness",
        out=tmp_path_factory.mktemp("run"),
    )
    return dict(zip(added, result.results[1:], strict=True))


@pytest.mark.parametrize(("text", "objective", "direction"), INSTRUCTIONS)
def test_an_instruction_moves_its_objective(results, text, objective, direction):
    change = results[text].difference[objective]
    assert min(direction * change.low, direction * change.high) > 0


@pytest.mark.parametrize("text", IRRELEVANT)
def test_an_irrelevant_sentence_does_nothing(results, text):
    assert all(change.mean == 0 for change in results[text].difference.values())


def test_titles_alone_tell_nothing_of_popularity(out):
    result = evorec.simulate(
        data="synthetic:60",
        prompt=[BASE, f"{BASE} Prefer popular items."],
        objectives="fairness",
        show="titles",
        out=out(),
    )
    assert result.results[1].difference["fairness"].mean == 0


def test_each_stance_of_the_embedded_operator_has_one_meaning_of_its_own_in_all_its_wordings():
    reader = load_reader(load_encoder())
    criteria = []
    for stances in _GENES.values():
        readings = [{tuple(reader.read(wording).weights.items()) for wording in each} for each in stances.values()]
        assert all(len(alike) == 1 for alike in readings)
        criteria += [reading for (reading,) in readings]
    assert all(len(reading) == 1 for reading in criteria)
    assert len(set(criteria)) == len(criteria)


def test_a_named_category_is_preferred(out):
    genre = load_dataset(DataSettings(data="synthetic:60")).categories[0][0]
    share = evorec.Objective("share", lambda outcome: sum(genre in item.categories for item in outcome.top[:3]) / 3)
    prompts = [BASE, f"{BASE} Prefer {genre}.", f"{BASE} Avoid {genre}."]
    plain, more, fewer = evorec.simulate(data="synthetic:60", prompt=prompts, objectives=share, out=out()).results
    assert more.test["share"].mean > plain.test["share"].mean > fewer.test["share"].mean


@pytest.mark.parametrize(
    ("likeness", "sharing"),
    [
        ("the genres that this user usually picks", "Paper Moon (2015)"),
        ("names that share keywords with the user's history", "Harbour Freight Tools (2016)"),
        ("the same decade as the user's past choices", "Quiet Orchard (1952)"),
    ],
)
def test_each_likeness_to_the_history_singles_out_its_own_candidate(likeness, sharing):
    history = (evorec.Item("0", "Harbour Lights (1951)", ("Western",)),)
    candidates = (
        evorec.Item("1", "Paper Moon (2015)", ("Western",)),
        evorec.Item("2", "Harbour Freight Tools (2016)", ("Documentary",)),
        evorec.Item("3", "Quiet Orchard (1952)", ("Comedy",)),
        evorec.Item("4", "Port Lanterns (2017)", ("Drama",)),
    )

    def titles(prompt):
        recommender = EmbeddedRecommender(prompt, load_encoder(), load_encoder(), "cards", history_length=10)
        return [
            candidates[place].title for place in asyncio.run(recommender.rank(evorec.Query("u", history, candidates)))
        ]

    assert titles(f"Strongly prefer {likeness}.")[0] == sharing
    assert titles(f"Strongly avoid {likeness}.")[-1] == sharing
