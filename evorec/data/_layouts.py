"""Telling the field's layouts from plain tables, and reading MovieLens and LastFM."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evorec.data._delimited import ROW, find_header, read_cells, read_delimited
from evorec.data._files import File, Source
from evorec.data._folders import Elsewhere, read_plain, read_table
from evorec.data._json import LIST_MARK
from evorec.data._log import Log
from evorec.data._mind import is_behaviors, read_mind, read_news
from evorec.data._reader import TableReader
from evorec.data._recbole import read_recbole
from evorec.data._tables import Table
from evorec.errors import InputError

TAGS_PER_ARTIST = 5
_RATING_COLUMNS = {"user": "1", "item": "2", "rating": "3", "time": "4"}
_MOVIELENS_USERS = {
    "u.user": ("user", "age", "gender", "occupation", "zip"),
    "users.dat": ("user", "gender", "age", "occupation", "zip"),
}
_MOVIELENS_100K_GENRES = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def read_source(source: Source, reader: TableReader, elsewhere: Elsewhere) -> Log:
    """A folder or zip is searched; a named file is read with the tables of items and users that lie beside it."""
    keys = [file.key for file in source.chosen]
    if any(key.endswith(".inter") for key in keys):
        return read_recbole(source, reader)
    if "user_artists.dat" in keys:
        return _read_lastfm(source, reader)
    if any(re.fullmatch(r"u\.data|u\w\.(base|test)", key) for key in keys):
        return _read_movielens(source, source.named or source.require("u.data"), "u.item", "u.user", reader)
    for file in source.chosen:
        if file.suffix == ".dat" and re.match(rb"(\d+::){2}[\d.]+::", file.peek(100)):
            return _read_movielens(source, file, "movies.dat", "users.dat", reader)
    if behaviors := [file for file in source.chosen if is_behaviors(file, reader)]:
        return read_mind(source, behaviors, reader)
    return read_plain(source, reader, elsewhere)


def read_items(source: Source, reader: TableReader) -> Table:
    """The table that `--items` names."""
    file = source.named
    if file and file.key in ("u.item", "movies.dat"):
        return _read_movies(file, reader)
    return read_news(file, reader) if file and file.key == "news.tsv" else read_table(source, reader, "items")


def read_users(source: Source, reader: TableReader) -> Table:
    """The table that `--users` names."""
    file = source.named
    return _read_viewers(file, reader) if file and file.key in _MOVIELENS_USERS else read_table(source, reader, "users")


def _read_movielens(source: Source, ratings: File, movies: str, viewers: str, reader: TableReader) -> Log:
    content = ratings.read_utf8(reader.encoding).replace(b"::", b"\t")
    cells = read_delimited(content, str(ratings), find_header(content, None))
    if cells.drop(ROW).width < len(_RATING_COLUMNS):
        raise InputError(f"{ratings} needs four columns: user, item, rating and time. Fetch it again.")
    items = [_read_movies(source.files[movies], reader)] if movies in source.files else []
    users = [_read_viewers(source.files[viewers], reader)] if viewers in source.files else []
    return Log(source.name, [Table.of(str(ratings), cells, _RATING_COLUMNS)], items, users)


def _read_viewers(file: File, reader: TableReader) -> Table:
    content = file.read_utf8(reader.given_encoding or "latin-1").replace(b"::", b"|")
    cells = read_cells(content, str(file), "|", _MOVIELENS_USERS[file.key], quoted=False)
    return Table.of(str(file), cells, {"user": "user"})


def _read_movies(file: File, reader: TableReader) -> Table:
    content = file.read_utf8(reader.given_encoding or "latin-1")
    if file.key == "movies.dat":
        names = ("item", "title", "categories")
        return Table.of(str(file), read_cells(content.replace(b"::", b"\t"), str(file), "\t", names, quoted=False))
    flags = _MOVIELENS_100K_GENRES.split("|")
    cells = read_cells(content, str(file), "|", ("item", "title", "date", "video", "url", *flags), quoted=False)
    genres = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in flags]
    categories = pl.concat_str(genres, separator="|", ignore_nulls=True)
    return Table.of(str(file), cells.select(ROW, "item", "title", categories=categories))


def _read_lastfm(source: Source, reader: TableReader) -> Log:
    """An artist's categories are the tags that most listeners gave it."""
    listens = reader.read(source.require("user_artists.dat"))
    artists = reader.read(source.require("artists.dat"), "items")
    log = Log(source.name, [listens], [artists])
    if {"tags.dat", "user_taggedartists.dat"} <= source.files.keys():
        tags = _read_tabs(source.files["tags.dat"], "latin-1", ("tag", "name"))
        given = _read_tabs(source.files["user_taggedartists.dat"], reader.encoding, ("user", "item", "tag", *"dmy"))
        counts = given.group_by("item", "tag").len().join(tags, on="tag")
        names = pl.col("name").sort_by("len", "name", descending=[True, False]).head(TAGS_PER_ARTIST)
        categories = counts.group_by("item").agg(categories=LIST_MARK + names.str.join(LIST_MARK))
        log.items = [replace(artists, cells=artists.cells.join(categories, on="item", how="left"))]
    return log


def _read_tabs(file: File, encoding: str, names: Sequence[str]) -> pl.DataFrame:
    return read_cells(file.read_utf8(encoding), str(file), "\t", names, skip_lines=1, quoted=False)
