"""What the results of several commands share."""

from pydantic import BaseModel

from evorec.metrics import Estimate
from evorec.runs import UsageReport
from evorec.simulations import Round

Scores = dict[str, Estimate]


class Result(BaseModel):
    """`notes` say how to read the figures. `stopped` says why a run that has results was cut short, if it was.

    `left_out` counts the users who are missing from a comparison because a request of theirs kept failing.
    """

    out: str = ""
    usage: UsageReport = UsageReport()
    notes: list[str] = []
    warnings: list[str] = []
    stopped: str | None = None
    left_out: int = 0


class Retrieval(BaseModel):
    """How the `candidates` were made, as --negatives names it, and the share of the lists that hold a held-out like."""

    negatives: str
    candidates: int
    with_like: Estimate


class MemoryDrift(BaseModel):
    """The lines that one round added to a user's memory, and those that it removed."""

    round: int
    user: str
    added: list[str]
    removed: list[str]


class LongRun(BaseModel):
    """The rounds summed up, with intervals over `worlds`. `difference` is paired with the seed's or first result's.

    `overall` takes retention, homogenisation, gini and coverage from the last round, and the mean of the others.
    `drift` follows one user through the first world.
    """

    worlds: int
    assumptions: str
    overall: Scores
    difference: Scores | None
    drift: list[MemoryDrift]

    @property
    def losses(self) -> list[str]:
        """The measures whose difference is surely for the worse, each taken on its own."""
        return [
            name
            for name, each in (self.difference or {}).items()
            if (each.low > 0 if name in ("gini", "homogenisation") else each.high < 0)
        ]


class ScoredPrompt(BaseModel):
    """A prompt, or a baseline's name, with its scores on the test users and, if asked for, over many rounds."""

    prompt: str
    test: Scores
    rounds: list[Round] = []
    long_run: LongRun | None = None


class Segment(BaseModel):
    """The users with one value of a column, their `scores`, and their paired `difference` from the seed.

    `losses` names the measures that are surely worse for them, after correction for the number of groups.
    """

    column: str
    group: str
    users: int
    scores: Scores = {}
    difference: Scores
    losses: list[str]
