"""What a user of an online test is shown. It follows from hashes alone, so nothing is stored."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from evorec.keyed import stable_hash

C = TypeVar("C")


@dataclass(frozen=True)
class Served(Generic[C]):
    """The `items` to show, best first, and a row to `log` for each. Add its `outcome` to each row that was shown."""

    items: list[C]
    log: list[dict[str, str | int]]


def team_draft(rankings: Mapping[str, Sequence[int]], *key: str | int) -> dict[int, str]:
    """Radlinski et al. (2008): in each round, in random order, each arm adds its best item that is left.

    Gives the items in order, each with its arm. An arm whose ranking has run out takes the other's items in the
    order in which they were offered, so that both fill as many places.
    """
    named, drafted = sorted({*itertools.chain(*rankings.values())}), dict[int, str]()
    queues = {arm: itertools.chain(ranking, named) for arm, ranking in rankings.items()}
    while (filled := len(drafted)) < len(named):
        for arm in sorted(queues, reverse=bool(stable_hash(*key, filled) % 2))[: len(named) - filled]:
            drafted[next(item for item in queues[arm] if item not in drafted)] = arm
    return drafted
