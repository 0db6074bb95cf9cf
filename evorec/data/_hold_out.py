"""Deciding which rows are held out: a window, the last order, one item, or a logged request."""

from datetime import UTC, datetime
from typing import Literal

import numpy as np
import polars as pl

from evorec.data._cutoffs import Cutoffs, Histories
from evorec.data._interactions import Interactions, drop_dislikes, drop_repeats
from evorec.data._log import Log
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
_TWO_ROWS = "two interactions, one to learn from and one to hold out"


def hold_out(
    found: Interactions, lists: Interactions | None, settings: DataSettings, rule: Rule, log: Log, *, repeats: bool
) -> tuple[Cutoffs, pl.DataFrame | None]:
    """The cutoffs, and the training rows of any users who cannot be scored. Notes go to the log.

    Leaves in `found` each scored user's history and then their "held" rows, of which there is at least one, and in
    the logged `lists` only those users' held-out requests.
    """
    date = None if settings.split_date is None else _in_seconds(settings.split_date, found)
    cutoffs = _hold_requests(found, lists, date) if lists else None
    is_window = rule == "window" and not lists
    drop_repeats(found, only_at_once=repeats)
    if not is_window or settings.k_core or settings.sample:
        drop_dislikes(found)
    if settings.k_core:
        keep_k_core(found, settings.k_core)
    if settings.sessions_by_day:
        split_by_day(found)
    _refuse_if(found.rows.is_empty(), found, _TWO_ROWS)
    sort_by_time(found)
    if cutoffs is None and date is not None:
        cutoffs = (histories := Histories(found)).hold_from(histories.span(found.is_from(date))[0], date)
        if not is_window:
            found.keep(cutoffs.compare(found) <= 0, "later than the held-out order")
    elif cutoffs is None:
        cutoffs = _hold_window(found, log) if is_window else _hold_last(found, settings, rule, log)
    drop_dislikes(found)
    if cutoffs.date is not None:
        day = _as_text(cutoffs.date)
        every = f"Every like from {day} on is held out, and nothing from then is learned from."
        log.notes.append(every if is_window else f"Nothing from {day} on is learned from.")
    background = _keep_scored(found, settings, log, is_dated=cutoffs.date is not None, has_lists=bool(lists))
    if settings.sample:
        keep_sample(found, settings.sample, settings.sample_users, settings.seed)
    if lists:
        lists.keep(np.isin(lists.numbers("user"), found.numbers("user")), "not scored")
    return cutoffs, background


def _hold_window(found: Interactions, log: Log) -> Cutoffs:
    """Dislikes take up their share of a window, or what is left to learn from would seem harder to please."""
    histories, columns = Histories(found), found.order_columns
    liked = ~found.numbers("disliked") if "disliked" in found.rows.columns else np.ones(len(found.rows), bool)
    first, last = histories.span(liked)
    several, returning = int((first < last).sum()), int((histories.moment_end(first) <= last).sum())
    is_one_table = found.rows["part"].min() == found.rows["part"].max()
    if is_one_table and "time" in columns:
        # The day on which the latest fifth of the rows begins, if enough users like something on both sides of it.
        times = found.numbers("time")
        date = float(np.quantile(times, 1 - WINDOW_SHARE, method="higher"))
        date -= date % DAY if np.ptp(times) > 30 * DAY else 0
        cuts = histories.span(times >= date)[0]
        enough = max(_FEW_RETURN, np.count_nonzero(cuts <= last) / 3, min(_ENOUGH_RETURN, _ENOUGH_SHARE * returning))
        if np.count_nonzero((first < cuts) & (cuts <= last)) >= enough:
            return histories.hold_from(cuts, date)

    are_baskets = returning < (min(_FEW_RETURN, several / 10) if "order" in columns else several / 10)
    if are_baskets:
        log.warnings.append(_basket_warning(returning, several))
    if are_baskets or columns == ["part"]:
        found.rows = with_ties_broken(found).rows
        histories = Histories(found)
    cuts = histories.ends - np.ceil(WINDOW_SHARE * histories.lengths).astype(np.intp)
    if not is_one_table:  # a ready split's last table is the window
        parts = found.numbers("part")
        in_last = histories.span(parts == np.repeat(parts[histories.ends - 1], histories.lengths))[0]
        cuts = np.where(in_last > histories.starts, in_last, cuts)
    cuts = np.maximum(histories.moment_start(np.minimum(cuts, last).clip(0)), histories.moment_end(first))
    part = "the last table" if not is_one_table else "a random fifth" if columns == ["part"] else "the latest fifth"
    as_of = ", and items and popularity are as of each user's cut" if "time" in columns else ""
    log.notes.append(f"Every like in {part} of each history is held out{as_of}.")
    return histories.hold_from(np.where(cuts <= last, cuts, histories.ends))


def _hold_last(found: Interactions, settings: DataSettings, rule: Rule, log: Log) -> Cutoffs:
    users, by_item = found.numbers("user"), rule == "item" or found.order_columns == ["part"]
    found.keep((np.bincount(users) > 1)[users], "only interaction of its user")
    _refuse_if(found.rows.is_empty(), found, _TWO_ROWS)
    histories = Histories(found)
    cuts = histories.ends - 1 if by_item else histories.moment_start(histories.ends - 1)
    everyone, alone = len(cuts), int((cuts == histories.starts).sum())
    if are_baskets := alone == everyone and settings.hold_out is None:
        log.warnings.append(_basket_warning(0, everyone))
    if by_item or are_baskets:
        found.rows = with_ties_broken(found).rows
        return histories.hold_from(histories.ends - 1)
    cutoffs = histories.hold_from(cuts)
    if alone:
        found.keep(np.repeat(cuts > histories.starts, histories.lengths), "only order of its user")
        wanted = "two orders, one to learn from and one to hold out (--hold-out item needs only one)"
        _refuse_if(alone == everyone, found, wanted)
        (log.warnings if 2 * alone > everyone else log.notes).append(
            f"{alone:,} of {everyone:,} users chose everything in one order or at one time, so have no history and "
            "are left out. --hold-out item keeps them, and measures completing a basket."
        )
    return cutoffs


def _hold_requests(found: Interactions, lists: Interactions, date: float | None) -> Cutoffs:
    """Each user's last request, or their first from `date` on, whose list has both a click and an item without one."""
    keys, clicks = ["user", *found.order_columns], pl.col("item").filter("clicked").n_unique()
    requests = lists.rows.group_by(keys).agg(is_mixed=(clicks > 0) & (clicks < pl.col("item").n_unique()))
    if (requests := requests.filter("is_mixed").select(keys)).is_empty():
        raise InputError(
            "No request lists both a clicked and an unclicked item, so none can be ranked. Name the column that "
            "the rows of one list share with --columns request=NAME, or ignore requests with --columns request=."
        )
    requests = requests if date is None else requests.filter(pl.col("time") >= date)
    cutoffs = Cutoffs(requests.sort(keys).unique("user", keep="last" if date is None else "first"), date)
    lists.keep(cutoffs.compare(lists) == 0, "of another request")
    sides = cutoffs.compare(found)
    found.rows = found.rows.with_columns(held=sides == 0)
    found.keep(sides <= 0, "later than the held-out request")
    return cutoffs


def _keep_scored(
    found: Interactions, settings: DataSettings, log: Log, *, is_dated: bool, has_lists: bool
) -> pl.DataFrame | None:
    """Keeps the users with a held-out like. Returns everyone else's rows, which are still learned from."""
    counts = np.bincount(2 * found.numbers("user") + found.numbers("held"), minlength=2 * len(found.user_ids))
    has_history, is_scored = counts[::2] > 0, counts[1::2] > 0
    if not settings.new_users:
        found.keep(has_history[found.numbers("user")], "held out, with nothing before it")
        is_scored &= has_history
    elif new := np.count_nonzero(is_scored & ~has_history):
        log.notes.append(f"{new:,} users are new: they have no history, and are scored as a segment of their own.")
    wanted = "choices both before and after --split-date" if is_dated else "two interactions at different times"
    wanted = "a choice before a request with a click" if has_lists else wanted
    _refuse_if(not (is_scored.any() and has_history.any()), found, wanted)
    if not (others := np.count_nonzero(has_history & ~is_scored)):
        return None
    kept = pl.Series(is_scored).gather(found.rows["user"])
    if settings.sample:
        found.keep(kept, f"outside the {settings.sample} sample")
        return None
    lack = "no list to hold out" if has_lists else "no like from then on" if is_dated else "no later like"
    is_many = not (has_lists or is_dated) and others > is_scored.sum()
    (log.warnings if is_many else log.notes).append(
        f"{others:,} users have {lack}. They are not scored, and still count towards popularity and the baselines."
    )
    background, found.rows = found.rows.filter(~kept), found.rows.filter(kept)
    return background


def _basket_warning(returning: int, everyone: int) -> str:
    who = f"Only {returning:,} of {everyone:,} users have" if returning else "No user has"
    return (
        f"{who} two orders or times, so a part of each order is held out, and accuracy measures completing a basket. "
        "To measure the next order, pass data that covers more time."
    )


def _in_seconds(date: str, found: Interactions) -> float:
    """Refuses a date that has rows on only one side."""
    if "time" not in found.rows.columns:
        raise InputError("--split-date needs timestamps, and this data has none. Name them with --columns time=NAME.")
    moment, times = datetime.fromisoformat(date), found.rows["time"].drop_nulls().to_numpy()
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if len(times) and (times.max() < seconds or found.is_from(seconds).all()):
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
