"""Recommenders over many rounds, each in the same repeated worlds."""

import hashlib
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from evorec.arrays import Numbers
from evorec.commands._scoring import visit_calls
from evorec.data import read_friends
from evorec.errors import InputError
from evorec.evaluation import MeasuredWorld, needs_of
from evorec.keyed import stable_hash
from evorec.results import LongRun, MemoryDrift, ScoredPrompt
from evorec.runtime import AgentSource, Calls, Experiment, RunContext, save_snapshot
from evorec.settings import EvolveSettings, RoundSettings, SimulateSettings, flag
from evorec.simulations import (
    ROUND_MEASURES,
    Contender,
    Curves,
    Rounds,
    Tip,
    Trajectory,
    WordOfMouth,
    World,
    assumptions,
    forked,
    remarks_note,
    spread_figures,
    spread_over,
)
from evorec.text import listed

_WORLDS = 3
_WATCHED_USERS = 20  # among whom one is found whose memory moved in most rounds
_USUAL_REFLECTIONS = 0.4  # of those allowed
_CONDITIONS = (
    *("seed", "prompt", "template", "recommender", "pages", "page_size", "pool"),
    *("churn", "contentment", "boredom", "reflections"),
    *("remarks", "remark_chance", "launch_round", "launch_slots", "word_of_mouth", "tip_chance", "tip_weight"),
)


def assumed(settings: EvolveSettings | SimulateSettings) -> RoundSettings:
    """An agent that states its own satisfaction uses the whole scale, where a share of the possible stars is small."""
    models, given = settings.models, settings.long_run
    counts_stars = models.spec("agent").kind == "embedded" or models.answering("agent") != "list"
    return given if counts_stars or given.contentment else given.changed(contentment=0.5)


class RoundStudy:
    """The step of a plan that follows the `contenders` over rounds."""

    def __init__(
        self,
        experiment: Experiment[Any],
        world: World,
        agents: AgentSource,
        users: Numbers,
        contenders: Sequence[Contender],
    ) -> None:
        self._settings, self._warnings = assumed(experiment.settings), experiment.warnings
        self._world, self._agents, self._users, self._contenders = world, agents, users, contenders
        self._ends: list[tuple[int | None, Trajectory]] = []
        saved = 1 + len(agents.past.siblings)
        self._worlds = self._settings.worlds or (saved if saved > 1 else _WORLDS)
        if 1 < saved < self._worlds:
            raise InputError(f"These agents were saved in {saved} worlds, and go on in those. Leave out --worlds.")
        if self._worlds == 1:
            self._warnings.append("One world says nothing of chance, so its intervals span all. Raise --worlds.")
        for name, recommender in experiment.plugins.recommenders.items():
            if not experiment.plugins.is_pipeline(name):
                forked(recommender)
            elif hasattr(recommender, "update"):
                self._warnings.append(f"{name} follows a prompt, so its update method is not called.")
        data, last = world.split.dataset, len(agents.past.rounds) + (self._settings.rounds or 0)
        if len(data.launch) and data.launch_round > last:
            raise InputError("The rounds end before --launch-round. Lower that, or raise --rounds.")
        self._mouth = self._word_of_mouth(experiment)
        flat = experiment.settings.flat() | self._settings.model_dump()
        conditions = {"the data": experiment.fingerprint, "the users": users.tolist()}
        conditions |= {f"the {name}": experiment.further_digests.get(name) for name in ("friends", "personas")}
        conditions |= {flag(name): flat[name] or None for name in _CONDITIONS}
        self._conditions = {name: stable_hash(repr(value)) for name, value in conditions.items()}
        if changed := [name for name, old in agents.past.conditions.items() if self._conditions.get(name, old) != old]:
            self._warnings.append(f"Since these agents' earlier rounds, {listed(changed)} changed.")

    def _word_of_mouth(self, experiment: Experiment[Any]) -> WordOfMouth | None:
        if (source := self._settings.friends) is None:
            return WordOfMouth(self._settings, self._users, None) if self._settings.word_of_mouth else None
        table = experiment.plugins.table("friends", source)
        known, unknown = read_friends(table, experiment.settings.dataset, self._world.split.dataset)
        experiment.further_digests["friends"] = hashlib.sha256(known.tobytes()).hexdigest()
        pairs = known[np.isin(known, self._users).all(axis=1)]
        (experiment.notes if len(pairs) >= len(self._users) else self._warnings).append(
            f"{len(pairs) // 2:,} of {len(known) // 2:,} pairs of friends are both among the {len(self._users):,} "
            "users of the rounds. For more, raise --test-users, with --audience all."
            + f" {unknown:,} rows name no two users of the data, and are left out."
            * bool(unknown)
        )
        return WordOfMouth(self._settings, self._users, pairs)

    @classmethod
    def planned(
        cls,
        experiment: Experiment[Any],
        world: MeasuredWorld,
        agents: AgentSource | None,
        users: Numbers,
        contenders: Sequence[Contender],
    ) -> Self | None:
        """None without rounds. Whenever a figure rests on assumptions, the experiment's notes say so."""
        settings: RoundSettings = experiment.settings.long_run
        scores_retention = any(each.name == "retention" for each in world.measures)
        experiment.assumptions += (said := remarks_note(world.sessions, world.split))
        if said and not (settings.rounds or "sessions" in needs_of(world.measures)):
            experiment.warnings.append("Remarks are made in visits. Add heeding or click_rate to --objectives.")
        if len(world.split.dataset.launch) and not settings.rounds:
            experiment.warnings.append("Without --rounds, nothing is measured of --launch.")
        if scores_retention and not settings.churn:
            experiment.warnings.append("With --churn 0 nobody leaves, so retention is 1 for every prompt.")
        if settings.rounds and agents:
            return experiment.planned(cls(experiment, world, agents, users, contenders))
        if scores_retention:
            experiment.notes.append(assumptions(assumed(experiment.settings)))
        elif unused := [flag(name) for name, value in settings if value != getattr(RoundSettings(), name)]:
            experiment.warnings.append(f"Without --rounds, nothing comes of {listed(unused)}.")
        return None

    def calls(self) -> list[Calls]:
        """As if nobody left."""
        visits = self._worlds * (self._settings.rounds or 0) * len(self._users)
        sessions = self._world.sessions
        most = len(self._contenders) * visits * min(self._settings.reflections, sessions.pages * sessions.page_size)
        return [
            *(each for contender in self._contenders for each in visit_calls(self._world, contender, visits)),
            self._agents.reflection_calls(most, _USUAL_REFLECTIONS * most),
        ]

    async def follow(
        self,
        context: RunContext,
        world: World,
        entries: Sequence[tuple[Contender, ScoredPrompt]],
        error_rate: float = 0.05,
        keep: bool = False,
    ) -> list[Curves]:
        """Fills in each entry's rounds, and its differences from the first, which share the `error_rate`.

        `keep` is for `save`.
        """
        split, settings = world.split, self._settings
        rounds = Rounds(settings, self._users, context.factory, context.executor, context.progress, self._mouth)
        starts = self._agents.worlds(world.snapshot, self._worlds)
        watched = [*map(split.user_id, self._users[:_WATCHED_USERS])]
        first_round = len(world.snapshot.past.rounds) + 1
        visits = len(entries) * len(starts) * (settings.rounds or 0) * len(self._users)
        context.progress.start("Simulating rounds", visits)
        worlds = [replace(world.during("rounds"), snapshot=start) for _, start in starts]
        found, events, unanswered = list[Curves](), [], 0
        tail = error_rate / 2 / max(1, (len(entries) - 1) * len(ROUND_MEASURES))
        spreads, tips = [], []
        launch = bool(len(split.dataset.launch)) * (
            f" From round {split.dataset.launch_round} (--launch-round), launched items are assumed to get up to "
            f"{world.sessions.launch_slots} places at the end of each pool (--launch-slots)."
        )
        for place, (contender, entry) in enumerate(entries):
            ends = [await rounds.run(each, contender, None if keep else watched) for each in worlds]
            events += [pl.concat(end.events).with_columns(result=place, world=at) for at, end in enumerate(ends)]
            unanswered += sum(end.unanswered for end in ends)
            self._ends = [(parent, end) for (parent, _), end in zip(starts, ends, strict=True)] if keep else []
            curves = Curves(np.array([end.figures for end in ends]), split, world.sessions, len(self._users))
            entry.rounds = curves.by_round(first_round)
            spreads.append([spread_figures(end, split.dataset, len(self._users)) for end in ends])
            tips += [(place, at, *tip) for at, end in enumerate(ends) for tip in end.tips or ()]
            entry.long_run = LongRun(
                worlds=len(starts),
                assumptions=assumptions(settings) + launch + (self._mouth.assumptions if self._mouth else ""),
                overall=curves.overall(),
                difference=curves.less(found[0], tail) if found else None,
                spread=spread_over(spreads[-1]),
                spread_difference=spread_over(spreads[-1], spreads[0]) if found else {},
                drift=_drift(ends[0], watched, first_round),
            )
            found.append(curves)
        pl.concat(events).write_parquet(buffer := io.BytesIO())
        context.run.write_file("rounds.parquet", buffer.getvalue())
        if self._mouth:
            pl.DataFrame(tips, ["result", "world", *Tip._fields], orient="row").write_parquet(buffer := io.BytesIO())
            context.run.write_file("tips.parquet", buffer.getvalue())
        if unanswered:
            self._warnings.append(f"The rounds leave out {unanswered:,} visits in which a request kept failing.")
        return found

    def save(self, context: RunContext, parent: int | None) -> int | None:
        """Each world becomes a snapshot. The first is saved last, to be the latest, and names the others."""

        def saved(world: int, siblings: tuple[int, ...] = ()) -> int | None:
            own_parent, made = self._ends[world]
            past = replace(made.snapshot.past, siblings=siblings, conditions=self._conditions)
            snapshot = replace(made.snapshot, past=past)
            changes = (change for edits in made.edits for change in edits)
            return save_snapshot(context.run, f"world {world} after rounds", snapshot, own_parent or parent, changes)

        return saved(0, tuple(number for world in range(1, len(self._ends)) if (number := saved(world))))


def _drift(made: Trajectory, watched: Sequence[str], first_round: int) -> list[MemoryDrift]:
    edits = [
        MemoryDrift(round=number, user=edit.agent, added=edit.added.splitlines(), removed=edit.removed.splitlines())
        for number, its_edits in enumerate(made.edits, first_round)
        for edit in its_edits
        if edit.part != "item" and edit.agent in watched
    ]
    user = max(watched, key=Counter(edit.user for edit in edits).__getitem__)
    return [edit for edit in edits if edit.user == user]
