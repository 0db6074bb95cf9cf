"""What a run found, in words for the page and the terminal."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from evorec.metrics import Estimate

Tone = Literal["good", "mixed", "bad", "neutral"]


class Finding(NamedTuple):
    """`headline` is one sentence without its full stop, and `details` are the figures behind it."""

    headline: str
    tone: Tone
    details: list[str]


def side_of(difference: Estimate) -> int:
    """The side of zero on which the whole interval lies, or 0."""
    return 1 if difference.low > 0 else -1 if difference.high < 0 else 0


def clauses(parts: Sequence[str]) -> str:
    """With a comma before the last, because a clause may hold a list of its own."""
    return f"{', '.join(parts[:-1])}, and {parts[-1]}" if len(parts) > 1 else "".join(parts)
