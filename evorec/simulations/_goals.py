"""Objectives made from an item's column, such as revenue from a price."""

import math
from collections.abc import Callable, Mapping

from evorec.data import Split
from evorec.errors import InputError
from evorec.metrics import discounted_share
from evorec.simulations._built_in import acceptance, smooth_hit
from evorec.simulations._objective import Objective
from evorec.simulations._records import Outcome


def is_goal(name: str) -> bool:
    kind, colon, _ = name.partition(":")
    return bool(colon) and kind.strip().lower() in _KINDS


def goal(name: str, split: Split) -> Objective:
    """From "value:price" and the like. An item with an empty cell is worth nothing, or is false."""
    kind, _, column = (part.strip() for part in name.partition(":"))
    return _KINDS[kind.lower()](f"{kind.lower()}:{column}", column, split)


def _value(name: str, column: str, split: Split) -> Objective:
    worth = split.dataset.item_attributes.numbers(column)
    most_targets = 1 + max((len(each.other_targets) for each in split.dataset.given_candidates.values()), default=0)

    def total(outcome: Outcome, weight: Callable[[int], float]) -> float:
        chosen = (place for place in outcome.targets if place in outcome.ranking)
        return math.fsum(
            worth.get(outcome.query.candidates[place].id, 0.0) * weight(outcome.ranking.index(place))
            for place in chosen
        )

    return Objective(
        name,
        lambda outcome: total(outcome, lambda rank: float(rank < outcome.k)),
        bounds=_bounds(name, worth, most_targets),
        aim=f"match the user's taste; prefer items with a high {column}",
        signal=lambda outcome: total(outcome, lambda rank: smooth_hit(rank, outcome.k)),
        invariant_to="order_below_k",
    )


def _engagement(name: str, column: str, split: Split) -> Objective:
    worth = split.dataset.item_attributes.numbers(column)

    def weighted(outcome: Outcome, *, expected: bool) -> float:
        if outcome.response is None:
            return 0.0
        accepted = outcome.response.appeal if expected else acceptance(outcome.response, outcome.k)
        pairs = zip(accepted, outcome.top, strict=False)
        return discounted_share([chance * worth.get(item.id, 0.0) for chance, item in pairs], outcome.k)

    return Objective(
        name,
        lambda outcome: weighted(outcome, expected=False),
        bounds=_bounds(name, worth),
        aim=f"match the user's taste; prefer items with a high {column}",
        signal=lambda outcome: weighted(outcome, expected=True),
        needs="response",
        invariant_to="order_below_k",
    )


def _share(name: str, column: str, split: Split) -> Objective:
    holds = split.dataset.item_attributes.flags(column)
    return Objective(
        name,
        lambda outcome: sum(holds.get(item.id, False) for item in outcome.top) / outcome.k,
        aim=f"put first the items for which {column} is true",
        invariant_to="order_below_k",
    )


def _bounds(name: str, worth: Mapping[str, float], times: int = 1) -> tuple[float, float]:
    if not any(worth.values()):
        raise InputError(f"{name} would be 0 for every list, since no item has a value. Name another column.")
    return times * min(0.0, *worth.values()), times * max(0.0, *worth.values())


_KINDS = {"value": _value, "engagement": _engagement, "share": _share}
