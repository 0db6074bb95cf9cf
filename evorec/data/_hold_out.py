"""Deciding which rows are held out: one item, the last order, a logged request, or what follows a date."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._cutoffs import Cutoffs, at_date, at_held_rows, at_requests, date_in_seconds, in_last_order
from evorec.data._interactions import Interactions, drop_repeats
from evorec.data._order import sort_by_time
from evorec.data._prepare import drop_single_interactions, keep_k_core, keep_sample, split_by_day
from evorec.errors import InputError
from evorec.settings import DataSettings

_ONE_ORDER = "only order of its user"


@dataclass
class HeldOut:
    """`background` holds the training rows of users who cannot be scored, and `lists` the held-out requests' rows."""

    cutoffs: Cutoffs | None = None
    background: pl.DataFrame | None = None
    lists: Interactions | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def hold_out(found: Interactions, shown: pl.DataFrame | None, settings: DataSettings, *, by_item: bool) -> HeldOut:
    """Leaves in `found` each user's history and then their "held" rows, with at least one of each."""
    is_cut = shown is not None or settings.split_date is not None
    held = _cut(found, shown, settings) if is_cut else _hold_out_last(found, settings, by_item)
    if settings.sample:
        keep_sample(found, settings.sample, settings.sample_users, settings.seed)
    if held.lists:
        held.lists.keep(np.isin(held.lists.numbers("user"), found.numbers("user")), "not scored")
    return held


def _hold_out_last(found: Interactions, settings: DataSettings, by_item: bool) -> HeldOut:
    drop_repeats(found)
    if settings.k_core:
        keep_k_core(found, settings.k_core)
    if settings.sessions_by_day:
        split_by_day(found)
    drop_single_interactions(found)
    _refuse_if_empty(found, "two interactions, one to learn from and one to hold out")
    sort_by_time(found)
    users = found.numbers("user")
    is_last = np.append(users[1:] != users[:-1], True)
    found.rows = found.rows.with_columns(held=is_last)
    if by_item or found.order_columns == ["part"]:
        return HeldOut()

    held, marked = HeldOut(), in_last_order(found)
    is_first = np.append(True, is_last[:-1])
    everyone, alone = np.count_nonzero(is_first), np.count_nonzero(marked[is_first])
    if alone == everyone and settings.hold_out is None:
        held.warnings.append(
            "No user has two orders or times, so one item of each order is held out, and accuracy measures "
            "completing a basket. To measure the next order, pass data that covers more time."
        )
        return held
    found.rows = found.rows.with_columns(held=marked)
    if alone:
        found.keep(_has(found, ~marked), _ONE_ORDER)
        _refuse_if_empty(found, "two orders, one to learn from and one to hold out (--hold-out item needs only one)")
        (held.warnings if 2 * alone > everyone else held.notes).append(
            f"{alone:,} of {everyone:,} users chose everything in one order or at one time, so have no history and "
            "are left out. --hold-out item keeps them, and measures completing a basket."
        )
    if several := np.count_nonzero(marked[:-1] & is_last[1:] & ~is_last[:-1]) - alone:
        held.notes.append(
            f"The last order of {several:,} users holds several new items. All are held out, and one is the target."
        )
    held.cutoffs = at_held_rows(found)
    return held


def _cut(found: Interactions, shown: pl.DataFrame | None, settings: DataSettings) -> HeldOut:
    date = None if settings.split_date is None else date_in_seconds(settings.split_date, found)
    if shown is None:
        assert date is not None
        drop_repeats(found)
        cutoffs, lists = at_date(found, date), None
    else:
        cutoffs, lists = at_requests(found, shown, date), Interactions(found.user_ids, found.item_ids, shown)
        lists.keep(cutoffs.compare(lists) == 0, "of another request")
    sides = cutoffs.compare(found)
    found.rows = found.rows.with_columns(held=sides == 0)
    found.keep(sides <= 0, f"later than the held-out {'request' if lists else 'order'}")
    if lists:
        drop_repeats(found)
    if settings.k_core:
        keep_k_core(found, settings.k_core)
    found.keep(_has(found, ~found.rows["held"].to_numpy()), "held out, with nothing before it")
    wanted = "a choice before a request with a click" if lists else "choices both before and after --split-date"
    _refuse_if_empty(found, wanted, found.rows["held"].any())
    sort_by_time(found)

    is_scored = _has(found, found.rows["held"].to_numpy())
    held = HeldOut(cutoffs, None if settings.sample else found.rows.filter(~is_scored), lists)
    if settings.sample:
        found.keep(is_scored, f"outside the {settings.sample} sample")
    elif not is_scored.all():
        others = found.rows["user"].filter(~is_scored).n_unique()
        held.notes.append(
            f"{others:,} users have no {'list' if lists else 'new item'} to hold out. They are not scored, and still "
            "count towards popularity and the baselines."
        )
        found.rows = found.rows.filter(is_scored)
    if date is not None:
        held.notes.append(f"Nothing from {settings.split_date} on is learned from.")
    return held


def _has(found: Interactions, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each row, whether its user has a marked one."""
    users = found.numbers("user")
    return (np.bincount(users[marked], minlength=len(found.user_ids)) > 0)[users]


def _refuse_if_empty(found: Interactions, wanted: str, is_usable: bool = True) -> None:
    if found.rows.is_empty() or not is_usable:
        causes = ", ".join(f"{count:,} {reason}" for reason, count in found.dropped.items()) or "none"
        raise InputError(
            f"No user is left with {wanted} (rows dropped: {causes}). Loosen the filters, or pass more data."
        )
