"""A file of responses that nothing has learned from."""

import numpy as np
import polars as pl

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
