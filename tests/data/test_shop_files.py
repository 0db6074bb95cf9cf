"""Events, attributes, folders and workbooks, as shops export them."""

import datetime

import pytest
import xlsxwriter

from evorec.data import Split, describe
from evorec.errors import InputError

HEADER = "user,item,title,date\n"
JANUARY, FEBRUARY = "a,1,Mug,2025-01-13\na,2,Tray,2025-01-14\n", "b,3,Tin,2025-02-14\nb,1,Mug,2025-02-13\n"
BOTH = {"a": ["1", "2"], "b": ["1", "3"]}
EVENTS = "user,item,event_type,time\na,1,Purchase,1\na,2,purchase,2\na,3,remove_from_cart,3\na,4,view,4\na,5,cart,5\n"
SHOPIFY = (
    "Name,Email,Created at,Lineitem name,Lineitem sku\n"
    "#1,a@example.com,2025-05-01,Mug,\n#2,a@example.com,2025-05-02,Tin,\n"
)


def test_purchases_count_unless_the_flag_decides(load_csv, histories):
    summary = describe(load_csv(EVENTS))
    assert (summary.interactions, summary.choice_events) == (2, ["purchase"])
    assert summary.events == {"purchase": 2, "cart": 1, "remove_from_cart": 1, "view": 1}
    assert histories(load_csv(EVENTS, events=("VIEW", "cart"))) == {"a": ["4", "5"]}
    assert "--events" in load_csv("user,item,action\na,1,7\na,2,8\n").warnings[0]


@pytest.mark.parametrize(("kind", "message"), [("remove_from_cart", "never"), ("buy", "purchase, cart")])
def test_a_removal_or_an_unknown_event_is_refused(kind, message, load_csv):
    with pytest.raises(InputError, match=message):
        load_csv(EVENTS, events=(kind,))


def test_other_columns_go_to_the_side_that_they_describe(load_csv):
    rows = [
        f"{u},{i},{'FR' if u % 2 else 'NA'},B{i % 3},{9 if u else 7}.00,{(u + i) % 6}\n"
        for u in range(6)
        for i in range(6)
    ]
    text = "user,item,Country,Brand,Unit Price,Seconds\n" + "".join(rows)
    split = Split(load_csv(text), 0)
    assert split.catalogue["4"].attributes == {"Brand": "B1", "Unit Price": "9.00"}
    assert split.query(0, ()).user_attributes == {"Country": "NA"}
    assert "Seconds" in load_csv(text, columns=("user_attribute=seconds",)).user_attributes.names


def test_spellings_of_an_attribute_are_merged(load_csv):
    dataset = load_csv(
        "user,item,country\na,1,Italy\na,2, ITALY.\nb,1,Spain\nb,2,Spain\nc,1,italy\nc,2,Italy\nd,1,italy.\nd,2,\n"
    )
    assert dict(zip(dataset.user_ids, dataset.user_attributes.cells["country"], strict=True)) == {
        "a": "Italy",
        "b": "Spain",
        "c": "Italy",
        "d": "Italy",
    }


def test_tables_of_items_and_users_give_attributes(write, load):
    data = write(
        {
            "orders.csv": HEADER + JANUARY + FEBRUARY,
            "products.csv": 'id,price,In stock\n1,"$1,299.50",yes\n2,2.5,0\n3,,soon\n',
            "customers.csv": "id,tier\nb,gold\n",
        }
    )
    dataset = load(data)
    assert dataset.item_attributes.numbers("PRICE") == {"1": 1299.5, "2": 2.5}
    assert [Split(dataset, 0).user_attributes(user) for user in (0, 1)] == [{}, {"tier": "gold"}]
    with pytest.raises(InputError, match="item 3 is 'soon'"):
        dataset.item_attributes.flags("in_stock")
    with pytest.raises(InputError, match="they have: tier"):
        dataset.user_attributes.find("country")


def test_a_folder_or_pattern_is_one_table(write, load, tmp_path, histories):
    write({"orders.csv": HEADER + JANUARY, "orders_feb.csv": HEADER + FEBRUARY, "tax.csv": "band,rate\n1,2\n"})
    assert histories(load(tmp_path)) == histories(load(tmp_path / "ord*.csv")) == BOTH
    assert "Not read: tax.csv." in load(tmp_path).notes
    write({"wishes.csv": "customer,sku\na,9\n"})
    assert "wishes.csv" in load(tmp_path).warnings[0]
    write({"orders_mar.csv": HEADER + "c,1,Mug,soon\n"})
    with pytest.raises(InputError, match=r"Row 2 of orders_mar\.csv"):
        load(tmp_path)


def test_a_repeated_header_is_skipped_and_another_refused(load_csv, histories):
    assert histories(load_csv(HEADER + JANUARY + "\ufeff" + HEADER + FEBRUARY)) == BOTH
    with pytest.raises(InputError, match="second header"):
        load_csv(HEADER + JANUARY + "item,user,title,date\n")


def test_a_workbooks_sheets_are_read_as_a_folder_is(tmp_path, load, histories):
    with xlsxwriter.Workbook(tmp_path / "shop.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        for user, rows in (("a", [(2, 2), (1, 1)]), ("b", [(1, 3), (3, 4)])):
            sheet = book.add_worksheet(user)
            sheet.write(0, 0, "Sales")
            sheet.write_row(2, 0, ["Customer ID", "SKU", "Date"])
            for number, (item, day) in enumerate(rows, 3):
                sheet.write_row(number, 0, [user, item, datetime.date(2025, 2, day)])
        sheet = book.add_worksheet("Products")
        sheet.write_row(0, 0, ["SKU", "Name"])
        sheet.write_row(1, 0, [1, "Mug"])
        book.add_worksheet("Blank")
    dataset = load(tmp_path / "shop.xlsx")
    assert (histories(dataset), dataset.titles[0]) == (BOTH, "Mug")


@pytest.mark.parametrize("columns", [(), ("item=Lineitem name",)])
def test_an_order_number_is_no_title(columns, load_csv):
    dataset = load_csv(SHOPIFY, columns=columns)
    assert dataset.item_ids == dataset.titles == ["Mug", "Tin"]
    assert not any("Titles" in warning for warning in dataset.warnings)


def test_a_customers_name_is_no_title(load_csv):
    text = "user,name,item,description\n1,Ada,1,Mug\n1,Ada,2,Tin\n2,Bo,1,Mug\n2,Bo,2,Tin\n"
    assert load_csv(text).titles == ["Mug", "Tin"]
    with pytest.raises(InputError, match=r"'SKU' .* is empty"):
        load_csv("user,SKU\n1,\n")


def test_backslashes_may_escape_quotes(load_csv):
    assert load_csv('"user";"isbn"\n"1";"\\"03\\""\n"1";"01"\n').item_ids == ['"03"', "01"]


def test_spaces_may_separate(write, load, histories):
    pairs = write({"Games.txt": "".join(f"1 {item}\n" for item in "918273")})
    assert histories(load(pairs, columns=("user=1", "item=2"))) == {"1": list("918273")}
    atomic = write({"a.inter": "user_id:token item_id:token timestamp:float\n1 11 200\n1  12 100\n"})
    assert histories(load(atomic)) == {"1": ["12", "11"]}


def test_the_id_that_two_tables_share_is_the_items(write, load, tmp_path, cards):
    write(
        {
            "rating.csv": "user_id,show_id\n1,7\n1,8\n",
            "shows.csv": "show_id,name,product_type_name\n7,Salt,TV\n8,Oak,Film\n",
        }
    )
    assert cards(load(tmp_path)) == {"7": ("Salt", ("TV",)), "8": ("Oak", ("Film",))}


def test_order_lines_are_joined_to_their_orders(write, load, tmp_path, histories):
    lines = write({"order_products.csv": "order_id,product_id\n1,5\n2,6\n"})
    with pytest.raises(InputError, match="join on order_id"):
        load(lines)
    write({"orders.csv": "order_id,user_id,order_number\n1,u,2\n2,u,1\n"})
    assert histories(load(lines)) == histories(load(tmp_path)) == {"u": ["6", "5"]}


def test_an_item_table_needs_no_header(write, load):
    data, items = write({"a.csv": "user,item\n1,01\n1,2\n"}), write({"b.tsv": "x\t1\tMug\nx\t2\tTin\n"})
    dataset = load(data, items=items, item_columns=("item=2", "title=3"))
    assert dataset.titles == ["01", "Tin"]
    assert "leading zeros" in dataset.warnings[0]
