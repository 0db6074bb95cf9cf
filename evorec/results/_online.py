"""An online test: its plan, and what its log says."""

from typing import Literal

from pydantic import BaseModel

from evorec.metrics import Estimate
from evorec.results._base import Described
from evorec.results._simulate import Serving


class OnlinePlan(BaseModel):
    """The users who would decide a `gain` in `measure` four times in five, over both arms.

    `forecast` is the run's change from the `seed`'s score. `gain` is its mean or, if that is no gain, the run's margin.
    `serving` is null if the prompt made no paid calls.
    """

    prompt_id: int
    measure: str
    seed: float
    forecast: Estimate
    gain: float
    ab_users: int
    interleaved_users: int
    serving: Serving | None


class OnlineResult(Described):
    """`seed` and `new` are the mean outcomes of a user, and the interval of their `difference` holds at every look.

    `cause` says why a test is invalid. An undecided one needs `more_users` to decide a difference of `assumed`.
    `variance_saved` is the share removed by predictions for the `known_users`. `agents` is what `learn` wrote.
    """

    decision: Literal["better", "worse", "undecided", "invalid"] = "undecided"
    cause: str | None = None
    interleaved: bool
    users: int
    seed_users: int
    new_users: int
    seed: float | None = None
    new: float | None = None
    difference: Estimate | None = None
    more_users: int | None = None
    assumed: float | None = None
    known_users: int = 0
    predictions_used: bool = False
    variance_saved: float = 0.0
    plan: OnlinePlan | None = None
    agents: str | None = None
    notes: list[str] = []
    warnings: list[str] = []
