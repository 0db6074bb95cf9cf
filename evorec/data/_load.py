"""The one way in: settings, and perhaps data frames, to a data set."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from pydantic_core import to_json

from evorec.data._assemble import assemble
from evorec.data._columns import Columns
from evorec.data._dataset import Dataset
from evorec.data._files import Source, open_source
from evorec.data._layouts import read_items, read_source
from evorec.data._log import Log
from evorec.data._published import KNOWN, demo_log, download, has_demo
from evorec.data._review import notes_on, warnings_on
from evorec.data._rsbench import choose_files, read_rsbench, session_files
from evorec.data._synthetic import synthetic_log
from evorec.data._tables import TableReader
from evorec.errors import InputError
from evorec.settings import DataSettings

_NOT_FOR_SESSIONS = ("items", "columns", "min_rating", "k_core", "sessions_by_day", "sample")


def load_dataset(settings: DataSettings, frames: Mapping[str, object] = MappingProxyType({})) -> Dataset:
    """A pandas or polars frame under "data", "test_data" or "items" is used instead of that setting."""
    reader = TableReader(Columns(settings.columns), settings.encoding)
    find_items = settings.items is None and "items" not in frames
    data = _locate("data", settings, frames, reader) or _default_log(settings.seed)
    test_data = _locate("test_data", settings, frames, reader)

    if any(isinstance(each, Source) and session_files(each) for each in (data, test_data)):
        dataset = _load_sessions(data, test_data, settings, reader.encoding)
    else:
        log = _as_log(data, reader, find_items)
        test_log = _as_log(test_data, reader, find_items) if test_data else None
        if "items" in frames:
            log.items = [reader.from_frame("The items frame", frames["items"], of_items=True)]
        elif settings.items is not None:
            log.items = [read_items(open_source(settings.items), reader)]
        reader.columns.check_all_seen()
        dataset = assemble(log, test_log, settings)
    return replace(
        dataset,
        fingerprint=_fingerprint(dataset),
        notes=(*dataset.notes, *notes_on(dataset)),
        warnings=(*dataset.warnings, *warnings_on(dataset)),
    )


def _locate(
    field: str, settings: DataSettings, frames: Mapping[str, object], reader: TableReader
) -> Log | Source | None:
    if field in frames:
        return Log("data frame", [reader.from_frame(f"The {field} frame", frames[field])])
    location: str | None = getattr(settings, field)
    if location is None:
        return None
    if not location.strip():
        raise InputError(f"--{field.replace('_', '-')} is empty. Give it a file, folder or zip.")
    if location.partition(":")[0] == "synthetic":
        return synthetic_log(location, settings.seed)
    if location in KNOWN and not Path(location).exists():
        return replace(open_source(download(location)), name=location)
    return open_source(location)


def _default_log(seed: int) -> Log:
    if has_demo():
        return demo_log()
    note = "Using synthetic data. For real data, pass --data PATH or install the demo extra: pip install '.[demo]'"
    return replace(synthetic_log("synthetic", seed), notes=[note])


def _as_log(data: Log | Source, reader: TableReader, find_items: bool) -> Log:
    return data if isinstance(data, Log) else read_source(data, reader, find_items=find_items)


def _load_sessions(
    data: Log | Source, test_data: Log | Source | None, settings: DataSettings, encoding: str
) -> Dataset:
    given = [session_files(each) if isinstance(each, Source) else [] for each in (data, test_data) if each]
    if not all(given):
        raise InputError("Only one of --data and --test-data holds RSBench sessions. Pass them to both.")
    for field in _NOT_FOR_SESSIONS:
        if getattr(settings, field) != DataSettings.model_fields[field].default:
            raise InputError(f"RSBench sessions are used as given. Drop --{field.replace('_', '-')}.")
    search, test = choose_files(given[0])
    if test_data:
        largest, held_out = choose_files(given[1])
        test = held_out or largest
    return read_rsbench(data.name, search, test, encoding)


def _fingerprint(dataset: Dataset) -> str:
    """A digest of the content alone: no name, path or file time."""
    texts = (dataset.user_ids, dataset.item_ids, dataset.titles, dataset.categories, dataset.reviews)
    candidates = [(user, given.items, given.target) for user, given in dataset.given_candidates.items()]
    digest = hashlib.sha256(to_json([*texts, candidates, dataset.has_timestamps]))
    given = (dataset.given_popularity, dataset.given_head, dataset.given_test_users)
    for array in (dataset.offsets, dataset.items, *given):
        digest.update(b"-" if array is None else array.tobytes())
    return digest.hexdigest()
