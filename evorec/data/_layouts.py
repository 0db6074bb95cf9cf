"""Telling the field's layouts from plain tables, and reading MovieLens, LastFM, MIND and RecBole."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evorec.data._columns import ITEMS, LOG, USERS, Kind, plain_name
from evorec.data._delimited import ROW, find_header, read_cells
from evorec.data._files import File, Source
from evorec.data._folders import Elsewhere, Folder
from evorec.data._json import LIST_MARK
from evorec.data._log import Log
from evorec.data._reader import TableReader
from evorec.data._survey import listed, read_one_table, tables_among
from evorec.data._tables import Table
from evorec.errors import InputError
from evorec.text import one_line

TAGS_PER_ARTIST = 5
_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)
# Published tables with no header: their separator, encoding and columns.
_HEADERLESS = {
    "u.item": ("|", "latin-1", f"item title date video url {_GENRES}"),
    "u.user": ("|", "latin-1", "user age gender occupation zip"),
    "movies.dat": ("::", "latin-1", "item title categories"),
    "users.dat": ("::", "latin-1", "user gender age occupation zip"),
    "news.tsv": ("\t", "utf-8", "item category subcategory title abstract url \0title \0abstract"),
}
_MIND_ROW = re.compile(  # an id, a user, a time, a history and the list shown
    rb"^[^\t,;\n]+([\t,;])[^\t,;\n]+\1[^\t,;\n]+:\d\d[^\t,;\n]*\1[^\t,;\n]*\1"
    rb'"?(\w+-[01]( \w+-[01])+|N\d+( N\d+)+)[" ]*\1?$',
    re.MULTILINE,
)
_INTER = re.compile(r"(.*?)(?:\.(train|valid|test))?\.inter")
_OTHER_DATA = re.compile(r"\.(zip|bz2|xz|zst|7z|tar|tgz|feather|arrow|pkl|db|sqlite3?|xml|inter|item|user|kg|link|net)")


def read_source(source: Source, reader: TableReader, elsewhere: Elsewhere) -> Log:
    """A folder or zip is searched, and its other tables are named. A named file is read with those that describe it."""
    reader.used.clear()
    log = _read_layout(source, reader, elsewhere)
    taken = {file.place for files in elsewhere.values() for file in files}
    files = [*tables_among(source.chosen), *(file for file in source.chosen if _OTHER_DATA.fullmatch(file.suffix))]
    opened = {file.place for file in reader.used}
    files = [sheet for file in files for sheet in (reader.sheets(file) if file.place in opened else [file])]
    unread: list[object] = [file for file in files if file not in reader.used and file.place not in taken]
    unread += [f"{one_line(folder.name)}/" for folder in source.subfolders]
    log.notes += [f"Not read: {listed(unread, 50)}."] if unread else []
    return log


def read_described(source: Source, reader: TableReader, kind: Kind) -> Table:
    """The table that `--items` or `--users` names."""
    file = source.named
    if not file or file.key not in _HEADERLESS or reader.columns.by_position(kind):
        return read_one_table(source, reader, kind)
    separator, encoding, names = _HEADERLESS[file.key]
    content = reader.text(file, encoding).replace(b"::", b"\t" if separator == "::" else b"::")
    if sum(map(reader.columns.is_known, find_header(content, reader.columns.is_known).names)) > 1:
        return reader.read(file, kind)
    cells = read_cells(content, str(file), separator.replace("::", "\t"), names.split(" "), quoted=False)
    if file.key == "u.item":
        genres = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in _GENRES.split()]
        cells = cells.select(ROW, "item", "title", categories=pl.concat_str(genres, separator="|", ignore_nulls=True))
    elif file.key == "news.tsv":
        categories = LIST_MARK + pl.concat_str("category", "subcategory", separator=LIST_MARK, ignore_nulls=True)
        cells = cells.select(categories.alias("genres"), pl.all())
        return Table.of(str(file), cells, {"item": "item", "title": "title", "categories": "genres"})
    return reader.label(str(file), cells, kind)


def _read_layout(source: Source, reader: TableReader, elsewhere: Elsewhere) -> Log:
    keys = [file.key for file in source.chosen]
    if any(key.endswith(".inter") for key in keys):
        return _read_recbole(source, reader)
    if "user_artists.dat" in keys:
        return _read_lastfm(source, reader)
    ratings = ("user", "item", "rating", "time")
    if any(re.fullmatch(r"u\.data|u\w\.(base|test)", key) for key in keys):
        return _published(source, [source.named or source.require("u.data")], ratings, "u.item", "u.user", reader)
    for file in source.chosen:
        if file.suffix == ".dat" and re.match(rb"(\d+::){2}[\d.]+::", file.peek(100)):
            return _published(source, [file], ratings, "movies.dat", "users.dat", reader)
    texts = [file for file in source.chosen if file.suffix in (".tsv", ".txt", ".csv")]
    behaviors = [file for file in texts if _MIND_ROW.search(file.peek().replace(b"\0", b"").replace(b"\r", b"\n"))]
    if behaviors and not reader.columns.given("user"):
        log = _published(source, behaviors, ("request", "user", "time", "history", "shown"), "news.tsv", "", reader)
        settings = reader.settings.model_copy(update={"date_order": reader.settings.date_order or "mdy"})
        table = replace(log.interactions[0], settings=settings)
        return replace(log, interactions=[table], notes=[f"{table.name} is read in MIND's layout."])
    return Folder(source, reader, elsewhere).read()


def _published(
    source: Source, files: Sequence[File], names: Sequence[str], items: str, users: str, reader: TableReader
) -> Log:
    """Interactions whose columns are known by their places, and the files that describe their items and users."""
    tables = []
    for file in files:
        content = reader.text(file).replace(b"::", b"\t")
        separator, found, above = find_header(content, reader.columns.is_known)
        if len(found) < len(names):
            raise InputError(f"{file} needs {len(names)} columns: {', '.join(names)}. Fetch it again.")
        above -= not any(map(reader.columns.is_known, found))  # that line is the first row
        columns = [*names, *(f"\0{n}" for n in range(len(found) - len(names)))]
        cells = read_cells(content, str(file), separator, columns, above)
        table = reader.label(str(file), cells, LOG)
        tables.append(Table.of(table.name, cells, {name: name for name in names}) if "shown" in names else table)
    described = (
        [read_described(replace(source, matched=[source.files[key]]), reader, kind)] if key in source.files else []
        for key, kind in ((items, ITEMS), (users, USERS))
    )
    return Log(source.name, [Table.stacked(tables)], next(described), next(described))


def _read_lastfm(source: Source, reader: TableReader) -> Log:
    """An artist's categories are the tags that most listeners gave it."""
    listens = reader.read(source.require("user_artists.dat"))
    artists = reader.read(source.require("artists.dat"), ITEMS)
    if {"tags.dat", "user_taggedartists.dat"} <= source.files.keys():
        tags, given = (
            read_cells(reader.text(source.files[key], "latin-1"), key, "\t", names, 1, quoted=False)
            for key, names in (("tags.dat", ["tag", "name"]), ("user_taggedartists.dat", ["u", "item", "tag", *"dmy"]))
        )
        counts = given.group_by("item", "tag").len().join(tags, on="tag")
        names = pl.col("name").sort_by("len", "name", descending=[True, False]).head(TAGS_PER_ARTIST)
        categories = counts.group_by("item").agg(categories=LIST_MARK + names.str.join(LIST_MARK))
        artists = artists.with_cells(artists.cells.join(categories, on="item", how="left"))
    return Log(source.name, [listens], [artists])


def _read_recbole(source: Source, reader: TableReader) -> Log:
    """Atomic files, whole or ready split, with AgentCF's fixed negatives."""
    matches = [(match, file) for file in source.chosen if (match := _INTER.fullmatch(file.key))]
    stems = sorted({match[1] for match, _ in matches})
    if len(stems) > 1:
        raise InputError(f"{source.name} holds {len(stems)} RecBole data sets. Name one .inter file.")
    by_part = {match[2]: file for match, file in matches}
    tables = _read_parts([by_part[p] for p in ("train", "valid", "test") if p in by_part] or [by_part[None]], reader)
    log = Log(source.name, tables, is_prepared="sequence" in tables[0].roles)
    if item_file := _companion(source, stems[0], ".item"):
        log.items.append(reader.read(item_file, ITEMS))
    if user_file := _companion(source, stems[0], ".user"):
        try:
            log.users.append(reader.read(user_file, USERS))
        except InputError as error:
            log.warnings.append(f"Not read: {error}")
    if random_file := _companion(source, stems[0], ".random"):
        lines = map(str.split, reader.text(random_file).decode().splitlines())
        log.negatives = {line[0]: line[1:] for line in lines if line}
    return log


def _companion(source: Source, stem: str, suffix: str) -> File | None:
    """The file that is named after the data set, or else the only one of its kind."""
    others = [file for file in source.files.values() if file.suffix == suffix]
    return source.files.get(stem + suffix) or (others[0] if len(others) == 1 else None)


def _read_parts(files: list[File], reader: TableReader) -> list[Table]:
    tables, sequences = [], []
    for file in files:
        frame = reader.frame(file)
        reader.used.add(file)
        tables.append(reader.label(str(file), frame))
        listed = plain_name(tables[-1].roles["item"]) + "list"
        sequences += [frame[name] for name in frame.columns if plain_name(name) == listed]
    return [_unrolled(tables, sequences)] if len(sequences) == len(tables) else tables


def _unrolled(tables: list[Table], sequences: list[pl.Series]) -> Table:
    """Each user's whole sequence, from rows that each repeat the items before their own."""
    rows = pl.concat(
        table.cells.select("row", "user", "item", before=before.str.extract_all(r"\S+"), part=part)
        for part, (table, before) in enumerate(zip(tables, sequences, strict=True))
    ).with_columns(pl.col("before").fill_null([]))
    steps = (
        rows.sort("part", pl.col("before").list.len(), "row")
        .select("user", item=pl.concat_list("before", "item"))
        .explode("item")
        .with_row_index("sequence")
    )
    # The last item is the ready split's target, even where the user had chosen it before.
    last = steps.unique("user", keep="last")
    earlier = steps.join(last, on=["user", "item"], how="anti").unique(["user", "item"], keep="first")
    return Table.of(tables[-1].name, pl.concat([earlier, last]))
