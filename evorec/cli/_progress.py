"""Progress bars and notices, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from evorec.progress import Progress
from evorec.text import one_line


class _Bars(Progress):
    def __init__(self, bars: rich.progress.Progress) -> None:
        self._bars = bars

    def say(self, line: str) -> None:
        self._bars.console.print(one_line(line), markup=False, emoji=False, highlight=False, soft_wrap=True)

    def caution(self, line: str) -> None:
        """The command line prints every warning anyway."""

    def start(self, task: str, total: int) -> None:
        self.finish()
        self._bars.start()
        self._bars.add_task(task, total=total)

    def advance(self, steps: int = 1) -> None:
        self._bars.advance(self._bars.task_ids[-1], steps)

    def finish(self) -> None:
        """A task may need fewer steps than it was allowed."""
        for task in self._bars.tasks[-1:]:
            self._bars.update(task.id, total=task.completed)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    )
    progress = _Bars(bars)
    try:
        yield progress
        progress.finish()
    finally:
        if bars.tasks:
            bars.stop()
