"""Where candidates come from: retrievers, logged lists and samples."""

import asyncio
import pickle

import numpy as np
import polars as pl
import pytest

import evorec
from evorec.data import Split, load_dataset, with_clicks
from evorec.errors import InputError
from evorec.recommenders import candidate_source, fit_baseline, rank_all
from evorec.settings import DataSettings, RankingSettings

SHELVES, SHELF_SIZE, UNCHOSEN = 8, 50, 10


def shop(users=150, gap=0, reorders=False):
    """Each keeps to one shelf, whose last items nobody chooses. `gap` is the days between one user and the next."""
    rng = np.random.default_rng(0)
    appeal = 1 / np.arange(2, SHELF_SIZE - UNCHOSEN + 2)
    rows = [
        (f"u{user}", f"i{user % SHELVES * SHELF_SIZE + item}", 1_700_000_000 + 86_400 * (gap * user + day))
        for user in range(users)
        for day, item in enumerate(rng.choice(len(appeal), 10, reorders, appeal / appeal.sum()))
    ]
    return pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")


ITEMS = pl.DataFrame(
    [(f"i{n}", f"Product {n}", f"shelf{n // SHELF_SIZE}") for n in range(SHELVES * SHELF_SIZE)],
    schema=["item", "title", "category"],
    orient="row",
)


def split_of(data, **frames):
    return Split(load_dataset(DataSettings(), {"data": data, "items": ITEMS} | frames), 0)


def source_of(split, **chosen):
    return candidate_source(split, RankingSettings(**chosen))


def lists(source):
    split = source.split
    rows = source.cases(np.arange(split.user_count)).queries.candidates
    return {split.user_id(user): [split.dataset.item_ids[n] for n in row if n >= 0] for user, row in enumerate(rows)}


@pytest.fixture(scope="module", params=[0, 6], ids=["one date", "own cuts"])
def log(request):
    return shop(gap=request.param)


@pytest.fixture(scope="module")
def split(log):
    return split_of(log)


@pytest.fixture(scope="module")
def dated():
    return split_of(shop())


@pytest.mark.parametrize("negatives", ["retrieved", "uniform", "matched"])
def test_candidates_and_pools_never_depend_on_the_batch_or_the_process(split, negatives):
    source, users = source_of(split, negatives=negatives), split.everyone
    together, pools = source.cases(users), source.pools(users, np.ones(len(users), int), 7, 100)
    assert np.array_equal(source.cases(users).queries.candidates, together.queries.candidates)  # cut from the pools
    copy = pickle.loads(pickle.dumps(source))
    for rows in (slice(3, 4), slice(None, None, -9)):
        assert np.array_equal(copy.cases(users[rows]).queries.candidates, together.queries.candidates[rows])
        assert np.array_equal(copy.pools(users[rows], np.ones(len(users[rows]), int), 7, 100), pools[rows])
    for user, row in zip(users, together.queries.candidates, strict=True):
        assert len(set(row[row >= 0]) - set(split.training_items(user))) == np.count_nonzero(row >= 0)


def test_held_out_behaviour_changes_no_retrieved_list(log):
    is_last = pl.col("time") == pl.max("time").over("user")
    other = log.with_columns(item=pl.when(is_last).then(pl.lit("unheard of")).otherwise("item"))
    first, second = (Split(load_dataset(DataSettings(), {"data": each}), 0) for each in (log, other))
    assert first.dataset.fingerprint != second.dataset.fingerprint
    assert lists(source_of(first)) == lists(source_of(second, negatives="retrieved"))


@pytest.mark.parametrize("negatives", ["retrieved", "uniform", "matched"])
def test_nobody_is_offered_an_item_that_first_appears_after_their_cut(negatives):
    split = split_of(log := shop(gap=6))
    first = dict(log.group_by("item").agg(pl.min("time")).iter_rows())
    cuts = dict(log.group_by("user").agg(pl.col("time").get(8)).iter_rows())
    for user, items in lists(source_of(split, negatives=negatives)).items():
        target = split.dataset.item_ids[split.target(split.user_numbers[user])]
        assert all(first.get(item, 0) < cuts[user] for item in items if item != target or negatives == "retrieved")


def test_the_retriever_finds_likes_and_offers_most_items_that_nobody_chose(dated):
    source = source_of(dated)
    assert (source.kind, source.warnings) == ("retrieved", ())
    assert source.recall > 0.7
    assert source.recall > candidate_source(dated, RankingSettings(), "popularity").recall + 0.4
    offered = {int(item[1:]) for items in lists(source).values() for item in items}
    assert sum(n % SHELF_SIZE >= SHELF_SIZE - UNCHOSEN for n in offered) > 0.5 * SHELVES * UNCHOSEN


def test_where_users_reorder_their_own_items_are_retrieved():
    split = split_of(shop(reorders=True))
    cases = source_of(split).cases(split.everyone)
    reordered = sum(len(set(split.held_out(user)) & set(split.training_items(user))) for user in split.everyone)
    assert (cases.gains * cases.repeats).sum() == reordered > 50


def test_one_held_out_repeat_does_not_turn_a_log_into_one_of_reorders():
    log = shop()
    again = log.head(1).with_columns(time=log["time"].max())
    assert lists(source_of(split_of(pl.concat([log, again], how="vertical_relaxed")))) == lists(
        source_of(split_of(log))
    )


def test_an_item_that_a_user_rated_low_is_not_offered_again():
    split = split_of(shop().with_columns(rating=pl.when(pl.col("time") == pl.min("time")).then(1).otherwise(5)))
    for user, items in lists(source_of(split)).items():
        [disliked] = split.responses.rejected_by(user)
        assert disliked.id not in items


def test_a_refitted_retriever_learns_from_simulated_clicks(dated):
    source, users, stranger = source_of(dated), np.arange(dated.user_count), dated.item_numbers["i399"]
    fans = np.array([user for user in users if int(dated.user_id(user)[1:]) % SHELVES == 0])
    later = source.refitted(with_clicks(dated, fans[1:], np.full(len(fans) - 1, stranger)))
    before, after = (each.pools(fans[:2], np.zeros(2, int), 0, 20) for each in (source, later))
    assert (stranger in before[0], stranger in after[0], stranger in after[1]) == (False, True, False)


def test_too_few_likes_in_the_lists_fall_back_on_matched_negatives():
    split = split_of(
        pl.DataFrame({"user": np.arange(1000) // 5, "item": np.arange(1000), "time": 1e9 + np.arange(1000)})
    )
    source = source_of(split)
    assert source.kind == "matched"
    assert "falls back" in source.warnings[0]
    assert source.cases(split.test).gains.sum(axis=1).tolist() == [1] * len(split.test)
    asked = source_of(split, negatives="retrieved")
    assert (asked.kind, "too few" in asked.warnings[-1]) == ("retrieved", True)


def test_matched_negatives_hide_a_target_from_popularity(dated):
    def hit_rate(negatives):
        cases = source_of(dated, negatives=negatives).cases(dated.everyone)
        order = asyncio.run(rank_all(fit_baseline("popularity", dated), cases.queries)).order
        return np.take_along_axis(cases.gains, order[:, :10], axis=1).sum() / len(cases)

    assert hit_rate("uniform") > 0.65
    assert hit_rate("matched") == pytest.approx(0.5, abs=0.12)


def own_lists(first=0):
    rows = [(f"u{user}", f"i{first + rank}", rank) for user in range(100) for rank in range(30)]
    return pl.DataFrame(rows, schema=["user", "item", "rank"], orient="row")


def test_a_file_of_lists_is_served_as_it_is_to_the_users_that_it_names():
    split = split_of(shop(), retrieved=own_lists())
    assert {split.user_id(user) for user in split.everyone} == {f"u{user}" for user in range(100)}
    assert lists(source_of(split))["u3"] == [f"i{n}" for n in range(20)]
    assert split.dataset.fingerprint != split_of(shop(), retrieved=own_lists(1)).dataset.fingerprint
    with pytest.raises(InputError, match="would ignore"):
        source_of(split, negatives="uniform")


class SameShelf:
    def fit(self, split):
        self.items = list(split.catalogue.values())

    def retrieve(self, user, history, count):
        return (item.id for item in self.items if item.categories == history[-1].categories and item not in history)


class Spy:
    def __init__(self):
        self.queries = []

    def rank(self, query):
        self.queries.append(query)
        return range(len(query.candidates))


def test_a_retriever_object_makes_the_candidates_of_a_run(tmp_path):
    spy = Spy()
    common = {"data": shop(), "items": ITEMS, "recommender": spy, "objectives": "ndcg", "test_users": 10}
    result = evorec.simulate(retriever=SameShelf(), out=tmp_path / "run", **common)
    assert {item.categories == query.history[0].categories for query in spy.queries for item in query.candidates} == {
        True
    }
    assert result.results[0].test["ndcg"] == result.results[-1].test["ndcg"]


@pytest.mark.parametrize(
    ("answer", "cause"), [(["nothing"], "no item of the data"), (None, "a NoneType"), ("i1", "a str")]
)
def test_a_retrievers_bad_answer_is_refused(dated, answer, cause):
    broken = type("Broken", (), {"retrieve": lambda *_: answer})()
    with pytest.raises(InputError, match=cause):
        candidate_source(dated, RankingSettings(), broken)


TASTE = np.random.default_rng(1).random((1500, 10)) ** 3


def planted_log():
    """A click's chance is the user's taste over the position."""
    rng = np.random.default_rng(2)
    users = np.arange(len(TASTE)).repeat(20)
    items = rng.permuted(np.tile(np.arange(10), (2 * len(TASTE), 1)), axis=1).ravel()
    positions = np.tile(np.arange(1, 11), 2 * len(TASTE))
    clicked = rng.random(len(users)) < (0.2 + 0.8 * TASTE[users, items]) / positions
    columns = {"user": users, "request": np.arange(len(users)) // 10, "item": items, "position": positions}
    return pl.DataFrame(columns | {"clicked": clicked, "propensity": 1 / positions})


class TrueTaste:
    def rank(self, query):
        return np.argsort([-TASTE[int(query.user), int(item.id)] for item in query.candidates])


@pytest.mark.parametrize("dropped", [[], ["propensity"]], ids=["stated", "estimated"])
def test_in_a_planted_log_an_echo_of_the_logged_order_loses_to_true_taste(dropped):
    split = Split(load_dataset(DataSettings(), {"data": planted_log().drop(dropped)}), 0)
    source = source_of(split, top_k=3)
    cases = source.cases(split.everyone)

    def share(recommender, gains=cases.gains):
        order = asyncio.run(rank_all(recommender, cases.queries)).order
        return np.take_along_axis(gains, order[:, :3], axis=1).sum() / gains.sum()

    logged = fit_baseline("retriever", split)
    assert share(logged, cases.gains > 0) > share(TrueTaste(), cases.gains > 0)
    assert share(logged) == pytest.approx(0.3, abs=0.04)
    assert share(Spy()) == pytest.approx(0.3, abs=0.04)
    assert share(Spy(), cases.gains > 0) == pytest.approx(0.3, abs=0.04)
    assert share(TrueTaste()) > 0.45
    assert source.largest_gain / cases.gains[cases.gains > 0].min() == pytest.approx(10, rel=0.25)
    assert cases.gains.max(axis=1).mean() == pytest.approx(1)
    assert split.is_new.any()
