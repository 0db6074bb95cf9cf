"""What the simulate command returns."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel

from evorec.metrics import Estimate
from evorec.results._base import NoReranking, Result, Retrieval, ScoredPrompt, Scores, Segment
from evorec.runs import Attempt, total_cost

GateStatus = Literal["met", "regression", "undecided"]


class Serving(BaseModel):
    """What a thousand rankings take. `cost` is in US dollars, and null for an unpriced model."""

    tokens: float
    cost: float | None

    @classmethod
    def of(cls, attempts: Iterable[Attempt], shuffles: int) -> Self | None:
        """From the charges for some rankings, if any were billed."""
        if not (billed := [each for each in attempts if each.confirmed and each.tokens]):
            return None
        scale, cost = 1000 * shuffles / len(billed), total_cost(each.cost for each in billed)
        return cls(tokens=scale * sum(each.tokens for each in billed), cost=cost and scale * cost)


class SimulatedPrompt(ScoredPrompt):
    """`difference` is paired against the first result. `coverage` is the share of the catalogue ever shown.

    The differences' intervals are corrected for the number of comparisons, and decide `gains` and `losses`.
    `model` followed the prompt, and `stored` says that another run scored it. A `control` was added by evorec.
    `same_lists` says that every user's list is the one that the first result gave.
    """

    kind: str
    difference: Scores | None
    gains: list[str] = []
    losses: list[str] = []
    coverage: float | None
    model: str | None = None
    stored: bool = False
    control: bool = False
    same_lists: bool = False
    serving: Serving | None = None
    segments: list[Segment] = []


class GateCheck(BaseModel):
    """One limit on `results[result]`. `estimate` is of its mean or, if the limit names the seed, of the difference.

    `users_needed` would decide an undecided limit four times in five, if the figures hold, and `advice` says how to
    decide it. A limit is checked `over_rounds` if the run has them and they measure it.
    """

    result: int
    limit: str
    status: GateStatus
    estimate: Estimate | None  # null if the rounds could not measure it
    users_needed: int | None
    advice: str = ""
    over_rounds: bool = False


class Gate(BaseModel):
    passed: bool
    checks: list[GateCheck]


class ShownItem(BaseModel):
    title: str
    rating: int | None  # None if it was skipped


class ShownPage(BaseModel):
    items: list[ShownItem]
    reason: str
    left: bool
    remark: str = ""
    launched: list[str] = []  # the titles of items from --launch


class ShownVisit(BaseModel):
    pages: list[ShownPage]
    satisfaction: float
    memory: str


class Transcript(BaseModel):
    recommender: str
    user: str
    memory: str  # before the first visit
    visits: list[ShownVisit]


class SimulateResult(Result):
    """`transcripts` are a few examples; the run's transcripts.txt has more.

    `comparisons` counts the contenders set against the first, with those that earlier runs set against a stored one.
    """

    results: list[SimulatedPrompt]
    test_users: int
    transcripts: list[Transcript]
    minimised: list[str] = []
    comparisons: int = 0
    no_reranking: NoReranking | None = None
    retrieval: Retrieval | None = None
    snapshot: int | None = None
    gate: Gate | None = None
