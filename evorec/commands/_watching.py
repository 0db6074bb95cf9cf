"""A run's progress, kept where others can see it: in run.db, in a log, and on a page that someone has asked for."""

import time
from pathlib import Path

from evorec.progress import Progress
from evorec.reports import write_report
from evorec.results import RunProgress
from evorec.runs import Run, may_replace

_SECONDS = 10  # between two notes
_LONGEST_SILENCE = 60  # of the log, which begins as often as the notes


class Watched(Progress):
    def __init__(self, shown: Progress, run: Run, folder: Path) -> None:
        self._shown, self._run, self._folder = shown, run, folder
        self._task, self._done, self._total = "", 0, 0
        self._began = self._noted = self._logged = time.monotonic()
        self._silence = _SECONDS

    def say(self, line: str) -> None:
        self._shown.say(line)

    def start(self, task: str, total: int) -> None:
        self._shown.start(task, total)
        self._task, self._done, self._total, self._began = task, 0, total, time.monotonic()
        self._note(self._began)

    def advance(self, steps: int = 1) -> None:
        self._shown.advance(steps)
        self._done += steps
        if (now := time.monotonic()) - self._noted >= _SECONDS:
            self._noted, progress = now, self._note(now)
            self.refresh_page(is_live=True)
            if now - self._logged >= self._silence:
                self._logged, self._silence = now, min(2 * self._silence, _LONGEST_SILENCE)
                calls, tokens, cost = self._run.journal.spent()
                spent = f" Spent so far: {calls:,} calls, {tokens:,} tokens{f', ${cost:,.4f}' if cost else ''}."
                self._shown.log(f"{progress}{spent if calls else ''}")

    def refresh_page(self, *, is_live: bool) -> None:
        if (page := self._folder / "report.html").exists() and may_replace(page):
            write_report(self._run, self._folder, is_live=is_live)

    def _note(self, now: float) -> RunProgress:
        left = (now - self._began) * max(0, self._total - self._done) / self._done if self._done else None
        progress = RunProgress(task=self._task, done=self._done, total=self._total, seconds_left=left)
        self._run.note({"progress": progress.model_dump()})
        return progress
