"""What the commands that look into runs return."""

from typing import Any, Literal

from pydantic import BaseModel

from evorec.metrics import Estimate
from evorec.results._base import Described
from evorec.runs import UsageReport


class RunProgress(BaseModel):
    """The step that a run last worked on. `seconds_left` is for that step, at its pace so far."""

    task: str
    done: int
    total: int
    seconds_left: float | None

    def __str__(self) -> str:
        left = self.seconds_left or 0
        time = (
            f"{left / 3600:.1f} hours"
            if left > 5400
            else f"{left / 60:.0f} minutes"
            if left > 90
            else f"{left:.0f} seconds"
        )
        return f"{self.task}: {self.done:,} of {self.total:,}{f', about {time} left' if left else ''}."


class ReportResult(Described):
    """`report` is the page's path. `finished` says whether the run had a result to show."""

    report: str
    finished: bool
    state: Literal["running", "stopped", "finished"] = "finished"
    progress: RunProgress | None = None
    usage: UsageReport = UsageReport()


class StoredCall(BaseModel):
    """A row of `read_calls`. `request` is null in a run of the first release."""

    role: str
    phase: str
    user: str | None
    model: str
    prompt: str | None
    label: str | None
    prompt_id: int | None
    request: str | None
    answer: str
    faults: list[str]
    input_tokens: int
    output_tokens: int


class CallsResult(Described):
    """The first of the `matching` calls. `total` and `faults` count those of the whole run."""

    calls: list[StoredCall]
    matching: int
    total: int
    faults: dict[str, int]


class RunChange(BaseModel):
    """The values are null for an input that is known only by its digest."""

    kind: Literal["data", "settings", "model", "prompt", "agents", "code"]
    name: str
    before: Any = None
    after: Any = None


class ComparedScore(BaseModel):
    """`difference` is paired by user, and decides the `standing`. `reason` says why a score is not `comparable`."""

    measure: str
    before: Estimate
    after: Estimate
    comparable: bool
    reason: str
    difference: Estimate | None
    standing: Literal["gains", "loses", ""]


class CompareResult(Described):
    """What changed from the first of the `runs` to the second, and their scores on the `users` whom both met."""

    runs: list[str]
    changes: list[RunChange]
    scores: list[ComparedScore]
    users: int
