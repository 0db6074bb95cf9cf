"""What the train, fidelity and memory commands return."""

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
