"""From tables to a data set."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._catalogue import build_catalogue
from evorec.data._dataset import Dataset, GivenCandidates, Reading
from evorec.data._interactions import Interactions, drop_repeats, number_ids, read_cells
from evorec.data._log import Log
from evorec.data._order import sort_by_time
from evorec.data._prepare import drop_single_interactions, keep_k_core, keep_sample, split_by_day
from evorec.data._records import Item
from evorec.data._responses import ResponseLog, Scale
from evorec.data._tables import Table
from evorec.data._values import clean_ids, clean_lines
from evorec.errors import InputError
from evorec.keyed import keyed_uniform
from evorec.settings import DataSettings

GIVEN_NEGATIVES = 9  # AgentCF ranks ten candidates


def assemble(log: Log, test_log: Log | None, settings: DataSettings) -> Dataset:
    """The data set, still without its fingerprint and the warnings that any data set can get."""
    logs = [log, test_log] if test_log else [log]
    tables = [table for each in logs for table in each.interactions]
    notes = [note for each in logs for note in each.notes]
    found = number_ids(tables)
    if found.rows.is_empty():
        raise InputError(f"{tables[0].name} has no row that names both a user and an item. Check the export.")
    as_read = (len(found.rows) + found.dropped.total(), _count(found, "user"), _count(found, "item"))
    interactions = len(found.rows)
    said = read_cells(found, tables, settings)
    _prepare(found, settings)

    lengths = np.bincount(found.numbers("user"))
    user_ids = found.user_ids.gather(np.flatnonzero(lengths))
    offsets = np.concatenate([[0], np.cumsum(lengths[lengths > 0])])
    negatives = _given_negatives(logs, user_ids, notes)
    item_ids, items = _renumber_items(found, [item for listed in negatives for item in listed])
    item_tables = [table for each in logs for table in each.items]
    catalogue = build_catalogue(item_ids, [*item_tables, *tables])

    tied = _tied_at_last(found, offsets)
    responses = _response_log(said, found, item_ids, [*item_tables, *tables], settings) if said else None
    return Dataset(
        name=log.name,
        user_ids=user_ids.to_list(),
        item_ids=item_ids.to_list(),
        titles=catalogue.titles,
        categories=catalogue.categories,
        offsets=offsets,
        items=items,
        fingerprint="",
        reviews=_reviews(found),
        given_candidates=_given_candidates(negatives, user_ids, item_ids, items[offsets[1:] - 1], settings.seed),
        given_test_users=_test_users(found, offsets, len(log.interactions), notes) if test_log else None,
        responses=responses,
        has_categories=any(catalogue.categories),
        has_timestamps=found.order_columns != ["part"],
        notes=tuple(dict.fromkeys(notes)),
        warnings=_mismatch_warnings(catalogue.listed.to_numpy()[items], item_tables),
        reading=Reading(*as_read, interactions, dict(found.dropped), catalogue.items_with_several_titles, tied),
    )


def _prepare(found: Interactions, settings: DataSettings) -> None:
    drop_repeats(found)
    if settings.k_core:
        keep_k_core(found, settings.k_core)
    if settings.sessions_by_day:
        split_by_day(found)
    drop_single_interactions(found)
    if found.rows.is_empty():
        causes = ", ".join(f"{count:,} {reason}" for reason, count in found.dropped.items())
        raise InputError(
            f"No user is left with two interactions, one to learn from and one to hold out (rows dropped: "
            f"{causes}). Loosen the filters, or pass more data."
        )
    sort_by_time(found)
    if settings.sample:
        keep_sample(found, settings.sample, settings.sample_users, settings.seed)


def _response_log(
    said: Interactions, choices: Interactions, item_ids: pl.Series, tables: Sequence[Table], settings: DataSettings
) -> ResponseLog | None:
    """None unless there are both likes and rejections. A day's session is no person who could be hard to please."""
    if settings.sessions_by_day:
        return None
    if settings.k_core or settings.sample:
        for side in ("user", "item"):
            said.keep(np.isin(said.numbers(side), choices.numbers(side)), "outside the sample")
    ratings = said.rows["rating"]
    if ratings.is_empty() or not (scale := Scale.of(ratings, settings.min_rating)).low < scale.like <= scale.high:
        return None
    others = said.item_ids.filter(~said.item_ids.is_in(item_ids.implode()))
    described = {}
    if len(others):
        catalogue = build_catalogue(others, tables)
        described = {each[0]: Item(*each) for each in zip(others, catalogue.titles, catalogue.categories, strict=True)}
    return ResponseLog(said, scale, described)


def _count(found: Interactions, column: str) -> int:
    return int(np.count_nonzero(np.bincount(found.numbers(column))))


def _renumber_items(found: Interactions, extra_ids: Sequence[str]) -> tuple[pl.Series, NDArray[np.int32]]:
    """The catalogue is the items that someone still chooses, and any fixed negatives."""
    chosen = found.item_ids.gather(np.flatnonzero(np.bincount(found.numbers("item"))))
    ids = pl.concat([chosen, pl.Series(extra_ids, dtype=pl.String)]).unique().sort()
    return ids, ids.search_sorted(found.item_ids).to_numpy().astype(np.int32)[found.numbers("item")]


def _mismatch_warnings(listed: NDArray[np.bool_], item_tables: Sequence[Table]) -> tuple[str, ...]:
    if not item_tables or listed.mean() >= 0.5:
        return ()
    return (
        f"{1 - listed.mean():.0%} of interactions match no item in {item_tables[0].name}. "
        "Check that both tables use the same ids.",
    )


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
