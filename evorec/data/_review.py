"""What a person should know about a data set before running on it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evorec.data._catalogue import MARKUP
from evorec.data._dataset import Dataset
from evorec.data._tables import Table
from evorec.data._values import clean_ids, distinct
from evorec.text import one_line

CANDIDATES = 20
FEW_USERS = 30
COMMON = 0.2  # the share of items from which a fault in titles is worth a warning
_ROUNDED_ID = re.compile(r"\d(\.\d+)?E\+\d\d")
_WORDS = re.compile(r"[^\W\d_]{2}[^\d_]*")
_NAME = re.compile(r"[^\W\d]{2} +[^\W\d]{2}")


def notes_on(dataset: Dataset) -> Iterator[str]:
    """The rules that changed the data, and what it cannot support."""
    if reading := dataset.reading:
        if reading.dropped:
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in reading.dropped.items())
            yield f"Dropped {sum(reading.dropped.values()):,} of {reading.rows:,} rows ({reasons})."
        if count := reading.items_with_several_titles:
            yield f"Items with several titles: {count:,}. Each keeps its most frequent one."
        if (count := reading.users_tied_at_last) and dataset.held_counts is None and not dataset.is_window:
            yield f"Users whose last interactions share a time: {count:,}. Order ids, or a hash, order them."
        if dataset.has_impressions:
            sizes = [len(each.items) for each in dataset.given_candidates.values()]
            yield (
                f"Candidates are logged lists of up to {max(sizes):,} items, shuffled. Using {len(sizes):,} of "
                f"{reading.candidate_lists:,} lists: one for each user."
            )
    for attributes in (dataset.item_attributes, dataset.user_attributes):
        if attributes.names:
            yield f"Attributes of {attributes.side}s: {one_line(', '.join(attributes.names), 200)}."
    if dataset.has_repeats:
        yield "Choosing an item again counts, in histories and as a hit. --no-repeats counts only the first time."
    if not dataset.has_timestamps:
        yield "There are no timestamps, so a hash of the ids orders each history and recency means nothing."
    if not dataset.has_categories:
        yield "There are no categories, so diversity cannot be measured. Name them with --columns or --items."


def warnings_on(dataset: Dataset) -> Iterator[str]:
    """Reasons why a run may be meaningless."""
    yield from _title_warnings(dataset)
    if (reading := dataset.reading) and (blank := reading.dropped.get("no item", 0)) >= COMMON * reading.rows:
        yield f"{blank:,} of {reading.rows:,} rows name no item. If titles can stand for ids, pass --columns item=NAME."
    users, items = len(dataset.user_ids), len(dataset.item_ids)
    crowded = np.count_nonzero(items - np.diff(dataset.offsets) < CANDIDATES - 1) * (not dataset.has_repeats)
    if crowded and not dataset.given_candidates:
        yield (
            f"Too few items ({items:,}) to draw {CANDIDATES} candidates for {crowded:,} of {users:,} users. "
            "Use fewer candidates, or pass data with more items."
        )
    if users < FEW_USERS and not dataset.is_rehearsal:
        yield f"Too few users ({users}) have two interactions or more to tell prompts apart."
    for kind, ids in (("user", dataset.user_ids), ("item", dataset.item_ids)):
        if rounded := next(filter(_ROUNDED_ID.fullmatch, ids), None):
            yield f"A spreadsheet has rounded and so merged {kind} ids, as in {rounded}. Export them as text."
        if twins := len(ids) - len(set(map(str.lower, ids))):
            yield f"{twins:,} {kind} ids differ from another only in case, and stay apart. Respell any that should not."


def mismatch_warnings(side: str, ids: pl.Series, uses: NDArray[np.int64], tables: Sequence[Table]) -> Iterator[str]:
    """Where a table of items or of users lacks the ids of the interactions, which each have so many `uses`."""
    if not tables:
        return
    listed = pl.concat(clean_ids(distinct(table.cells[side])[0]) for table in tables).drop_nulls()
    is_missing = ~ids.is_in(listed.implode()).to_numpy()
    share = f"{uses[is_missing].sum() / uses.sum():.0%} of interactions match no {side} in {tables[0].name}"
    missing, unused = (
        pl.DataFrame({"id": each, "bare": each.str.strip_chars_start("0")})
        for each in (ids.filter(is_missing), listed.filter(~listed.is_in(ids.implode())))
    )
    if len(twins := missing.join(unused, on="bare").sort("id", "id_right")):
        yield (
            f"{share}, and {twins['id'].n_unique():,} ids differ only in leading zeros that one file has lost, as "
            f"{one_line(twins[0, 'id'], 40)} and {one_line(twins[0, 'id_right'], 40)} do. Export the ids as text."
        )
    elif 2 * uses[is_missing].sum() > uses.sum():
        yield f"{share}. Check that both tables use the same ids."


def _are_names(ids: Sequence[str]) -> bool:
    """Whether nearly all are words, as "kale" is and "SKU7" and "XKQJ" are not."""
    ids = ids[:: 1 + len(ids) // 2000]
    return sum(not item.isupper() and bool(_WORDS.fullmatch(item)) for item in ids) > (1 - COMMON) * len(ids)


def _title_warnings(dataset: Dataset) -> Iterator[str]:
    count = len(dataset.titles)
    # An id such as "Blue mug" is as good as a title.
    are_names = dataset.ids_are_titles or _are_names(dataset.item_ids)
    pairs = zip(dataset.titles, dataset.item_ids, strict=True)
    titles = [title for title, item in pairs if title != item or are_names or _NAME.search(title)]
    if (missing := count - len(titles)) >= COMMON * count:
        yield (
            f"Titles are missing for {missing:,} of {count:,} items, so a model sees only their ids. "
            "Pass --items FILE, or name the column with --columns title=NAME."
        )
    uses = Counter(titles)
    if (repeats := len(titles) - len(uses)) >= COMMON * count:
        yield (
            f"Titles are identical for many items ({repeats:,} of {count:,} repeat another, most often "
            f"{one_line(uses.most_common(1)[0][0], 40)!r}), so a model cannot tell them apart."
        )
    marked = [title for title in titles if MARKUP.search(title)]
    if len(marked) >= COMMON / 4 * count:
        yield (
            f"Titles hold leftover markup for {len(marked):,} of {count:,} items, such as "
            f"{one_line(marked[0], 40)!r}. Clean the title column."
        )
