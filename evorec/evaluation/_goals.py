"""Measures made from an item's column, such as revenue from a price."""

import numpy as np

from evorec.arrays import Values
from evorec.data import Split, plain_name
from evorec.errors import InputError
from evorec.evaluation._built_in import discounted, reactions, soft_top
from evorec.evaluation._measure import Measure
from evorec.evaluation._outcomes import Outcomes
from evorec.recommenders import CandidateSource


def is_goal(name: str) -> bool:
    kind, colon, _ = name.partition(":")
    return bool(colon) and kind.strip().lower() in _KINDS


def goal(name: str, candidates: CandidateSource) -> Measure:
    """From "value:price" and the like. An item with an empty cell is worth nothing, or is false."""
    kind, _, column = (part.strip() for part in name.partition(":"))
    return _KINDS[kind.lower()](f"{kind.lower()}:{column}", column, candidates)


def _value(name: str, column: str, candidates: CandidateSource) -> Measure:
    """What was spent if the column is the price, and otherwise the column times the quantity."""
    split, data = candidates.split, candidates.split.dataset
    worth = (
        None
        if data.spent is not None and plain_name(column) in map(plain_name, data.money_columns)
        else _worth(name, column, split)
    )
    held, places = split.held_pairs(np.arange(split.user_count))
    counted = data.spent if worth is None else data.quantities
    amounts = (np.ones(len(places)) if counted is None else counted[places]) * (
        1 if worth is None else worth[held.items]
    )
    least, most = (np.bincount(held.rows, amounts.clip(*side)) for side in ((None, 0), (0, None)))
    if not (least.any() or most.any()):
        raise InputError(f"{name} would be 0 for every list, since no held-out like has a value. Name another column.")

    def earned(outcomes: Outcomes) -> Values:
        cases = outcomes.cases
        return cases.gains * (cases.spent if worth is None else cases.quantity * worth[cases.queries.candidates])

    return Measure(
        name,
        lambda outcomes: outcomes.in_top(earned(outcomes)).sum(axis=1),
        f"match the user's taste; prefer items with a high {column}",
        (candidates.largest_gain * least.min(), candidates.largest_gain * most.max()),
        signal=lambda outcomes: soft_top(outcomes, earned(outcomes)).sum(axis=1),
        logged=True,
        heavy_tailed=True,
    )


def _engagement(name: str, column: str, candidates: CandidateSource) -> Measure:
    worth = _worth(name, column, candidates.split)
    return Measure(
        name,
        lambda outcomes: discounted(outcomes, reactions(outcomes).engagement * outcomes.of_top(worth)),
        f"match the user's taste; prefer items with a high {column}",
        (min(0.0, worth.min()), max(0.0, worth.max())),
        signal=lambda outcomes: discounted(outcomes, reactions(outcomes).appeal * outcomes.of_top(worth)),
        needs=["response"],
    )


def _share(name: str, column: str, candidates: CandidateSource) -> Measure:
    data = candidates.split.dataset
    flags = data.item_attributes.flags(column)
    holds = np.array([flags.get(item, False) for item in data.item_ids])
    aim = f"put first the items for which {column} is true"
    return Measure(name, lambda outcomes: outcomes.of_top(holds).sum(axis=1) / outcomes.k, aim)


def _worth(name: str, column: str, split: Split) -> Values:
    numbers = split.dataset.item_attributes.numbers(column)
    if not any(numbers.values()):
        raise InputError(f"{name} would be 0 for every list, since no item has a value. Name another column.")
    return np.array([numbers.get(item, 0.0) for item in split.dataset.item_ids])


_KINDS = {"value": _value, "engagement": _engagement, "share": _share}
