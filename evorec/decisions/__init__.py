"""From a front to one prompt to ship, and to the verdict in words."""

from evorec.decisions._confirmation import confirm
from evorec.decisions._criteria import Criteria, ceilings
from evorec.decisions._limits import parse_limits
from evorec.decisions._wording import best_on_test, carry_over_line, listed, real_line, standings, terms

__all__ = [
    "Criteria",
    "best_on_test",
    "carry_over_line",
    "ceilings",
    "confirm",
    "listed",
    "parse_limits",
    "real_line",
    "standings",
    "terms",
]
