"""What the train, fidelity and memory commands return."""

import polars as pl
from pydantic import BaseModel

from evorec.evaluation import Agreement, RealEngagement, ResponseScores
from evorec.metrics import Estimate
from evorec.results._base import Described, Result, Scores


class TrainResult(Result):
    """`first_choice` is how often the agents picked the true item of two before reflecting on it."""

    agents: str
    snapshot: int
    users: int
    interactions: int
    first_choice: Estimate | None


class AgentAnswer(BaseModel):
    """`answer` is empty if a model's was unusable. For a reason to take or skip an item, the rest is a `Reason`'s."""

    user: str
    answer: str
    takes: bool | None = None
    chance: float | None = None
    notes: list[str] = []
    without: float | None = None


class AskResult(Result):
    """`item` is the title of the item that the question was about, if any."""

    question: str
    item: str | None
    answers: list[AgentAnswer]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each answer."""
        kinds = (pl.String, pl.String, pl.Boolean, pl.Float64, pl.List(pl.String), pl.Float64)
        return pl.DataFrame([*map(dict, self.answers)], dict(zip(AgentAnswer.model_fields, kinds, strict=True)))


class FidelityResult(Result):
    """`ranking[negatives][ranker]["ndcg@10"]`, and `taste[negatives]["1:3"][judge]["accuracy"]`.

    `advantage[negatives][ranker]` is the agents' paired gain in NDCG@10 over that ranker, and
    `position_bias` their CandDif at 5. Where there are held-out responses, `responses[judge]` says how well the
    agents and each control predict them.
    """

    users: int
    ranking: dict[str, dict[str, Scores]]
    advantage: dict[str, Scores]
    taste: dict[str, dict[str, dict[str, Scores]]]
    position_bias: Estimate
    agreement: dict[str, Agreement]
    responses: dict[str, ResponseScores] | None = None
    real_engagement: RealEngagement | None = None


class MemoryChange(BaseModel):
    user: str
    item: str
    cause: str
    added: list[str]
    removed: list[str]


class AgentMemory(BaseModel):
    """`part` is short_term or long_term for a user, and item for an item."""

    part: str
    agent: str
    text: str


class MemoryResult(Described):
    """The memories and changes that were asked for, with the size of their snapshot."""

    snapshot: int
    snapshots: dict[int, str]
    users: int
    items: int
    memories: list[AgentMemory]
    changes: list[MemoryChange]
