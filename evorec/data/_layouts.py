"""Finding out which files of a source hold what, and reading the field's layouts."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evorec._errors import InputError
from evorec._text import one_line
from evorec.data._delimited import ROW, read_cells
from evorec.data._files import File, Source
from evorec.data._json import LIST_MARK
from evorec.data._log import Log
from evorec.data._recbole import read_recbole
from evorec.data._tables import Table, TableReader

TAGS_PER_ARTIST = 5
_RATING_COLUMNS = ("user", "item", "rating", "time")
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".txt", ".dat")
_INTERACTION_FILE = re.compile(r"(ratings|interactions|transactions|orders|purchases|events|reviews)\.")
_ITEM_FILE = re.compile(r"(movies|items|products|articles|catalog|catalogue|metadata)\.|meta_")
_MOVIELENS_100K_GENRES = (
    "|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|Musical|"
    "Mystery|Romance|Sci-Fi|Thriller|War|Western"
).split("|")  # the first flag means "unknown"


def read_source(source: Source, reader: TableReader, *, find_items: bool = True) -> Log:
    """A folder or zip is searched; a named file is read with the item table that lies beside it."""
    keys = [source.named.key] if source.named else list(source.files)
    if any(key.endswith(".inter") for key in keys):
        return read_recbole(source, reader)
    if "user_artists.dat" in keys:
        return _read_lastfm(source, reader)
    if any(re.fullmatch(r"u\.data|u\w\.(base|test)", key) for key in keys):
        return _read_movielens(source, source.named or source.require("u.data"), "u.item", reader)
    for key in keys:
        file = source.named or source.files[key]
        if key.endswith(".dat") and re.match(rb"(\d+::){2}[\d.]+::", file.peek(100)):
            return _read_movielens(source, file, "movies.dat", reader)
    return _read_plain(source, reader, find_items)


def read_items(source: Source, reader: TableReader) -> Table:
    """The table that `--items` names."""
    if source.named is None and len(source.files) != 1:
        raise InputError(f"--items needs one file, and {source.name} holds {len(source.files)}. Name one.")
    file = source.named or next(iter(source.files.values()))
    if file.key in ("u.item", "movies.dat"):
        return _read_movies(file, reader)
    return reader.read(file, of_items=True)


def _read_plain(source: Source, reader: TableReader, find_items: bool) -> Log:
    tables = [
        file
        for key, file in source.files.items()
        if file.suffix in _TABLE_SUFFIXES and not key.startswith(("readme", "licen"))
    ]
    item_files = [file for file in tables if _ITEM_FILE.match(file.key)]
    main = source.named or _choose_interactions(source, [f for f in tables if f not in item_files], reader)
    interactions = reader.read(main)
    shown = ", ".join(f"{role}={one_line(name, 40)}" for role, name in interactions.roles.items())
    log = Log(source.name, [interactions], notes=[f"Columns of {main}: {shown}."])
    if not find_items or (source.named and "title" in interactions.roles):
        return log
    if any(file.key.startswith("meta_") for file in item_files):  # Amazon names both after the category
        item_files = [f for f in item_files if f.key.removeprefix("meta_").split(".")[0] in main.key]
    if not item_files and not source.named and "title" not in interactions.roles:
        item_files = [file for file in tables if _holds(file, reader, of_items=True)]
    item_files = [file for file in item_files if file != main]
    if item_files:
        log.items.append(reader.read(max(item_files, key=lambda file: len(file.key)), of_items=True))
        log.notes.append(f"Titles and categories come from {log.items[0].name}.")
    return log


def _choose_interactions(source: Source, files: Sequence[File], reader: TableReader) -> File:
    files = [file for file in files if _INTERACTION_FILE.match(file.key)] or files
    if len(files) > 1:
        files = [file for file in files if _holds(file, reader, of_items=False)] or files
    if not files:
        raise InputError(
            f"{source.name} holds no table of interactions (who chose which item). "
            "Pass a CSV, TSV, JSON Lines or Parquet file, or the folder that holds one."
        )
    if len(files) > 1:
        raise InputError(
            f"Cannot tell which file of {source.name} holds the interactions: "
            f"{one_line(', '.join(map(str, files)), 160)}. Name one with --data (and another with --test-data)."
        )
    return files[0]


def _holds(file: File, reader: TableReader, *, of_items: bool) -> bool:
    try:
        names = reader.read_unlabelled(file, of_items=of_items).columns
    except InputError:
        return False
    return reader.matcher(of_items)(names) is not None


def _read_movielens(source: Source, ratings: File, movies: str, reader: TableReader) -> Log:
    content = ratings.read_utf8(reader.encoding).replace(b"::", b"\t")
    cells = read_cells(content, str(ratings), "\t", _RATING_COLUMNS, quoted=False)
    items = [_read_movies(source.files[movies], reader)] if movies in source.files else []
    return Log(source.name, [Table.of(str(ratings), cells)], items)


def _read_movies(file: File, reader: TableReader) -> Table:
    content = file.read_utf8(reader.given_encoding or "latin-1")
    if file.key == "movies.dat":
        names = ("item", "title", "categories")
        return Table.of(
            str(file), read_cells(content.replace(b"::", b"\t"), str(file), "\t", names, quoted=False)
        )
    names_100k = ("item", "title", "released", "on video", "url", *_MOVIELENS_100K_GENRES)
    cells = read_cells(content, str(file), "|", names_100k, quoted=False)
    genres = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in _MOVIELENS_100K_GENRES[1:]]
    categories = pl.concat_str(genres, separator="|", ignore_nulls=True)
    return Table.of(str(file), cells.select(ROW, "item", "title", categories=categories))


def _read_lastfm(source: Source, reader: TableReader) -> Log:
    """An artist's categories are the tags that most listeners gave it."""
    listens = reader.read(source.require("user_artists.dat"))
    artists = reader.read(source.require("artists.dat"), of_items=True)
    log = Log(source.name, [listens], [artists])
    if {"tags.dat", "user_taggedartists.dat"} <= source.files.keys():
        tags = _read_tabs(source.files["tags.dat"], "latin-1", ("tag", "name"))
        given = _read_tabs(
            source.files["user_taggedartists.dat"], reader.encoding, ("user", "item", "tag", *"dmy")
        )
        counts = given.group_by("item", "tag").len().join(tags, on="tag")
        names = pl.col("name").sort_by("len", "name", descending=[True, False]).head(TAGS_PER_ARTIST)
        categories = counts.group_by("item").agg(categories=LIST_MARK + names.str.join(LIST_MARK))
        log.items = [replace(artists, cells=artists.cells.join(categories, on="item", how="left"))]
    return log


def _read_tabs(file: File, encoding: str, names: Sequence[str]) -> pl.DataFrame:
    body = file.read_utf8(encoding).partition(b"\n")[2]
    return read_cells(body, str(file), "\t", names, first_row=2, quoted=False)
