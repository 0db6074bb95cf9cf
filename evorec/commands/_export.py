"""The report and export commands, which read a run and call no model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evorec.errors import InputError
from evorec.reports import write_report
from evorec.results import ExportResult, ReportResult
from evorec.runs import read_run
from evorec.serving import write_export
from evorec.settings import RUN_SETTINGS, ExportSettings, parse


def report(folder: str | Path, /) -> ReportResult:
    """Writes report.html for a run, finished or not."""
    with read_run(Path(folder)) as run:
        if run.fact("command") not in RUN_SETTINGS:
            raise InputError(f"{folder} records a loop of your own, which has no report. See its Environment's usage.")
        finished = run.fact("result") is not None
        return ReportResult(report=str(write_report(run, Path(folder))), finished=finished)


def export_run(folder: Path, values: Mapping[str, Any]) -> ExportResult:
    wanted = parse(ExportSettings, values)
    if wanted.to is None and folder.is_dir() and not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only. Name a folder for the export with --to.")
    with read_run(folder) as run:
        return write_export(run, wanted, Path(wanted.to or folder))
