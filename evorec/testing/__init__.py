"""Hypothesis strategies, and checks of the contracts that plug-ins must keep. It needs the `test` extra."""

from evorec.errors import require_extra

require_extra("test", "hypothesis", "evorec.testing")

from evorec.testing._algorithm import check_algorithm
from evorec.testing._falsify import CheckFailed
from evorec.testing._objective import check_objective
from evorec.testing._policy import check_policy
from evorec.testing._recommender import check_recommender
from evorec.testing._scope import Scope
from evorec.testing._strategies import items, outcomes, populations, queries

__all__ = [
    "CheckFailed",
    "Scope",
    "check_algorithm",
    "check_objective",
    "check_policy",
    "check_recommender",
    "items",
    "outcomes",
    "populations",
    "queries",
]
