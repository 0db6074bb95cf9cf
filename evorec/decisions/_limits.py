"""Limits such as accuracy>=seed-0.02, as --require takes them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from evorec.errors import InputError
from evorec.results import ScoredPrompt
from evorec.text import one_line

_LIMIT = re.compile(r"([^<>=]*[^<>=\s])\s*(>=|<=)\s*(seed)?\s*([+-]?\s*(?:\d+\.?\d*|\.\d+))?")
_ROUNDING = 1e-12


class Limit(NamedTuple):
    """A bound on a mean: a number, or the seed's mean plus a number."""

    text: str
    measure: str
    at_least: bool
    from_seed: bool
    number: float

    def holds(self, prompt: ScoredPrompt, seed: ScoredPrompt) -> bool:
        """On the test users."""
        bound = self.number + (seed.test[self.measure].mean if self.from_seed else 0)
        excess = prompt.test[self.measure].mean - bound
        return excess >= -_ROUNDING if self.at_least else excess <= _ROUNDING


def parse_limits(texts: Sequence[str], measures: Collection[str]) -> list[Limit]:
    limits = []
    for text in texts:
        match = _LIMIT.fullmatch(text.strip().lower())
        if not match or not (match[3] or match[4]):
            raise InputError(
                f"--require {one_line(text, 60)} is not understood. Write, in quotes, 'accuracy>=seed', "
                "'accuracy>=seed-0.02' or 'fairness>=0.8'."
            )
        if (measure := next((name for name in measures if _plain(name) == _plain(match[1])), None)) is None:
            raise InputError(
                f"--require names {match[1]}, which this run does not score. Choose from {', '.join(measures)}."
            )
        number = float("".join((match[4] or "0").split()))
        limits.append(Limit(one_line(text), measure, match[2] == ">=", bool(match[3]), number))
    return limits


def unscored(texts: Sequence[str], measures: Collection[str]) -> list[str]:
    """The measures that limits name besides these."""
    named = {_plain(found[1]): found[1] for text in texts if (found := _LIMIT.match(text.strip()))}
    return [name for plain, name in named.items() if plain not in map(_plain, measures)]


def _plain(measure: str) -> str:
    return "".join(measure.lower().split())
