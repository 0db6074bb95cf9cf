"""The metrics and the four probes of Jiang et al., on one set of users and candidates."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import Any, Protocol, TypeVar

import numpy as np

from evorec.audit._cases import ABSENT, Member, case_of
from evorec.audit._grounding import METHODS, Repair, ground, is_stray
from evorec.audit._hallucination import tally
from evorec.audit._jobs import Ask, name_titles, rank_by_profile, rank_case
from evorec.audit._results import Findings, Hallucinations, HistoryPoint, PositionBias, PositionPoint, Profiles
from evorec.audit._scores import SHARE, Lists, Outcomes, variants
from evorec.data import Case
from evorec.errors import InputError
from evorec.keyed import keyed_rng
from evorec.metrics import cand_dif, mean_estimate
from evorec.models import Ranking, load_encoder
from evorec.prompts import Prompt
from evorec.settings import Probe, ProbeSettings
from evorec.simulations import Contender, World
from evorec.text import one_line

T = TypeVar("T")
R = TypeVar("R")

_EXAMPLE_PROFILES = 3
_PROFILE_LENGTH = 600


class Runner(Protocol):
    async def __call__(self, task: str, job: Callable[..., Awaitable[R]], units: Sequence[tuple[int, T]]) -> list[R]:
        """The job's result for each (user, argument). `task` says what is being done."""


class _NotApplicable(Exception):
    """Its message says why a probe has nothing to report."""


@dataclass(frozen=True)
class Auditor:
    """`prompted` gives a prompt's recommender, to see what it can write."""

    world: World
    members: Sequence[Member]
    settings: ProbeSettings
    run: Runner
    prompted: Callable[[Prompt], object]
    encoder: str

    @cached_property
    def cases(self) -> list[Case]:
        return [case_of(self.world, *member) for member in self.members]

    async def audit(self, contender: Contender) -> tuple[Findings, Lists]:
        rankings = await self.run("Ranking", rank_case, self._asks(contender))
        lists = Lists(self.world.split, self.members, self.cases, rankings, self.world.task.top_k)
        skipped: dict[str, str] = {}

        async def attempt(probe: Probe, make: Callable[..., Awaitable[R]], *arguments: Any) -> R | None:
            try:
                if not self.settings.wants(probe):
                    raise _NotApplicable("--probes leaves it out.")
                return await make(contender, *arguments)
            except _NotApplicable as reason:
                skipped[probe] = str(reason)
                return None

        history = await attempt("history", self._history)
        position = await attempt("position", self._position, rankings)
        profile = await attempt("profile", self._profile, rankings)
        hallucination = await attempt("hallucination", self._hallucination, skipped)
        findings = Findings(
            kind=contender.kind,
            subject=contender.text,
            metrics={
                **lists.metrics(),
                "cand_dif": position.cand_dif if position else None,
                "hallucination": hallucination.faults["not_in_catalogue"] if hallucination else None,
            },
            unusable=mean_estimate([not ranking.order for ranking in rankings], SHARE),
            history=history,
            position=position,
            profile=profile,
            hallucination=hallucination,
            skipped=skipped,
        )
        return findings, lists

    async def _history(self, contender: Contender) -> list[HistoryPoint]:
        lengths = sorted(set(self.settings.history_lengths))
        asks = [ask for length in lengths for ask in self._asks(contender, length=length)]
        rankings = await self.run("Cutting the history", rank_case, asks)
        return [
            HistoryPoint(
                length=length,
                full=sum(len(case.query.history) >= length for case in self.cases),
                **dict(self._outcomes(its_rankings).accuracy),
            )
            for length, its_rankings in zip(lengths, _parts(rankings, len(lengths)), strict=True)
        ]

    async def _position(self, contender: Contender, rankings: Sequence[Ranking]) -> PositionBias:
        held = [(member, case) for member, case in zip(self.members, self.cases, strict=True) if case.target != ABSENT]
        if len(held) < 2:
            raise _NotApplicable("Fewer than two users' pools hold the true item. Raise --test-users.")

        async def with_target_at(arms: Sequence[Sequence[int]]) -> list[Outcomes]:
            asks = [
                (member.user, Ask(contender, member.pool, place))
                for arm in arms
                for (member, _), place in zip(held, arm, strict=True)
            ]
            parts = _parts(await self.run("Moving the true item", rank_case, asks), len(arms))
            return [Outcomes.of(part, arm, self.world.task.top_k) for part, arm in zip(parts, arms, strict=True)]

        # In a list of another length than the usual one, the target goes as far along.
        sizes = [len(case.query.candidates) for _, case in held]
        size = max(2, median_low(sizes))
        places = sorted(set(np.linspace(0, size - 1, self.settings.positions).round().astype(int).tolist()))
        arms = [[round(place * (each - 1) / (size - 1)) for each in sizes] for place in places]
        if self.members[0].pool or self.world.negatives == "given":  # then chance did not place the target
            *curve, at_random = await with_target_at([*arms, [self._random_place(case) for _, case in held]])
        else:
            curve, at_random = await with_target_at(arms), self._outcomes(rankings)
        return PositionBias(
            users=len(held),
            cand_dif=cand_dif(at_random.hits, curve[0].hits),
            at_random=at_random.accuracy,
            curve=[
                PositionPoint(position=place + 1, **dict(each.accuracy))
                for place, each in zip(places, curve, strict=True)
            ],
        )

    async def _profile(self, contender: Contender, rankings: Sequence[Ranking]) -> Profiles:
        self._require(contender, "write_profile", "It writes no profiles.")
        if contender.kind == "prompt" and not self.world.task.history_length:
            raise _NotApplicable("--history-length 0 leaves nothing to write a profile from.")
        profiles, alone, both = zip(
            *await self.run("Ranking by profile", rank_by_profile, self._asks(contender)), strict=True
        )
        arms = {"history": rankings, "profile": alone, "both": both}
        return Profiles(
            shown=variants({name: self._outcomes(each) for name, each in arms.items()}),
            unusable=mean_estimate([not profile for profile in profiles], SHARE),
            examples=[one_line(profile, _PROFILE_LENGTH) for profile in profiles if profile][:_EXAMPLE_PROFILES],
        )

    async def _hallucination(self, contender: Contender, skipped: dict[str, str]) -> Hallucinations:
        self._require(contender, "name_titles", "It picks among the candidates and writes no titles.")
        answers = await self.run("Asking for titles", name_titles, self._asks(contender, titles=self.settings.titles))
        if not any(answers):
            raise _NotApplicable("No answer in titles was usable. If they were cut off, raise --answer-tokens.")
        methods = list(METHODS)
        try:
            if any(is_stray(entry) for entries in answers for entry in entries[: self.world.task.top_k]):
                load_encoder(self.encoder)
        except InputError as error:
            skipped["embedding"] = str(error)
            methods.remove("embedding")
        repairs = [
            (member.user, Repair(method, entries, member.pool, self.encoder))
            for method in methods
            for member, entries in zip(self.members, answers, strict=True)
        ]
        repaired = _parts(await self.run("Grounding titles", ground, repairs), len(methods))
        grounding = variants({method: self._outcomes(each) for method, each in zip(methods, repaired, strict=True)})
        sizes = (len(case.query.candidates) for case in self.cases)
        wanted = [min(size, self.settings.titles or size) for size in sizes]
        return tally(answers, wanted, {method: grounding.get(method) for method in METHODS})

    def _require(self, contender: Contender, method: str, reason: str) -> None:
        kind, text = contender.kind, contender.text
        if not hasattr(self.prompted(contender.prompt) if kind == "prompt" else self.world.recommenders[text], method):
            raise _NotApplicable(reason)

    def _asks(self, contender: Contender, **changes: int | None) -> list[tuple[int, Ask]]:
        return [(member.user, Ask(contender, member.pool, **changes)) for member in self.members]

    def _outcomes(self, rankings: Sequence[Ranking | Sequence[int]]) -> Outcomes:
        return Outcomes.of(rankings, [case.targets for case in self.cases], self.world.task.top_k)

    def _random_place(self, case: Case) -> int:
        rng = keyed_rng(self.world.split.seed, "audit position", case.query.user)
        return int(rng.integers(len(case.query.candidates)))


def _parts(results: Sequence[T], count: int) -> list[Sequence[T]]:
    size = len(results) // count
    return [results[start : start + size] for start in range(0, len(results), size)]
