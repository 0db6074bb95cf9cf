"""Tables that come with a command rather than with the data: a retriever's lists, finished lists, unseen responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._columns import Kind, plain_name
from evorec.data._dataset import Dataset
from evorec.data._files import open_source
from evorec.data._interactions import number_ids
from evorec.data._layouts import read_source
from evorec.data._lists import one_item_a_row, unlist
from evorec.data._reader import TableReader
from evorec.data._responses import Responses
from evorec.data._scale import Scale
from evorec.data._split import Split
from evorec.data._survey import read_one_table
from evorec.data._tables import Table
from evorec.data._values import respelled
from evorec.errors import InputError
from evorec.settings import DataSettings
from evorec.text import one_line

MAX_LIST = 1000  # items of one list; the rest are cut
_MANY = 0.1  # the share of unknown items that is worth a warning


@dataclass(frozen=True)
class GivenLists:
    """For each name, a row of item numbers for every user of the data set: best first, and padded with -1."""

    items: dict[str, NDArray[np.int32]]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def read_table(
    source: object,
    settings: DataSettings,
    needed: Sequence[str],
    optional: Sequence[str] = (),
    dataset: Dataset | None = None,
) -> Table:
    """A path or a data frame, whose columns are found by role. Ids may be called as they are in `dataset`'s files."""
    reader, kind = TableReader(settings), Kind(tuple(needed), tuple(optional))
    for side in (dataset.user_attributes, dataset.item_attributes) if dataset else ():
        for column in (name for name, role in side.roles.items() if role == "id"):
            reader.columns.id_names.setdefault(side.side, plain_name(column))
    table = read_source_or_frame(source, reader, kind)
    filled = pl.sum_horizontal(pl.col(list(table.roles)).is_not_null())
    return table.with_cells(table.cells.filter(filled >= min(2, len(needed))))  # without blank lines and footers


def read_source_or_frame(source: object, reader: TableReader, kind: Kind) -> Table:
    if isinstance(source, str | PathLike):
        return read_one_table(open_source(str(source)), reader, kind)
    return reader.from_frame("The data frame", source, kind)


def read_retrieved(source: object, settings: DataSettings, dataset: Dataset) -> GivenLists:
    """A retriever's candidates, under the name "retriever", from user, item, and rank or score."""
    return _read_lists(source, settings, dataset, ("position", "score"), "retriever")


def read_lists(source: object, settings: DataSettings, dataset: Dataset) -> GivenLists:
    """Finished lists, from recommender, user, position and item, in the order in which recommenders first appear."""
    return _read_lists(source, settings, dataset, ("recommender", "position", "score"), "lists")


def _read_lists(
    source: object, settings: DataSettings, dataset: Dataset, roles: Sequence[str], sole: str
) -> GivenLists:
    """`sole` names the lists of a table that names no recommender."""
    table = one_item_a_row(read_table(source, settings, ("user", "item"), roles, dataset))
    names = pl.repeat(sole, len(table.cells), eager=True)
    if "recommender" in table.roles:
        names = respelled(table.filled("recommender", table.ids("recommender")))
    numbers = {"user": table.places("user", dataset.user_ids), "item": table.places("item", dataset.item_ids)}
    rows = pl.DataFrame({"name": names.cast(pl.Categorical), **numbers, "rank": _ranks(table, settings)})
    notes, warnings = list(table.notes), list[str]()
    for side, unknown in (("user", rows["user"].is_null()), ("item", rows["item"].is_null())):
        if unknown.all():
            raise InputError(f"No row of {table.name} names a known {side}. Use the same ids as in --data.")
        if count := unknown.sum():
            example = one_line(str(table.cells[side].filter(unknown)[0] or ""), 40)
            expected = " That is expected of users with no like to hold out." * (side == "user")
            (warnings if side == "item" and count > _MANY * len(rows) else notes).append(
                f"Left out {count:,} of the {len(rows):,} rows of {table.name}, whose {side} is not among those "
                f"kept from the data, such as {example!r}.{expected}"
            )
    known = rows.drop_nulls().sort("user", "rank", maintain_order=True)
    rows = known.unique(["name", "user", "item"], keep="first", maintain_order=True)
    if repeats := len(known) - len(rows):
        notes.append(f"{repeats:,} rows of {table.name} repeat an item in one list, which keeps its best place.")
    if ties := len(rows) - rows.n_unique(["name", "user", "rank"]):
        (warnings if "position" in table.roles else notes).append(
            f"{ties:,} rows of {table.name} tie with another in one user's list, and keep the order of the rows."
        )
    rows = rows.with_columns(place=pl.int_range(pl.len()).over("name", "user"))
    if (rows["place"] >= MAX_LIST).any():
        notes.append(f"The lists of {table.name} are cut at {MAX_LIST:,} items.")
    items = {}
    for name in names.unique(maintain_order=True):
        own = rows.filter(pl.col("name") == name, pl.col("place") < MAX_LIST)
        if own.is_empty():
            raise InputError(f"No row of {one_line(name, 40)!r} in {table.name} names a user and an item of the data.")
        users, places, listed = (own[column].to_numpy() for column in ("user", "place", "item"))
        items[name] = np.full((len(dataset.user_ids), places.max() + 1), -1, np.int32)
        items[name][users, places] = listed
    return GivenLists(items, tuple(notes), tuple(warnings))


def _ranks(table: Table, settings: DataSettings) -> pl.Series:
    """Lowest first."""
    if "position" in table.cells.columns:
        return table.filled("position", table.numbers("position"))
    if "score" in table.roles:
        return -table.filled("score", table.numbers("score"))
    if settings.row_order:
        return table.cells["row"]
    raise InputError(
        f"{table.name} has no column that orders each list. Pass --columns rank=NAME (lowest first) or score=NAME "
        "(highest first), or --row-order if the rows are in order."
    )


def read_responses(path: str, settings: DataSettings, split: Split) -> tuple[Responses, list[str]]:
    """The file's responses of known users to known items, numbered as the split's own are, and warnings."""
    reader = TableReader(settings)
    log = read_source(open_source(path), reader, {"items": (), "users": ()})
    unlist(log)
    tables = [each for each in (*log.interactions, *log.impressions) if {"rating", "clicked"} & {*each.cells.columns}]
    if not tables:
        raise InputError(
            f"{path} holds neither ratings nor clicks. Name their column with --columns rating=NAME or clicked=NAME."
        )
    found = number_ids(tables)
    said = pl.concat(
        _read_said(table, settings).gather(found.rows.filter(part=n)["place"]) for n, table in enumerate(tables)
    )
    none, catalogue = np.zeros(0, np.intp), list(split.catalogue.values())
    known = split.responses or Responses(split.dataset.user_ids, catalogue, none, none, np.zeros(0), Scale(0, 1, 1))
    users = np.array([known.user_numbers.get(user, -1) for user in found.user_ids], np.intp)[found.numbers("user")]
    items = np.array([known.item_numbers.get(item, -1) for item in found.item_ids], np.intp)[found.numbers("item")]
    rows = pl.DataFrame({"user": users, "item": items, "rating": said}).drop_nulls()
    usable = (
        rows.filter(pl.min_horizontal("user", "item") >= 0)
        .sort("user", "item", "rating")
        .unique(["user", "item"], keep="last", maintain_order=True)
    )
    if usable.is_empty():
        raise InputError(f"No row of {path} names a user and an item of the data. Check that both use the same ids.")

    scale = Scale.of(said, settings.min_rating)
    if scale and scale.is_clicks:
        scale = scale._replace(like=1)
    elif split.responses and not split.responses.scale.is_clicks:
        scale = split.responses.scale
    if scale is None:
        raise InputError(f"The ratings of {path} fit no usual scale. Say where likes begin with --min-rating.")
    users, items, values = (column.to_numpy() for column in usable)
    responses = Responses(known.user_ids, known.catalogue, users, items, values, scale)
    is_chosen = split.numbers_of(responses).among(split.training_pairs(np.arange(split.user_count)))
    fresh = responses.where(~is_chosen & ~np.isin(responses.pairs, known.pairs))
    own = split.dataset.responses
    is_same_file = own is not None and np.isin(fresh.pairs, own.held_out(known).pairs).all()
    if is_same_file or fresh.liked.all() or not fresh.liked.any():
        raise InputError(
            f"{path} must hold both likes and dislikes that are not in the data. "
            "Give responses that the agents have not learned from, and check --min-rating."
        )
    left_out = {
        "name an unknown user or item, or repeat another": len(rows) - len(usable),
        "are in the data too": len(responses) - len(fresh),
    }
    return fresh, log.warnings + [
        f"{count:,} of the {len(rows):,} responses in {path} {why}, and are left out."
        for why, count in left_out.items()
        if count
    ]


def _read_said(table: Table, settings: DataSettings) -> pl.Series:
    roles = table.cells.columns
    by_clicks = "clicked" in roles and (settings.min_rating is None or "rating" not in roles)
    return table.clicks() if by_clicks else table.numbers("rating")
