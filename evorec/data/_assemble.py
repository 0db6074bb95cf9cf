"""From tables to a data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._attributes import Attributes, Side, Values, build_attributes, values_in_rows
from evorec.data._catalogue import build_catalogue
from evorec.data._cells import UNCLICKED, read_cells
from evorec.data._columns import Columns
from evorec.data._cutoffs import Cutoffs
from evorec.data._dataset import Dataset, ItemLists, Reading
from evorec.data._events import keep_choices
from evorec.data._given_lists import fixed_candidates, fixed_negatives, logged_candidates, with_propensities
from evorec.data._hold_out import Rule, hold_out
from evorec.data._interactions import Interactions, has_repeats, mark_dislikes, number_ids
from evorec.data._log import Log
from evorec.data._records import Item
from evorec.data._responses import ResponseLog
from evorec.data._review import mismatch_warnings
from evorec.data._scale import Scale
from evorec.data._tables import Table
from evorec.data._values import clean_lines
from evorec.errors import InputError
from evorec.settings import DataSettings, flag

_DAY_SUFFIX = len("/2024-01-31")


def assemble(log: Log, test_log: Log | None, settings: DataSettings, columns: Columns) -> Dataset:
    """The data set, still without its fingerprint and the warnings that any data set can get."""
    logs = [log, test_log] if test_log else [log]
    is_papers = settings.sessions_by_day or any(each.negatives or each.is_prepared for each in logs)
    rule = _rule(settings, is_papers=is_papers)
    tables = [table for each in logs for table in (*each.interactions, *each.impressions)]
    repeats = _chosen(settings.repeats, default=not (log.is_ratings or is_papers))
    if rule == "item":
        # The papers know no orders. Without times, though, only its order tells a repeat from a second line.
        needs_orders = repeats and not (settings.row_order or any({"time", "sequence"} & {*t.roles} for t in tables))
        unused = ["request"] if needs_orders else ["request", "order"]
        tables = [table.with_cells(table.cells.drop(unused, strict=False)) for table in tables]
    item_tables, user_tables = [t for each in logs for t in each.items], [t for each in logs for t in each.users]
    notes, warnings = log.notes, log.warnings
    if test_log:
        notes += test_log.notes
        warnings += test_log.warnings
    notes += [note for table in (*tables, *item_tables, *user_tables) for note in table.notes]
    described_by, with_events = [*item_tables, *tables], sum(len(table.cells) for table in tables)
    tables, events, choice_events = keep_choices(tables, settings.events, log)
    found = number_ids(tables)
    if not (named := len(found.rows)):
        raise InputError(f"{tables[0].name} has no row that names both a user and an item. Check the export.")
    if other_events := with_events - sum(len(table.cells) for table in tables):
        found.dropped["another kind of event"] = other_events
    as_read = (named + found.dropped.total(), _count(found, "user"), _count(found, "item"))
    in_rows = values_in_rows(found, tables, columns)
    said, shown = read_cells(found, tables, settings, len(log.interactions) if log.impressions else 0)
    notes += mark_dislikes(found, settings.min_rating, infer=not _chosen(settings.keep_dislikes, default=is_papers))
    if "order" in found.rows.columns and not {"time", "step"} & {*found.rows.columns}:
        notes.append("There are no times, so orders and requests follow their ids. --row-order follows the rows.")
    has_timestamps, is_timed = found.order_columns != ["part"], rule == "window" and "time" in found.rows.columns
    firsts = found.rows.group_by("item").agg(pl.min("time")) if is_timed and item_tables else None
    lists = None if shown is None else Interactions(found.user_ids, found.item_ids, with_propensities(shown, notes))
    cutoffs, background = hold_out(found, lists, settings, rule, log, repeats=repeats)

    lengths = np.bincount(found.numbers("user"))
    user_ids = found.user_ids.gather(np.flatnonzero(lengths))
    offsets = np.concatenate([[0], np.cumsum(lengths[lengths > 0])])
    negatives = fixed_negatives(logs, user_ids, notes) if rule == "item" else []
    listed = pl.Series(dtype=pl.String)
    if _chosen(settings.all_items, default=not (is_papers or settings.k_core or settings.sample)):
        listed = pl.concat([each.listed_items() for each in logs])
    fixed = pl.Series([item for each in negatives for item in each], dtype=pl.String)
    item_ids, numbers = _renumber_items(found, [background, lists.rows if lists else None], pl.concat([listed, fixed]))
    if unchosen := listed.unique().filter(~listed.unique().is_in(found.item_ids.implode())).len():
        count = "1 item has" if unchosen == 1 else f"{unchosen:,} items have"
        notes.append(f"{count} no interactions. Such items stay in the catalogue, and can be retrieved.")
    items = numbers.take(found.numbers("item"))
    is_timed = is_timed and not (found.rows["time"].is_null() & found.rows["held"]).any()
    catalogue = build_catalogue(item_ids, described_by)
    given = fixed_candidates(negatives, user_ids, item_ids, items[offsets[1:] - 1], settings.seed)
    held_counts = np.add.reduceat(found.rows["held"].to_numpy(), offsets[:-1], dtype=np.int64)
    people = user_ids.str.head(-_DAY_SUFFIX) if settings.sessions_by_day else user_ids
    user_attributes = _attributes("user", people, user_tables, tables, in_rows["user"])
    if item_tables:
        warnings += mismatch_warnings("item", item_ids, np.bincount(items, minlength=len(item_ids)), item_tables)
    warnings += mismatch_warnings("user", people, np.diff(offsets), user_tables)
    test_users = _test_users(found, offsets, len(log.interactions) + len(log.impressions), notes) if test_log else None
    return Dataset(
        name=log.name,
        user_ids=user_ids.to_list(),
        item_ids=item_ids.to_list(),
        titles=catalogue.titles,
        categories=catalogue.categories,
        offsets=offsets,
        items=items,
        held_counts=held_counts if held_counts.max() > 1 else None,
        background=_background(background, numbers, is_timed=is_timed),
        is_window=rule == "window",
        times=_times(found.rows) if is_timed else None,
        date=cutoffs.date,
        spent=found.rows["spent"].fill_null(0).to_numpy() if "spent" in found.rows.columns else None,
        quantities=found.rows["quantity"].fill_null(1).to_numpy() if "quantity" in found.rows.columns else None,
        money_columns=frozenset(log.money_columns),
        has_repeats=repeats and has_repeats(found),
        is_listed=item_ids.is_in(listed.implode()).to_numpy() if len(listed) else None,
        first_seen=None if firsts is None or cutoffs.date is not None else _first_seen(firsts, numbers, len(item_ids)),
        reviews=_reviews(found),
        given_candidates=logged_candidates(lists, numbers) if lists else given,
        given_test_users=test_users,
        responses=_response_log(said, found, cutoffs, item_ids, described_by, settings) if said else None,
        item_attributes=_attributes("item", item_ids, item_tables, tables, in_rows["item"]),
        user_attributes=replace(user_attributes, ids=user_ids.to_list()) if user_attributes.names else user_attributes,
        has_categories=any(catalogue.categories),
        has_timestamps=has_timestamps,
        has_impressions=lists is not None,
        ids_are_titles=any(table.roles.get("title", "") == table.roles.get("item") for table in tables),
        notes=tuple(dict.fromkeys(notes)),
        warnings=tuple(dict.fromkeys(warnings)),
        reading=Reading(
            *as_read,
            interactions=named - found.dropped[UNCLICKED],
            dropped=dict(found.dropped),
            items_with_several_titles=catalogue.items_with_several_titles,
            users_tied_at_last=_tied_at_last(found, offsets),
            candidate_lists=0 if shown is None else shown.n_unique(["user", "part", "order"]),
            events=events,
            choice_events=tuple(choice_events),
        ),
    )


def _chosen(setting: bool | None, *, default: bool) -> bool:
    return default if setting is None else setting


def _rule(settings: DataSettings, *, is_papers: bool) -> Rule:
    """The papers' own preparations imply their rule."""
    if settings.hold_out == "item" or settings.sessions_by_day:
        for name in ("split_date", "impressions"):
            if getattr(settings, name):
                other = "--sessions-by-day" if settings.sessions_by_day else "--hold-out item"
                raise InputError(f"{flag(name)} holds out whole orders or requests. Leave out either it or {other}.")
    return settings.hold_out or ("item" if is_papers and not settings.split_date else settings.default_hold_out)


def _attributes(side: Side, ids: pl.Series, own: Sequence[Table], logs: Sequence[Table], in_rows: Values) -> Attributes:
    roles = {"user": "id"} if side == "user" else {"item": "id", "title": "title", "categories": "categories"}
    named = {table.roles[role]: roles[role] for table in (*logs, *own) for role in roles if role in table.roles}
    return replace(build_attributes(side, ids, own, in_rows), roles=named)


def _response_log(
    said: Interactions,
    choices: Interactions,
    cutoffs: Cutoffs,
    item_ids: pl.Series,
    tables: Sequence[Table],
    settings: DataSettings,
) -> ResponseLog | None:
    """None unless there are both likes and rejections. A day's session is no person who could be hard to please."""
    if settings.sessions_by_day:
        return None
    if settings.k_core or settings.sample:
        for side in ("user", "item"):
            said.keep(np.isin(said.numbers(side), choices.numbers(side)), "outside the sample")
    ratings = said.rows["rating"]
    scale = Scale.of(ratings, settings.min_rating)
    if scale is None or not 0 < (ratings >= scale.like).sum() < len(ratings):
        return None
    others = said.item_ids.filter(~said.item_ids.is_in(item_ids.implode()))
    titles, categories, _ = build_catalogue(others, tables if len(others) else [])
    described = {each[0]: Item(*each) for each in zip(others, titles, categories, strict=True)}
    return ResponseLog(said, scale, described, cutoffs)


def _count(found: Interactions, column: str) -> int:
    return int(np.count_nonzero(np.bincount(found.numbers(column))))


def _renumber_items(
    found: Interactions, others: Sequence[pl.DataFrame | None], extra_ids: pl.Series
) -> tuple[pl.Series, NDArray[np.int32]]:
    """The catalogue is the items that someone still chooses, and the extra ones. Each old number's new one, or -1."""
    used = np.zeros(len(found.item_ids), dtype=bool)
    for rows in (found.rows, *others):
        if rows is not None:
            used[rows["item"].to_numpy()] = True
    ids = pl.concat([found.item_ids.filter(used), extra_ids]).unique().sort()
    numbers = ids.search_sorted(found.item_ids).to_numpy().astype(np.int32)
    return ids, np.where(found.item_ids.is_in(ids.implode()), numbers, -1)


def _background(rows: pl.DataFrame | None, numbers: NDArray[np.int32], *, is_timed: bool) -> ItemLists | None:
    if rows is None:
        return None
    offsets = np.append(0, np.cumsum(rows["user"].unique_counts().to_numpy(), dtype=np.int64))
    return ItemLists(offsets, numbers[rows["item"].to_numpy()], _times(rows) if is_timed else None)


def _times(rows: pl.DataFrame) -> NDArray[np.float64]:
    return rows["time"].fill_null(-np.inf).to_numpy()


def _first_seen(firsts: pl.DataFrame, numbers: NDArray[np.int32], count: int) -> NDArray[np.float64]:
    seen = np.full(count + 1, -np.inf)  # the last takes the items that left the catalogue
    seen[numbers[firsts["item"].to_numpy()]] = _times(firsts)
    return seen[:-1]


def _tied_at_last(found: Interactions, offsets: NDArray[np.int64]) -> int:
    """Users whose last two rows share a time, and have no sequence to tell them apart."""
    if "time" not in found.rows.columns:
        return 0
    rows, ends = found.rows.select({"step", "time"} & {*found.rows.columns}), offsets[1:][np.diff(offsets) > 1]
    return int((rows[ends - 1] == rows[ends - 2]).select(pl.all_horizontal(pl.all()).sum()).item())


def _reviews(found: Interactions) -> list[str | None] | None:
    if "review" not in found.rows.columns or not found.rows["review"].count():
        return None
    return [text or None for text in clean_lines(found.rows["review"], entities=True)]


def _test_users(
    found: Interactions, offsets: NDArray[np.int64], first_test_part: int, notes: list[str]
) -> NDArray[np.bool_] | None:
    """The users of the test data, unless it continues the histories of most users."""
    in_test = found.rows["part"].to_numpy() >= first_test_part
    starts_in_test, ends_in_test = in_test[offsets[:-1]], in_test[offsets[1:] - 1]
    if not ends_in_test.any():
        raise InputError("The test data adds no user with a new interaction to hold out. Check --test-data.")
    if starts_in_test.all():
        raise InputError("Only the test data has users with two interactions. Pass more in --data.")
    continued = np.count_nonzero(ends_in_test & ~starts_in_test)
    if 2 * continued > np.count_nonzero(~starts_in_test):
        notes.append(
            "Most users are also in the test data, so it is read as a ready split: "
            "it supplies their last interactions, and test users are drawn as usual."
        )
        return None
    if continued:
        notes.append(f"{continued:,} users are in both the data and the test data; they are test users only.")
    return ends_in_test
