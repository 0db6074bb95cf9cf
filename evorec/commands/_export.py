"""The report, calls and export commands, which read a run and call no model."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evorec.errors import InputError
from evorec.reports import write_report
from evorec.results import CallsResult, ExportResult, ReportResult, StoredCall
from evorec.runs import calls_of, read_run
from evorec.serving import write_export
from evorec.settings import RUN_SETTINGS, CallsSettings, ExportSettings, parse


def report(folder: str | Path, /) -> ReportResult:
    """Writes report.html for a run, finished or not."""
    with read_run(Path(folder)) as run:
        if run.fact("command") not in RUN_SETTINGS:
            raise InputError(f"{folder} records a loop of your own, which has no report. See its Environment's usage.")
        is_live = run.is_live()
        page, result = write_report(run, Path(folder), is_live=is_live), run.fact("result")
        return ReportResult(
            report=str(page),
            finished=result is not None,
            state="finished" if result and not result["stopped"] else "running" if is_live else "stopped",
            progress=None if result else run.fact("progress"),
            usage=run.journal.usage(),
        )


def show_calls(folder: Path, /, **values: Any) -> CallsResult:
    wanted = parse(CallsSettings, values)
    found = calls_of(folder, wanted)
    with read_run(folder) as run:
        usage = run.journal.usage()
    calls = [StoredCall(**row) for row in found[: wanted.limit].iter_rows(named=True)]
    faults = sum(map(Counter, usage.faults.values()), Counter[str]())
    return CallsResult(calls=calls, matching=len(found), total=usage.calls, faults=dict(faults.most_common()))


def export_run(folder: Path, values: Mapping[str, Any]) -> ExportResult:
    wanted = parse(ExportSettings, values)
    if wanted.to is None and folder.is_dir() and not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is read-only. Name a folder for the export with --to.")
    with read_run(folder) as run:
        return write_export(run, wanted, Path(wanted.to or folder))
