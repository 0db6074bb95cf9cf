"""RecBole's atomic files, whole or ready split, with AgentCF's fixed negatives."""

import re

import polars as pl

from evorec.data._columns import ITEMS, USERS, plain_name
from evorec.data._files import File, Source
from evorec.data._log import Log
from evorec.data._reader import TableReader
from evorec.data._tables import Table
from evorec.errors import InputError

_PARTS = ("train", "valid", "test")
_INTER = re.compile(r"(.*?)(?:\.(train|valid|test))?\.inter")


def read_recbole(source: Source, reader: TableReader) -> Log:
    matches = [(match, file) for file in source.chosen if (match := _INTER.fullmatch(file.key))]
    stems = sorted({match[1] for match, _ in matches})
    if len(stems) > 1:
        raise InputError(f"{source.name} holds {len(stems)} RecBole data sets. Name one .inter file.")
    by_part = {match[2]: file for match, file in matches}
    parts = [by_part[part] for part in _PARTS if part in by_part] or [by_part[None]]

    tables = _read_parts(parts, reader)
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
