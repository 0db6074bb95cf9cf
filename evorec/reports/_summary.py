"""A comparison in a few lines of Markdown, for a pull request."""

import re
from collections.abc import Iterable, Mapping, Sequence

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
    paragraphs = [f"### {_inert(found.headline)}", *map(_inert, found.details), _table(labels, rows)]
    paragraphs.append(f"On {result.test_users:,} users, with 95% intervals.")
    if runs := [each.long_run for each in result.results if each.long_run]:
        overall = {name: [str(each.overall.get(name, "-")) for each in runs] for name in runs[0].overall}
        paragraphs += ["Over the rounds:", _table(labels, overall), _inert(runs[0].assumptions)]
    return "\n\n".join(paragraphs) + "\n"


def _table(labels: Sequence[str], rows: Mapping[str, Sequence[str]]) -> str:
    rule = "|---" * (len(labels) + 1) + "|"
    return "\n".join([_row(["", *labels]), rule, *(_row([name, *cells]) for name, cells in rows.items())])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_inert, cells))} |"


def _inert(text: str) -> str:
    """A group's name comes from the data, and must not become a link, a tag or a mention."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("@", "@&#8203;")
