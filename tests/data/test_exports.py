import pytest

from evorec.data import describe
from evorec.errors import InputError

SHOP = """CustomerID,StockCode,Description,InvoiceDate
17850,007,"Mug, blue",2010-12-21 08:26:00
17850,7,Café jug,2010-11-22 08:26:00
13047,7,Café jug,2011-01-02 08:26:00
13047,007,"Mug, blue",2011-01-02 09:00:00
"""
SPELLINGS = {
    "byte-order mark": "\ufeff" + SHOP,
    "Windows line ends": SHOP.replace("\n", "\r\n"),
    "old Mac line ends": SHOP.replace("\n", "\r"),
    "title rows": 'Sales, "2010\n\nsep=,\n' + SHOP,
    "blank rows and a total": SHOP.replace("\n13047", "\n\n  \n13047") + ",,,\nTotal,,,4\n",
    "semicolons": SHOP.replace(",", ";").replace("Mug;", "Mug,"),
    "tabs": SHOP.replace(",", "\t").replace("Mug\t", "Mug,"),
    "spaces after separators": SHOP.replace(",", ", "),
    "trailing separators": SHOP.replace(":00\n", ":00,\n"),
    "header as words": SHOP.replace("CustomerID,StockCode", " customer id ,STOCK_CODE"),
    "ids as floats": SHOP.replace("17850,007", "17850.0,007").replace("13047,7", "1.3047E+04,7"),
    "decomposed accents": SHOP.replace("é", "e\u0301", 1),
    "entities and controls": SHOP.replace("Café jug", "Caf&eacute;\x00\x1b[1m jug").replace(" blue", "\nblue"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_an_export_are_read_alike(spelling, load_csv, histories):
    dataset = load_csv(SPELLINGS[spelling])
    assert histories(dataset) == {"13047": ["7", "007"], "17850": ["7", "007"]}
    assert dataset.titles == ["Mug, blue", "Café jug"]


def test_small_numeric_ids_keep_their_leading_zeros(load_csv):
    assert load_csv("user,item\n1,1\n1,01\n1,2\n").item_ids == ["01", "1", "2"]


def test_only_an_email_address_ignores_case(load_csv):
    dataset = load_csv("Email,item\nAda@Example.com,x1\nada@example.com,X1\n")
    assert (dataset.user_ids, dataset.item_ids) == (["ada@example.com"], ["X1", "x1"])
    assert any("item ids differ from another only in case" in warning for warning in dataset.warnings)


def test_ids_with_points_for_thousands_stay_apart(load_csv):
    assert load_csv("user;item\n1;1\n1;1.000\n1;1.001\n").item_ids == ["1", "1.000", "1.001"]


def test_a_bare_quote_does_not_swallow_rows(load_csv):
    assert load_csv('user,item,title\n1,a,12" record\n1,b,7" record\n').titles == ['12" record', '7" record']


def test_another_encoding_must_be_named(load_csv):
    with pytest.raises(InputError, match="--encoding cp1252"):
        load_csv(SHOP.encode("cp1252"))
    for encoding in ("cp1252", "utf-16"):
        assert load_csv(SHOP.encode(encoding), encoding=encoding).titles[1] == "Café jug"


def test_columns_can_be_named_numbered_or_ignored(load_csv, histories):
    named = load_csv("Kunde;Artikel;Tag;user\nk;b;1;x\nk;a;2;y\n", columns=("user=kunde", "item=Artikel", "time=Tag"))
    numbered = load_csv("b,k,1\na,k,2\n", columns=("user=2", "item=1", "time=3"))
    assert histories(named) == histories(numbered) == {"k": ["b", "a"]}
    assert not load_csv(SHOP, columns=("time=",)).has_timestamps


def test_each_rule_has_its_count(load_csv, histories, cards):
    dataset = load_csv(
        "customer,sku,name,category,qty,date,rating\n"
        "a,1,Mug,Home,1,2024-01-03,5\n"
        "a,1,MUG,HOME,1,2024-01-01,5\n"
        "a,2,Jug,Home,1,2024-01-02,4\n"
        ",1,Mug,Gifts,1,2024-01-01,5\n"
        "a,N/A,Postage,,1,2024-01-01,5\n"
        'a,3,Pot,,"-1,200",2024-01-05,5\n'
        "a,4,Pan,,1,,5\n"
        'a,5,Lid,,1,2024-01-06,"3,5"\n'
        "a,6,Cup,,1,2024-01-06,\n"
        "b,1,Mug,Home,1,2024-01-06,5\n",
        min_rating=4,
    )
    summary = describe(dataset)
    assert histories(dataset) == {"a": ["1", "2"]}
    assert cards(dataset)["1"] == ("Mug", ("Home", "Gifts"))
    assert (summary.rows, summary.users, summary.items, summary.interactions) == (10, 2, 6, 8)
    assert summary.items_with_several_titles == 1
    assert summary.dropped == {
        "no user": 1,
        "no item": 1,
        "returned (quantity of 0 or less)": 1,
        "no rating": 1,
        "rating below 4": 1,
        "no time": 1,
        "repeats a user and item": 1,
        "only interaction of its user": 1,
    }


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2024-01-31T23:30:00Z", "2024-02-01T03:00:00.5+01:00"),
        ("2024-01-31", "2024-02-01 09:00"),
        ("31/01/2024", "01/02/2024"),
        ("1/31/24 11:00 PM", "2/1/24 9:05 AM"),
        ("31.01.24", "01.02.24 08:00"),
        ("31 Jan 2024", "February 1, 2024"),
        ("2024/01/31", "2024/02/01"),
        ("20240131", "20240201"),
        ("45322", "45323.5"),
        ("1706700000", "1706780000.0"),
        ("1706700000000", "1706780000000"),
    ],
)
def test_times_give_the_order_and_the_day(earlier, later, load_csv):
    rows = [f'u,{item}{n},"{time}"\n' for item, time in (("a", later), ("b", earlier)) for n in (1, 2)]
    sessions = load_csv("user,item,date\n" + "".join(rows), sessions_by_day=True)
    assert sessions.user_ids == ["u/2024-01-31", "u/2024-02-01"]
    assert sorted(sessions.item_ids[item] for item in sessions.items[:2]) == ["b1", "b2"]


def test_an_ambiguous_date_is_asked_about(load_csv, histories):
    text = "user,item,date\nu,a,01/02/2024\nu,b,02/01/2024\n"
    with pytest.raises(InputError, match=r"Row 2 .*'01/02/2024'.*--date-order"):
        load_csv(text)
    assert histories(load_csv(text, date_order="dmy")) == {"u": ["b", "a"]}
    assert histories(load_csv(text, date_order="mdy")) == {"u": ["a", "b"]}


def test_a_time_of_day_may_have_its_own_column(load_csv, histories):
    rows = "".join(f"u,{hour},2024-01-01,{hour}:00\n" for hour in range(7, 13))
    assert histories(load_csv("user,item,Date,Time\n" + rows)) == {"u": [str(hour) for hour in range(7, 13)]}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "is empty"),
        ("user,item\n", {}, "no row"),
        ("user,item", {}, "no row"),
        ("Kunde,Ware\n1,2\n", {}, "Kunde, Ware.*--columns"),
        (SHOP, {"columns": ("user=Kunde",)}, "no table has a column called 'Kunde'"),
        (SHOP, {"columns": ("buyer=Kunde",)}, "ROLE=COLUMN"),
        (SHOP, {"encoding": "klingon"}, "no text encoding"),
        (SHOP, {"encoding": "base64"}, "no text encoding"),
        (SHOP, {"min_rating": 4}, "has no ratings"),
        (SHOP, {"k_core": 5}, "4 outside the 5-core"),
        (SHOP.replace('"', ""), {}, "Row 2 .* more than the 4 values"),
        (SHOP + '1,2,"Mug,2020-01-01\n', {}, "Line 6 .* broken quote"),
        (SHOP + "1,2,Mug,soon\n", {}, "Row 6 .*'soon'"),
        ("user,item,date\n1,1,13/01/2024\n1,2,01/13/2024\n", {}, "Row 3 .* does not fit"),
        ("user,item,rating\n1,1,good\n", {"min_rating": 4}, "Row 2 .*'good'"),
    ],
)
def test_bad_input_gets_one_line(text, settings, message, load_csv):
    with pytest.raises(InputError, match=f"(?i){message}") as refusal:
        load_csv(text, **settings)
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize(
    ("title", "item", "message"),
    [
        ("Book {}", "{}", None),
        ("", "{}", "Titles are missing for 60 of 60"),
        ("Product", "{}", "Titles are identical"),
        ("<span>Book {}</span>", "{}", "leftover markup"),
        ("Book {}", "X{}", "100% of interactions match no item"),
    ],
)
def test_meaningless_titles_are_warned_about(title, item, message, write, load):
    data = write({"a.csv": "user,item\n" + "".join(f"{n // 2},{n}\n" for n in range(60))})
    items = write({"b.csv": "id,title\n" + "".join(f"{item},{title}\n".format(n, n) for n in range(60))})
    warnings = describe(load(data, items=items)).warnings
    assert message in warnings[0] if message else not warnings


def test_small_data_and_rounded_ids_are_warned_about(load_csv):
    warnings = " ".join(load_csv(SHOP.replace("17850", "1.23457E+11")).warnings)
    assert all(part in warnings for part in ("Too few items", "Too few users", "1.23457E+11"))
