"""Who returns. All of this is assumed: no log of choices says why anyone left."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Sequence

from evorec.data import Item
from evorec.metrics import jaccard
from evorec.settings import RoundSettings
from evorec.simulations._records import Session


def satisfaction(session: Session, shown_before: Sequence[Item], settings: RoundSettings) -> float:
    """The agent's own, less boredom with the sameness of this visit and the one before."""
    return session.satisfaction * (1 - settings.boredom * _sameness([*shown_before, *session.shown]))


def chance_of_leaving(satisfied: float, settings: RoundSettings) -> float:
    return settings.churn * max(0.0, 1 - satisfied / settings.contentment)


def assumptions(settings: RoundSettings) -> str:
    return (
        f"Who returns is assumed, not measured. Sameness takes up to {settings.boredom:.0%} off satisfaction "
        f"(--boredom). Below a satisfaction of {settings.contentment:g} (--contentment), the chance of leaving for "
        f"good rises in a line to {settings.churn:.0%} a visit (--churn). Satisfaction and retention rest on this, "
        "and so does every figure that counts those who stayed."
    )


def _sameness(items: Sequence[Item]) -> float:
    """The mean overlap of categories between two of the items. One without any is like itself alone."""
    if len(items) < 2:
        return 0.0
    kinds = Counter(item.categories or (f"item {item.id}",) for item in items)
    within = sum(math.comb(count, 2) for count in kinds.values())
    between = math.fsum(kinds[a] * kinds[b] * _overlap(a, b) for a, b in itertools.combinations(kinds, 2))
    return (within + between) / math.comb(len(items), 2)


@functools.lru_cache(maxsize=65536)
def _overlap(ours: tuple[str, ...], theirs: tuple[str, ...]) -> float:
    return jaccard(set(ours), set(theirs))
