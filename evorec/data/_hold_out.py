"""Deciding which rows are held out: a window, the last order, one item, or a logged request."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from evorec.arrays import Marks, Numbers
from evorec.data._cutoffs import Cutoffs
from evorec.data._interactions import FIRST_ORDER, Interactions, drop_dislikes, drop_repeats
from evorec.data._order import sort_by_time, with_ties_broken
from evorec.data._prepare import keep_k_core, keep_sample, split_by_day
from evorec.data._split import WINDOW_SHARE
from evorec.data._times import DAY
from evorec.errors import InputError
from evorec.settings import DataSettings

Rule = Literal["window", "order", "item"]

# One date holds for all if this many users return after it, or this share of those who have two moments.
_ENOUGH_RETURN, _ENOUGH_SHARE = 500, 0.6
_FEW_RETURN = 30


@dataclass
class HeldOut:
    """`background` holds the training rows of users who cannot be scored, and `lists` the held-out requests' rows."""

    cutoffs: Cutoffs = field(init=False)
    background: pl.DataFrame | None = None
    lists: Interactions | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def hold_out(
    found: Interactions, shown: pl.DataFrame | None, settings: DataSettings, rule: Rule, *, repeats: bool
) -> HeldOut:
    """Leaves in `found` each scored user's history and then their "held" rows, of which there is at least one."""
    date = None if settings.split_date is None else _in_seconds(settings.split_date, found)
    held = HeldOut()
    if shown is not None:
        _hold_requests(found, shown, date, held)
    drop_repeats(found, only_at_once=repeats)
    if shown is not None or rule != "window" or settings.k_core or settings.sample:
        drop_dislikes(found)
    if settings.k_core:
        keep_k_core(found, settings.k_core)
    if settings.sessions_by_day:
        split_by_day(found)
    _refuse_if(found.rows.is_empty(), found, "two interactions, one to learn from and one to hold out")
    sort_by_time(found)
    if shown is None and rule == "window":
        _hold_window(found, date, held)
    elif shown is None and date is not None:
        _hold_next_order(found, date, held)
    elif shown is None:
        _hold_last(found, settings, held, by_item=rule == "item" or found.order_columns == ["part"])
    _keep_scored(found, settings, held)
    if settings.sample:
        keep_sample(found, settings.sample, settings.sample_users, settings.seed)
    if held.lists:
        held.lists.keep(np.isin(held.lists.numbers("user"), found.numbers("user")), "not scored")
    return held


class _Histories:
    """Places among sorted rows. A moment is a user's rows of one order or time; a row with neither stands alone."""

    def __init__(self, found: Interactions) -> None:
        self._found, users = found, found.numbers("user")
        self.starts = np.flatnonzero(np.append(True, users[1:] != users[:-1]))
        self.ends = np.append(self.starts[1:], len(users))

    @cached_property
    def _moments(self) -> Numbers:
        columns = self._found.order_columns
        is_known = [pl.col(name).is_not_null() for name in ("step", "time") if name in columns]
        is_known += [pl.col("order") % FIRST_ORDER > 0] if "order" in columns else []
        alike = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("user", *columns)]
        goes_on = self._found.rows.select(pl.all_horizontal(*alike, pl.any_horizontal(False, *is_known))).to_series()
        return np.flatnonzero(np.append(~goes_on.to_numpy(), True))

    def moment_start(self, places: Numbers) -> Numbers:
        return self._moments[np.searchsorted(self._moments, places, side="right") - 1]

    def moment_end(self, places: Numbers) -> Numbers:
        return self._moments.take(np.searchsorted(self._moments, places, side="right"), mode="clip")

    def first(self, marked: Marks) -> Numbers:
        """Each user's first marked row, or else their end."""
        places = np.append(np.flatnonzero(marked), len(marked))
        return np.asarray(np.minimum(places[np.searchsorted(places, self.starts)], self.ends))

    def last(self, marked: Marks) -> Numbers:
        """Each user's last marked row, or else the place before their start."""
        places = np.append(-1, np.flatnonzero(marked))
        return np.asarray(np.maximum(places[np.searchsorted(places, self.ends) - 1], self.starts - 1))

    def hold_from(self, cuts: Numbers, date: float | None = None) -> Cutoffs:
        lengths = np.column_stack([cuts - self.starts, self.ends - cuts]).ravel()
        self._found.rows = self._found.rows.with_columns(held=np.repeat(np.tile([False, True], len(cuts)), lengths))
        return Cutoffs.at(self._found, cuts[cuts < self.ends], date)


def _hold_window(found: Interactions, date: float | None, held: HeldOut) -> None:
    """Dislikes take up their share of a window, or what is left to learn from would seem harder to please."""
    histories, columns = _Histories(found), found.order_columns
    liked = ~found.numbers("disliked") if "disliked" in found.rows.columns else np.ones(len(found.rows), bool)
    first, last = histories.first(liked), histories.last(liked)
    several, returning = int((first < last).sum()), int((histories.moment_end(first) <= last).sum())
    is_one_table = found.rows["part"].min() == found.rows["part"].max()
    if date is None and is_one_table and "time" in columns:
        date = _usual_date(found, histories, first, last, returning)
    if date is not None:
        held.cutoffs = histories.hold_from(histories.first(_is_from(found, date)), date)
        held.notes.append(f"Every like from {_as_text(date)} on is held out, and nothing from then is learned from.")
        drop_dislikes(found)
        return

    are_baskets = returning < (min(_FEW_RETURN, several / 10) if "order" in columns else several / 10)
    if are_baskets:
        held.warnings.append(_basket_warning(returning, several))
    if are_baskets or columns == ["part"]:
        found.rows = with_ties_broken(found).rows
        histories = _Histories(found)
    cuts = histories.ends - np.ceil(WINDOW_SHARE * (histories.ends - histories.starts)).astype(np.intp)
    if not is_one_table:  # a ready split's last table is the window
        parts = found.numbers("part")
        in_last = histories.first(parts == np.repeat(parts[histories.ends - 1], histories.ends - histories.starts))
        cuts = np.where(in_last > histories.starts, in_last, cuts)
    cuts = np.maximum(histories.moment_start(np.minimum(cuts, last).clip(0)), histories.moment_end(first))
    held.cutoffs = histories.hold_from(np.where(cuts <= last, cuts, histories.ends))
    part = "the last table" if not is_one_table else "a random fifth" if columns == ["part"] else "the latest fifth"
    as_of = ", and items and popularity are as of each user's cut" if "time" in columns else ""
    held.notes.append(f"Every like in {part} of each history is held out{as_of}.")
    drop_dislikes(found)


def _usual_date(found: Interactions, histories: _Histories, first: Numbers, last: Numbers, able: int) -> float | None:
    """The day on which the latest fifth of the rows begins, if enough users like something on both sides of it."""
    times = found.numbers("time")
    date = float(np.quantile(times, 1 - WINDOW_SHARE, method="higher"))
    if np.ptp(times) > 30 * DAY:
        date -= date % DAY
    cuts = histories.first(times >= date)
    active, returning = np.count_nonzero(cuts <= last), np.count_nonzero((first < cuts) & (cuts <= last))
    is_enough = returning >= max(_FEW_RETURN, active / 3, min(_ENOUGH_RETURN, _ENOUGH_SHARE * able))
    return date if is_enough else None


def _hold_next_order(found: Interactions, date: float, held: HeldOut) -> None:
    histories = _Histories(found)
    held.cutoffs = histories.hold_from(histories.first(_is_from(found, date)), date)
    found.keep(held.cutoffs.compare(found) <= 0, "later than the held-out order")
    held.notes.append(f"Nothing from {_as_text(date)} on is learned from.")


def _hold_last(found: Interactions, settings: DataSettings, held: HeldOut, *, by_item: bool) -> None:
    users = found.numbers("user")
    found.keep((np.bincount(users) > 1)[users], "only interaction of its user")
    _refuse_if(found.rows.is_empty(), found, "two interactions, one to learn from and one to hold out")
    histories = _Histories(found)
    cuts = histories.ends - 1 if by_item else histories.moment_start(histories.ends - 1)
    everyone, alone = len(cuts), int((cuts == histories.starts).sum())
    if alone == everyone and settings.hold_out is None:
        held.warnings.append(_basket_warning(0, everyone))
        by_item, cuts, alone = True, histories.ends - 1, 0
    if by_item:
        found.rows = with_ties_broken(found).rows
    held.cutoffs = histories.hold_from(cuts)
    if alone:
        found.keep(_has(found, ~found.numbers("held")), "only order of its user")
        wanted = "two orders, one to learn from and one to hold out (--hold-out item needs only one)"
        _refuse_if(found.rows.is_empty(), found, wanted)
        (held.warnings if 2 * alone > everyone else held.notes).append(
            f"{alone:,} of {everyone:,} users chose everything in one order or at one time, so have no history and "
            "are left out. --hold-out item keeps them, and measures completing a basket."
        )


def _hold_requests(found: Interactions, shown: pl.DataFrame, date: float | None, held: HeldOut) -> None:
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
    held.cutoffs = Cutoffs(lists.select(keys).sort(keys).unique("user", keep="last" if date is None else "first"), date)
    held.lists = Interactions(found.user_ids, found.item_ids, shown)
    held.lists.keep(held.cutoffs.compare(held.lists) == 0, "of another request")
    sides = held.cutoffs.compare(found)
    found.rows = found.rows.with_columns(held=sides == 0)
    found.keep(sides <= 0, "later than the held-out request")
    if date is not None:
        held.notes.append(f"Nothing from {_as_text(date)} on is learned from.")


def _keep_scored(found: Interactions, settings: DataSettings, held: HeldOut) -> None:
    """Those with a held-out like. Everyone else's rows are still learned from."""
    is_dated = held.cutoffs.date is not None
    has_history = _has(found, ~found.numbers("held"))
    if not settings.new_users:
        found.keep(has_history, "held out, with nothing before it")
    elif new := found.rows["user"].filter(~has_history).n_unique():
        held.notes.append(f"{new:,} users are new: they have no history, and are scored as a segment of their own.")
    is_scored = _has(found, found.numbers("held"))
    wanted = "choices both before and after --split-date" if is_dated else "two interactions at different times"
    is_usable = is_scored.any() and not found.numbers("held").all()
    _refuse_if(not is_usable, found, "a choice before a request with a click" if held.lists else wanted)
    if settings.sample:
        found.keep(is_scored, f"outside the {settings.sample} sample")
    elif not is_scored.all():
        held.background, found.rows = found.rows.filter(~is_scored), found.rows.filter(is_scored)
        others = held.background["user"].n_unique()
        lack = "no list to hold out" if held.lists else "no like from then on" if is_dated else "no later like"
        is_many = not (held.lists or is_dated) and others > found.rows["user"].n_unique()
        (held.warnings if is_many else held.notes).append(
            f"{others:,} users have {lack}. They are not scored, and still count towards popularity and the baselines."
        )


def _basket_warning(returning: int, everyone: int) -> str:
    who = f"Only {returning:,} of {everyone:,} users have" if returning else "No user has"
    return (
        f"{who} two orders or times, so a part of each order is held out, and accuracy measures completing a basket. "
        "To measure the next order, pass data that covers more time."
    )


def _is_from(found: Interactions, date: float) -> Marks:
    return np.asarray((found.rows["time"] >= date).fill_null(False).to_numpy())


def _has(found: Interactions, marked: Marks) -> Marks:
    """For each row, whether its user has a marked one."""
    users = found.numbers("user")
    return (np.bincount(users[marked], minlength=len(found.user_ids)) > 0).take(users)


def _in_seconds(date: str, found: Interactions) -> float:
    """Refuses a date that has rows on only one side."""
    if "time" not in found.rows.columns:
        raise InputError("--split-date needs timestamps, and this data has none. Name them with --columns time=NAME.")
    moment, times = datetime.fromisoformat(date), found.rows["time"].drop_nulls().to_numpy()
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if len(times) and (times.max() < seconds or _is_from(found, seconds).all()):
        first, last = (_as_text(end - end % DAY) for end in (times.min(), times.max()))
        raise InputError(f"The data runs from {first} to {last}. Choose a --split-date between them.")
    return seconds


def _as_text(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00")


def _refuse_if(is_unusable: bool, found: Interactions, wanted: str) -> None:
    if is_unusable:
        causes = ", ".join(f"{count:,} {reason}" for reason, count in found.dropped.items()) or "none"
        raise InputError(
            f"No user is left with {wanted} (rows dropped: {causes}). Loosen the filters, or pass more data."
        )
