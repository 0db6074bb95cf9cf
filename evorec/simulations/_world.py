"""All that work on a user needs besides the models."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from evorec.arrays import Numbers
from evorec.data import Split
from evorec.errors import InputError
from evorec.keyed import stable_hash
from evorec.memory import Snapshot
from evorec.models import UsageTag
from evorec.prompts import Prompt
from evorec.recommenders import AnyRecommender, CandidateSource
from evorec.settings import AudienceName, RankingSettings, SessionSettings


class Contender(NamedTuple):
    """A prompt or, by its name, a baseline, the user's own recommender, finished lists or the agents themselves.

    `model` follows the prompt in place of the run's own. A `stored` one was scored by another run.
    """

    kind: Literal["prompt", "recommender", "lists", "agents", "stored"]
    subject: Prompt | str
    model: str = ""

    @property
    def text(self) -> str:
        return str(self.subject)

    @property
    def prompt(self) -> Prompt:
        assert isinstance(self.subject, Prompt)
        return self.subject

    @property
    def key(self) -> tuple[str, str]:
        """Under which its scores are kept."""
        return f"{self.kind}@{self.model}" if self.model else self.kind, self.text

    @property
    def account(self) -> str:
        """Under which its calls are charged."""
        return f"{stable_hash(self.kind, self.text, self.model):x}/"


@dataclass(frozen=True, eq=False)
class World:
    """It never changes, and it can be pickled. `tag` is what the calls made in it are charged to."""

    candidates: CandidateSource
    task: RankingSettings = field(default_factory=RankingSettings)
    sessions: SessionSettings = field(default_factory=SessionSettings)
    snapshot: Snapshot = field(default_factory=Snapshot)
    recommenders: Mapping[str, AnyRecommender] = field(default_factory=dict)
    tag: UsageTag = field(default_factory=UsageTag)

    @property
    def split(self) -> Split:
        return self.candidates.split

    def during(self, phase: str) -> Self:
        return replace(self, tag=self.tag._replace(phase=phase))

    def test_users(self, audience: AudienceName = "test") -> Numbers:
        split = self.split
        users = (split.test if audience == "test" else split.everyone)[: self.task.test_users]
        if len(users) < 2:
            raise InputError(
                f"The data has {split.user_count} usable users, which leaves too few to test on. Use more data."
            )
        return users
