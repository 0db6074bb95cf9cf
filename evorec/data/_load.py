"""The one way in: settings, and perhaps data frames, to a data set."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from evorec.data._assemble import assemble
from evorec.data._audience import with_launch, with_personas, without_log
from evorec.data._columns import ITEMS, LOG, USERS, Kind
from evorec.data._dataset import Dataset
from evorec.data._files import File, Source, open_source
from evorec.data._finish import finish
from evorec.data._joins import connected
from evorec.data._layouts import read_described, read_source
from evorec.data._lists import unlist
from evorec.data._log import Log
from evorec.data._published import KNOWN, demo_log, download, has_demo
from evorec.data._reader import TableReader
from evorec.data._rsbench import choose_files, read_rsbench, session_files
from evorec.data._side_tables import read_source_or_frame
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
    return finish(with_launch(dataset, new[0], settings.launch_round) if new else dataset, settings, frames)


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
        raise InputError(
            f"No table has a column called {one_line(name, 60)!r} that can be the {role}. Check --columns. "
            f"If it belongs to --lists, name the data's own as well: {role}=NAME,{role}={one_line(name, 60)}."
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
