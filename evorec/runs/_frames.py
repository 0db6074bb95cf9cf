"""A run's scores and events as data frames."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from evorec.errors import InputError
from evorec.runs._run import ScoreRow, read_run

_KEYS = {
    "recommender": pl.String,
    "kind": pl.String,
    "prompt_id": pl.Int64,
    "group": pl.String,
    "user": pl.String,
    "model": pl.String,
}
_EVENT = {
    **dict.fromkeys(("visit", "page", "position"), pl.Int64),
    "item": pl.String,
    "clicked": pl.Boolean,
    "rating": pl.Int64,
}


def read_scores(folder: str | Path, /) -> pl.DataFrame:
    """A row for each recommender and user that a run has scored, and a column for each measure.

    `recommender` is a prompt's text or a baseline's name, as `kind` says. `group` is search, selection or test.
    `model` is null but for a further model in a comparison.
    """
    rows = [keys | {_column(name): value for name, value in row.objectives.items()} for keys, row in _rows(folder)]
    measures = dict.fromkeys((name for row in rows for name in row if name not in _KEYS), pl.Float64)
    return pl.DataFrame(rows, schema={**_KEYS, **measures})


def read_events(folder: str | Path, /) -> pl.DataFrame:
    """A row for each item shown, with its id. Visits, pages and positions count from 0.

    The scored top K has no `visit` or `page`. `clicked` is null where no agent was asked.
    """
    events = [(*keys.values(), *event) for keys, row in _rows(folder) for event in shown_items(row)]
    return pl.DataFrame(events, schema={**_KEYS, **_EVENT}, orient="row")


def _column(measure: str) -> str:
    """A user's objective may share its name with a key."""
    return f"{measure}_score" if measure in _KEYS else measure


def _rows(folder: str | Path) -> Iterator[tuple[dict[str, Any], ScoreRow]]:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"{type(folder).__name__} is no path. Give the run's folder, which is a result's `out`.")
    with read_run(Path(folder)) as run:
        if run.fact("command") == "environment":
            raise InputError(f"{folder} records a loop of your own, and holds only its model calls. Keep its Steps.")
        ids = {prompt.text: prompt.id for prompt in run.prompts()}
        for row in run.scores():
            kind, _, model = row.kind.partition("@")
            prompt_id = ids.get(row.recommender) if row.kind == "prompt" else None
            yield (
                dict(
                    zip(_KEYS, (row.recommender, kind, prompt_id, row.user_group, row.user, model or None), strict=True)
                ),
                row,
            )


class Event(NamedTuple):
    visit: int | None
    page: int | None
    position: int | None
    item: str
    clicked: bool | None
    rating: int | None


def shown_items(row: ScoreRow) -> Iterator[Event]:
    """The first release stored only which items its sessions showed; they are given as those of visit 0."""
    for item in row.detail.get("exposed", ()):
        yield Event(0, None, None, item, None, None)
    for visit, page, items, stars in row.detail.get("shown", ()):
        for position, item in enumerate(items):
            rating = None if stars is None else stars[position]
            yield Event(visit, page, position, item, None if rating is None else rating > 0, rating or None)
