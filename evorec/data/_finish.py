"""The last steps of loading: the user's own retriever, the fingerprint, and what to tell."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from evorec.data._dataset import Dataset, ItemLists
from evorec.data._review import notes_on, warnings_on
from evorec.data._side_tables import read_retrieved
from evorec.errors import InputError
from evorec.settings import DataSettings


def finish(dataset: Dataset, settings: DataSettings, objects: Mapping[str, object]) -> Dataset:
    """`objects` holds what was given from Python in place of a setting."""
    retriever, retrieved = (objects.get(name, getattr(settings, name)) for name in ("retriever", "retrieved"))
    if retrieved is not None and retriever is not None:
        raise InputError("Both --retrieved and a retriever would make the candidates. Leave one out.")
    if retrieved is not None:
        dataset = _with_lists(dataset, retrieved, settings)
    return replace(
        dataset,
        retriever=retriever,
        fingerprint=_fingerprint(dataset, settings),
        item_attributes=replace(dataset.item_attributes, decimal_mark=settings.decimal_mark),
        notes=(*dataset.notes, *notes_on(dataset)),
        warnings=(*dataset.warnings, *warnings_on(dataset)),
    )


def _with_lists(dataset: Dataset, source: object, settings: DataSettings) -> Dataset:
    given = read_retrieved(source, settings, dataset)
    lists, notes = given.items["retriever"], list(given.notes)
    lengths = np.count_nonzero(lists >= 0, axis=1)
    if lacking := np.count_nonzero(lengths == 0):
        notes.append(f"{lacking:,} of {len(lists):,} users have no retrieved list, and are not scored.")
    return replace(
        dataset,
        retrieved=ItemLists(np.append(0, np.cumsum(lengths)), lists[lists >= 0]),
        notes=(*dataset.notes, *notes),
        warnings=(*dataset.warnings, *given.warnings),
    )


def _fingerprint(data: Dataset, settings: DataSettings) -> str:
    """A digest of the content alone: no name, path or file time. Runs store it, so what is new is appended."""
    texts = (data.user_ids, data.item_ids, data.titles, data.categories, data.reviews)
    candidates = [(user, each.items, each.target, *each.other_targets) for user, each in data.given_candidates.items()]
    digest = hashlib.sha256(to_json([*texts, candidates, data.has_timestamps]))
    for array in (data.offsets, data.items, data.given_popularity, data.given_head, data.given_test_users):
        digest.update(b"-" if array is None else array.tobytes())
    arrays: list[NDArray[np.generic] | None] = [data.held_counts]
    for lists in filter(None, (data.background, data.retrieved)):
        arrays += [lists.offsets, lists.items, lists.times]
    if settings.default_hold_out == "window":
        weights = np.array([weight for each in data.given_candidates.values() for weight in each.weights])
        arrays += [weights, data.times, data.spent, data.quantities, data.is_listed, data.first_seen]
        digest.update(to_json([data.is_window, data.date, data.has_repeats]))
    for each in arrays:
        digest.update(b"" if each is None else each.tobytes())
    return digest.hexdigest() + (f" {settings.retriever}" if settings.retriever else "")
