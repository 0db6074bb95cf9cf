"""A comparison in a few lines of Markdown, for a pull request."""

import re
from collections.abc import Iterable

from evorec.reports._simulate_finding import serving_rows, simulate_finding, simulate_labels
from evorec.results import SimulateResult
from evorec.text import one_line

SUMMARY_NAME = "summary.md"
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]|:(?=//)|(?<=www)\.")


def markdown_summary(result: SimulateResult) -> str:
    """It quotes no prompt and names no user."""
    found, labels = simulate_finding(result), simulate_labels(result)
    rows = {name: [str(each.test[name]) for each in result.results] for name in result.results[0].test}
    rows |= serving_rows(result) if any(each.serving for each in result.results) else {}
    table = [_row(["", *labels]), "|---" * (len(labels) + 1) + "|", *(_row([name, *its]) for name, its in rows.items())]
    paragraphs = [f"### {_inert(found.headline)}", *map(_inert, found.details), "\n".join(table)]
    return "\n\n".join([*paragraphs, f"On {result.test_users:,} users, with 95% intervals.\n"])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_inert, cells))} |"


def _inert(text: str) -> str:
    """A group's name comes from the data, and must not become a link, a tag or a mention."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("@", "@&#8203;")
