import gzip
import zipfile

import pytest

from evorec.errors import InputError

ROW = '{"user": 1, "item": 2}\n'
DEEP = "[" * 100_000 + "]" * 100_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "user,item,title\n1,2," + "x" * 100_001, "limit of 100,000 characters"),
        ("a.csv", "user,item\n1," + "x" * 1001, "limit of 1,000 characters"),
        ("a.csv", "x" * 300_000, "no clear user or item"),
        ("a.json", DEEP, "limit of 200 levels"),
        ("a.jsonl", ROW + f'{{"user": {DEEP}}}\n', "limit of 200 levels"),
        ("a.jsonl", ROW * 3000 + f'{{"other": {DEEP}}}\n', "limit of 200 levels"),
        ("a.jsonl", ROW + f"{{'user': {DEEP}}}\n", "not valid JSON"),
        ("a.jsonl", '{"\\ud800": 1, "user": 1}', "Its columns are: user"),
        ("a.jsonl", ROW + "[1]\n", "not an object"),
        # The header's time is part of the test's id, which parallel workers must agree on.
        ("a.csv.gz", gzip.compress(b"user,item\n" * 99, mtime=0)[:-9], "Cannot read"),
        ("a.csv.gz", b"user,item\n", "Cannot read"),
        ("a.zip", b"user,item\n", "Cannot read"),
        ("a.parquet", b"PAR1 and no more", "Cannot read"),
        ("a.xlsx", b"PK", "Cannot read a.xlsx as a workbook"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_a_damaged_or_outsized_file_is_refused(name, content, message, write, load):
    with pytest.raises(InputError, match=message):
        load(write({name: content}))


def test_a_file_that_expands_too_far_is_refused(tmp_path, write, load):
    megabyte = b"1,2\n" * 2**18
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.csv", megabyte * 65)
    for path in (tmp_path / "a.zip", write({"a.csv.gz": gzip.compress(b"user,item\n") + gzip.compress(megabyte) * 65})):
        with pytest.raises(InputError, match="100 times its compressed size"):
            load(path)


def test_python_in_a_file_is_never_run(tmp_path, write, load):
    marker = tmp_path / "ran"
    with pytest.raises(InputError, match="Line 2"):
        load(write({"a.json": ROW + f"{{'user': open({str(marker)!r}, 'w'), 'item': 1}}\n"}))
    assert not marker.exists()


@pytest.mark.parametrize(
    "location", ["no/such/file.csv", "synthetic:many", "synthetic:9999999", " ", "x" * 5000, "a\0b"], ids=range(6)
)
def test_an_impossible_location_is_refused(location, load):
    with pytest.raises(InputError):
        load(location)
