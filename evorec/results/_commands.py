"""The results of every command but the audit."""

from typing import Literal

from pydantic import BaseModel, Field

from evorec.metrics import Estimate, Verdict
from evorec.runs import UsageReport
from evorec.simulations import Agreement, RealEngagement, ResponseScores, Round

Scores = dict[str, Estimate]
GateStatus = Literal["met", "regression", "undecided"]
Standing = Literal["gains", "holds", "may lose", "loses"]


class Result(BaseModel):
    """`notes` say how to read the figures. `stopped` says why a run that has results was cut short, if it was."""

    out: str = ""
    usage: UsageReport = UsageReport()
    notes: list[str] = []
    warnings: list[str] = []
    stopped: str | None = None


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
    """The users with one value of a column, and their paired `difference` from the seed.

    `losses` names the measures that are surely worse for them, after correction for the number of groups.
    """

    column: str
    group: str
    users: int
    difference: Scores
    losses: list[str]


class FrontPrompt(ScoredPrompt):
    """`difference` is the prompt's score less the seed's, paired by user.

    `gains` names the objectives on which it surely beats the seed, `price` the measures on which it may lose more
    than the margin, and `losses` those of the price on which it is surely worse. `search` holds its means on the
    search users.
    """

    id: int
    search: dict[str, float]
    difference: Scores
    verdict: Verdict
    gains: list[str]
    price: list[str]
    losses: list[str] = Field(default_factory=lambda fields: _sure_part(fields["price"], fields["difference"]))
    segments: list[Segment] = []

    def standing(self, measure: str) -> Standing:
        """How it compares with the seed. Every page, table and sentence uses this rule and these words."""
        if measure in self.price:
            return "loses" if measure in self.losses else "may lose"
        return "gains" if measure in self.gains else "holds"


def _sure_part(price: list[str], difference: Scores) -> list[str]:
    """For results that were stored without their losses."""
    return [name for name in price if difference[name].low * difference[name].high > 0]


class Hypervolumes(BaseModel):
    """From the origin, with each objective scaled to run from 0 at its worst to 1 at its best."""

    search: float
    test: float
    seed: float


class Recommendation(BaseModel):
    """`id` is that of a front prompt, or 0 for the seed."""

    id: int
    prompt: str
    reason: str


class CarryOver(BaseModel):
    """What logged accuracy did for the prompt that gained most with the agents."""

    id: int
    objective: str
    simulated: Estimate
    accuracy: Estimate


class RealCheck(BaseModel):
    """The real engagement of the seed and of the search's choice, `id`, by the test users' held-out responses."""

    id: int
    users: int
    seed: Estimate
    choice: Estimate
    difference: Estimate


class EvolveResult(Result):
    """`choice` was made before the test users were scored; `recommended` is that or, if they vetoed it, the seed.

    `verdict` is the recommended prompt's, or the best on the front if the seed is kept. `margins` holds the largest
    loss that does not matter, in each measure's own units.
    """

    verdict: Verdict
    summary: str
    recommended: Recommendation
    front: list[FrontPrompt]
    seed: ScoredPrompt
    baselines: list[ScoredPrompt]
    objectives: list[str]
    minimised: list[str]
    knee: int
    hypervolume: Hypervolumes
    margin: float
    margins: dict[str, float] = {}
    choice: int | None = None
    detectable_gain: dict[str, float]
    carry_over: CarryOver | None
    real_engagement: RealCheck | None = None
    responses: dict[str, ResponseScores] | None = None  # of the agents and controls on search users
    fidelity: Scores | None = None  # NDCG@10 of the agents and controls on search users
    audit: dict[int, dict[str, Estimate | None]] | None = None  # by prompt id, with 0 for the seed
    test_users: int
    rankings: int = 0
    generations: int = 0
    rejected: dict[str, int] = {}


class Generation(BaseModel):
    """A search after one generation, counted from 0.

    `front` holds the leading prompts with their mean scores on the few search users that each has met, and
    `hypervolume` is the search's own estimate of their worth. `rankings` counts all that were spent so far.
    """

    number: int
    rankings: int
    hypervolume: float
    front: dict[str, dict[str, float]]


class Serving(BaseModel):
    """What a thousand rankings take. `cost` is in US dollars, and null for an unpriced model."""

    tokens: float
    cost: float | None


class SimulatedPrompt(ScoredPrompt):
    """`difference` is paired against the first result. `coverage` is the share of the catalogue ever shown.

    `model` followed the prompt, and `stored` says that another run scored it.
    """

    kind: str
    difference: Scores | None
    coverage: float | None
    model: str | None = None
    stored: bool = False
    serving: Serving | None = None
    segments: list[Segment] = []


class GateCheck(BaseModel):
    """One limit on `results[result]`. `estimate` is of its mean or, if the limit names the seed, of the difference.

    `users_needed` would decide an undecided limit four times in five, if the figures hold.
    """

    result: int
    limit: str
    status: GateStatus
    estimate: Estimate
    users_needed: int | None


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
    """`transcripts` are a few examples; the run's transcripts.txt has more."""

    results: list[SimulatedPrompt]
    test_users: int
    transcripts: list[Transcript]
    snapshot: int | None = None
    gate: Gate | None = None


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
    agents and each control foretell them.
    """

    users: int
    ranking: dict[str, dict[str, Scores]]
    advantage: dict[str, Scores]
    taste: dict[str, dict[str, dict[str, Scores]]]
    position_bias: Estimate
    agreement: dict[str, Agreement]
    responses: dict[str, ResponseScores] | None = None
    real_engagement: RealEngagement | None = None


class BenchRun(BaseModel):
    """One method on one instance with one seed. `variety` is the front's mean distance in wording."""

    instance: int
    method: str
    seed: int
    train_hypervolume: float | None
    validation_hypervolume: float
    seconds: float
    tokens: int
    rankings: int
    variety: float | None
    prompts: list[str]


class Spread(BaseModel):
    """Over seeds; the deviation is null for one."""

    mean: float
    sd: float | None


class BenchRow(BaseModel):
    instance: int
    data: str
    objectives: list[str]
    method: str
    train_hypervolume: Spread | None
    validation_hypervolume: Spread
    seconds: float
    tokens: float
    variety: float | None


class BenchResult(Result):
    """`rows` sum up the `runs` over seeds."""

    rows: list[BenchRow]
    runs: list[BenchRun]


class Forecast(BaseModel):
    """`cost` is in US dollars, and null where a model has no known price."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class DryRun(BaseModel):
    """The upper bound assumes that no attempt fails, and leaves the caps aside."""

    estimate: Forecast
    upper_bound: Forecast
    warnings: list[str] = []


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


class MemoryResult(BaseModel):
    """The memories and changes that were asked for, with the size of their snapshot."""

    snapshot: int
    snapshots: dict[int, str]
    users: int
    items: int
    memories: list[AgentMemory]
    changes: list[MemoryChange]


class ExamplesResult(BaseModel):
    """Where the training examples are. Each holds the items of one of the `search_users`."""

    file: str
    examples: int
    search_users: int
