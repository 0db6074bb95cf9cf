"""The step that audits one recommender: the metrics and the four probes of Jiang et al."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np

from evorec.arrays import Numbers
from evorec.audit import (
    METHODS,
    Accuracy,
    Findings,
    Hallucinations,
    HistoryPoint,
    PositionBias,
    PositionPoint,
    Profiles,
    Variant,
    by_profile,
    grounded,
    is_stray,
    name_titles,
    tally,
    with_history_cut,
    write_profiles,
    writer,
)
from evorec.commands._scoring import Scoring
from evorec.data import padded, taken
from evorec.errors import InputError
from evorec.evaluation import AT_RANDOM, MeasuredWorld, Outcomes, ScoreTable, Trial, built_in, faults
from evorec.metrics import across_users, cand_dif, mean_estimate
from evorec.models import load_encoder
from evorec.recommenders import Rankings
from evorec.runtime import Calls, RunContext
from evorec.settings import ProbeSettings
from evorec.simulations import Contender, Job, Simulator
from evorec.text import one_line

MEANS = ("hr", "ndcg", "mrr", "aplt", "arp", "serendipity", "self_information")
_EXAMPLE_PROFILES = 3
_PROFILE_LENGTH = 600
_PROFILE_TOKENS = 90
_TOKENS_PER_TITLE = 15


class Probing:
    def __init__(
        self, world: MeasuredWorld, subject: Contender, users: Numbers, settings: ProbeSettings, label: str = ""
    ) -> None:
        known, source = built_in(world.candidates), world.candidates
        self._subject, self._settings, self._label = subject, settings, label
        self._world = world = replace(world.during("audit"), measures=[known["hr"], known["ndcg"]])
        everything = replace(world, measures=[*(known[name] for name in MEANS), faults(source)["unusable"]])
        self._as_is = Trial(subject, "audit")
        self._ranking = Scoring(f"{label}Ranking", everything, [self._as_is], users, ["ranking"])
        self._skipped: dict[str, str] = {
            name: "--probes leaves it out."
            for name in ("history", "position", "profile", "hallucination")
            if not settings.wants(name)
        }

        self._lengths = sorted(set(settings.history_lengths))
        self._history = self._step("Cutting the history", [*map(self._cut_to, self._lengths)], users)
        cases = source.cases(users)
        holds = cases.has_like
        if holds.sum() < 2:
            self._skipped.setdefault("position", "Fewer than two users' candidates hold a like. Raise --test-users.")
        # In a list of another length than the usual one, the target goes as far along.
        last = max(1, median_low(cases.queries.sizes.tolist()) - 1)
        self._places = sorted(set(np.linspace(0, last, settings.positions).round().astype(int).tolist()))
        moves = [Trial(subject, f"audit, target at {place + 1}", target_at=place / last) for place in self._places]
        at_random = Trial(subject, "audit, target at random", target_at=AT_RANDOM)
        is_random = source.kind in ("uniform", "matched")
        self._position = self._step(
            "Moving the true item", [*moves, self._as_is if is_random else at_random], users[holds]
        )
        if subject.kind == "prompt" and not world.task.history_length:
            self._skipped.setdefault("profile", "--history-length 0 leaves nothing to write a profile from.")

    def calls(self) -> list[Calls]:
        """Requests that turn out like the plain ranking's are paid for once."""
        task, width, calls = self._world.task, self._world.candidates.width, self._ranking.calls()
        if self._subject.kind != "prompt":
            return calls
        users, text = len(self._ranking.users), len(self._subject.text)
        writing = Calls(
            "recommender", users, users, task.history_length + 1, text, _PROFILE_TOKENS, model=calls[0].model
        )
        titles = _TOKENS_PER_TITLE * min(self._settings.titles or width, width)
        cuts = zip(self._lengths, self._history.calls(), strict=True)
        moves = replace(
            self._position, trials=[each for each in self._position.trials if each is not self._as_is]
        ).calls()
        probes = {
            "history": [each._replace(likely=0) if length == task.history_length else each for length, each in cuts],
            # Shuffles start from the ids' order, so moving the target then changes no request.
            "position": [each._replace(likely=each.most * (task.shuffles == 1)) for each in moves],
            "profile": [
                writing,
                *(each._replace(text=text + _PROFILE_LENGTH) for each in self._by_profile({}).calls()[1:]),
            ],
            "hallucination": [writing._replace(items=writing.items + width, answer_tokens=titles)],
        }
        return calls + [each for name, its in probes.items() if name not in self._skipped for each in its]

    async def run(self, context: RunContext) -> tuple[Findings, ScoreTable]:
        table, skipped = await self._ranking.run(context), self._skipped
        self._world = context.ready(self._world, [self._subject.text] * (self._subject.kind == "recommender"))
        author = writer(Simulator(self._world, context.factory), self._subject)
        if not hasattr(author, "write_profile"):
            skipped.setdefault("profile", "It writes no profiles.")
        if not hasattr(author, "name_titles"):
            skipped.setdefault("hallucination", "It picks among the candidates and writes no titles.")
        history = None if "history" in skipped else await self._history_curve(context)
        position = None if "position" in skipped else await self._position_bias(context)
        profile = None if "profile" in skipped else await self._profiles(context)
        hallucination = None if "hallucination" in skipped else await self._hallucinations(context)
        means = table.estimates(0)
        findings = Findings(
            kind=self._subject.kind,
            subject=self._subject.text,
            unusable=means.pop("unusable"),
            metrics={
                **means,
                **self._across_users(table),
                "cand_dif": position and position.cand_dif,
                "hallucination": hallucination and hallucination.faults["not_in_catalogue"],
            },
            history=history,
            position=position,
            profile=profile,
            hallucination=hallucination,
            skipped=skipped,
        )
        return findings, table

    def _step(self, task: str, trials: list[Trial], users: Numbers) -> Scoring:
        return Scoring(self._label + task, self._world, trials, users)

    def _cut_to(self, length: int) -> Trial:
        subject = self._subject
        shown = (
            subject._replace(subject=replace(subject.prompt, history_length=length))
            if subject.kind == "prompt"
            else subject
        )
        return Trial(shown, f"audit, history of {length}", variant=partial(with_history_cut, length))

    def _by_profile(self, profiles: Mapping[str, str]) -> Scoring:
        arms = [
            Trial(self._subject, f"audit, {name}", variant=partial(by_profile, profiles, name == "profile"))
            for name in ("profile", "both")
        ]
        return self._step("Ranking by profile", [self._as_is, *arms], self._ranking.users)

    def _across_users(self, table: ScoreTable) -> dict[str, Any]:
        split, top, cases = self._world.split, self._world.candidates.top, self._world.candidates.cases(table.users)
        ranking, offered = table.frames[0]["ranking"], cases.queries.candidates
        lengths = ranking.list.len().to_numpy().astype(int)
        places = padded(ranking.explode().drop_nulls().to_numpy(), lengths.cumsum() - lengths, lengths, top)
        first_like = offered[np.arange(len(cases)), cases.gains.argmax(axis=1)]
        targets = np.where(cases.has_like, first_like, split.targets(table.users))
        return across_users(
            (table.of("hr")[0] > 0).astype(float),
            table.of("ndcg")[0],
            offered,
            taken(offered, places),
            split.popularity_at(table.users, targets[:, None])[:, 0],
            split.training_lengths[table.users],
            split.user_keys[table.users],
        )

    async def _history_curve(self, context: RunContext) -> list[HistoryPoint]:
        table = await self._history.run(context)
        lengths = self._world.split.training_lengths[table.users]
        return [
            HistoryPoint(length=length, full=(lengths >= length).sum(), **table.estimates(row))
            for row, length in enumerate(self._lengths)
        ]

    async def _position_bias(self, context: RunContext) -> PositionBias:
        table = await self._position.run(context)
        return PositionBias(
            users=len(table.users),
            cand_dif=cand_dif(table.of("hr")[-1] > 0, table.of("hr")[0] > 0),
            at_random=Accuracy(**table.estimates(-1)),
            curve=[PositionPoint(position=place + 1, **table.estimates(row)) for row, place in enumerate(self._places)],
        )

    async def _written(self, context: RunContext, task: str, job: Job[Any, list[Any]], asked: Any) -> dict[int, Any]:
        """By user, in the audit's order, without the unanswered."""
        batches = await context.collect(self._label + task, self._world, job, self._ranking.users, asked)
        found = {user: each for users, its in batches for user, each in zip(users.tolist(), its, strict=True)}
        return {user: found[user] for user in self._ranking.users.tolist() if found[user] is not None}

    async def _profiles(self, context: RunContext) -> Profiles:
        written = await self._written(context, "Writing profiles", write_profiles, self._subject)
        step = self._by_profile({self._world.split.user_id(user): each for user, each in written.items()})
        table = await replace(step, users=np.array(list(written), int)).run(context)
        return Profiles(
            shown=_variants(table, ["history", "profile", "both"]),
            unusable=mean_estimate([not each for each in written.values()], (0, 1)),
            examples=[one_line(each, _PROFILE_LENGTH) for each in written.values() if each][:_EXAMPLE_PROFILES],
        )

    async def _hallucinations(self, context: RunContext) -> Hallucinations | None:
        asked, encoder = self._settings.titles, context.factory.gateway.settings.encoder
        written = await self._written(context, "Asking for titles", name_titles, (self._subject, asked))
        if not any(answers := list(written.values())):
            self._skipped["hallucination"] = (
                "No answer in titles was usable. If they were cut off, raise --answer-tokens."
            )
            return None
        source, methods, users = self._world.candidates, list(METHODS), np.array(list(written))
        try:
            if any(is_stray(entry) for entries in answers for entry in entries[: source.top]):
                load_encoder(encoder)
        except InputError as error:
            self._skipped[methods.pop()] = str(error)
        cases, values = source.cases(users), []
        for method in methods:
            rankings = Rankings(grounded(method, answers, cases.queries, source.top, encoder), {}, users < 0)
            outcomes = Outcomes(cases, rankings, cases.queries.sizes.clip(1, source.top))
            values.append(np.column_stack([each.values(outcomes) for each in self._world.measures]))
        grounding = _variants(ScoreTable(self._world.measures, np.array(values), users), methods)
        return tally(
            answers, cases.queries.sizes.clip(max=asked or source.width).tolist(), dict.fromkeys(METHODS) | grounding
        )


def _variants(table: ScoreTable, names: list[str]) -> dict[str, Variant]:
    """Each one's accuracy, and its paired gain over the first."""
    return {
        name: Variant(**table.estimates(row), gain=table.differences(row, 0)["ndcg"] if row else None)
        for row, name in enumerate(names)
    }
