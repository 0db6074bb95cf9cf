"""Starting and resuming any command that makes a run."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evorec.concurrency import run_sync
from evorec.progress import Progress
from evorec.reports import write_report
from evorec.results import DryRun, Result
from evorec.runtime import Experiment, Runner


def start_run(command: str, values: Mapping[str, Any], progress: Progress) -> Result | DryRun:
    return run_sync(Runner(_experiment, write_report, progress).start(command, values))


def resume_run(folder: Path, values: Mapping[str, Any], progress: Progress) -> Result:
    return run_sync(Runner(_experiment, write_report, progress).resume(folder, values))


def _experiment(command: str) -> type[Experiment[Any]]:
    """Loaded by name, so that a command imports only what it needs."""
    kind: type[Experiment[Any]] = pkgutil.resolve_name(f"{__package__}._{command}:{command.capitalize()}")
    return kind
