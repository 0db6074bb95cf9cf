"""One clear candidate plays a role, two are asked about, and --columns always wins."""

import json
import re
import shlex

import polars as pl
import pytest

from evorec.data import describe
from evorec.errors import InputError


def table(header, *rows):
    return "\n".join([header, *rows]) + "\n"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        (table("user_id,customer_id,item,time", "1,a,x,1", "2,a,y,2", "2,b,x,3"), "user=customer_id"),
        (table("customer_id,customer_unique_id,item,time", "1,a,x,1", "2,a,y,2"), "user=customer_unique_id"),
        (table("user_id,user_pseudo_id,item,time", "1,a,x,1", "1,b,x,1", ",a,y,2"), "user=user_pseudo_id"),
        (table("user_id,session_id,item,time", "1,b,x,1", "1,c,x,1", ",a,x,1", ",a,y,2", ",d,x,1"), "user=session_id"),
        (table("user,Item ID,Product ID,time", "a,1,x,1", "a,2,y,2", "b,3,x,1"), "item=Product ID"),
        (
            table("user,item,date,order_date", "a,x,2024-06-01,2024-01-01", "a,y,2024-05-01,2024-01-02"),
            "time=order_date",
        ),
    ],
)
def test_two_candidates_that_differ_are_refused_with_a_flag_that_works(text, meant, load_csv, histories):
    with pytest.raises(InputError, match="Its columns are") as refusal:
        load_csv(text)
    assert meant in shlex.split(re.search(r"Pass (.*)\.$", str(refusal.value))[1])
    assert histories(load_csv(text, columns=(meant,)))["a"] == ["x", "y"]


@pytest.mark.parametrize(
    "text",
    [
        table("user,sku,product_id,time", "a,1,x,1", "a,2,y,2"),
        table("user_id,user_pseudo_id,item,time", ",a,x,1", "(not set),a,y,2"),
        table("user,item,date,time_ms", "a,y,20220409,1649463000000", "a,x,20220409,1649462400000"),
        table("user,item,event_date,event_timestamp", "a,y,01/02/2024,1706780000", "a,x,01/02/2024,1706770000"),
        table("user,item,date,time", "a,y,20220409,10:00", "a,x,20220409,9:30"),
        table("user,item,created_at,order_date", "a,x,2021-01-01,2024-01-01", "a,y,2020-01-01,2024-01-02"),
        table("user,item,label,time", "a,x,1,1", "a,z,0,2", "a,y,1,3", "a,w,0,4", "Total,,2,"),
        table("user,item,date,logged_at", "a,y,2022-04-09,2022-04-09 10:00", "a,x,2022-04-09,2022-04-09 09:00"),
        table("user,item,purchased,time", "a,x,true,1", "a,z,false,2", "a,y,true,3", "a,w,false,4"),
        table("user,item,label,time", "a,x,Motown,1", "a,y,Stax,3"),
    ],
)
def test_one_clear_candidate_is_taken(text, load_csv, histories):
    assert histories(load_csv(text)) == {"a": ["x", "y"]}


def test_no_candidate_is_refused_with_the_columns_and_the_missing_role(load_csv):
    with pytest.raises(InputError, match=r"user, Ware, Tag\. Pass --columns item=NAME"):
        load_csv(table("user,Ware,Tag", "a,x,1"))


@pytest.mark.parametrize(
    "text",
    [
        table("user,name,wine", "a,Ada,x", "a,Ada,y"),
        table("user,place_id,place_name,description", "a,1,Mill,By a river", "a,2,Fort,On a hill"),
    ],
)
def test_a_name_or_a_description_is_not_the_item_where_another_column_may_be(text, load_csv):
    with pytest.raises(InputError, match="--columns item=NAME"):
        load_csv(text)


def test_a_name_that_tells_items_apart_is_the_title(load_csv):
    text = table("user,item,shop_name,dish_name,description", "a,1,Deli,Soup,Hot", "a,2,Deli,Pie,Sweet")
    assert load_csv(text).titles == ["Soup", "Pie"]


def test_what_analytics_leaves_unset_is_no_item_and_no_order(load_csv, histories):
    rows = [
        f"1.5,170000{n}000000000,add_to_cart,(not set),{item}" for n, item in enumerate(["m", "(not set)", "t", "c"])
    ]
    text = table("user_pseudo_id,event_timestamp,event_name,transaction_id,item_id", *rows)
    assert histories(load_csv(text)) == {"1.5": ["m", "t", "c"]}


@pytest.mark.parametrize(
    ("choice", "other"),
    [
        ("Product Added", "Cart Viewed"),
        ("add_to_cart", "view_cart"),
        ("AddToCart", "ViewContent"),
        ("addtocart", "productview"),
        ("play", "display_ad"),
        ("play", "playlist_view"),
        ("notification_click", "thread_view"),
        ("Order Completed", "Checkout Step Viewed"),
        ("checkout_completed", "checkout_started"),
        ("Product Viewed", "Product List Viewed"),
        ("transaction", "addtocart"),
    ],
)
def test_an_event_is_known_by_its_words(choice, other, load_csv):
    dataset = load_csv(table("user,item,event", f"a,x,{choice}", f"a,y,{choice}", f"a,z,{other}"))
    assert describe(dataset).choice_events == [choice.lower()]


def test_an_event_that_names_no_item_is_not_the_choice(load_csv):
    text = table("user,item,event", "a,x,Product Added", "a,y,Product Added", "a,,Order Completed")
    assert describe(load_csv(text)).choice_events == ["product added"]


def test_recbole_categories_may_be_quoted(write, load):
    files = {
        "a.inter": "user_id:token\titem_id:token\nu\tx\nu\ty\n",
        "a.item": "item_id:token\tcategories:token_seq\nx\t'Beauty', 'Skin Care'\ny\t\"Men's\", 'Hair, Nails'\n",
    }
    assert load(write(files)).categories == [("Beauty", "Skin Care"), ("Men's", "Hair, Nails")]


SHOWN = {"user_id": ["a", "a"], "article_id": [90, 91], "time": [1, 2]}
LISTS = {
    "ids": {"article_ids_inview": [[11, 12, 13], [14, 15, 16]], "article_ids_clicked": [[12], [14]]},
    "flags": {"shown_items": [[11, 12, 13], [14, 15, 16]], "labels": [[0, 1, 0], [1, 0, 0]]},
    "brackets": {"candidates": ["[11 12 13]", "[14 15 16]"], "clicked_item": [12, 14]},
    "quotes": {"slate": ["['11', '12', '13']", "['14', '15', '16']"], "clicks": ["['12']", "['14']"]},
    "bars": {"impressions": ["11|12|13", "14|15|16"], "click": ["12", "14"]},
    "labels": {"impressions": ["11-0 12-1 13-0", "14-1 15-0 16-0"]},
    "the item's own": {
        "article_id": [[11, 12, 13], [14, 15, 16]],
        "clicked": [[False, True, False], [True, False, False]],
    },
}


@pytest.mark.parametrize("form", ["parquet", "ndjson"])
@pytest.mark.parametrize("lists", LISTS)
def test_lists_held_in_one_row_are_impressions(lists, form, tmp_path, load, histories):
    getattr(pl.DataFrame(SHOWN | LISTS[lists]), f"write_{form}")(tmp_path / f"log.{form}")
    dataset = load(tmp_path / f"log.{form}")
    assert histories(dataset) == {"a": ["12", "14"]}
    assert describe(dataset).candidate_lists == 2
    assert dataset.item_ids[-3:] == ["14", "15", "16"]


@pytest.mark.parametrize("clicks", [{}, {"clicked": [1, 0]}, {"clicked": [2, 3]}])
def test_lists_without_their_clicks_are_refused(clicks, tmp_path, load):
    pl.DataFrame(SHOWN | {"shown": [[11, 12, 13], [14, 15, 16]]} | clicks).write_parquet(tmp_path / "log.parquet")
    with pytest.raises(InputError, match="--columns clicked=NAME"):
        load(tmp_path / "log.parquet")


def test_lists_of_an_unknown_name_are_asked_about(tmp_path, load, histories):
    lists = {"impression_id": [1, 2], "on_page": [[11, 12], [14, 15]], "tapped": [[12], [14]]}
    pl.DataFrame(SHOWN | lists).write_parquet(path := tmp_path / "log.parquet")
    with pytest.raises(InputError, match=r"'on_page'.*shown=NAME,clicked=NAME"):
        load(path)
    assert histories(load(path, columns=("shown=on_page", "clicked=tapped"))) == {"a": ["12", "14"]}
    assert histories(load(path, columns=("shown=",))) == {"a": ["90", "91"]}


@pytest.mark.parametrize(("form", "count"), [("parquet", 2), ("json", 2), ("ndjson", 3), ("ndjson", 2100)])
def test_a_list_that_plays_no_role_is_named(form, count, tmp_path, load):
    others = {"on_page": [11, 12], "vector": [0.5], "badges": [{"colour": "red"}]}
    rows = [{"user": "a", "item": n, **others, "tier": "gold"} for n in range(count)]
    getattr(pl.DataFrame(rows), f"write_{form}")(tmp_path / f"log.{form}")
    dataset = load(tmp_path / f"log.{form}")
    (note,) = (note for note in dataset.notes if note.startswith("Not read from"))
    assert sorted(re.search(r": (.*?)\.", note)[1].split(", ")) == sorted(others)
    assert (len(dataset.items), dataset.user_attributes.names) == (count, ["tier"])


@pytest.mark.parametrize("form", ["parquet", "jsonl"])
def test_a_basket_in_one_row_is_an_order(form, tmp_path, load, cards):
    baskets = [
        [{"item_id": "x", "item_name": None}, {"item_id": "y", "item_name": "Tray"}],
        [],
        [{"item_id": "z", "item_name": "Mug"}],
    ]
    rows = [{"user_pseudo_id": "a", "event_timestamp": n, "items": items} for n, items in enumerate(baskets)]
    pl.DataFrame(rows).write_parquet(tmp_path / "log.parquet")
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert cards(load(tmp_path / f"log.{form}")) == {"x": ("x", ()), "y": ("Tray", ()), "z": ("Mug", ())}
