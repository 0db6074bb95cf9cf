import functools
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from evorec.data import Dataset, Item, Query, Split
from evorec.errors import InputError
from evorec.metrics import ndcg
from evorec.recommenders import check_baseline, fit_baseline
from evorec.recommenders._baselines import BASELINES, available_baselines
from evorec.recommenders._collaborative import TrainingSample
from evorec.testing import Scope, check_recommender

NEURAL = ("gru4rec", "sasrec", "lightgcn")
ALL = [pytest.param(name, marks=[pytest.mark.torch] * (name in NEURAL)) for name in BASELINES[1:]]
PERSONAL = [one for one in ALL if one.values[0] not in ("random", "popularity")]
GENRES, GENRE_SIZE, UNCHOSEN = 6, 15, 4
STRANGERS = tuple(Item(f"stranger{n}", "?") for n in range(3))


def make_split(sequences, seed=0):
    numbers = range(GENRES * GENRE_SIZE + UNCHOSEN)
    dataset = Dataset(
        name="genres",
        user_ids=[f"u{user:03}" for user in range(len(sequences))],
        item_ids=[f"i{n:03}" for n in numbers],
        titles=[f"Title t{n}" for n in numbers],
        categories=[(f"genre{n // GENRE_SIZE}",) for n in numbers],
        offsets=np.cumsum([0, *map(len, sequences)]),
        items=np.concatenate(sequences).astype(np.int32),
        fingerprint="",
    )
    return Split(dataset, seed)


def loyal_users(count=240):
    """Each user keeps to one genre."""
    rng = np.random.default_rng(0)
    return [u % GENRES * GENRE_SIZE + rng.permutation(GENRE_SIZE)[: rng.integers(2, 11)] for u in range(count)]


SPLIT = make_split(loyal_users())
CATALOGUE = tuple(map(SPLIT.item, range(SPLIT.item_count)))


@functools.cache
def fitted(name):
    return fit_baseline(name, SPLIT)


def ranked_items(baseline, query):
    return [query.candidates[position] for position in baseline.rank(query)]


def answers(baseline):
    return [baseline.rank(SPLIT.case(user).query) for user in range(30)]


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("data", [SPLIT, None], ids=["known", "strangers"])
def test_every_baseline_keeps_its_contract_and_ignores_the_order_shown(name, data):
    check_recommender(fitted(name), Scope(data=data, candidates=8), order_blind=True, examples=15)


@pytest.mark.parametrize("name", ALL)
def test_strangers_among_known_items_are_ranked_too(name):
    mixed = STRANGERS + CATALOGUE[::9]
    query = Query("anyone", mixed[1:5], mixed, mixed[2:4])
    assert sorted(fitted(name).rank(query)) == list(range(len(mixed)))
    assert ranked_items(fitted(name), replace(query, candidates=mixed[::-1])) == ranked_items(fitted(name), query)


@pytest.mark.parametrize("name", ALL)
def test_a_refit_with_other_held_out_items_ranks_the_same(name):
    other = make_split([[*sequence[:-1], SPLIT.item_count - 1] for sequence in loyal_users()])
    assert answers(fit_baseline(name, other)) == answers(fitted(name))


@pytest.mark.parametrize("name", [one for one in ALL if one.values[0] not in ("popularity", "bm25", "ease")])
def test_another_seed_ranks_differently(name):
    assert answers(fit_baseline(name, make_split(loyal_users(), seed=1))) != answers(fitted(name))


@pytest.mark.parametrize("name", ALL)
def test_a_pickled_baseline_ranks_the_same_and_leaves_the_data_behind(name):
    pickled = pickle.dumps(fitted(name))
    assert answers(pickle.loads(pickled)) == answers(fitted(name))
    assert b"Dataset" not in pickled


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("count", [0, 7, 1000])
def test_top_items_are_the_head_of_a_ranking_of_all_that_the_user_has_not_chosen(name, count):
    history = SPLIT.history(3)
    query = Query(SPLIT.user_id(3), history, tuple(item for item in CATALOGUE if item not in history))
    top = fitted(name).top_items(SPLIT, np.array([3]), count)[0]
    offered = [item for item in ranked_items(fitted(name), query) if item.popularity]
    assert list(SPLIT.items(top[top >= 0])) == offered[:count]


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("sequences", [[[0, 1]], [[0, 1], [2, 3]], [[0, 0, 0, 1], [0, 2]]])
def test_the_least_of_data_can_be_fitted(name, sequences):
    split = make_split(sequences)
    assert sorted(fit_baseline(name, split).rank(split.case(0).query)) == list(range(20))


@pytest.mark.parametrize("name", PERSONAL)
def test_taste_is_learned(name):
    def quality(baseline):
        cases = [SPLIT.case(user) for user in range(100)]
        return np.mean([ndcg(baseline.rank(case.query), case.target, 10) for case in cases])

    assert quality(fitted(name)) > quality(fitted("popularity")) + 0.3


@pytest.mark.parametrize("name", PERSONAL)
def test_clicks_steer_a_user_without_a_history(name):
    for first in (0, GENRE_SIZE):
        query = Query("new", (), CATALOGUE[5::GENRE_SIZE], clicks=CATALOGUE[first : first + 3])
        assert ranked_items(fitted(name), query)[0] == CATALOGUE[first + 5]


def test_popularity_follows_the_counts_on_the_candidates():
    candidates = tuple(Item(f"x{count}", "", popularity=count) for count in (3, 9, 0, 5))
    assert fitted("popularity").rank(Query("u", (), candidates)) == [1, 3, 0, 2]


def test_random_differs_between_users():
    assert len({tuple(fitted("random").rank(Query(user, (), CATALOGUE))) for user in "abc"}) == 3


def test_training_on_large_data_takes_a_bounded_sample_of_whole_histories():
    sample = TrainingSample.draw(SPLIT, limit=100)
    histories = np.split(sample.numbers[sample.rows], sample.offsets[1:-1])
    assert 100 <= len(sample.rows) < 110
    assert set(map(tuple, histories)) < {tuple(SPLIT.training_items(user)) for user in SPLIT.everyone}


@pytest.mark.parametrize(("name", "mend"), [("SASRec", "Did you mean sasrec"), ("\n\x1b", "random, pop")])
def test_an_unknown_name_is_refused_in_one_line(name, mend):
    with pytest.raises(InputError, match=mend) as refusal:
        fit_baseline(name, SPLIT)
    assert str(refusal.value).isprintable()


def test_without_torch_only_the_neural_baselines_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert available_baselines() == ("retriever", "random", "popularity", "bm25", "bpr", "ease")
    with pytest.raises(InputError, match="needs PyTorch"):
        check_baseline("sasrec")


def test_checking_names_loads_no_heavy_library():
    script = (
        "import sys, evorec.recommenders._baselines as b;"
        "list(map(b.check_baseline, b.available_baselines()));"
        "assert not {'torch', 'scipy', 'implicit', 'bm25s'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.torch
def test_training_neither_reads_nor_moves_the_global_state_of_torch():
    import torch

    state, threads = torch.manual_seed(123).get_state(), torch.get_num_threads()
    assert answers(fit_baseline("sasrec", SPLIT)) == answers(fitted("sasrec"))
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
