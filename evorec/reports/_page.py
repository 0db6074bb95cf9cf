"""report.html."""

from pathlib import Path

from evorec.runs._run import Run


def write_report(run: Run, folder: Path) -> Path:
    return folder / "report.html"
