"""Tables about the audience and what it is yet to meet: personas, friends, and items to launch."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from pydantic_core import to_json

from evorec.arrays import Numbers
from evorec.data._attributes import build_attributes
from evorec.data._catalogue import build_catalogue
from evorec.data._dataset import Dataset
from evorec.data._log import Log
from evorec.data._side_tables import read_table
from evorec.data._tables import Table
from evorec.data._values import clean_lines
from evorec.errors import InputError
from evorec.settings import DataSettings
from evorec.text import one_line

_LONGEST_PERSONA = 1000  # characters
_REHEARSAL = (
    "This is a rehearsal: the users are personas, with no real behaviour behind them, so it gives no verdict on real "
    "users. Pass a log with --data for one."
)


def without_log(items: Sequence[Table], personas: object, settings: DataSettings) -> Dataset:
    """Users who have chosen nothing yet, and have nothing held out."""
    table, item_ids = read_table(personas, settings, ("user", "persona")), Log("", [], [*items]).listed_items()
    user_ids, catalogue = table.ids("user").drop_nulls().unique().sort(), build_catalogue(item_ids, items)
    roles = {name: "id" if role == "item" else role for role, name in items[0].roles.items() if role != "price"}
    if item_ids.is_empty():
        raise InputError(f"{items[0].name} lists no item. Check the file.")
    return Dataset(
        name=table.name,
        user_ids=user_ids.to_list(),
        item_ids=item_ids.to_list(),
        titles=catalogue.titles,
        categories=catalogue.categories,
        offsets=np.zeros(len(user_ids) + 1, np.int64),
        items=np.zeros(0, np.int32),
        held_counts=np.zeros(len(user_ids), np.int64),
        is_window=True,
        is_listed=np.ones(len(item_ids), bool),
        item_attributes=replace(build_attributes("item", item_ids, items, []), roles=roles),
        user_attributes=build_attributes("user", user_ids, [table], []),
        has_categories=any(catalogue.categories),
        warnings=(_REHEARSAL,),
    )


def with_personas(data: Dataset, source: object, settings: DataSettings) -> Dataset:
    table = read_table(source, settings, ("user", "persona"), dataset=data)
    personas: dict[str, str] = {}
    rows = zip(table.places("user", data.user_ids), clean_lines(table.cells["persona"].cast(pl.String)), strict=True)
    for place, (user, text) in enumerate(rows):
        if len(text or "") > _LONGEST_PERSONA:
            raise InputError(f"{table.where(place)} has a persona past {_LONGEST_PERSONA:,} characters. Shorten it.")
        if user is not None and text and personas.setdefault(data.user_ids[user], text) != text:
            raise InputError(f"{table.quoting('user')(place)} again, with another persona. Keep one row for each user.")
    if not personas:
        raise InputError(f"No row of {table.name} gives a persona to a user of the data. Check its ids.")
    note = f"{len(personas):,} of {len(data.user_ids):,} users have a persona, from {len(table.cells):,} rows."
    return replace(data, personas=personas, notes=(*data.notes, *table.notes, note))


def with_launch(data: Dataset, table: Table, first_round: int) -> Dataset:
    """The table's items must be in the catalogue already."""
    places = table.places("item", data.item_ids).filter(table.ids("item").is_not_null())
    if places.is_empty() or places.has_nulls():
        raise InputError(f"{table.name} lists no item, or the catalogue left some out. Check it, or add --all-items.")
    items = np.unique(places.to_numpy()).astype(np.intp)
    chosen = np.append(data.items, data.background.items if data.background else [])
    for item in items[np.isin(items, chosen)].tolist():
        raise InputError(
            f"Item {one_line(data.item_ids[item], 40)!r} of {table.name} was chosen in the log, so it is not new. "
            "Give it an id of its own, or take its rows out of the log."
        )
    return replace(data, launch=items, launch_round=first_round)


def read_friends(source: object, settings: DataSettings, data: Dataset) -> tuple[Numbers, int]:
    """Pairs of user numbers, each both ways and in order, and how many rows named no two users of the data."""
    table = read_table(source, settings, ("user", "friend"), dataset=data)
    pairs = pl.DataFrame({role: table.places(role, data.user_ids) for role in ("user", "friend")})
    if not len(known := pairs.filter(pl.col("user") != pl.col("friend")).to_numpy().astype(np.intp)):
        raise InputError(f"No row of {table.name} names two users of the data. Use the same ids as in --data.")
    return np.unique(np.vstack([known, known[:, ::-1]]), axis=0), len(pairs) - len(known)


def audience_digests(data: Dataset) -> dict[str, str]:
    """Of the tables that the data's own fingerprint leaves out."""
    parts = {"personas": sorted(data.personas.items()), "items to launch": data.launch.tolist()}
    return {name: hashlib.sha256(to_json(part)).hexdigest() for name, part in parts.items() if part}
