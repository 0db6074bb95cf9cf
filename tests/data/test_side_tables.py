"""A retriever's lists, finished lists, and other tables that come with a command."""

import pandas as pd
import pytest

from evorec.data import read_lists, read_retrieved, read_table
from evorec.errors import InputError
from evorec.settings import DataSettings


@pytest.fixture
def shop(load_csv):
    return load_csv("user,item\n" + "".join(f"{user},{item}\n" for user in "abc" for item in "xyz"))


@pytest.fixture
def retrieved(shop, write):
    return lambda text, **settings: read_retrieved(write({"found.csv": text}), DataSettings(**settings), shop)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("user,item,rank\na,x,10\na,z,2\nc,y,1\n", {}),
        ("Customer ID;SKU;Score\na;x;0,25\n \nc;y;-1\na;z;0,5\n", {}),
        ("user,item,rank,score\na,x,2,9\na,z,1,1\nc,y,1,1\n", {}),
        ("user,item,distance\na,x,0.9\na,z,0.1\nc,y,0\n", {"columns": ("rank=distance",)}),
        ("user,item\na,z\nc,y\na,x\n", {"row_order": True}),
    ],
)
def test_a_rank_or_a_score_orders_each_list(text, settings, retrieved):
    lists = retrieved(text, **settings)
    assert lists.items["retriever"].tolist() == [[2, 0], [-1, -1], [1, -1]]
    assert lists.notes == lists.warnings == ()


def test_unknown_ids_repeats_and_ties_are_counted(retrieved):
    lists = retrieved("user,item,score\na,y,1\na,x,1\na,new,5\na,z,0\na,z,3\nnobody,x,1\n")
    assert lists.items["retriever"][0].tolist() == [2, 1, 0]
    said = " ".join(lists.notes + lists.warnings)
    assert all(part in said for part in ("'new'", "'nobody'", "repeat an item", "tie with another"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item\na,x\n", "rank=NAME"),
        ("user,item,rank\n1,x,1\n", "known user"),
        ("user,item,rank\na,x,\na,y,1\n", "Row 2 .* no position"),
        ("user,ware,rank\na,x,1\n", "user, ware, rank.*item=NAME"),
    ],
)
def test_lists_that_cannot_be_read_are_refused(text, message, retrieved):
    with pytest.raises(InputError, match=message):
        retrieved(text)


def test_recommenders_keep_the_order_of_the_table(shop):
    frame = pd.DataFrame(
        {"recommender": ["new", "live", "new."], "user": [*"bab"], "position": [2, 1, 1], "item": [*"xyz"]}
    )
    lists = read_lists(frame, DataSettings(), shop).items
    assert list(lists) == ["new", "live"]
    assert (lists["new"][1].tolist(), lists["live"].tolist()) == ([2, 0], [[1], [-1], [-1]])


def test_a_column_can_be_named_for_the_retrieved_lists_alone(write, load):
    data = write({"shop.csv": "user,item,time\na,x,1\na,y,2\n"})
    dataset = load(data, retrieved=write({"found.csv": "who,item,rank\na,y,1\n"}), columns=("user=who",))
    assert dataset.retrieved.items.tolist() == [1]


def test_any_table_is_read_by_its_roles(write):
    table = read_table(write({"f.dat": "userID\tfriendID\n1\t2.0\n"}), DataSettings(), ("user", "friend"))
    assert (table.ids("user").to_list(), table.ids("friend").to_list()) == (["1"], ["2"])
