"""The default split: a window of likes, repeats, new users, and what is known at each user's cut."""

import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evorec.data import EarlierSplit, Split, cases_of, load_dataset
from evorec.settings import DataSettings

START, DAY = 1_700_006_400, 86_400  # midnight on 2023-11-15


def split_of(rows, names="user item day", items=None, **chosen):
    frame = pl.DataFrame(rows, schema=names.split(), orient="row", strict=False)
    if "day" in frame.columns:
        frame = frame.with_columns(time=START + DAY * pl.col("day")).drop("day")
    frames = {"data": frame} | ({} if items is None else {"items": pl.DataFrame({"item": items, "title": items})})
    return Split(load_dataset(DataSettings(**chosen), frames), chosen.get("seed", 0))


def parts(split):
    ids = split.dataset.item_ids
    return {
        user: ([ids[n] for n in split.training_items(at)], [ids[n] for n in split.held_out(at)])
        for at, user in enumerate(split.dataset.user_ids)
    }


def told(split):
    return " ".join([*split.dataset.notes, *split.dataset.warnings])


RATINGS = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 14), st.integers(0, 9), st.integers(3, 5)),
    max_size=50,
    unique_by=lambda row: row[:2],
).map(lambda rows: [*rows, (9, 0, 0, 5), (9, 1, 5, 3), (9, 2, 9, 5)])


@settings(max_examples=20)
@given(RATINGS)
def test_a_window_is_the_likes_from_a_cut_on_and_popularity_is_as_of_that_cut(rows):
    split = split_of(rows, "user item day rating")
    likes = {(str(user), str(item)): day for user, item, day, rating in rows if rating >= 4}
    found = parts(split)
    cuts = {user: min(likes[user, item] for item in held) for user, (_, held) in found.items()}
    training = [(item, day) for (user, item), day in likes.items() if day < cuts.get(user, math.inf)]
    days = {user: {day for (who, _), day in likes.items() if who == user} for user, _ in likes}
    assert found.keys() == {user for user in days if len(days[user]) > 1}
    for user, (history, held) in found.items():
        own = {item: day for (who, item), day in likes.items() if who == user}
        assert sorted(history) == sorted(item for item in own if own[item] < cuts[user])
        assert sorted(held) == sorted(item for item in own if own[item] >= cuts[user])
        counts = Counter(item for item, day in training if day < cuts[user])
        seen = split.items(range(split.item_count), split.user_numbers[user])
        assert {item.id: item.popularity for item in seen if item.popularity} == counts
        head = sorted(counts, key=lambda item: (-counts[item], item))[: math.ceil(len(counts) / 5)]
        assert {item.id for item in seen if item.head} == set(head)
        said = {item.id for item in split.responses.rejected_by(user)} if split.responses else set()
        assert all(day < cuts[user] for who, item, day, _ in rows if str(who) == user and str(item) in said)


def test_a_window_is_a_fifth_of_all_that_was_rated():
    rows = [("a", f"i{day}", day, 2 if day == 8 else 5) for day in range(10)]
    assert parts(split_of(rows, "user item day rating"))["a"][1] == ["i9"]
    assert parts(split_of(rows, "user item day rating", keep_dislikes=True))["a"][1] == ["i8", "i9"]


def test_without_times_the_window_is_a_random_fifth_that_agents_never_learn_from():
    rows = [(user, item, 5 if item % 2 else 1) for user in range(50) for item in range(20)]
    split = split_of(rows, "user item rating")
    assert len(split.responses) == pytest.approx(0.8 * len(rows), rel=0.02)
    assert split.responses.liked.mean() == pytest.approx(0.5, abs=0.03)
    for user, (_, held) in parts(split).items():
        learned = split.responses.items[split.responses.rows_of(user)]
        assert not {split.responses.catalogue[item].id for item in learned} & set(held)


REGULARS = [(f"u{user}", f"i{(user + day) % 30}", day) for user in range(40) for day in range(0, 100, 11)]


def test_one_date_holds_when_enough_users_return_and_new_users_are_scored():
    rows = [*REGULARS, ("new", "i1", 99), ("new", "fresh", 99), ("gone", "i1", 3)]
    split = split_of(rows)
    assert "from 2024-02-11 on" in told(split)
    assert parts(split)["new"][0] == []
    assert [split.user_id(user) for user in np.flatnonzero(split.is_new)] == ["new"]
    assert "gone" not in split.user_numbers
    assert split.popularity.sum() == sum(day < 88 for *_, day in rows)
    assert parts(split_of(rows, split_date="2024-02-11")) == parts(split)
    assert "new" not in split_of(rows, new_users=False).user_numbers


def test_users_who_come_one_after_another_have_cuts_of_their_own():
    split = split_of([(user, f"i{user + day}", 5 * user + day) for user in range(60) for day in range(5)])
    assert (split.dataset.date, split.user_count) == (None, 60)


def test_a_users_group_outlives_another_week_of_data():
    def groups(rows, seed=0):
        split = split_of(rows, seed=seed)
        return {split.user_id(user): name for name in ("test", "selection", "search") for user in getattr(split, name)}

    rows = [(user, item, item) for user in range(0, 2000, 2) for item in range(5)]
    before, after = groups(rows), groups([*rows, *((user, 9, 11) for user in range(2000))])
    assert before.items() <= after.items()
    assert Counter(after.values())["test"] == pytest.approx(0.35 * 2000, abs=70)
    assert groups(rows, seed=1) != before


ORDERS = [("a", "tea", 0, 1, 2.0), ("a", "tea", 1, 1, 2.0), ("a", "jam", 1, 1, 3.0)]
ORDERS += [("a", "tea", 2, 2, 2.0), ("a", "tea", 2, 3, 2.0), ("a", "pot", 2, 1, 9.0)]


def test_a_repeat_counts_in_orders_and_lines_of_one_order_pool_their_cost():
    split = split_of(ORDERS, "user item day quantity price")
    assert [sorted(each) for each in parts(split)["a"]] == [["jam", "tea", "tea"], ["pot", "tea"]]
    cases = cases_of(split, [0], np.array([[split.item_numbers[item] for item in ("tea", "pot", "jam")] + [-1]]))
    assert cases.gains.tolist() == [[1, 1, 0, 0]]
    assert cases.repeats.tolist() == [[True, False, True, False]]
    assert (cases.spent.tolist(), cases.quantity.tolist()) == ([[10, 9, 0, 0]], [[5, 1, 0, 0]])
    assert parts(split_of(ORDERS, "user item day quantity price", repeats=False))["a"] == (["tea", "jam"], ["pot"])


@pytest.mark.parametrize("names", ["user item", "user item quantity"])
def test_repeats_count_in_a_log_without_times(names):
    rows = [(user, item % 4, 1 + item)[: len(names.split())] for user in range(40) for item in range(10)]
    split = split_of(rows, names, repeats=True)
    found = parts(split).values()
    assert all(Counter(history + held) == {"0": 3, "1": 3, "2": 2, "3": 2} for history, held in found)
    assert split.has_repeats
    assert sum(item in history for history, held in found for item in held) > 60  # 71 of 80 are expected
    assert split_of(rows[::-1], names, repeats=True).dataset.fingerprint == split.dataset.fingerprint
    assert len(split_of(rows, names, repeats=False).dataset.items) == 160


@pytest.mark.parametrize("hold_out", ["window", "order", "item"])
def test_without_times_an_orders_lines_are_one_choice_and_a_later_order_repeats_it(hold_out):
    rows = [("a", "tea", 1), ("a", "tea", 1), ("a", "jam", 1), ("a", "tea", 2)]
    history, held = parts(split_of(rows, "user item order_id", hold_out=hold_out))["a"]
    assert (sorted(history), held) == (["jam", "tea"], ["tea"])


def test_a_second_rating_is_a_correction_unless_repeats_are_asked_for():
    rows = [("a", "x", 0, 5), ("a", "y", 1, 5), ("a", "y", 2, 1), ("a", "x", 3, 5), ("a", "z", 4, 4)]
    assert parts(split_of(rows, "user item day rating"))["a"] == (["x"], ["z"])
    assert parts(split_of(rows, "user item day rating", repeats=True))["a"][0].count("x") == 2


@pytest.mark.parametrize(
    ("ratings", "least"),
    [
        ([1, 2, 3, 4, 5], 4),
        ([3, 4, 5], 4),
        ([2, 3, 4], 4),
        ([0.5, 3.5, 4, 4.5, 5], 4),
        ([-9.95, 0, 4.9, 5, 9.3], 5),
        ([1, 7, 8, 10], 8),
        ([6, 7, 8, 9], 8),
        ([0, 1], 1),
        ([-1, 1], 1),
        ([20, 60, 80, 100], 80),
        ([4, 5], 4),
        ([1, 1, 1, 1, 1, 1, 2, 2, 3, 5], 1),
        ([1, 1, 2, 2, 3, 5, 9, 14, 30, 90], 1),
        ([3, 50, 700, 13883], 3),
    ],
)
def test_likes_begin_where_the_scale_says_and_counts_are_all_likes(ratings, least):
    rows = [("a", f"{rating}/{n}/{at}", float(rating)) for n in range(3) for at, rating in enumerate(ratings)]
    history, held = parts(split_of(rows, "user item rating"))["a"]
    assert {float(item.split("/")[0]) for item in history + held} == {each for each in ratings if each >= least}


def test_one_late_session_drops_no_other():
    rows = [(user, f"p{user + step}", 0) for user in range(40) for step in range(4)]
    split = split_of([*rows, (0, "p9", 1)])
    assert split.user_count == 40
    assert "completing a basket" in told(split)
    assert all(item.popularity for item in split.history(5))


def test_a_ready_splits_test_table_is_the_window():
    data, test = ([("a", item, day) for day, item in enumerate(each)] for each in ("pqr", "stu"))
    frames = [pl.DataFrame(rows, schema=["user", "item", "sequence"], orient="row") for rows in (data, test)]
    dataset = load_dataset(
        DataSettings(columns=("sequence=sequence",)), dict(zip(("data", "test_data"), frames, strict=True))
    )
    assert parts(Split(dataset, 0)) == {"a": (list("pqr"), list("stu"))}


def test_listed_items_stay_in_the_catalogue_unless_the_data_is_sampled():
    listed = [f"i{n}" for n in range(32)]
    assert split_of(REGULARS, items=listed).item_count == 32
    assert "2 items have no interactions" in told(split_of(REGULARS, items=listed))
    assert split_of(REGULARS, items=listed, k_core=2).item_count == 30


def test_one_word_names_are_titles_and_a_sequence_leaves_no_tie():
    names = ["kale", "rye", "mint", "dried leeks"]
    rows = [(user, name, 0, step) for user in range(40) for step, name in enumerate(names)]
    said = told(split_of(rows, "user item day step", hold_out="item", columns=("sequence=step",)))
    assert "Titles are missing" not in said
    assert "hash" not in said
    assert "Titles are missing" in told(split_of(REGULARS))


@pytest.mark.parametrize("rows", [REGULARS, REGULARS[:50]], ids=["one date", "own cuts"])
def test_an_earlier_split_cuts_the_training_data_alone(rows):
    split = split_of(rows)
    earlier = parts(EarlierSplit(split))
    assert {user: history + held for user, (history, held) in earlier.items()} == {
        user: history for user, (history, _) in parts(split).items()
    }
    assert all(history and held for history, held in earlier.values())
