"""What the evolve command returns."""

from typing import Literal

from pydantic import BaseModel

from evorec.evaluation import ResponseScores
from evorec.metrics import Estimate, Verdict, side_of
from evorec.results._base import NoReranking, Result, Retrieval, ScoredPrompt, Scores, Segment

Standing = Literal["gains", "holds", "dips", "may lose", "loses"]


class FrontPrompt(ScoredPrompt):
    """`difference` is the prompt's score less the seed's, paired by user.

    Its intervals decide the rest. `gains` names the measures on which it significantly beats the seed, `price` those
    on which it may lose more than the margin, and `losses` those of the price on which it is significantly worse.
    `search` holds its means on the search users.
    """

    id: int
    search: dict[str, float]
    difference: Scores
    verdict: Verdict
    gains: list[str]
    price: list[str]
    losses: list[str]
    segments: list[Segment] = []

    def standing(self, measure: str) -> Standing:
        """How it compares with the seed. Every page, table and sentence uses this rule and these words."""
        if measure in self.price:
            return "loses" if measure in self.losses else "may lose"
        return "gains" if measure in self.gains else "dips" if side_of(self.difference[measure]) else "holds"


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


class Credit(BaseModel):
    """One change that the recommended prompt makes to the seed: a sentence added or `removed`, or a setting.

    `replaces` is the seed's sentence that an added one rewords. `difference` is the prompt's score less that of the
    same prompt without the change, paired by test user. Its intervals are corrected for the number of changes, and
    `gains` names those of the prompt's gains that they show.
    """

    text: str
    removed: bool
    replaces: str | None
    difference: Scores
    gains: list[str]

    @property
    def action(self) -> str:
        return "removing" if self.removed else "rewording a sentence as" if self.replaces else "adding"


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

    verdict: Verdict | Literal["rehearsal"]
    summary: str
    recommended: Recommendation
    credit: list[Credit] = []
    front: list[FrontPrompt]
    seed: ScoredPrompt
    baselines: list[ScoredPrompt]
    no_reranking: NoReranking | None = None
    retrieval: Retrieval | None = None
    objectives: list[str]
    minimised: list[str]
    knee: int
    hypervolume: Hypervolumes
    margin: float
    margins: dict[str, float]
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
