"""Property-test a metric of your own before a search relies on it. Needs the test extra."""

from dataclasses import replace

import evorec
from evorec.testing import CheckFailed, check_objective


def familiar(outcome: evorec.Outcome) -> list[bool]:
    """Whether each recommended item has a category that the user has chosen before."""
    known = {category for item in outcome.query.history for category in item.categories}
    return [not known.isdisjoint(item.categories) for item in outcome.top]


def first_try(outcome: evorec.Outcome) -> float:
    return familiar(outcome).count(False) / len(outcome.top)


def fixed(outcome: evorec.Outcome) -> float:
    return familiar(outcome).count(False) / outcome.k


discovery = evorec.Objective("discovery", first_try, invariant_to=["order_below_k", "relabelling"])
try:
    check_objective(discovery)
except CheckFailed as failure:
    print(failure)  # a model's answer can be unusable, and the ranking is then empty

check_objective(replace(discovery, measure=fixed))
print("\nThe fixed metric passes.")
