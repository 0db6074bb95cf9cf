"""A comparison in a few lines of Markdown, for a pull request."""

import re
from collections.abc import Iterable

from evorec.reports._document import Block, Document, Table
from evorec.text import one_line

SUMMARY_NAME = "summary.md"
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]|:(?=//)|(?<=www)\.")


def markdown_summary(document: Document) -> str:
    """It quotes no prompt and names no user."""
    paragraphs = [f"### {_inert(document.headline)}", *map(_markdown, document.details)]
    for section in document.sections:
        if section.id in ("scores", "rounds"):
            paragraphs += [f"**{_inert(section.title)}**", *map(_markdown, section.blocks)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _markdown(block: Block) -> str:
    if not isinstance(block, Table):
        return _inert(str(block))
    rows = (_row([name, *map(str, cells)]) for name, cells in zip(block.names, block.cells, strict=True))
    return "\n".join([_row(["", *block.headings]), "|---" * (len(block.headings) + 1) + "|", *rows])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_inert, cells))} |"


def _inert(text: str) -> str:
    """A group's name comes from the data, and must not become a link, a tag or a mention."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("@", "@&#8203;")
