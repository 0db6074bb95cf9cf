"""From tables to a data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._attributes import Attributes, Side, Values, build_attributes, values_in_rows
from evorec.data._catalogue import build_catalogue
from evorec.data._columns import Columns
from evorec.data._cutoffs import Cutoffs
from evorec.data._dataset import Dataset, GivenCandidates, ItemLists, Reading
from evorec.data._events import keep_choices
from evorec.data._hold_out import HeldOut, hold_out
from evorec.data._interactions import UNCLICKED, Interactions, number_ids, read_cells
from evorec.data._log import Log
from evorec.data._order import sort_by_position
from evorec.data._records import Item
from evorec.data._responses import ResponseLog, Scale
from evorec.data._review import mismatch_warnings
from evorec.data._tables import Table
from evorec.data._values import clean_ids, clean_lines
from evorec.errors import InputError
from evorec.keyed import keyed_uniform
from evorec.settings import DataSettings, flag

GIVEN_NEGATIVES = 9  # AgentCF ranks ten candidates
_DAY_SUFFIX = len("/2024-01-31")


def assemble(log: Log, test_log: Log | None, settings: DataSettings, columns: Columns) -> Dataset:
    """The data set, still without its fingerprint and the warnings that any data set can get."""
    logs = [log, test_log] if test_log else [log]
    by_item = _is_by_item(logs, settings)
    tables = [table for each in logs for table in (*each.interactions, *each.impressions)]
    if by_item:
        tables = [table.with_cells(table.cells.drop("order", "request", strict=False)) for table in tables]
    item_tables, user_tables = [t for each in logs for t in each.items], [t for each in logs for t in each.users]
    notes = [note for each in logs for note in each.notes]
    notes += [note for table in (*tables, *item_tables, *user_tables) for note in table.notes]
    described_by = [*item_tables, *tables]
    tables, events = keep_choices(tables, settings.events)
    found = number_ids(tables)
    if found.rows.is_empty():
        raise InputError(f"{tables[0].name} has no row that names both a user and an item. Check the export.")
    if events.dropped:
        found.dropped["another kind of event"] = events.dropped
    as_read = (len(found.rows) + found.dropped.total(), _count(found, "user"), _count(found, "item"))
    named = len(found.rows)
    in_rows = values_in_rows(found, tables, columns)
    said, shown = read_cells(found, tables, settings, len(log.interactions) if log.impressions else 0)
    if "order" in found.rows.columns and not {"time", "step"} & {*found.rows.columns}:
        notes.append("There are no times, so orders and requests follow their ids. --row-order follows the rows.")
    held = hold_out(found, shown, settings, by_item=by_item)

    lengths = np.bincount(found.numbers("user"))
    user_ids = found.user_ids.gather(np.flatnonzero(lengths))
    offsets = np.concatenate([[0], np.cumsum(lengths[lengths > 0])])
    negatives = _given_negatives(logs, user_ids, notes) if by_item else []
    item_ids, numbers = _renumber_items(found, held, [item for listed in negatives for item in listed])
    items = numbers[found.numbers("item")]
    catalogue = build_catalogue(item_ids, described_by)
    targets = items[offsets[1:] - 1]
    given = _given_candidates(negatives, user_ids, item_ids, targets, settings.seed)
    held_counts = np.add.reduceat(found.rows["held"].to_numpy(), offsets[:-1], dtype=np.int64)
    people = user_ids.str.head(-_DAY_SUFFIX) if settings.sessions_by_day else user_ids
    user_attributes = _attributes("user", people, user_tables, tables, in_rows["user"])
    warnings = [
        *(warning for each in logs for warning in each.warnings),
        *events.warnings,
        *held.warnings,
        *mismatch_warnings("item", item_ids, np.bincount(items, minlength=len(item_ids)), item_tables),
        *mismatch_warnings("user", people, np.diff(offsets), user_tables),
    ]
    return Dataset(
        name=log.name,
        user_ids=user_ids.to_list(),
        item_ids=item_ids.to_list(),
        titles=catalogue.titles,
        categories=catalogue.categories,
        offsets=offsets,
        items=items,
        fingerprint="",
        held_counts=held_counts if held_counts.max() > 1 else None,
        background=_background(held, numbers),
        reviews=_reviews(found),
        given_candidates=_logged_candidates(held.lists, numbers, targets) if held.lists else given,
        given_test_users=(
            _test_users(found, offsets, len(log.interactions) + len(log.impressions), notes) if test_log else None
        ),
        responses=_response_log(said, found, held.cutoffs, item_ids, described_by, settings) if said else None,
        item_attributes=_attributes("item", item_ids, item_tables, tables, in_rows["item"]),
        user_attributes=replace(user_attributes, ids=user_ids.to_list()) if user_attributes.names else user_attributes,
        has_categories=any(catalogue.categories),
        has_timestamps=found.order_columns != ["part"],
        has_impressions=held.lists is not None,
        ids_are_titles=any(table.roles.get("title", "") == table.roles.get("item") for table in tables),
        notes=tuple(dict.fromkeys([*notes, *events.notes, *held.notes])),
        warnings=tuple(dict.fromkeys(warnings)),
        reading=Reading(
            *as_read,
            interactions=named - found.dropped[UNCLICKED],
            dropped=dict(found.dropped),
            items_with_several_titles=catalogue.items_with_several_titles,
            users_tied_at_last=_tied_at_last(found, offsets),
            candidate_lists=0 if shown is None else shown.n_unique(["user", "part", "order"]),
            events=dict(events.counts),
            choice_events=tuple(events.choices),
        ),
    )


def _is_by_item(logs: Sequence[Log], settings: DataSettings) -> bool:
    """The papers' own preparations imply their rule."""
    is_papers = settings.sessions_by_day or any(log.negatives for log in logs)
    if settings.hold_out == "item" or settings.sessions_by_day:
        for name in ("split_date", "impressions"):
            if getattr(settings, name):
                other = "--sessions-by-day" if settings.sessions_by_day else "--hold-out item"
                raise InputError(f"{flag(name)} holds out whole orders or requests. Leave out either it or {other}.")
    return settings.hold_out == "item" or (is_papers and not (settings.hold_out or settings.split_date))


def _attributes(side: Side, ids: pl.Series, own: Sequence[Table], logs: Sequence[Table], in_rows: Values) -> Attributes:
    roles = {"user": "id"} if side == "user" else {"item": "id", "title": "title", "categories": "categories"}
    named = {table.roles[role]: roles[role] for table in (*logs, *own) for role in roles if role in table.roles}
    return replace(build_attributes(side, ids, own, in_rows), roles=named)


def _response_log(
    said: Interactions,
    choices: Interactions,
    cutoffs: Cutoffs | None,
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
    like = None if settings.min_rating is None or ratings.is_in([0.0, 1.0]).all() else settings.min_rating
    if ratings.is_empty() or not (scale := Scale.of(ratings, like)).low < scale.like <= scale.high:
        return None
    others = said.item_ids.filter(~said.item_ids.is_in(item_ids.implode()))
    described = {}
    if len(others):
        catalogue = build_catalogue(others, tables)
        described = {each[0]: Item(*each) for each in zip(others, catalogue.titles, catalogue.categories, strict=True)}
    return ResponseLog(said, scale, described, cutoffs)


def _count(found: Interactions, column: str) -> int:
    return int(np.count_nonzero(np.bincount(found.numbers(column))))


def _renumber_items(
    found: Interactions, held: HeldOut, extra_ids: Sequence[str]
) -> tuple[pl.Series, NDArray[np.int32]]:
    """The catalogue is the items that someone still chooses, and any fixed candidates. Each old number's new one."""
    used = np.zeros(len(found.item_ids), dtype=bool)
    for rows in (found.rows, held.background, held.lists.rows if held.lists else None):
        if rows is not None:
            used[rows["item"].to_numpy()] = True
    ids = pl.concat([found.item_ids.filter(used), pl.Series(extra_ids, dtype=pl.String)]).unique().sort()
    return ids, ids.search_sorted(found.item_ids).to_numpy().astype(np.int32)


def _background(held: HeldOut, numbers: NDArray[np.int32]) -> ItemLists | None:
    if held.background is None or held.background.is_empty():
        return None
    lengths = held.background["user"].unique_counts().to_numpy()
    return ItemLists(np.append(0, np.cumsum(lengths, dtype=np.int64)), numbers[held.background["item"].to_numpy()])


def _logged_candidates(
    lists: Interactions, numbers: NDArray[np.int32], targets: NDArray[np.int32]
) -> dict[int, GivenCandidates]:
    """An item that one request lists twice is one candidate, at its first place."""
    lists.rows = lists.rows.group_by("user", "item").agg(pl.min("position"), pl.col("clicked").any())
    sort_by_position(lists)
    rows = lists.rows.with_columns(item=numbers[lists.numbers("item")])
    by_user = rows.group_by("user", maintain_order=True).agg("item", pl.col("clicked").arg_true()).drop("user")
    given = {}
    for user, ((items, clicks), item) in enumerate(zip(by_user.iter_rows(), targets.tolist(), strict=True)):
        target = items.index(item)
        given[user] = GivenCandidates(tuple(items), target, tuple(place for place in clicks if place != target))
    return given


def _tied_at_last(found: Interactions, offsets: NDArray[np.int64]) -> int:
    if "time" not in found.rows.columns:
        return 0
    times = found.rows["time"]
    return int((times.gather(offsets[1:] - 1) == times.gather(offsets[1:] - 2)).sum())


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


def _given_negatives(logs: Sequence[Log], user_ids: pl.Series, notes: list[str]) -> list[list[str]]:
    """Enough of each user's fixed negatives to leave nine beside the target; for all users or for none."""
    by_user = {user: listed for log in logs for user, listed in log.negatives.items()}
    if not by_user:
        return []
    negatives = [list(dict.fromkeys(by_user.get(user, [])))[: GIVEN_NEGATIVES + 1] for user in user_ids]
    if lacking := sum(len(listed) < GIVEN_NEGATIVES for listed in negatives):
        notes.append(f"The fixed negatives are not used: {lacking:,} users have fewer than {GIVEN_NEGATIVES}.")
        return []
    cleaned = iter(clean_ids(pl.Series([item for listed in negatives for item in listed])))
    return [list(filter(None, [next(cleaned) for _ in listed])) for listed in negatives]


def _given_candidates(
    negatives: Sequence[Sequence[str]], user_ids: pl.Series, item_ids: pl.Series, targets: NDArray[np.int32], seed: int
) -> dict[int, GivenCandidates]:
    numbers = {item: number for number, item in enumerate(item_ids)} if negatives else {}
    given = {}
    for user, listed in enumerate(negatives):
        target = int(targets[user])
        candidates = [numbers[item] for item in listed if numbers[item] != target][:GIVEN_NEGATIVES]
        position = int(keyed_uniform(seed, "given candidates", user_ids[user]) * (len(candidates) + 1))
        candidates.insert(position, target)
        given[user] = GivenCandidates(tuple(candidates), position)
    return given
