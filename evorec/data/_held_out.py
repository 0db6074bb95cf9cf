"""Responses that nothing has learned from: those of a file, or the latest of the data's own."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._files import open_source
from evorec.data._interactions import number_ids
from evorec.data._layouts import read_source
from evorec.data._lists import unlist
from evorec.data._reader import TableReader
from evorec.data._responses import Responses
from evorec.data._scale import Scale
from evorec.data._split import Split
from evorec.data._tables import Table
from evorec.errors import InputError
from evorec.settings import DataSettings


def read_responses(path: str, settings: DataSettings, split: Split) -> tuple[Responses, list[str]]:
    """The file's responses of known users to known items, numbered as the split's own are, and warnings."""
    reader = TableReader(settings)
    log = read_source(open_source(path), reader, {"items": (), "users": ()})
    unlist(log)
    tables = [
        table for table in (*log.interactions, *log.impressions) if {"rating", "clicked"} & {*table.cells.columns}
    ]
    if not tables:
        raise InputError(
            f"{path} holds neither ratings nor clicks. Name their column with --columns rating=NAME or clicked=NAME."
        )
    found = number_ids(tables)
    said = pl.concat(
        _read_said(table, settings).gather(found.rows.filter(part=n)["place"]) for n, table in enumerate(tables)
    )
    known = split.responses or _no_responses(split)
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
    fresh = responses.where(~np.isin(responses.pairs, np.concatenate([known.pairs, _chosen(split, known)])))
    if fresh.liked.all() or not fresh.liked.any():
        raise InputError(
            f"{path} must hold both likes and dislikes that are not in the data ({len(fresh):,} rows are new). "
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


def hold_out_latest(split: Split, share: float) -> tuple[Split, Responses]:
    """A split that knows nothing of the latest `share` of each user's responses, and those responses."""
    dataset, log = split.dataset, split.dataset.responses
    assert log is not None
    log = replace(log, cutoffs=None)
    everything = log.responses(split.catalogue, {})
    is_latest = everything.latest(share)
    held_out = everything.where(is_latest)
    users = np.repeat(np.arange(split.user_count), np.diff(dataset.offsets))
    kept = ~np.isin(_pairs(split, everything, users, dataset.items), held_out.pairs)
    lengths = np.bincount(users[kept], minlength=split.user_count)
    stays = lengths > 1
    kept &= stays[users]
    earlier = replace(
        dataset,
        user_ids=[user for user, stayed in zip(dataset.user_ids, stays, strict=True) if stayed],
        offsets=np.append(0, np.cumsum(lengths[stays])),
        items=dataset.items[kept],
        reviews=dataset.reviews and [dataset.reviews[row] for row in np.flatnonzero(kept).tolist()],
        held_counts=None,
        background=None,
        is_window=False,
        times=None,
        date=None,
        spent=None,
        quantities=None,
        retrieved=None,
        user_attributes=dataset.user_attributes.where(stays.tolist()),
        has_impressions=False,
        given_candidates={},
        given_test_users=None,
        responses=replace(log, found=replace(log.ordered, rows=log.ordered.rows.filter(~is_latest))),
    )
    return Split(earlier, split.seed), held_out


def _no_responses(split: Split) -> Responses:
    """For data that holds only choices."""
    none = np.zeros(0, np.intp)
    return Responses(split.dataset.user_ids, list(split.catalogue.values()), none, none, np.zeros(0), Scale(0, 1, 1))


def _chosen(split: Split, known: Responses) -> NDArray[np.intp]:
    offsets = split.dataset.offsets
    users = np.repeat(np.arange(split.user_count), np.diff(offsets))
    is_training = np.arange(len(users)) < (offsets[:-1] + split.training_lengths)[users]
    return _pairs(split, known, users[is_training], split.dataset.items[is_training])


def _pairs(split: Split, like: Responses, users: NDArray[np.intp], items: NDArray[np.int32]) -> NDArray[np.intp]:
    """The split's pairs as `like.pairs` numbers them; negative where it has no such item."""
    user_numbers = np.array([like.user_numbers[user] for user in split.dataset.user_ids])
    item_numbers = np.array([like.item_numbers.get(item, -1) for item in split.dataset.item_ids])[items]
    return np.where(item_numbers < 0, -1, user_numbers[users] * len(like.catalogue) + item_numbers)
