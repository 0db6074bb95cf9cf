"""A shop's database as a folder of tables, in the shapes of well-known public ones."""

import zipfile

import pytest
import xlsxwriter

from evorec.errors import InputError

NORTHWIND = {
    "orders.csv": "orderID,customerID,employeeID,orderDate\n1,a,2,2024-01-01\n2,a,1,2024-02-01\n",
    "employees.csv": "employeeID,employeeName,title\n1,Ann,Clerk\n2,Bo,Boss\n",
    "order_details.csv": "orderID,productID,unitPrice,quantity\n2,2,3.5,2\n1,1,9,1\n",
    "products.csv": "productID,productName,categoryID\n1,Tea,7\n2,Jam,7\n",
    "categories.csv": "categoryID,categoryName,description\n7,Food,Things to eat\n",
    "customers.csv": "customerID,companyName,contactTitle\na,Acme,Owner\n",
    "data_dictionary.csv": "Table,Field,Description\n" + "orders,f1,The customer or the product that it is about\n" * 3,
}
OLIST = {
    "shop_orders_dataset.csv": "order_id,customer_id,order_purchase_timestamp\n1,c1,2024-01-01\n2,c2,2024-02-01\n",
    "shop_order_items_dataset.csv": "order_id,order_item_id,product_id,seller_id,price\n1,1,1,s,9\n2,1,2,s,7\n",
    "shop_customers_dataset.csv": "customer_id,customer_unique_id,customer_city\nc1,a,Rio\nc2,a,Rio\n",
    "shop_products_dataset.csv": "product_id,product_category_name,product_name_lenght\n1,comida,4\n2,comida,5\n",
    "shop_order_reviews_dataset.csv": "review_id,order_id,review_score,review_comment_title\nr,1,5,Good\ns,2,4,Fine\n",
    "product_category_name_translation.csv": "product_category_name,english\ncomida,Food\n",
}
SHOPS = {
    "Northwind": NORTHWIND,
    "Chinook": {
        "Invoice.csv": "InvoiceId,CustomerId,InvoiceDate,Total\n1,a,2024-01-01,9\n2,a,2024-02-01,7\n",
        "InvoiceLine.csv": "InvoiceLineId,InvoiceId,TrackId,UnitPrice,Quantity\n1,1,1,9,1\n2,2,2,7,1\n",
        "Track.csv": "TrackId,Name,AlbumId,GenreId\n1,Tea,1,1\n2,Jam,1,1\n",
        "Album.csv": "AlbumId,Title,ArtistId\n1,Best of,1\n",
        "Artist.csv": "ArtistId,Name\n1,Band\n2,Duo\n",
        "Genre.csv": "GenreId,Name\n1,Food\n",
        "Customer.csv": "CustomerId,FirstName,Email\na,Ada,ada@example.com\n",
        "Employee.csv": "EmployeeId,LastName,Title,Email\n1,Ann,Clerk,ann@example.com\n",
        "PlaylistTrack.csv": "PlaylistId,TrackId\n1,1\n",
    },
    "Instacart": {
        "orders.csv": "order_id,user_id,eval_set,order_number\n9,a,prior,1\n3,a,train,2\n",
        "order_products__prior.csv": "order_id,product_id,add_to_cart_order\n9,1,1\n",
        "order_products__train.csv": "order_id,product_id,add_to_cart_order\n3,2,1\n",
        "products.csv": "product_id,product_name,aisle_id,department_id\n1,Tea,1,4\n2,Jam,1,4\n",
        "aisles.csv": "aisle_id,aisle\n1,Left\n",
        "departments.csv": "department_id,department\n4,Food\n",
    },
    "H&M": {
        "transactions_train.csv": "t_dat,customer_id,article_id,price\n2024-01-01,a,1,0.05\n2024-02-01,a,2,0.03\n",
        "articles.csv": "article_id,product_code,prod_name,product_type_name,product_group_name,detail_desc\n"
        "1,5,Tea,Food,All,Long\n2,5,Jam,Food,All,Longer\n",
        "customers.csv": "customer_id,age\na,30\n",
        "sample_submission.csv": "customer_id,prediction\na,1 2\n",
    },
    "plain ids": {
        "orders.csv": "id,user_id,store_id,created_at\n1,a,2,2024-01-01\n2,a,1,2024-02-01\n",
        "line_items.csv": "id,order_id,product_id\n7,1,1\n8,2,2\n",
        "shop_products.csv": "id,sku,name,category_id\n1,T,Tea,1\n2,J,Jam,1\n",
        "categories.csv": "id,name\n1,Food\n",
        "stores.csv": "id,name\n1,North\n2,South\n",
        "users.csv": "id,name\na,Ada\n",
    },
    "an unknown noun": {
        "visits.csv": "User_Id,Place_Id,Place_Ratings,Date\na,1,4,2024-01-01\na,2,5,2024-02-01\n",
        "places.csv": "Place_Id,Place_Name,Description,Category\n1,Tea,By a river,Food\n2,Jam,On a hill,Food\n",
    },
    "times apart": {
        "orders.csv": "order_id,customer_id,date\n9,a,2024-01-01\n3,a,2024-02-01\n",
        "lines.csv": "order_id,customer_id,item_id\n9,a,1\n3,a,2\n",
        "items.csv": "item_id,brand_name,recipe_name,description,genre\n1,Acme,Tea,Hot,Food\n2,Acme,Jam,Sweet,Food\n",
    },
}
CARDS = {"1": ("Tea", ("Food",)), "2": ("Jam", ("Food",))}


@pytest.mark.parametrize("shop", SHOPS)
def test_the_items_are_the_products_and_every_table_is_used_or_named(shop, tmp_path, write, load, histories, cards):
    write(SHOPS[shop])
    dataset = load(tmp_path)
    assert (histories(dataset), cards(dataset)) == ({"a": ["1", "2"]}, CARDS)
    assert all(name in " ".join(dataset.notes) for name in SHOPS[shop])
    assert not any("Not read" in warning for warning in dataset.warnings)


@pytest.mark.parametrize("named", ["orders.csv", "order_details.csv"])
def test_a_named_file_finds_the_other_half_of_its_orders(named, tmp_path, write, load):
    write(NORTHWIND)
    assert load(tmp_path / named).titles == ["Tea", "Jam"]


def test_staff_are_never_the_items(tmp_path, write, load):
    write({name: NORTHWIND[name] for name in ("orders.csv", "employees.csv")})
    with pytest.raises(InputError, match=r"orderID, customerID, employeeID.*item=NAME"):
        load(tmp_path)


def test_a_named_column_wins_in_whichever_table_holds_it(tmp_path, write, load, histories):
    write(OLIST)
    with pytest.raises(InputError, match="--columns user=customer_unique_id"):
        load(tmp_path)
    columns = ("user=customer_unique_id", "categories=english", "rating=review_score")
    dataset = load(tmp_path, columns=columns, min_rating=4)
    assert (histories(dataset), dataset.categories[0]) == ({"a": ["1", "2"]}, ("Food",))
    assert dataset.user_attributes.of(0)["customer_city"] == "Rio"


def test_an_item_can_be_named_by_a_column_of_its_table(tmp_path, write, load, histories):
    write(SHOPS["plain ids"])
    assert histories(load(tmp_path, columns=("item=sku",))) == {"a": ["T", "J"]}


def test_a_named_column_that_cannot_be_used_is_refused(tmp_path, write, load):
    write(SHOPS["Chinook"])
    with pytest.raises(InputError, match="'LastName' that can be the user"):
        load(tmp_path, columns=("user=LastName",))


def test_two_tables_that_fit_alike_are_refused(tmp_path, write, load):
    write({"log.csv": "user,item\na,1\na,2\n", "a.csv": "item,title\n1,Tea\n", "b.csv": "item,name\n1,Cup\n"})
    with pytest.raises(InputError, match=r"a\.csv and b\.csv .* --items"):
        load(tmp_path)
    assert load(tmp_path, items=str(tmp_path / "b.csv")).titles[0] == "Cup"


def test_returns_are_not_stacked_on_orders(tmp_path, write, load, histories):
    write({"orders.csv": "user,item,time\na,1,1\na,2,2\n", "returns.csv": "user,item,time\na,3,3\n"})
    dataset = load(tmp_path)
    assert histories(dataset) == {"a": ["1", "2"]}
    assert "returns.csv" in dataset.warnings[0]


def test_a_stray_cell_is_refused_whatever_size_its_sheet_declares(tmp_path, load):
    with xlsxwriter.Workbook(tmp_path / "true.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user", "item"])
        sheet.write("XFD1048576", "x")
    with zipfile.ZipFile(tmp_path / "true.xlsx") as true, zipfile.ZipFile(tmp_path / "false.xlsx", "w") as false:
        for name in true.namelist():
            false.writestr(name, true.read(name).replace(b"A1:XFD1048576", b"A1"))
    with pytest.raises(InputError, match="XFD and row 1,048,576"):
        load(tmp_path / "false.xlsx")
