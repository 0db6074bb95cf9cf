"""The embedded recommender follows plain English."""

import asyncio
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorec
from evorec.data import Queries, load_dataset, name
from evorec.embedded import EmbeddedRecommender, EmbeddedVariation, load_reader
from evorec.embedded._variation import _GENES
from evorec.evolution import Feedback
from evorec.models import load_encoder
from evorec.prompts import default_prompt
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
        negatives="uniform",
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
    plain, more, fewer, _ = evorec.simulate(data="synthetic:60", prompt=prompts, objectives=share, out=out()).results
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
        order = asyncio.run(recommender.rank(evorec.Query("u", history, candidates)))
        return [candidates[place].title for place in order]

    assert titles(f"Strongly prefer {likeness}.")[0] == sharing
    assert titles(f"Strongly avoid {likeness}.")[-1] == sharing


@pytest.fixture(scope="module")
def split():
    return evorec.load_data(data="synthetic:60")


def embedded(prompt, show="cards", history_length=10):
    return EmbeddedRecommender(prompt, load_encoder(), load_encoder(), show, history_length)


def orders(recommender, queries):
    return [[at for at in row if at >= 0] for row in asyncio.run(recommender.rank_batch(queries)).tolist()]


WORDINGS = [wordings[0].capitalize() + "." for stances in _GENES.values() for wordings in stances.values()]
LISTS = st.lists(st.integers(-1, 99), min_size=9, max_size=9, unique=True) | st.just([-1] * 9)


@settings(max_examples=40)
@given(
    said=st.sets(st.sampled_from(WORDINGS), max_size=4),
    show=st.sampled_from(["cards", "titles"]),
    history_length=st.sampled_from([0, 3, 200]),
    top=st.sampled_from([None, 3, 50]),
    asked=st.lists(st.tuples(st.integers(0, 39), LISTS, LISTS), min_size=1, max_size=4),
)
def test_a_batch_is_ranked_as_each_of_its_queries_is_alone(split, said, show, history_length, top, asked):
    users, candidates, clicks = map(np.array, zip(*asked, strict=True))
    recommender = embedded(" ".join(sorted(said)), show, history_length)
    queries = Queries(split, users, candidates, clicks[:, :2], top)
    for row, order in enumerate(orders(recommender, queries)):
        query = queries.query(row)
        alone = [query.candidates[at].id for at in asyncio.run(recommender.rank(query))]
        assert [split.item(number).id for number in candidates[row, order]] == alone
        assert len(set(alone)) == min(top or 9, len(query.candidates))


def test_fit_is_the_cosine_with_the_historys_mean_about_the_candidates_centre(split):
    def directions(items, centre):
        vectors = load_encoder().encode([*map(name, items)]) - centre
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    queries = Queries(split, np.flatnonzero(~split.is_new)[:8], np.arange(160).reshape(8, 20))
    for query, order in zip(queries, orders(embedded("Strongly match the user's taste. " * 400), queries), strict=True):
        centre = load_encoder().encode([*map(name, query.candidates)]).mean(axis=0)
        past = load_encoder().encode([*map(name, query.history[-10:])]).mean(axis=0)
        fit = directions(query.candidates, centre) @ (past - centre)
        assert np.diff(fit[order]).max() < 0.03 * fit.std()  # the whim that remains


@pytest.mark.parametrize(
    ("text", "direction"),
    [
        ("Keep the order in which the candidates are listed.", 1),
        ("Don't stray far from the retriever's ranking.", 1),
        ("Reverse the given order.", -1),
        ("Ignore the order given.", 0),
        ("The order of the candidates is random.", 0),
        ("Answer with the numbers in ranking order.", 0),
    ],
)
def test_the_order_given_counts_only_when_it_is_asked_for(split, text, direction):
    lists = np.arange(400).reshape(20, 20) % 97
    forwards, backwards = (
        np.array(orders(embedded(f"{BASE} {text}"), Queries(split, np.arange(20), each)))
        for each in (lists, lists[:, ::-1])
    )
    assert (forwards == 19 - backwards).all() == (direction == 0)
    assert direction * (forwards[:, -5:].mean() - forwards[:, :5].mean()) >= 5 * abs(direction)


def test_the_seed_weighs_a_retrievers_order_and_its_children_weigh_it_more_less_or_not_at_all():
    read, seed = load_reader(load_encoder()).read, default_prompt("retrieved").text
    operator = EmbeddedVariation(load_encoder(), seed, {})
    children = [asyncio.run(operator.child((seed, seed), None, str(draw))) for draw in range(40)]
    assert {read(each).weights.get("given_order", 0) for each in children} == {0, 0.45, 1, 2}
    assert read(seed).weights["given_order"] == 1
    assert "given_order" not in read(default_prompt("uniform").text).weights


def test_children_follow_each_part_of_an_aim_and_shed_what_has_harmed_it():
    aims = {"hits": "match the user's taste; the user's most recent choices; prefer popular items"}
    operator = EmbeddedVariation(load_encoder(), None, aims | {"brevity": "use fewer words"})
    read, parent = load_reader(load_encoder()).read, "Be apt. Prefer old classics."

    def shares(feedback):
        children = [asyncio.run(operator.child((parent, parent), feedback, str(draw))) for draw in range(100)]
        return Counter(name for each in children for name in read(each).weights)

    aimed, brief = shares(Feedback({}, "hits", harmed=("Prefer old classics.",))), shares(Feedback({}, "brevity"))
    assert min(aimed["fit"], aimed["recency"], aimed["popularity"]) > 15
    assert aimed["newness"] < 60 < brief["newness"]
    assert brief.total() < 1.2 * shares(None).total()


@pytest.mark.parametrize(("prompt", "direction"), [("Match the user's taste.", 1), ("Prefer niche items.", -1)])
def test_a_user_with_no_history_gets_popular_items_unless_the_prompt_says_otherwise(split, prompt, direction):
    candidates = split.items(range(40))
    order = asyncio.run(embedded(prompt).rank(evorec.Query("new", (), candidates)))
    first, last = (np.mean([candidates[at].popularity for at in its]) for its in (order[:10], order[-10:]))
    assert direction * np.log((1 + first) / (1 + last)) > np.log(2)
