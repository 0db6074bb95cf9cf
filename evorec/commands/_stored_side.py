"""A finished run as the first side of a comparison, so that its rankings are not paid for again.

They are measured anew wherever that is free. Any other score is carried over, if all that decided it is the same.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from evorec import __version__
from evorec.arrays import Numbers, Values
from evorec.commands._scoring import Scoring
from evorec.data import Queries, taken
from evorec.errors import InputError, ModelChanged
from evorec.evaluation import FixedLists, MeasuredWorld, ScoreTable, Trial, as_rows, score
from evorec.memory import Snapshot
from evorec.prompts import Prompt
from evorec.recommenders import Rankings
from evorec.results import Serving
from evorec.runs import DETAILS, differences, measure_column, measures_of, provenance, read_run
from evorec.runtime import PREFIX, AgentSource, Experiment, RunContext
from evorec.settings import DataSettings, SessionSettings, SimulateSettings, flag, parse
from evorec.simulations import Contender
from evorec.text import listed

OF_LISTS = ("candidates", "negatives", "default_negatives", "top_k")
OF_VISITS = (*SessionSettings.model_fields, "churn", "contentment", "boredom")
OF_AGENTS = ("policy", "judge_by", "item_encoder", "temperature", "context_tokens", "answer_tokens")
_USES = ".evorec-uses"  # a digest of the scores of each contender that was compared with the run
_ANEW = "Score both anew, by giving both to one simulate."


@dataclass(frozen=True)
class _Replay:
    """A recommender that repeats stored rankings. `users` are in ascending order."""

    users: Numbers
    order: Numbers
    faults: dict[int, tuple[str, ...]]

    def __call__(self, *_: object) -> "_Replay":
        return self

    def rank_batch(self, queries: Queries) -> Rankings:
        order = self.order[np.searchsorted(self.users, queries.users), : queries.candidates.shape[1]]
        faults = {row: self.faults[user] for row, user in enumerate(queries.users.tolist()) if user in self.faults}
        return Rankings(order, faults, np.zeros(len(queries), bool))


class StoredSide:
    """An evolve run's recommended prompt, or the first that a simulate run scored itself."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with read_run(folder) as run:
            found, command = run.result("simulate", "evolve"), run.fact("command")
            own = (each for each in found.get("results", ()) if not each.get("stored"))
            result = {"kind": "prompt", **(next(own) if command == "simulate" else found["recommended"])}
            self.kind, self.contender = result["kind"], Contender("stored", result["prompt"])
            self.serving = Serving.model_validate(result["serving"]) if result.get("serving") else None
            self._scores = run.scores(self.kind, result["prompt"], "test")
            self._settings, self._models, self._provenance = run.fact("settings"), run.models(), run.provenance()
            self._served, self._snapshot = run.journal.served_models(), run.fact("snapshot")
            self._has_failures = bool(run.fact("unanswered"))
        self.model = self._models.model_for("recommender") if self.kind == "prompt" else None

    def fill_in(self, settings: SimulateSettings) -> SimulateSettings:
        """The stored run's data, users, measures and agents, wherever none are given."""
        given, stored = settings.flat(exclude_unset=True), self._settings
        if self.model not in (None, "embedded") and not given.keys() & {"model", "recommender_model", "recommender"}:
            raise InputError(f"{self.folder} was scored on {self.model}. Name the model to compare with --model.")
        if self._has_failures and not settings.models.skip_failing:
            raise InputError(f"{self.folder} has failed requests. Resume it, or leave their users out: --skip-failing.")
        names = (*DataSettings.model_fields, *OF_LISTS, *OF_VISITS, "audience")
        inherited = {name: stored[name] for name in names if name in stored}
        own = [name.removeprefix(PREFIX) for name in stored["objectives"] if name.startswith(PREFIX)]
        measures = [name for name in measures_of(self._scores) if name not in (*own, "unusable", "position_bias")]
        inherited |= {"objectives": measures, "test_users": len(self._scores)}
        if (self.folder / "agents.db").exists() and "agents" not in given:
            inherited |= {"agents": self.folder, "snapshot": self._snapshot or stored["snapshot"] or 1}
        return parse(SimulateSettings, inherited | given)

    def plan(
        self, experiment: Experiment[SimulateSettings], world: MeasuredWorld, agents: AgentSource | None, among: Numbers
    ) -> Numbers:
        """Refuses a comparison that would not be like for like, and returns its users from `among` these."""
        settings, split = experiment.settings, experiment.split
        digests = experiment.digests() | {"agents": agents.digest if agents else ""}
        changed = differences(self._provenance, provenance(__version__, settings.flat(mode="json"), digests))
        self._refuse(
            changed, ["--seed", *map(flag, OF_LISTS), "data", "ratings and clicks", "candidates", "personas"], _ANEW
        )
        if (wanted := settings.ranking.test_users) > len(self._scores):
            raise InputError(f"{self.folder} scored only {len(self._scores):,} users, not {wanted:,}. {_ANEW}")
        numbers = self._scores["user"].replace_strict(split.user_numbers).to_numpy()
        users: Numbers = among[np.isin(among, numbers)][:wanted]
        self._scores = self._scores[np.argsort(numbers)].filter(np.isin(np.sort(numbers), users))
        if self._has_failures:
            experiment.warnings.append(f"Users whose requests failed in {self.folder} are left out of every side.")

        free = {"response"} if settings.models.is_free("agent") else set()
        self._carried = [each for each in world.measures if not free.issuperset(each.needs)]
        self._check_carried(experiment, changed)
        measures = [each for each in world.measures if each not in self._carried]
        self._world = self._replaying(replace(world, measures=measures), np.sort(users), changed)
        if moved := [name for name in changed if name in ("attributes", "agents", "version")]:
            experiment.notes.append(f"The stored rankings are measured again, with this run's {listed(moved)}.")
        return users

    def other_uses(self, scores: Values) -> int:
        """Records the contenders with these scores, and counts the others that were tried against this side before."""
        record, own = self.folder / _USES, {hashlib.sha256(each.round(9).tobytes()).hexdigest() for each in scores}
        known = set[str]()
        with suppress(FileNotFoundError):
            known = set(record.read_text(errors="replace").split())
        with suppress(OSError), record.open("a") as file:  # the folder may be read-only
            file.writelines(f"{each}\n" for each in sorted(own - known))
        return len(known - own)

    def _check_carried(self, experiment: Experiment[SimulateSettings], changed: Sequence[str]) -> None:
        models, plugins = experiment.settings.models, experiment.plugins
        ranking = tuple(f"code of {name.removeprefix(PREFIX)}" for name in plugins.recommenders)
        code = [name for name in changed if name.startswith("code of") and not name.startswith(ranking)]
        for each in self._carried:
            remedy = f"Leave {each.name} out of --objectives, or score both anew in one simulate."
            if each.name not in measures_of(self._scores):
                raise InputError(f"{self.folder} did not measure {each.name}. {remedy}")
            if "request" in each.needs and self._models.price != models.price:
                raise InputError(f"{self.folder} was scored with another --price. {remedy}")
            if each.is_simulated and (before := self._models.model_for("agent")) != models.model_for("agent"):
                raise InputError(f"In {self.folder}, {before} played the agents. Add --agent-model {before}.")
            parts = ["version", *code, *["attributes"] * bool(plugins.objectives or plugins.policies)]
            simulated = ["agents", "encoder", *map(flag, (*OF_AGENTS, *OF_VISITS))]
            self._refuse(changed, [*parts, *simulated * each.is_simulated], remedy)

    def _refuse(self, changed: Sequence[str], deciding: Sequence[str], remedy: str) -> None:
        if found := [name for name in deciding if name in changed]:
            old = f" by evorec {self._provenance['version']}," * ("version" in changed)
            other = "another" if found[0].startswith(("--", "version")) else "other"
            raise InputError(f"{self.folder} was scored{old} with {other} {found[0]}. {remedy}")

    def _replaying(self, world: MeasuredWorld, users: Numbers, changed: Sequence[str]) -> MeasuredWorld:
        """The world in which the stored rankings give the stored lists again."""
        scores, top = self._scores, world.candidates.top
        if "top" not in scores.columns:
            raise InputError(f"{self.folder} holds no lists to compare with. {_ANEW}")
        lists = as_rows(scores["top"].list.eval(pl.element().replace_strict(world.split.item_numbers, default=-1)), top)
        faults = dict(zip(users.tolist(), scores["faults"], strict=True)) if "faults" in scores.columns else {}
        faults = {user: tuple(its) for user, its in faults.items() if its is not None}
        self._replay = _Replay(users, as_rows(scores["ranking"], world.candidates.width), faults)
        if self.kind == "lists":
            return replace(world, lists={self.contender.text: FixedLists(users, lists, np.full(len(users), top))})
        candidates = world.candidates.cases(users).queries.candidates
        if not np.array_equal(taken(candidates, self._replay.order[:, :top]), lists):
            self._refuse([*changed, "candidates"], ["candidates"], _ANEW)
        # A run that measured only hits ranked no list without a like.
        unranked = (lists[:, 0] < 0) & (candidates >= 0).any(axis=1) & ~np.isin(users, list(faults))
        for each in world.measures if unranked.any() else ():
            if not each.logged and each.name not in measures_of(scores):
                raise InputError(f"{self.folder} did not measure {each.name}. {_ANEW}")
        return world

    async def score_beside(self, scoring: Scoring, context: RunContext, snapshot: Snapshot) -> ScoreTable:
        """Stops at the first answer of a model that is not the one which the stored run met under that name."""
        subject = Contender(self.kind, self.contender.text)
        if self.kind == "prompt":
            subject = Contender("prompt", Prompt.parse(subject.text, is_template=bool(self._settings.get("template"))))
        trial, world = Trial(subject, "test", variant=self._replay), replace(self._world, snapshot=snapshot)
        keeps_agents = any(each.is_simulated for each in self._carried)
        kept = {*(measure_column(each.name) for each in self._carried), *(DETAILS if keeps_agents else ())}
        for _, fresh in await context.collect("Measuring the stored side", world, score, self._replay.users, trial):
            carried = self._scores.select("user", pl.selectors.by_name(kept - {*fresh.columns}, require_all=False))
            context.run.add_scores(*self.contender.key, fresh.join(carried, on="user"))
        roles = ("recommender", "agent", "encoder") if keeps_agents else ("recommender",)
        context.factory.gateway.experience.expect_served(each for each in self._served if each[0] in roles)
        try:
            return await scoring.run(context, snapshot)
        except ModelChanged as change:
            raise InputError(f"This run differs from {self.folder}. {change}") from None
