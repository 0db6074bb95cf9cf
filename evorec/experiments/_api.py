"""The commands as functions. Each takes its command's flags as keyword arguments, with underscores."""

import asyncio
import concurrent.futures
import contextlib
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from evorec._errors import InputError
from evorec._progress import Progress
from evorec.data._describe import DataSummary, describe
from evorec.data._load import load_dataset
from evorec.data._settings import DataSettings
from evorec.experiments import _lifecycle
from evorec.experiments._commands import COMMANDS
from evorec.experiments._config import parse, suggestion, with_files
from evorec.experiments._memory import inspect_memory
from evorec.experiments._plugins import Plugins
from evorec.experiments._settings import MemorySettings
from evorec.reports._audit_result import AuditResult
from evorec.reports._results import (
    BenchResult,
    DryRun,
    EvolveResult,
    FidelityResult,
    MemoryResult,
    Result,
    SimulateResult,
    TrainResult,
)

T = TypeVar("T")


def evolve(**settings: Any) -> EvolveResult:
    """Evolves prompts and confirms the front on held-out users."""
    return cast(EvolveResult, _start("evolve", settings))


def simulate(**settings: Any) -> SimulateResult:
    """Scores each `prompt` and `recommender` on ranked lists and browsing sessions."""
    return cast(SimulateResult, _start("simulate", settings))


def train(**settings: Any) -> TrainResult:
    """Trains agents, or folds new interactions into the given `agents`."""
    return cast(TrainResult, _start("train", settings))


def fidelity(**settings: Any) -> FidelityResult:
    """Compares the agents with what users really did next."""
    return cast(FidelityResult, _start("fidelity", settings))


def audit_recommender(**settings: Any) -> AuditResult:
    """The audit command: how a `prompt` or `recommender` fails, beside `baselines`."""
    return cast(AuditResult, _start("audit", settings))


def bench(**settings: Any) -> BenchResult:
    """Runs RSBench's instances beside controls."""
    return cast(BenchResult, _start("bench", settings))


def dry_run(command: str, /, **settings: Any) -> DryRun:
    """What a command such as "evolve" would spend with these settings. It makes no call."""
    if command not in COMMANDS:
        raise InputError(f"There is no command called {command!r} that makes calls. {suggestion(command, COMMANDS)}")
    return cast(DryRun, run_sync(_lifecycle.start(command, with_files(settings) | {"dry_run": True}, Progress())))


def resume(folder: str | Path, /, **changes: Any) -> Result:
    """Finishes a run and returns its command's result. Python objects that it was given must be given again."""
    return run_sync(_lifecycle.resume(Path(folder), with_files(changes), Progress()))


def describe_data(**settings: Any) -> DataSummary:
    """A data set in figures, with warnings where a run on it would be meaningless."""
    plugins = Plugins()
    return describe(load_dataset(parse(DataSettings, plugins.take(with_files(settings))), plugins.frames))


def read_memory(**settings: Any) -> MemoryResult:
    """Shows a `user`'s or an `item`'s memory, or searches all of them."""
    return inspect_memory(parse(MemorySettings, with_files(settings)))


def _start(command: str, settings: Mapping[str, Any]) -> Result | DryRun:
    values = with_files(settings)
    if values.get("dry_run"):
        raise InputError(f"For an estimate, call evorec.dry_run({command!r}, ...).")
    return run_sync(_lifecycle.start(command, values, Progress()))


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Runs to the end, in a thread of its own if this one already has an event loop, as in Jupyter."""
    if not _in_event_loop():
        return asyncio.run(work)
    started: concurrent.futures.Future[asyncio.Task[T]] = concurrent.futures.Future()

    async def watched() -> T:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with concurrent.futures.ThreadPoolExecutor(max_workers=1) as thread:
        outcome = thread.submit(asyncio.run, watched())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            with contextlib.suppress(RuntimeError):  # it has just finished
                started.result().get_loop().call_soon_threadsafe(started.result().cancel)
            raise


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
