from collections import Counter

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from evorec.data import Split, load_dataset
from evorec.settings import DataSettings

# Few distinct values, so that pairs repeat and times tie, down to fractions of a second.
TIMES = st.sampled_from([1e5, 1.5e9, 1.5e9 + 0.001, 1.5e9 + 1, 1.7e9])
ROWS = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 11), TIMES, st.sampled_from("ABC")), max_size=60).map(
    lambda rows: [*rows, (0, 0, 1e5, "A"), (0, 1, 1e5, "A")]
)
SEEDS = st.integers(0, 99)
quick = settings(max_examples=25)


def dataset_of(rows, **settings):
    frame = pl.DataFrame(rows, schema=["user", "item", "time", "title"], orient="row")
    return load_dataset(DataSettings(**settings), {"data": frame})


@quick
@given(ROWS, SEEDS)
def test_the_groups_partition_the_users(rows, seed):
    split = Split(dataset_of(rows), seed)
    assert sorted([*split.search, *split.selection, *split.test]) == list(range(split.user_count))


@quick
@given(rows=ROWS)
def test_a_history_is_the_users_items_in_order_of_first_choice(rows, histories):
    first = {}
    for user, item, time, _ in sorted(rows, key=lambda row: row[2]):
        first.setdefault(str(user), {}).setdefault(str(item), time)
    found = histories(dataset_of(rows, hold_out="item", repeats=False))
    assert found.keys() == {user for user, times in first.items() if len(times) > 1}
    for user, items in found.items():
        assert sorted(items) == sorted(first[user])
        assert [first[user][item] for item in items] == sorted(first[user].values())


@quick
@given(ROWS, st.data())
def test_row_order_changes_nothing(rows, data):
    assert dataset_of(rows).fingerprint == dataset_of(data.draw(st.permutations(rows))).fingerprint


@quick
@given(ROWS, st.lists(st.integers(0, 30), min_size=8, max_size=8))
def test_held_out_items_change_no_history_or_popularity(rows, wishes):
    chosen = {row[:2] for row in rows}

    def training_view(last_items):
        last_rows = [(user, last_items[user], 2e9, "A") for user in {row[0] for row in rows}]
        split = Split(dataset_of(rows + last_rows, hold_out="order"), 0)
        return [[(item.id, item.popularity, item.head) for item in split.history(user)] for user in split.everyone]

    unseen = [99 if (user, item) in chosen else item for user, item in enumerate(wishes)]
    assert training_view([50] * 8) == training_view(unseen)


def test_ties_favour_neither_the_last_row_nor_the_highest_id():
    split = Split(dataset_of([(user, item, 1e9, "A") for user in range(2000) for item in range(4)]), 0)
    held_out = Counter(map(split.target, range(2000)))
    assert len(held_out) == 4
    assert max(held_out.values()) < 570  # 500 are expected, give or take 19


def test_candidates_hide_the_target_among_items_never_chosen(load):
    split = Split(load("synthetic"), 0)
    for negatives in ("uniform", "matched"):
        cases = [split.case(user, negatives) for user in range(100)]
        for user, case in enumerate(cases):
            assert len(set(case.query.candidates)) == 20
            assert case.query.candidates[case.target] == split.item(split.target(user))
            assert not set(case.query.candidates) & set(case.query.history)
        assert 7 < np.mean([case.target for case in cases]) < 12
