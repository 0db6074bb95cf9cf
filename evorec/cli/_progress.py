"""Progress and notices, on standard error: a bar in a terminal, and a line now and then in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from evorec.progress import Progress
from evorec.text import one_line


class _Bar(Progress):
    def __init__(self, bars: rich.progress.Progress, said: set[str]) -> None:
        self._bars, self._said = bars, said

    def say(self, line: str) -> None:
        self._said.add(line)
        self._bars.console.print(one_line(line), markup=False, emoji=False, highlight=False, soft_wrap=True)

    def caution(self, line: str) -> None:
        """The command line prints every warning anyway."""

    def log(self, line: str) -> None:
        if self._bars.disable:
            self.say(line)

    def start(self, task: str, total: int) -> None:
        for done in self._bars.task_ids:
            self._bars.remove_task(done)
        self._bars.start()
        self._bars.add_task(task, total=total)

    def advance(self, steps: int = 1) -> None:
        self._bars.advance(self._bars.task_ids[-1], steps)


@contextmanager
def progress_bars(said: set[str]) -> Iterator[Progress]:
    """`said` collects the notices that are printed."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        refresh_per_second=4,
        redirect_stdout=False,
        transient=True,
        disable=not console.is_interactive,
    )
    try:
        yield _Bar(bars, said)
    finally:
        if bars.tasks and not bars.disable:
            bars.stop()
