"""What the results of several commands share."""

import pkgutil

from pydantic import BaseModel, computed_field

from evorec.metrics import Estimate, gains_and_losses
from evorec.runs import UsageReport
from evorec.simulations import Round
from evorec.text import one_line

Scores = dict[str, Estimate]
_MINIMISED_OVER_ROUNDS = ("gini", "homogenisation")


class Described(BaseModel):
    """It shows its finding, and not every field. The words come from a higher layer, so they are loaded by name."""

    def __repr__(self) -> str:
        headline = one_line(pkgutil.resolve_name("evorec.reports:describe")(self).headline, 240)
        return f"<{type(self).__name__}: {headline}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return str(pkgutil.resolve_name("evorec.reports:notebook_view")(self))


class Result(Described):
    """`notes` say how to read the figures. `stopped` says why a run that has results was cut short, if it was.

    `left_out` counts the users who are missing from a comparison because a request of theirs kept failing.
    """

    out: str = ""
    usage: UsageReport = UsageReport()
    notes: list[str] = []
    warnings: list[str] = []
    stopped: str | None = None
    left_out: int = 0
    rehearsal: bool = False  # whether the users were personas, with no log behind them


class Retrieval(BaseModel):
    """How the `candidates` were made, as --negatives names it, and the share of the lists that hold a held-out like."""

    negatives: str
    candidates: int
    with_like: Estimate
    built_in: bool = False  # whether evorec's own retriever made them


class MemoryDrift(BaseModel):
    """The lines that one round added to a user's memory, and those that it removed."""

    round: int
    user: str
    added: list[str]
    removed: list[str]


class LongRun(BaseModel):
    """The rounds summed up, with intervals over `worlds`. `difference` is paired with the seed's or first result's.

    `overall` takes retention, homogenisation, gini and coverage from the last round, and the mean of the others.
    `drift` follows one user through the first world. `gains` and `losses` name the differences that are significant,
    whose intervals are corrected for the number of comparisons.
    """

    worlds: int
    assumptions: str
    overall: Scores
    difference: Scores | None
    drift: list[MemoryDrift]
    spread: Scores = {}  # of launched items and of friends' tips
    spread_difference: Scores = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gains(self) -> list[str]:
        return gains_and_losses(self.difference or {}, _MINIMISED_OVER_ROUNDS)[0]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def losses(self) -> list[str]:
        return gains_and_losses(self.difference or {}, _MINIMISED_OVER_ROUNDS)[1]


class ScoredPrompt(BaseModel):
    """A prompt, or a baseline's name, with its scores on the test users and, if asked for, over many rounds."""

    prompt: str
    test: Scores
    rounds: list[Round] = []
    long_run: LongRun | None = None


class Segment(BaseModel):
    """The users with one value of a column, their `scores`, and their paired `difference` from the seed.

    The intervals are corrected for the number of groups and measures, and decide `gains` and `losses`.
    """

    column: str
    group: str
    users: int
    scores: Scores = {}
    difference: Scores
    gains: list[str] = []
    losses: list[str]


class NoReranking(BaseModel):
    """The seed's and the recommendation's scores less those of the candidates as they came, paired by user.

    In `simulate` those are the first contender, and the one with the best NDCG. `better_on` names those of ndcg,
    accuracy and engagement on which the retriever's order significantly beats every one, and `worse_on` the objectives
    on which it is significantly worse than the recommendation.
    """

    seed: Scores
    recommended: Scores
    better_on: list[str]
    worse_on: list[str] = []
