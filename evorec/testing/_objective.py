"""The contract of an objective."""

import copy
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from hypothesis.strategies import SearchStrategy

from evorec.data import Item
from evorec.errors import InputError
from evorec.evaluation import AudienceObjective, Objective, Outcome, measured
from evorec.keyed import stable_hash
from evorec.testing import _strategies
from evorec.testing._falsify import Breach, calling, falsify, require
from evorec.testing._scope import DEFAULT_SCOPE, Scope

Lists = Sequence[Outcome]

_ROUNDING = 1e-9  # as a share of the range: a sum may be taken in another order


def check_objective(
    objective: Objective,
    scope: Scope = DEFAULT_SCOPE,
    *,
    outcomes: SearchStrategy[Outcome] | None = None,
    examples: int = 200,
    seed: int = 0,
) -> None:
    """Raises `CheckFailed` unless the measure and the signal are defined, within bounds and keep no state.

    The measure must also keep each claim in `invariant_to`, and that of an `AudienceObjective` must ignore the order
    of the users. Bounds that hold only for certain data or settings are checked within a `scope` that states them,
    or on `outcomes` of your own.
    """
    __tracebackhide__ = True
    if not isinstance(objective, Objective):
        raise InputError(f"check_objective was given a {type(objective).__name__}. Give it an evorec.Objective.")
    low, high = objective.bounds
    is_of_all = isinstance(objective, AudienceObjective)
    parts = {"measure": objective.measure} | ({"signal": objective.signal} if objective.signal else {})
    earlier: list[tuple[Lists, dict[str, float]]] = []  # the first example and the latest

    def value(part: str, lists: Lists, when: str = "") -> float:
        # On a copy, so that a measure which alters its argument cannot spoil the example.
        given: Any = [*map(_copied, lists)]
        with calling(f"{when}its {part}"):
            found = parts[part](given if is_of_all else given[0])
        require(given == [*lists], f"its {part} changed the outcome, which other objectives read too.")
        try:
            return measured(objective, lambda _: found, None)
        except (InputError, ValueError):
            raise Breach(
                f"its {part} gave {found!r}, which is not a number within its bounds, {low} to {high}."
            ) from None

    def check(example: Any) -> None:
        lists: Lists = example if is_of_all else [example]
        values = {part: value(part, lists) for part in parts}
        for part, first in values.items():
            again = value(part, lists, "on a second call, ")
            require(again == first, f"its {part} is not deterministic: it gave {first!r} and then {again!r}.")
        for other, its in earlier:
            for part, first in its.items():
                require(
                    (again := value(part, other, "on a later call, ")) == first,
                    f"its {part} keeps state between calls: it gave {first!r} for an earlier example, and {again!r} "
                    "for the same after this one."
                    + " For a figure of all users' lists, use an AudienceObjective."
                    * (not is_of_all),
                )
        earlier[1:] = [(lists, values)]
        changes = [(f"it claims invariance to {each}", _CHANGES[each](lists)) for each in objective.invariant_to]
        changes += [("the users come in no fixed order", iter([("them reversed", lists[::-1])]))] * is_of_all
        for claim, changed in changes:
            for change, other in changed:
                after = value("measure", other, f"{claim}, but with {change} ")
                require(
                    math.isclose(values["measure"], after, rel_tol=0, abs_tol=_ROUNDING * (high - low)),
                    f"{claim}, but its measure goes from {values['measure']} to {after} with {change}.",
                )

    one = _strategies.outcomes(scope, needs=objective.needs) if outcomes is None else outcomes
    strategy: SearchStrategy[Any] = _strategies.audiences(one) if is_of_all else one
    falsify(f"The objective {objective.name}", strategy, check, examples, seed)


def _copied(outcome: Outcome) -> Outcome:
    """Only responses can be altered in place."""
    sessions = tuple(
        replace(each, pages=tuple(replace(page, response=copy.deepcopy(page.response)) for page in each.pages))
        for each in outcome.sessions
    )
    return replace(outcome, response=copy.deepcopy(outcome.response), sessions=sessions)


def _reordered(lists: Lists) -> Iterator[tuple[str, Lists]]:
    for (at, outcome), field in product(enumerate(lists), ("ranking", "target_first")):
        order = getattr(outcome, field)
        top, below = order[: outcome.k], order[outcome.k :]
        # Rotations bring every item to every place.
        others = [below[::-1], *(below[turn:] + below[:turn] for turn in range(1, len(below)))]
        for other in dict.fromkeys(others):
            if other != below:
                yield (
                    f"{field}={top + other}",
                    [*lists[:at], replace(outcome, **{field: top + other}), *lists[at + 1 :]],
                )


def _relabelled(lists: Lists) -> Iterator[tuple[str, Lists]]:
    everything = [item for each in lists for item in (*each.query.candidates, *each.query.history, *each.query.clicks)]
    everything += [item for each in lists for session in each.sessions for page in session.pages for item in page.items]
    for ids in _renamings({item.id for item in everything}):
        yield f"the ids renamed {ids}", [_renamed(each, ids, {}) for each in lists]
    for names in _renamings({name for item in everything for name in item.categories}):
        yield f"the categories renamed {names}", [_renamed(each, {}, names) for each in lists]


def _renamings(names: Collection[str]) -> Iterator[dict[str, str]]:
    """The same names in the opposite order, and then new ones."""
    ordered = sorted(names)
    if len(ordered) > 1:
        yield dict(zip(ordered, reversed(ordered), strict=True))
    if ordered:
        yield {name: f"x{number}" for number, name in enumerate(sorted(ordered, key=stable_hash))}


def _renamed(outcome: Outcome, ids: Mapping[str, str], names: Mapping[str, str]) -> Outcome:
    def changed(items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple(
            replace(item, id=ids.get(item.id, item.id), categories=tuple(names.get(c, c) for c in item.categories))
            for item in items
        )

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
