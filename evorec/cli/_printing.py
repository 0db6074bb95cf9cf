"""A result's description, laid out for the terminal. Text is never read as markup."""

import io
import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Container, Iterator
from pathlib import Path

from pydantic import BaseModel
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from evorec.reports import Block, Command, Quote, Table, describe, transcript_text, usage_lines
from evorec.results import Result, SimulateResult
from evorec.text import one_line, printable

_WIDTH_IN_A_PIPE = 120
_PROSE_WIDTH = 100
_LONGEST_NAME = 48
_GAP = "   "

Line = tuple[str, str]  # its text and style


def show(result: BaseModel, transcripts: int = 0, said: Container[str] = ()) -> None:
    """A line that was `said` on standard error is not repeated where both streams end up together."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    console = Console(highlight=False)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    said = said if _streams_are_one() else ()
    for text, style in _lines(result, transcripts, width):
        if text not in said:
            console.print(Text(printable(text), style), soft_wrap=True)


def _streams_are_one() -> bool:
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (OSError, ValueError):  # one of them is no file
        return False


def _lines(result: BaseModel, transcripts: int, width: int) -> Iterator[Line]:
    document = describe(result)
    yield document.headline, "bold"
    yield from ((text, "") for block in document.details for text in _laid_out(block, width))
    for section in document.sections:
        if section.in_terminal:
            yield f"\n{section.title}", "bold"
            yield from ((text, "") for block in section.blocks for text in _laid_out(block, width))
    if isinstance(result, SimulateResult):
        for transcript in result.transcripts[: transcripts * sum(not each.control for each in result.results)]:
            yield "\n" + transcript_text(transcript).rstrip(), ""
    if isinstance(result, Result):
        look = [f"To see them: evorec calls {shlex.quote(result.out)} --fault unusable"] * bool(result.usage.unusable)
        yield from ((text, "") for text in ("", *usage_lines(result.usage), *look, *result.notes))
        yield from ((f"Warning: {text}", "yellow") for text in result.warnings)
        yield f"Report: {Path(result.out, 'report.html')}", ""


def _laid_out(block: Block, width: int) -> Iterator[str]:
    if isinstance(block, Table):
        yield from _table(block, width)
    elif isinstance(block, Quote):
        for paragraph in printable(block.text).splitlines():
            yield textwrap.fill(paragraph, min(width, _PROSE_WIDTH), initial_indent="    ", subsequent_indent="    ")
    elif isinstance(block, Command):
        yield " ".join(block)
    elif block:
        yield block


def _table(table: Table, width: int) -> Iterator[str]:
    """Columns that do not fit go on below, under the same names."""

    def aligned(texts: list[str]) -> list[str]:
        return [set_cell_size(text, max(map(cell_len, texts))) for text in texts]

    lines = names = aligned(["", *(one_line(name, _LONGEST_NAME) for name in table.names)])
    for at, heading in enumerate(table.headings):
        column = aligned([one_line(heading), *(one_line(str(row[at])) for row in table.cells)])
        if lines is not names and cell_len(lines[0] + _GAP + column[0]) > width:
            yield from map(str.rstrip, lines)
            lines = names
        lines = [line + _GAP + text for line, text in zip(lines, column, strict=True)]
    yield from map(str.rstrip, lines) if table.headings else ()
