"""Measures of all users' lists together, which depend on how many users there are."""

from collections.abc import Callable
from functools import partial

import numpy as np

from evorec.arrays import Numbers, Values
from evorec.evaluation._measure import Figure, Measure
from evorec.evaluation._objective import AudienceObjective, measured
from evorec.evaluation._outcomes import Outcomes
from evorec.metrics import coverage, gini

_MOST_RESAMPLES = 100
_SPREAD = "prefer niche items from the long tail; match the user's taste; avoid items that suit everyone"


def over_all_lists() -> dict[str, Measure]:
    return {
        "coverage": _measure("coverage", partial(_of_exposure, coverage, 0.0), _SPREAD),
        "gini": _measure("gini", partial(_of_exposure, gini, 1.0), _SPREAD, maximise=False),
    }


def own_over_all_lists(own: AudienceObjective) -> Measure:
    return _measure(own.name, partial(_of_own, own), own.aim, own.bounds, own.maximise)


def _measure(
    name: str,
    overall: Callable[[Outcomes], Figure],
    aim: str,
    bounds: tuple[float, float] = (0.0, 1.0),
    maximise: bool = True,
) -> Measure:
    return Measure(name, partial(_pseudo_values, overall), aim, bounds, maximise, overall=overall)


def _pseudo_values(overall: Callable[[Outcomes], Figure], outcomes: Outcomes) -> Values:
    """A value for each user, such that their mean is the figure and its standard error is the jackknife's.

    So paired intervals and tests apply as to any measure. A bootstrap would not do: a resample repeats users, and
    covers fewer items.
    """
    figure, rows = overall(outcomes), np.arange(len(outcomes.k))
    groups = rows % (count := min(len(rows), _MOST_RESAMPLES))
    without = np.array([figure(rows[groups != group]) if count > 1 else 0 for group in range(count)])[groups]
    return np.asarray(figure(rows) + (without.mean() - without) * np.sqrt((count - 1) * (len(rows) - 1)))


def _of_exposure(of: Callable[..., float | None], worst: float, outcomes: Outcomes) -> Figure:
    candidates = outcomes.cases.queries.candidates
    items = np.union1d(candidates, [-1])  # so that padding is number 0
    sides = [np.searchsorted(items, each) for each in (candidates, outcomes.top)]

    def figure(rows: Numbers) -> float:
        found = of(*(np.bincount(each[rows].ravel(), minlength=len(items))[1:] for each in sides))
        return worst if found is None else found

    return figure


def _of_own(own: AudienceObjective, outcomes: Outcomes) -> Figure:
    lists = [*map(outcomes.outcome, range(len(outcomes.k)))]
    return lambda rows: measured(own, own.measure, [lists[row] for row in rows.tolist()])
