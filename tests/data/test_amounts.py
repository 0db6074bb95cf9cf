"""Numbers as each country writes them, and what each row of an order cost."""

import polars as pl
import pytest

from evorec.data import load_dataset
from evorec.errors import InputError
from evorec.settings import DataSettings


def prices(load_csv, written, **settings):
    rows = "".join(f"u;{item};{price}\n" for item, price in enumerate(written))
    return list(load_csv("user;item;price\n" + rows, **settings).item_attributes.numbers("price").values())


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1.725 €", "625 €", "12.300 €"], [1725, 625, 12300]),
        (["$1,299", "$999"], [1299, 999]),
        (["12,125", "12,5"], [12.125, 12.5]),
        (["12.125", "12.5"], [12.125, 12.5]),
        (["1.725", "1.299,50"], [1725, 1299.5]),
        (["1,725", "1,234,567"], [1725, 1234567]),
        (["0.125", "1.725"], [0.125, 1.725]),
        (["1\u202f299,50 zł", "7 zł"], [1299.5, 7]),
        (["CHF 1'299.50", "CHF 7"], [1299.5, 7]),
        (["₹1,23,456", "₹1,099"], [123456, 1099]),
        (["1.5E+03", "+2"], [1500, 2]),
    ],
)
def test_a_column_is_read_by_the_one_convention_that_fits(written, meant, load_csv):
    assert prices(load_csv, written) == meant


def test_a_column_that_two_conventions_fit_is_asked_about(load_csv):
    with pytest.raises(InputError, match=r"'1\.725'.*--decimal-mark"):
        prices(load_csv, ["1.725", "2.451"])
    assert prices(load_csv, ["1.725", "2.451"], decimal_mark="comma") == [1725, 2451]
    assert prices(load_csv, ["1.725", "2.451"], decimal_mark="point") == [1.725, 2.451]


@pytest.mark.parametrize(
    ("written", "message"),
    [(["1.5", "2,5"], "one way"), (["$5", "5 €"], "one currency"), (["5", "ask us"], "item 1 is 'ask us'")],
)
def test_a_column_that_no_convention_fits_is_refused(written, message, load_csv):
    with pytest.raises(InputError, match=message):
        prices(load_csv, written)


def test_a_propensity_is_a_chance(load_csv):
    with pytest.raises(InputError, match=r"Row 3 .* propensity '0'"):
        load_csv("user,request,item,clicked,propensity\na,1,x,1,0.5\na,1,y,0,0\n")


def test_items_alone_are_not_data(write, load):
    with pytest.raises(InputError, match=r"--items needs .* --data"):
        load(items=write({"items.csv": "item,title\n1,Mug\n"}))
    with pytest.raises(InputError, match="--items needs"):
        load_dataset(DataSettings(), {"items": pl.DataFrame({"item": [1], "title": ["Mug"]})})


@pytest.mark.parametrize(
    ("files", "spent"),
    [
        ({"a.csv": "user,item,time,qty,unit_price\nu,x,1,3,2.5\nu,y,2,1,4\n"}, [7.5, 4]),
        ({"a.csv": "user,item,time,qty,unit_price,line_total\nu,x,1,3,2.5,7\nu,y,2,1,4,4\n"}, [7, 4]),
        ({"a.csv": "user,item,time,qty,unit_price\nu,x,1,3,2.5\nu,y,2,1,4\nu,x,3,-2,2.5\n"}, [2.5, 4]),
        ({"a.csv": "user,item,time,price,status\nu,x,1,2.5,Canceled\nu,y,2,4,shipped\n"}, [0, 4]),
        ({"a.csv": "user,item,time,price,event\nu,x,1,3,purchase\nu,y,2,4,purchase\nu,x,3,3,refund\n"}, [0, 4]),
        ({"a.csv": "user,item,time,qty\nu,x,1,3\nu,y,2,1\n", "products.csv": "id,price\ny,4\nx,2.5\n"}, [7.5, 4]),
    ],
)
def test_what_was_spent_is_net_of_returns(files, spent, write, load):
    assert load(write(files)).spent.tolist() == spent
