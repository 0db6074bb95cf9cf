"""Finding out which files of a source hold what, and reading the field's layouts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from evorec.data._delimited import ROW, read_cells, read_delimited
from evorec.data._files import File, Source
from evorec.data._json import LIST_MARK
from evorec.data._log import Log
from evorec.data._recbole import read_recbole
from evorec.data._tables import Table, TableReader
from evorec.errors import InputError
from evorec.text import one_line

TAGS_PER_ARTIST = 5
_RATING_COLUMNS = {"user": "1", "item": "2", "rating": "3", "time": "4"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".txt", ".dat")
_INTERACTION_FILE = re.compile(r"(ratings|interactions|transactions|orders|purchases|events|reviews)\.")
_ITEM_FILE = re.compile(r"(movies|items|products|articles|catalog|catalogue|meta|metadata)\.|meta_")
_USER_FILE = re.compile(r"user|customer|client|member")
_MOVIELENS_100K_GENRES = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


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
    files = [
        file
        for key, file in source.files.items()
        if file.suffix in _TABLE_SUFFIXES and not key.startswith(("readme", "licen"))
    ]
    interactions = reader.read(source.named) if source.named else _find_interactions(source, files, reader)
    shown = ", ".join(f"{role}={one_line(name, 40)}" for role, name in interactions.roles.items())
    log = Log(source.name, [interactions], notes=[f"Columns of {interactions.name}: {shown}."])
    has_titles = "title" in interactions.roles
    if find_items and not (source.named and has_titles):
        others = [file for file in files if str(file) != interactions.name]
        candidates = _named_for_items(others, interactions.name.lower())
        if not source.named and not has_titles:
            candidates += [file for file in others if not _USER_FILE.search(file.key)]
        if items := next(_tables_among(candidates, reader, of_items=True), None):
            log.items.append(items)
            log.notes.append(f"Titles and categories come from {items.name}.")
    return log


def _find_interactions(source: Source, files: Sequence[File], reader: TableReader) -> Table:
    files = [file for file in files if not _ITEM_FILE.match(file.key)]
    files = [file for file in files if _INTERACTION_FILE.match(file.key)] or files
    if not files:
        raise InputError(
            f"{source.name} holds no table of interactions (who chose which item). "
            "Pass a CSV, TSV, JSON Lines or Parquet file, or the folder that holds one."
        )
    tables = list(islice(_tables_among(files, reader, of_items=False), 2)) if len(files) > 1 else []
    if len(tables) > 1:
        raise InputError(
            f"Both {tables[0].name} and {tables[1].name} in {source.name} hold interactions. "
            "Name one file with --data, and any test file with --test-data."
        )
    return tables[0] if tables else reader.read(max(files, key=lambda file: file.stored_bytes))


def _named_for_items(files: Sequence[File], interactions: str) -> list[File]:
    """Files whose names promise items. Amazon's meta_CATEGORY must share its category with the reviews."""
    named = [
        file
        for file in files
        if _ITEM_FILE.match(file.key)
        and (not file.key.startswith("meta_") or file.key.removeprefix("meta_").split(".")[0] in interactions)
    ]
    return sorted(named, key=lambda file: -len(file.key))


def _tables_among(files: Sequence[File], reader: TableReader, *, of_items: bool) -> Iterator[Table]:
    """The files that turn out to be tables of that kind."""
    for file in files:
        try:
            frame = reader.read_unlabelled(file, of_items=of_items)
        except InputError:
            if file.suffix in (".txt", ".dat"):  # these need not be tables at all
                continue
            raise
        if of_items and not _ITEM_FILE.match(file.key) and reader.columns.of_interactions(frame.columns):
            continue
        if reader.matcher(of_items)(frame.columns):
            yield reader.label(str(file), frame, of_items=of_items)


def _read_movielens(source: Source, ratings: File, movies: str, reader: TableReader) -> Log:
    content = ratings.read_utf8(reader.encoding).replace(b"::", b"\t")
    cells = read_delimited(content, str(ratings), None)
    if cells.drop(ROW).width < len(_RATING_COLUMNS):
        raise InputError(f"{ratings} needs four columns: user, item, rating and time. Fetch it again.")
    items = [_read_movies(source.files[movies], reader)] if movies in source.files else []
    return Log(source.name, [Table.of(str(ratings), cells, _RATING_COLUMNS)], items)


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
    artists = reader.read(source.require("artists.dat"), of_items=True)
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
