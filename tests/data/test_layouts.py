import gzip
import json
import zipfile

import pandas as pd
import polars as pl
import pytest

from evorec.data import Split, describe, load_dataset
from evorec.errors import InputError
from evorec.settings import DataSettings

RATINGS = [(1, 20, 4, 900000300), (1, 10, 5, 900000100), (2, 10, 3, 900000900), (2, 20, 1, 900000200)]
HISTORIES = {"1": ["10", "20"], "2": ["20", "10"]}
CARDS = {"10": ("Café Noir (1995)", ("Comedy", "Drama")), "20": ('The "Heist": Two (2001)', ("Action",))}


def lines(separator, rows):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def flags(*places):
    return [int(place in places) for place in range(19)]


TITLES = {item: title for item, (title, _) in CARDS.items()}
REVIEWS = [{"overall": r, "reviewerID": u, "asin": str(i), "unixReviewTime": t} for u, i, r, t in RATINGS]
LAYOUTS = {
    "MovieLens CSV": {
        "ratings.csv": "userId,movieId,rating,timestamp\r\n" + lines(",", RATINGS),
        "movies.csv": "movieId,title,genres\n10,Café Noir (1995),Comedy|Drama\n"
        '20,"The ""Heist"": Two (2001)",Action|(no genres listed)\n30,Unseen,Drama\n',
        "tags.csv": "userId,movieId,tag,timestamp\n1,10,funny,5\n",
    },
    "MovieLens 1M": {
        "ratings.dat": lines("::", RATINGS),
        "movies.dat": lines("::", [(i, t, "|".join(c)) for i, (t, c) in CARDS.items()]).encode("latin-1"),
    },
    "MovieLens 100K": {
        "u.data": lines("\t", RATINGS),
        "u.item": lines(
            "|", [(10, TITLES["10"], "", "", "url", *flags(5, 8)), (20, TITLES["20"], "", "", "", *flags(1))]
        ).encode("latin-1"),
    },
    "RecBole": {
        "shop.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + lines("\t", RATINGS),
        "shop.item": "item_id:token\tmovie_title:token_seq\tclass:token_seq\n"
        + lines("\t", [(i, t, " ".join(c)) for i, (t, c) in CARDS.items()]),
    },
    "Amazon 2014": {
        "reviews_Films_5.json": json_lines(REVIEWS),
        "meta_Films.json.gz": gzip.compress(
            lines(
                "", [[{"asin": i, "title": t, "categories": [list(c), [c[0]]]}] for i, (t, c) in CARDS.items()]
            ).encode()
        ),
    },
    "Amazon 2018": {
        "Films_5.json.gz": gzip.compress(json_lines(REVIEWS).encode()),
        "meta_Films.json": json_lines(
            {"asin": i, "title": t.replace('"', "&quot;"), "description": ["x"], "category": [*c, "</span>"]}
            for i, (t, c) in CARDS.items()
        ),
        "meta_Toys.json": json_lines([{"asin": "10", "title": "A toy"}]),
    },
    "Amazon 2023": {
        "Films.jsonl": json_lines(
            {"title": "Great", "asin": "X", "parent_asin": str(i), "user_id": u, "timestamp": t * 1000}
            for u, i, _, t in RATINGS
        ),
        "meta_Films.jsonl": json_lines(
            {"main_category": "All", "parent_asin": i, "title": t, "categories": c} for i, (t, c) in CARDS.items()
        ),
    },
    "two plain tables": {
        "log.tsv": "Customer ID\tSKU\tStars\tCreated At\n" + lines("\t", RATINGS),
        "customers.csv": "id,name\n10,Somebody\n",
        "stock.json": json.dumps([{"sku": i, "name": t, "category": c} for i, (t, c) in CARDS.items()]),
    },
}


@pytest.mark.parametrize("form", ["folder", "zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_data(layout, form, tmp_path, write, load, histories, cards):
    if form == "folder":
        write(LAYOUTS[layout])
        dataset = load(tmp_path)
    else:
        with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
            for name, content in LAYOUTS[layout].items():
                archive.writestr(f"data/{name}", content)
                archive.writestr(f"__MACOSX/data/._{name}", b"\xff")
        dataset = load(tmp_path / "data.zip")
    assert histories(dataset) == HISTORIES
    assert cards(dataset) == CARDS


@pytest.mark.parametrize("layout", list(LAYOUTS)[:-1])
def test_a_named_file_finds_the_items_beside_it(layout, write, load, cards):
    assert cards(load(write(LAYOUTS[layout]))) == CARDS


def test_reviews_stay_with_their_interactions(write, load):
    reviews = [REVIEWS[0] | {"reviewText": "Tense &amp;\nfun"}, *REVIEWS[1:3], REVIEWS[3] | {"reviewText": "No"}]
    assert load(write({"Films.json": json_lines(reviews)})).reviews == [None, "Tense & fun", "No", None]


def test_an_amazon_review_title_is_not_the_items(write, load):
    assert load(write({"Films.jsonl": LAYOUTS["Amazon 2023"]["Films.jsonl"]})).titles == ["10", "20"]


def test_lastfm_has_tags_for_categories_and_no_times(tmp_path, write, load, cards):
    write(
        {
            "user_artists.dat": "userID\tartistID\tweight\n1\t7\t90\n1\t8\t5\n",
            "artists.dat": 'id\tname\turl\tpictureURL\n7\t"Wéird" Al\tu\tp\n8\t12" Band\tu\t\n',
            "tags.dat": "tagID\ttagValue\n1\tpop\n2\tfrançais\n".encode("latin-1"),
            "user_taggedartists.dat": "userID\tartistID\ttagID\tday\tmonth\tyear\n"
            + lines("\t", [(1, 7, 2, 1, 1, 2009), (1, 7, 1, 1, 1, 2009), (2, 7, 1, 1, 1, 2009)]),
        }
    )
    dataset = load(tmp_path)
    assert cards(dataset) == {"7": ('"Wéird" Al', ("pop", "français")), "8": ('12" Band', ())}
    assert not dataset.has_timestamps
    with pytest.raises(InputError, match="needs timestamps"):
        load(tmp_path, sessions_by_day=True)


def test_a_ready_recbole_split_keeps_its_order_and_negatives(tmp_path, write, load, histories):
    header = "user_id:token\titem_id_list:token_seq\titem_id:token\n"
    negatives = ["n1", "a", *(f"n{n}" for n in range(2, 14))]
    write(
        {
            "x.train.inter": header + "u\te d\tc\nu\te\td\n",
            "x.valid.inter": header + "u\te d c\tb\n",
            "x.test.inter": header + "u\te d c b\ta\n",
            "other.item": "item_id:token\ttitle:token_seq\tcategory:token_seq\na\tA\tFolk; Hard Rock\n",
            "x.random": "u\t" + " ".join(negatives),
        }
    )
    positions = set()
    for seed in range(4):
        dataset = load(tmp_path, seed=seed)
        case = Split(dataset, seed).case(0, "given")
        ids = [item.id for item in case.query.candidates]
        assert ids.pop(case.target) == "a"
        assert ids == [f"n{n}" for n in range(1, 10)]
        positions.add(case.target)
    assert len(positions) > 1
    assert histories(dataset) == {"u": list("edcba")}
    assert dataset.categories[0] == ("Folk", "Hard Rock")
    assert describe(dataset).interactions == 5
    by_file = load(tmp_path / "x.train.inter", test_data=str(tmp_path / "x.test.inter"))
    assert histories(by_file) == histories(dataset)


def test_a_ready_split_without_sequences_holds_out_its_test_rows(tmp_path, write, load, histories):
    header = "user_id:token\titem_id:token\ttimestamp:float\n"
    write({"x.train.inter": header + "u\tb\t9\nu\tc\t5\n", "x.test.inter": header + "u\ta\t1\n"})
    assert histories(load(tmp_path)) == {"u": ["c", "b", "a"]}


def test_files_and_frames_of_one_table_have_one_fingerprint(tmp_path):
    columns = {
        "user": [7.0, 7.0, None, 8.0, 8.0],
        "item": ["01", "02", "01", "02", "01"],
        "title": ["Mug", "Jug", "Mug", "Jug", None],
        "categories": [["A, B"], ["C", "D"], ["A, B"], ["C", "D"], None],
        "date": ["2024-03-02", "2024-03-01", "2024-03-01", "2024-03-01", "2024-03-04"],
    }
    table = pl.DataFrame(columns)
    table.with_columns(pl.col("date").str.to_date()).write_parquet(tmp_path / "a.parquet")
    table.write_ndjson(tmp_path / "a.jsonl")
    table.write_json(tmp_path / "a.json")
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv")
    typed = pd.DataFrame(columns).astype({"user": "Int64", "item": "category", "date": "datetime64[ns]"})
    frames = [table, table.lazy(), pd.DataFrame(columns), typed.set_index("user")]
    datasets = [load_dataset(DataSettings(data=str(path))) for path in tmp_path.iterdir()]
    datasets += [load_dataset(DataSettings(), {"data": frame}) for frame in frames]
    assert len({dataset.fingerprint for dataset in datasets}) == 1
    assert (datasets[0].user_ids, datasets[0].categories) == (["7", "8"], [("A, B",), ("C", "D")])
    changed = load_dataset(DataSettings(), {"data": table, "items": pd.DataFrame({"id": ["01"], "name": ["Cup"]})})
    assert changed.titles == ["Cup", "Jug"]
    assert changed.fingerprint != datasets[0].fingerprint


def test_long_and_short_json_lines_are_read_alike(write, load):
    rows = [{"user": n % 50, "item": f"0{n % 61}", "time": n, "extra": {"a": [n]}} for n in range(2500)]
    as_lines = write({"a.jsonl": json_lines(rows)})
    assert load(as_lines).fingerprint == load(write({"a.json": json.dumps({"data": rows})})).fingerprint
    with pytest.raises(InputError, match="Line 2501"):
        load(write({"a.jsonl": json_lines(rows) + '{"user": 1,'}))


def test_test_data_names_the_test_users(write, load, histories):
    data = write({"a.csv": "user,item,time\n" + lines(",", [(u, i, i) for u in "abc" for i in (5, 6)])})
    dataset = load(
        data, test_data=write({"b.jsonl": json_lines([{"user": u, "item": i} for u, i in ("c1", "d5", "d6")])})
    )
    assert dataset.given_test_users.tolist() == [False, False, True, True]
    assert histories(dataset)["c"] == ["5", "6", "1"]

    ready = load(data, test_data=write({"c.csv": "user,item\na,1\nb,1\nc,1\n"}))
    assert ready.given_test_users is None
    assert {history[-1] for history in histories(ready).values()} == {"1"}
    with pytest.raises(InputError, match="adds no user"):
        load(data, test_data=data)


def test_a_folder_with_two_tables_of_interactions_is_asked_about(tmp_path, write, load):
    write({"train.csv": "user,item\n1,2\n", "test.csv": "user,item\n1,3\n"})
    with pytest.raises(InputError, match="--test-data"):
        load(tmp_path)
