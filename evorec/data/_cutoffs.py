"""The moment from which each user's behaviour is held out."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._interactions import FIRST_ORDER, Interactions
from evorec.errors import InputError


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """`moments` has a row for each user who has one, with the columns that order rows. `date` holds for everyone."""

    moments: pl.DataFrame
    date: float | None = None

    def compare(self, found: Interactions) -> NDArray[np.int8]:
        """For each row, -1 if it may be learned from, 0 if it is at its user's moment, and 1 if it is later."""
        users, known = found.numbers("user"), self.moments["user"].to_numpy()
        places = np.full(len(found.user_ids), -1)
        places[known] = np.arange(len(known))
        sides = np.where(places[users] < 0, -1, 0).astype(np.int8)
        for column in found.order_columns:
            tied = np.flatnonzero(sides == 0)
            ours = found.rows[column].fill_null(0).to_numpy()[tied]
            theirs = self.moments[column].fill_null(0).to_numpy()[places[users[tied]]]
            sides[tied] = (ours > theirs).astype(np.int8) - (ours < theirs)
        if self.date is not None:
            sides[(sides < 0) & (found.rows["time"] >= self.date).fill_null(False).to_numpy()] = 1
        return sides


def in_last_order(found: Interactions) -> NDArray[np.bool_]:
    """Marks the rows, already sorted, that share their user's last order or time. A row with neither stands alone."""
    rows, columns = found.rows, found.order_columns
    is_known = [pl.col(name).is_not_null() for name in ("step", "time") if name in columns]
    is_known += [pl.col("order") % FIRST_ORDER > 0] if "order" in columns else []
    alike = [pl.col(name).eq_missing(pl.col(name).shift(-1)) for name in ("user", *columns)]
    joins_next = rows.select(pl.all_horizontal(*alike, pl.any_horizontal(False, *is_known))).to_series().to_numpy()
    users = found.numbers("user")
    marked = np.append(users[1:] != users[:-1], True)
    ends, breaks = np.flatnonzero(marked), np.append(-1, np.flatnonzero(~joins_next))
    lengths = ends - breaks[np.searchsorted(breaks, ends) - 1]
    marked[np.repeat(ends + 1 - np.cumsum(lengths), lengths) + np.arange(lengths.sum())] = True
    return marked


def at_held_rows(found: Interactions) -> Cutoffs:
    return Cutoffs(found.rows.filter("held").select("user", *found.order_columns).unique("user"))


def at_date(found: Interactions, date: float) -> Cutoffs:
    """Each user's first order from that time on."""
    later = found.rows.filter(pl.col("time") >= date).select("user", *found.order_columns)
    return Cutoffs(later.sort(found.order_columns).unique("user", keep="first"), date)


def at_requests(found: Interactions, shown: pl.DataFrame, date: float | None) -> Cutoffs:
    """Each user's last request, or their first from `date` on, whose list has both a click and an item without one."""
    keys = ["user", *found.order_columns]
    lists = shown.group_by(keys).agg(size=pl.col("item").n_unique(), clicks=pl.col("item").filter("clicked").n_unique())
    lists = lists.filter(pl.col("clicks") > 0, pl.col("clicks") < pl.col("size"))
    if lists.is_empty():
        raise InputError(
            "No request lists both a clicked and an unclicked item, so none can be ranked. Name the column that "
            "the rows of one list share with --columns request=NAME, or ignore requests with --columns request=."
        )
    lists = lists if date is None else lists.filter(pl.col("time") >= date)
    return Cutoffs(lists.select(keys).sort(keys).unique("user", keep="last" if date is None else "first"), date)


def date_in_seconds(date: str, found: Interactions) -> float:
    """Refuses a date that has rows on only one side."""
    if "time" not in found.rows.columns:
        raise InputError("--split-date needs timestamps, and this data has none. Name them with --columns time=NAME.")
    moment, times = datetime.fromisoformat(date), found.rows["time"]
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if len(times) and (not (times >= seconds).any() or (times >= seconds).fill_null(False).all()):
        first, last = pl.from_epoch(pl.Series([times.min(), times.max()]).cast(pl.Int64)).dt.date().cast(pl.String)
        raise InputError(f"The data runs from {first} to {last}. Choose a --split-date between them.")
    return seconds
