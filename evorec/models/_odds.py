"""The log-odds of Yes against No, from a server's likeliest first tokens and back from the journal."""

import math
from collections.abc import Sequence

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from evorec.models._answers import UNUSABLE

_ODDS = TypeAdapter(list[FiniteFloat | None])
_LEAST_LOG_CHANCE = -100.0  # servers write an impossible token's as -9999, or as minus infinity
LEAST_CHANCE = 0.01  # of Yes and No together; below it the model is about to write something else


def log_odds(likeliest: Sequence[tuple[str, float]]) -> float | None:
    """From (token, log-probability). A word that is not listed is taken to be as likely as the last that is."""
    chances = [
        (token.strip(" \n\t▁Ġ").lower(), math.exp(min(0.0, max(_LEAST_LOG_CHANCE, log)))) for token, log in likeliest
    ]
    yes, no = (sum(chance for token, chance in chances if token == word) for word in ("yes", "no"))
    if yes + no < LEAST_CHANCE:
        return None
    least = min(chance for _, chance in chances)
    return round(math.log((yes or min(least, max(1 - no, 1e-9))) / (no or min(least, max(1 - yes, 1e-9)))), 4)


def read_odds(count: int, text: str, finish: str) -> tuple[Sequence[float | None], tuple[str, ...]]:
    try:
        odds = _ODDS.validate_json(text)
    except ValidationError:
        odds = []
    if len(odds) == count and any(each is not None for each in odds):
        return odds, ("neither_yes_nor_no",) * (None in odds)
    return [None] * count, ("neither_yes_nor_no" if finish in ("stop", "length") else finish, UNUSABLE)
