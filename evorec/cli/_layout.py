"""Lines and tables for the terminal. Text is never read as markup."""

import io
import sys
import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evorec.reports import Finding
from evorec.text import printable

_WIDTH_IN_A_PIPE = 160
_PROSE_WIDTH = 100


def _console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    return Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE, highlight=False)


def line(text: str = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def heading(text: str) -> None:
    line()
    line(text, "bold")


def finding(found: Finding) -> None:
    heading(f"{found.headline}.")
    for detail in found.details:
        line(detail)


def quoted(text: str) -> None:
    width = min(_console().width, _PROSE_WIDTH)
    for paragraph in printable(text).splitlines():
        line(textwrap.fill(paragraph, width, initial_indent="    ", subsequent_indent="    "))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in headings:
        grid.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in row))
    _console().print(grid)
