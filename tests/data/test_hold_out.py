"""Orders, dates and logged lists: what is held out, and that nothing learns from it."""

import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorec
from evorec.data import Split, describe, load_dataset, read_responses
from evorec.errors import InputError
from evorec.settings import DataSettings
from tests.loopback import shuffler

ORDERS = """InvoiceNo,CustomerID,StockCode,InvoiceDate
9,a,mug,2024-01-01 09:00
10,a,jug,2024-03-01 09:00
10,a,pot,2024-03-01 09:01
10,a,mug,2024-03-01 09:01
11,b,mug,2024-01-05 09:00
11,b,jug,2024-01-05 09:00
12,c,pot,2024-01-07 09:00
13,c,lid,2024-02-07 09:00
14,c,pan,2024-04-07 09:00
"""
SHOWN = """user,request_id,item,position,clicked,time
a,r1,1,1,0,2025-03-01 09:00
a,r1,2,2,1,2025-03-01 09:00
a,r2,5,3,1,2025-03-02 10:00
a,r2,3,1,0,2025-03-02 10:00
a,r2,2,2,1,2025-03-02 10:00
a,r3,6,1,0,2025-03-03 10:00
"""


def parts(dataset):
    split = Split(dataset, 0)

    def ids(numbers):
        return sorted(item.id for item in split.items(numbers))

    return {split.user_id(u): (ids(split.training_items(u)), ids(split.held_out(u))) for u in range(split.user_count)}


def shown(split, user=0):
    case = split.case(user, "given")
    ids = [item.id for item in case.query.candidates]
    return ids, sorted(ids[at] for at in case.targets)


def test_the_last_order_is_held_out_whole(load_csv):
    dataset = load_csv(ORDERS)
    assert parts(dataset) == {"a": (["mug"], ["jug", "pot"]), "c": (["lid", "pot"], ["pan"])}
    assert describe(dataset).dropped["only order of its user"] == 2
    assert {
        item.id: item.popularity for item in Split(dataset, 0).catalogue.values() if item.popularity
    } == dict.fromkeys(("mug", "lid", "pot"), 1)
    case = Split(dataset, 0).case(0, size=3)
    assert {item.id for item in case.query.candidates} - {case.query.candidates[case.target].id} == {"lid", "pan"}


def test_orders_without_times_follow_their_numbers(load_csv):
    assert parts(load_csv(ORDERS, columns=("time=",))) == parts(load_csv(ORDERS))


def test_the_old_rule_holds_out_one_item(load_csv):
    found = parts(load_csv(ORDERS, hold_out="item"))
    assert (found["a"], len(found["b"][1])) == ((["jug", "mug"], ["pot"]), 1)


def test_data_of_single_orders_is_warned_about(load_csv):
    text = "user,item,date\na,1,2024-01-01\na,2,2024-01-01\n"
    assert "completing a basket" in load_csv(text).warnings[0]
    with pytest.raises(InputError, match="--hold-out item"):
        load_csv(text, hold_out="order")


def test_an_orders_later_lines_take_its_customer_and_time(load_csv):
    text = "order id,email,sku,date\n1,a,x,2024-01-01\n2,a,y,2024-01-02\n2,,z,\n"
    assert parts(load_csv(text)) == {"a": (["x"], ["y", "z"])}


def test_a_date_split_learns_only_from_before_it(load_csv):
    dataset = load_csv(ORDERS, split_date="2024-02-01")
    assert parts(dataset) == {"a": (["mug"], ["jug", "pot"]), "c": (["pot"], ["lid"])}
    popularity = {item.id: item.popularity for item in Split(dataset, 0).catalogue.values()}
    assert popularity == {"mug": 2, "jug": 1, "pot": 1, "lid": 0}  # b never came back, and still counts
    with pytest.raises(InputError, match="from 2024-01-01 to 2024-04-07"):
        load_csv(ORDERS, split_date="2025-01-01")


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.integers(1, 6), st.integers(3, 5)), max_size=40),
    st.booleans(),
)
def test_nothing_that_is_learned_is_as_late_as_what_is_held_out(rows, by_date):
    rows = [*rows, (9, 0, 1, 1), (9, 1, 6, 5)]
    frame = pl.DataFrame(rows, schema=["user", "item", "day", "rating"], orient="row")
    frame = frame.with_columns(date=pl.date(2024, 1, "day")).drop("day")
    rule = {"default_hold_out": "order", "keep_dislikes": True, "new_users": False}
    chosen = DataSettings(split_date="2024-01-04" if by_date else None, **rule)
    split = Split(load_dataset(chosen, {"data": frame}), 0)
    first = {(str(user), str(item)): day for user, item, day, _ in sorted(rows, key=lambda row: -row[2])}
    for user, (history, held) in parts(split.dataset).items():
        [day] = {first[user, item] for item in held}
        assert held == sorted(item for (who, item), when in first.items() if who == user and when == day)
        said = split.responses.items[split.responses.rows_of(user)]
        learned = [*history, *(split.responses.catalogue[item].id for item in said)]
        assert max(first[user, item] for item in learned) < (4 if by_date else day)


@pytest.mark.parametrize("words", [("1", "0"), ("TRUE", "false"), ("1", "")])
def test_the_last_request_with_a_click_is_the_list(words, load_csv):
    dataset = load_csv(SHOWN.replace(",1,2025", f",{words[0]},2025").replace(",0,2025", f",{words[1]},2025"))
    split, summary = Split(dataset, 0), describe(dataset)
    assert shown(split) == (["3", "2", "5"], ["2", "5"])
    assert [item.id for item in split.history(0)] == ["2"]
    assert [item.id for item in split.responses.rejected_by("a")] == ["1"]
    assert (summary.interactions, summary.rejections, summary.candidate_lists) == (3, 3, 3)


def test_an_unclicked_row_is_never_a_choice(load_csv):
    assert set(load_csv(SHOWN, rejections=False, hold_out="item").item_ids) == {"2", "5"}
    with pytest.raises(InputError, match=r"Row 7 .*'maybe'"):
        load_csv(SHOWN.replace("6,1,0", "6,1,maybe"))


def test_orders_before_a_request_are_its_history(write, load, tmp_path):
    orders = "user,item,time\na,7,2025-02-01 09:00\na,8,2025-03-02 10:00\nb,7,2025-02-01 09:00\n"
    data = write({"orders.csv": orders, "impressions.csv": SHOWN})
    for dataset in (load(tmp_path), load(data, impressions=str(tmp_path / "impressions.csv"))):
        assert parts(dataset) == {"a": (["2", "7"], ["2", "5"])}
        assert Split(dataset, 0).catalogue["7"].popularity == 2


def test_impressions_and_clicks_may_be_events(load_csv):
    rows = ["r1,1,click", "r2,3,impression", "r2,4,impression", "r2,4,click"]
    dataset = load_csv("user,request,item,event\n" + "".join(f"a,{row}\n" for row in rows))
    ids, clicks = shown(Split(dataset, 0))
    assert (sorted(ids), clicks) == (["3", "4"], ["4"])


def test_mind_gives_histories_and_lists(write, load, tmp_path, cards):
    write(
        {
            "behaviors.tsv": "2\tU1\t11/10/2019 1:05:58 PM\tN2 N1\tN5-1 N4-0\n"
            "1\tU1\t11/9/2019 9:05:58 AM\tN2 N1\tN3-1 N4-0\n"
            "3\tU2\t11/9/2019 9:05:58 AM\t\tN3-1 N4-0\n",
            "news.tsv": "".join(f'N{n}\tsport\tgolf\t"Story" {n}\tText\turl\t[]\t[]\n' for n in range(1, 6)),
        }
    )
    split = Split(load(tmp_path), 0)
    assert [item.id for item in split.history(0)] == ["N2", "N1", "N3"]
    assert (split.is_new.tolist(), shown(split)) == ([False, True], (["N5", "N4"], ["N5"]))
    assert cards(split.dataset)["N4"] == ('"Story" 4', ("sport", "golf"))


def test_responses_may_be_clicks_with_blanks(write, load_csv):
    split = Split(load_csv(ORDERS), 0)
    responses, _ = read_responses(write({"r.csv": "user;item;clicked\na;pan;yes\na;lid;\n"}), DataSettings(), split)
    assert [responses.catalogue[item].id for item in responses.items[responses.liked]] == ["pan"]
    assert len(responses) == 2


@pytest.fixture(scope="module")
def feed():
    """Lists of 2 to 9 items, in which the second and any fourth are clicked."""
    rows = [
        (user, f"r{request}", item, f"Thing {item}", "AB"[item % 2], place, place in (1, 3))
        for user in range(24)
        for request in range(2)
        for place in range(2 + user % 8)
        for item in [user + 9 * request + place]
    ]
    return pl.DataFrame(rows, schema="user request item title category position clicked".split(), orient="row")  # noqa: SIM905


def test_recommenders_are_scored_on_the_logged_lists(feed, tmp_path):
    common = {"data": feed.with_columns(propensity=1.0), "recommender": "retriever", "audience": "all", "top_k": 3}
    result = evorec.simulate(objectives="accuracy,recall,ndcg,mrr", out=tmp_path / "a", **common)
    second = 1 / math.log2(3)
    ndcg = (2 * second + 6 * second / (1 + second)) / 8
    means = {name: estimate.mean for name, estimate in result.results[0].test.items()}
    assert means == pytest.approx({"accuracy": 1, "recall": 5 / 8, "ndcg": ndcg, "mrr": 0.5})
    assert any("6 of 24 candidate lists" in warning for warning in result.warnings)
    audit = evorec.audit_recommender(baselines=[], out=tmp_path / "b", **common)
    assert audit.metrics["ndcg"].mean == pytest.approx(ndcg)


@pytest.mark.slow
def test_prompts_evolve_on_the_logged_lists(feed, tmp_path, server):
    server.script = shuffler
    models = {"model": "openai:test", "base_url": server.url()}
    evorec.evolve(
        data=feed, objectives="accuracy,diversity", top_k=2, budget=80, population=2, out=tmp_path / "a", **models
    )
    items = evorec.read_events(tmp_path / "a").select(pl.col("item").cast(int) - pl.col("user").cast(int))["item"]
    assert set(items) <= set(range(9, 18))
    assert len(set(items)) > 2
