"""What is stored beside a batch's scores. Lists are kept for everyone, and words only where someone reads them."""

import json
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.arrays import Marks, Numbers
from evorec.data import Item, name, padded
from evorec.evaluation._outcomes import Outcomes
from evorec.runs import DETAILS

_MISS_ITEMS = 3  # of the history, and of the list
_MISS_DETAIL = 0.4


def details(
    outcomes: Outcomes, words: Container[str], transcribed: Container[int], *, memory: bool
) -> dict[str, pl.Series]:
    order, top, faults = outcomes.rankings.order, outcomes.top, outcomes.rankings.faults
    users = outcomes.cases.queries.users.tolist()
    columns = {
        "ranking": _lists(pl.Series(order[order >= 0]), order >= 0),
        "top": _lists(_ids(outcomes, top[top >= 0]), top >= 0),
    }
    if outcomes.reactions:
        columns["stars"] = _lists(pl.Series(outcomes.reactions.stars[top >= 0]), top >= 0)
    if outcomes.visits:
        columns["shown"] = _shown(outcomes)

    def add(column: str, rows: Sequence[int], write: Callable[[int], Any]) -> None:
        if written := {row: write(row) for row in rows if not unanswered[row]}:
            columns[column] = pl.Series([written.get(row) for row in range(len(users))], dtype=DETAILS[column])

    unanswered = outcomes.unanswered
    quoted = [row for row, user in enumerate(users) if user in transcribed]
    add("faults", list(faults), lambda row: list(faults[row]))
    add("note", range(len(users)) if "note" in words else quoted, lambda row: _reason(outcomes, row))
    add("miss", range(len(users)) if "miss" in words else (), lambda row: _miss(outcomes, row))
    add("titles", quoted, lambda row: [item.title for item in _items(outcomes, top[row])])
    add("target", quoted, lambda row: "; ".join(item.title for item in _likes(outcomes, row)) or None)
    if visits := outcomes.visits:
        add("transcript", quoted, lambda row: json.dumps([each.transcript(row) for each in visits]))
        add("memory", range(len(users)) if memory else (), lambda row: visits[-1].session(row).memory)
    return columns


def as_rows(lists: pl.Series, width: int) -> Numbers:
    """A stored column of lists, padded."""
    lengths = lists.list.len().to_numpy().astype(np.intp)
    return padded(lists.explode().drop_nulls().to_numpy(), np.cumsum(lengths) - lengths, lengths, width)


def _lists(flat: pl.Series, kept: Marks) -> pl.Series:
    """A list for each row, from the kept entries of all the rows."""
    counts = kept.reshape(len(kept), -1).sum(axis=1)
    if counts.min() == counts.max() > 0:  # a search's batches are tiny, and a query would cost more than their scores
        return flat.reshape((len(kept), -1)).cast(pl.List(flat.dtype))
    bounds = pl.DataFrame({"start": counts.cumsum() - counts, "count": counts})
    return bounds.select(pl.lit(flat.implode()).first().list.slice("start", "count")).to_series()


def _ids(outcomes: Outcomes, items: Numbers) -> pl.Series:
    distinct, places = np.unique(items, return_inverse=True)
    ids = outcomes.split.dataset.item_ids
    return pl.Series([ids[item] for item in distinct.tolist()], dtype=pl.String).gather(places)


def _shown(outcomes: Outcomes) -> pl.Series:
    shown = np.stack([each.shown for each in outcomes.visits], axis=1)
    stars: NDArray[np.int8] = np.stack([each.stars for each in outcomes.visits], axis=1)
    _, visit, page, position = np.nonzero(kept := shown >= 0)
    events = {"visit": visit, "page": page, "position": position, "item": _ids(outcomes, shown[kept])}
    return _lists(pl.DataFrame(events | {"stars": stars[kept]}).to_struct(), kept)


def _reason(outcomes: Outcomes, row: int) -> str:
    if outcomes.reactions:
        return outcomes.reactions.response(row).reason
    seen = [each for each in outcomes.visits if each.depth[row]]
    return seen[-1].reason(row, int(seen[-1].depth[row]) - 1) if seen else ""


def _items(outcomes: Outcomes, numbers: Numbers) -> Sequence[Item]:
    return outcomes.split.items(numbers[numbers >= 0])


def _likes(outcomes: Outcomes, row: int) -> Sequence[Item]:
    return _items(outcomes, outcomes.cases.queries.candidates[row][outcomes.cases.gains[row] > 0][:_MISS_ITEMS])


def _miss(outcomes: Outcomes, row: int) -> str | None:
    def listed(items: Sequence[Item]) -> str:
        return "; ".join(name(item, "cards", _MISS_DETAIL) for item in items) or "nothing"

    gains, places = outcomes.cases.gains[row], outcomes.places[row]
    if not gains.any() or places[0] < 0 or gains[places[places >= 0]].any():
        return None
    history, top = outcomes.cases.queries.history[row, -_MISS_ITEMS:], outcomes.top[row, :_MISS_ITEMS]
    return (
        f"After {listed(_items(outcomes, history))}, the list began {listed(_items(outcomes, top))}, "
        f"but the user chose {listed(_likes(outcomes, row))}."
    )
