"""All that work on a user needs besides the models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from evorec.data import Negatives, Split
from evorec.errors import InputError
from evorec.keyed import stable_hash
from evorec.memory import Snapshot
from evorec.models import UsageTag
from evorec.prompts import Prompt
from evorec.recommenders import CandidateSource, Recommender, candidate_source
from evorec.settings import AudienceName, RankingSettings, SessionSettings
from evorec.simulations._objective import Objective

_MANY_SHORT_LISTS = 0.2


class Contender(NamedTuple):
    """A prompt, or a baseline or the user's own recommender by its name.

    `model` follows the prompt in place of the run's own. A `stored` one was scored by another run.
    """

    kind: Literal["prompt", "recommender", "stored"]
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

    split: Split
    task: RankingSettings = field(default_factory=RankingSettings)
    sessions: SessionSettings = field(default_factory=SessionSettings)
    snapshot: Snapshot = field(default_factory=Snapshot)
    objectives: Sequence[Objective] = ()
    recommenders: Mapping[str, Recommender] = field(default_factory=dict)
    tag: UsageTag = field(default_factory=UsageTag)

    def during(self, phase: str) -> "World":
        return replace(self, tag=self.tag._replace(phase=phase))

    @property
    def candidates(self) -> CandidateSource:
        return candidate_source(self.split, self.task)

    @property
    def negatives(self) -> Negatives:
        """Logged lists are the default, and so are other given candidates if the top k of them is a choice."""
        given = self.split.dataset.given_candidates
        usable = len(given) == self.split.user_count and len(given[0].items) > self.task.top_k
        return self.task.negatives or ("given" if usable or self.split.dataset.has_impressions else "uniform")

    def candidate_count(self) -> int:
        """The most candidates that a user has. Refuses settings under which some user could have none."""
        split, given = self.split, self.split.dataset.given_candidates
        if self.negatives == "given":
            if len(given) < split.user_count:
                raise InputError(
                    "--negatives given needs data that fixes every user's candidates. Use uniform or matched."
                )
            count = max(len(each.items) for each in given.values())
        else:
            count = self.task.candidates
            split.case(int(np.diff(split.dataset.offsets).argmax()), "uniform", count)
        if self.task.top_k >= count:
            raise InputError(
                f"With {count} candidates, every ranking has the same top {self.task.top_k}. Lower --top-k."
            )
        return count

    def short_list_warnings(self) -> list[str]:
        given, k = self.split.dataset.given_candidates, self.task.top_k
        short = sum(len(each.items) <= k for each in given.values()) if self.negatives == "given" else 0
        if not short or short < _MANY_SHORT_LISTS * len(given):
            return []
        return [
            f"{short:,} of {len(given):,} candidate lists have no more than {k} items, so any order of them is a hit. "
            "Lower --top-k, or judge by ndcg."
        ]

    def test_users(self, audience: AudienceName = "test") -> list[int]:
        split = self.split
        users: list[int] = (split.test if audience == "test" else split.everyone)[: self.task.test_users].tolist()
        if len(users) < 2:
            raise InputError(
                f"The data has {split.user_count} usable users, which leaves too few to test on. Use more data."
            )
        return users
