"""The one way in: settings, and perhaps data frames, to a data set."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from evorec.data._assemble import assemble
from evorec.data._audience import with_launch, with_personas, without_log
from evorec.data._columns import ITEMS, LOG, USERS, Kind
from evorec.data._dataset import Dataset, ItemLists
from evorec.data._files import File, Source, open_source
from evorec.data._layouts import read_described, read_source
from evorec.data._lists import unlist
from evorec.data._log import Log, connected
from evorec.data._published import KNOWN, demo_log, download, has_demo
from evorec.data._reader import TableReader
from evorec.data._review import notes_on, warnings_on
from evorec.data._rsbench import choose_files, read_rsbench, session_files
from evorec.data._side_tables import read_retrieved, read_source_or_frame
from evorec.data._spending import with_spending
from evorec.data._synthetic import synthetic_log
from evorec.errors import InputError
from evorec.settings import DataSettings, flag
from evorec.text import one_line

_NOT_FOR_SESSIONS = (
    *("items", "users", "impressions", "columns", "item_columns", "events", "split_date", "retrieved", "launch"),
    *("min_rating", "k_core", "sessions_by_day", "sample"),
)
_BESIDE = {"impressions": LOG, "items": ITEMS, "users": USERS}


def load_dataset(settings: DataSettings, frames: Mapping[str, object] = MappingProxyType({})) -> Dataset:
    """A pandas or polars frame under the name of a setting that takes a table is used instead of that setting."""
    reader = TableReader(settings)
    personas, launch = (frames.get(name, getattr(settings, name)) for name in ("personas", "launch"))
    data, test_data = (_locate(name, settings, frames, reader) for name in ("data", "test_data"))
    new = [] if launch is None else [read_source_or_frame(launch, reader, ITEMS)]
    if not (data or test_data) and personas is not None and (items := frames.get("items", settings.items)) is not None:
        dataset = without_log([read_source_or_frame(items, reader, ITEMS), *new], personas, settings)
    elif not data and personas is not None:
        raise InputError("Personas need something to choose from. Pass a table with --items, or a log with --data.")
    elif any(isinstance(each, Source) and session_files(each) for each in (data, test_data)):
        dataset = _load_sessions(data or _default_log(settings, frames), test_data, settings, reader.encoding)
    else:
        log, test_log = _read_logs(data or _default_log(settings, frames), test_data, frames, reader)
        dataset = assemble(replace(log, items=[*log.items, *new]), test_log, settings, reader.columns)
    dataset = dataset if personas is None else with_personas(dataset, personas, settings)
    return _finish(with_launch(dataset, new[0], settings.launch_round) if new else dataset, settings, frames)


def _locate(
    field: str, settings: DataSettings, frames: Mapping[str, object], reader: TableReader
) -> Log | Source | None:
    if field in frames:
        return Log("data frame", [reader.from_frame(f"The {field} frame", frames[field])])
    location: str | None = getattr(settings, field)
    if location is None:
        return None
    if location.partition(":")[0] == "synthetic":
        return synthetic_log(location, settings.seed)
    if location in KNOWN and not Path(location).exists():
        return replace(open_source(download(location)), name=location)
    return _open(field, location)


def _open(field: str, location: str) -> Source:
    if not location.strip():
        raise InputError(f"{flag(field)} is empty. Give it a file, folder or zip.")
    return open_source(location)


def _read_logs(
    data: Log | Source, test_data: Log | Source | None, frames: Mapping[str, object], reader: TableReader
) -> tuple[Log, Log | None]:
    """With the tables that have settings of their own, and what the interactions take from those."""
    given = {name: getattr(reader.settings, name) for name in _BESIDE if name not in frames}
    sources = {name: _open(name, location) for name, location in given.items() if location is not None}
    elsewhere = {name: source.chosen for name, source in sources.items()} | {name: list[File]() for name in frames}
    elsewhere["test_data"] = test_data.matched if isinstance(test_data, Source) else []
    logs = [
        each if isinstance(each, Log) else read_source(each, reader, elsewhere) for each in (data, test_data) if each
    ]
    log = logs[0]
    for name in filter(elsewhere.__contains__, _BESIDE):
        if name in frames:
            table = reader.from_frame(f"The {name} frame", frames[name], _BESIDE[name])
        else:
            table = read_described(sources[name], reader, _BESIDE[name])
        if name == "impressions" and not table.roles.keys() & {"request", "shown"}:
            raise InputError(
                f"{table.name} needs a request and a clicked column. Pass --columns request=NAME,clicked=NAME."
            )
        setattr(log, name, [table])
        log.notes.append(table.columns_note())
    if reader.columns.unused() and (retrieved := frames.get("retrieved", reader.settings.retrieved)) is not None:
        read_source_or_frame(retrieved, reader, Kind(("user", "item")))
    for role, name in reader.columns.unused().items():
        read = (*log.interactions, *log.impressions, *log.items, *log.users)
        names = dict.fromkeys(each for table in read for each in (*table.roles.values(), *table.others))
        raise InputError(
            f"No table has a column called {one_line(name, 60)!r} that can be the {role}. Check --columns against "
            f"the data's: {one_line(', '.join(names), 400)}. For a column of another file, name the data's own as "
            f"well: {role}=NAME,{role}={one_line(name, 60)}."
        )
    for each in logs:
        unlist(each)
        each.impressions = [connected(table, log, reader.columns) for table in each.impressions]
        tables = (connected(table, log, reader.columns) for table in each.interactions)
        each.interactions = [with_spending(table, each.warnings) for table in tables]
    return log, logs[1] if test_data else None


def _default_log(settings: DataSettings, frames: Mapping[str, object]) -> Log:
    for name in (*_BESIDE, "test_data"):
        if name in frames or getattr(settings, name) is not None:
            raise InputError(f"{flag(name)} needs the interactions that it belongs to. Pass them with --data.")
    if has_demo():
        return demo_log()
    note = "Using synthetic data. For real data, pass --data PATH or install the demo extra: pip install '.[demo]'"
    return replace(synthetic_log("synthetic", settings.seed), notes=[note])


def _load_sessions(
    data: Log | Source, test_data: Log | Source | None, settings: DataSettings, encoding: str
) -> Dataset:
    given = [session_files(each) if isinstance(each, Source) else [] for each in (data, test_data) if each]
    if not all(given):
        raise InputError("Only one of --data and --test-data holds RSBench sessions. Pass them to both.")
    for field in _NOT_FOR_SESSIONS:
        if getattr(settings, field) != DataSettings.model_fields[field].default:
            raise InputError(f"RSBench sessions are used as given. Drop {flag(field)}.")
    search, test = choose_files(given[0])
    if test_data:
        largest, held_out = choose_files(given[1])
        test = held_out or largest
    return read_rsbench(data.name, search, test, encoding)


def _finish(dataset: Dataset, settings: DataSettings, objects: Mapping[str, object]) -> Dataset:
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
