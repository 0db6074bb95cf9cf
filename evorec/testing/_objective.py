"""The contract of an objective."""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from hypothesis.strategies import SearchStrategy

from evorec.data import Item
from evorec.errors import InputError
from evorec.evaluation import Objective, Outcome, measured
from evorec.keyed import stable_hash
from evorec.testing import _strategies
from evorec.testing._falsify import Breach, calling, falsify, require
from evorec.testing._scope import DEFAULT_SCOPE, Scope

_ROUNDING = 1e-9  # as a share of the range: a sum may be taken in another order


def check_objective(
    objective: Objective,
    scope: Scope = DEFAULT_SCOPE,
    *,
    outcomes: SearchStrategy[Outcome] | None = None,
    examples: int = 200,
    seed: int = 0,
) -> None:
    """Raises `CheckFailed` unless the measure and the signal are defined, within bounds and deterministic.

    The measure must also keep each claim in `invariant_to`. Bounds that hold only for certain data or settings are
    checked within a `scope` that states them, or on `outcomes` of your own.
    """
    __tracebackhide__ = True
    if not isinstance(objective, Objective):
        raise InputError(f"check_objective was given a {type(objective).__name__}. Give it an evorec.Objective.")
    low, high = objective.bounds

    def check(outcome: Outcome) -> None:
        value = _steady(objective, "measure", objective.measure, outcome)
        if objective.signal:
            _steady(objective, "signal", objective.signal, outcome)
        for claim in objective.invariant_to:
            for change, changed in _CHANGES[claim](outcome):
                with calling(f"it claims invariance to {claim}, but with {change} its measure"):
                    after = float(objective.measure(changed))
                require(
                    math.isclose(value, after, rel_tol=0, abs_tol=_ROUNDING * (high - low)),
                    f"it claims invariance to {claim}, but its measure goes from {value} to {after} with {change}.",
                )

    strategy = _strategies.outcomes(scope, needs=objective.needs) if outcomes is None else outcomes
    falsify(f"The objective {objective.name}", strategy, check, examples, seed)


def _steady(objective: Objective, part: str, measure: Callable[[Outcome], float], outcome: Outcome) -> float:
    # On a copy first, so that a measure which alters its argument cannot spoil the example.
    given = _copied(outcome)
    with calling(f"its {part}"):
        value = measure(given)
    try:
        measured(objective, lambda _: value, outcome)
    except (InputError, ValueError):
        low, high = objective.bounds
        raise Breach(f"its {part} gave {value!r}, which is not a number within its bounds, {low} to {high}.") from None
    require(given == outcome, f"its {part} changed the outcome, which other objectives read too.")
    with calling(f"on a second call, its {part}"):
        again = measure(_copied(outcome))
    require(again == value, f"its {part} is not deterministic: it gave {value!r} and then {again!r}.")
    return float(value)


def _copied(outcome: Outcome) -> Outcome:
    """Only responses can be altered in place."""
    sessions = tuple(
        replace(each, pages=tuple(replace(page, response=copy.deepcopy(page.response)) for page in each.pages))
        for each in outcome.sessions
    )
    return replace(outcome, response=copy.deepcopy(outcome.response), sessions=sessions)


def _reordered(outcome: Outcome) -> Iterator[tuple[str, Outcome]]:
    for field in ("ranking", "target_first"):
        order = getattr(outcome, field)
        top, below = order[: outcome.k], order[outcome.k :]
        # Rotations bring every item to every place.
        others = [below[::-1], *(below[turn:] + below[:turn] for turn in range(1, len(below)))]
        for other in dict.fromkeys(others):
            if other != below:
                yield f"{field}={top + other}", replace(outcome, **{field: top + other})


def _relabelled(outcome: Outcome) -> Iterator[tuple[str, Outcome]]:
    query = outcome.query
    on_pages = (item for session in outcome.sessions for page in session.pages for item in page.items)
    everything = (*query.candidates, *query.history, *query.clicks, *on_pages)
    for ids in _renamings({item.id for item in everything}):
        yield f"the ids renamed {ids}", _with_items(outcome, _renaming(ids, {}))
    for names in _renamings({name for item in everything for name in item.categories}):
        yield f"the categories renamed {names}", _with_items(outcome, _renaming({}, names))


def _renamings(names: Collection[str]) -> Iterator[dict[str, str]]:
    """The same names in the opposite order, and then new ones."""
    ordered = sorted(names)
    if len(ordered) > 1:
        yield dict(zip(ordered, reversed(ordered), strict=True))
    if ordered:
        yield {name: f"x{number}" for number, name in enumerate(sorted(ordered, key=stable_hash))}


def _renaming(ids: Mapping[str, str], names: Mapping[str, str]) -> Callable[[Item], Item]:
    return lambda item: replace(
        item, id=ids.get(item.id, item.id), categories=tuple(names.get(name, name) for name in item.categories)
    )


def _with_items(outcome: Outcome, change: Callable[[Item], Item]) -> Outcome:
    def changed(items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple(map(change, items))

    query = outcome.query
    query = replace(
        query, history=changed(query.history), candidates=changed(query.candidates), clicks=changed(query.clicks)
    )
    sessions = tuple(
        replace(session, pages=tuple(replace(page, items=changed(page.items)) for page in session.pages))
        for session in outcome.sessions
    )
    return replace(outcome, query=query, sessions=sessions)


_CHANGES = {"order_below_k": _reordered, "relabelling": _relabelled}
