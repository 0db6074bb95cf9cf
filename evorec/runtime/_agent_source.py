"""Where a run's agents come from: a file, training, or both."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from evorec.agents import AgentPolicy, Calibration, borrowed_memories, choice_model
from evorec.data import Split
from evorec.errors import InputError
from evorec.memory import Change, MemoryStore, Past, Snapshot, create_store, open_store
from evorec.metrics import mean_estimate
from evorec.models import UsageTag
from evorec.progress import Progress
from evorec.runs import Run
from evorec.runtime._fit_for_model import fitted_to
from evorec.runtime._forecast import Calls, agent_calls
from evorec.runtime._model_factory import ModelFactory
from evorec.settings import AgentSettings, RunSettings
from evorec.simulations import (
    CALIBRATION_PAGE,
    CHOICE_ATTEMPTS,
    Ablation,
    TrainingPlan,
    completed,
    plan_training,
    train,
)

S = TypeVar("S", bound=RunSettings)

_FREE_SAMPLE = (2000, 30)  # users, and steps for each
_PAID_SAMPLE = (50, 5)
_ITEMS_IN_A_STEP = 3
_USUAL_CALLS_IN_A_STEP = 2.6
_REFLECTION_TOKENS = 110
_ENGAGEMENT = "Engagement is the share of a list that a user would pick and like, calibrated on served lists. "
_RATED = "Liking is the share that they would like if they tried it all, calibrated on real responses."
_UNRATED = "The data has choices alone, so liking compares prompts and is not a rate."
_ASSUMED = (
    "No click is calibrated. Personas are assumed to take {:.0%} of all items (--persona-rate), with log odds that "
    "rise by {:g} for a standard deviation of fit (--persona-focus). Engagement and all figures of visits rest on this."
)


class AgentSource:
    """Given agents are copied into the run's folder, so the file that was given never changes.

    They are used as they are, unless `fold_in` asks to train them on what is new in the data.
    """

    def __init__(self, run: RunSettings, settings: AgentSettings, split: Split, *, fold_in: bool = False) -> None:
        self.warnings: list[str] = []
        self.notes: list[str] = []  # on what their engagement means, once they are trained
        self.digest = ""  # of the given agents
        self._settings = settings
        self._models = run.models
        self._out = run.output.out
        self._split = split
        self._base = Snapshot()
        self._base_id: int | None = None
        if settings.agents is not None:
            self._read_given()
        elif settings.snapshot is not None:
            raise InputError("--snapshot picks from the agents in a file. Name the file with --agents.")
        self._trains = settings.agents is None or fold_in
        self.plan = self._planned(split, self._base) if self._trains else TrainingPlan()

    def calls(self, afresh: Split | None = None) -> list[Calls]:
        """What training takes: this run's, or that of new agents on the `afresh` data.

        A step is a choice and a reflection, twice after a miss. Each of an agent's two steps is calibrated on a page.
        """
        plan = self._planned(afresh, Snapshot()) if afresh else self.plan
        choices, rejections = (sum(map(len, waves)) for waves in (plan.choices, plan.rejections))
        attempts, likely = CHOICE_ATTEMPTS * choices, _USUAL_CALLS_IN_A_STEP * choices + rejections
        most = attempts + self.reflection_calls(attempts + rejections, 0).most
        pages = plan.judged * (2 if self._split.dataset.responses else 1)
        return [agent_calls(most, _ITEMS_IN_A_STEP, likely, _REFLECTION_TOKENS), agent_calls(pages, CALIBRATION_PAGE)]

    def reflection_calls(self, most: int, usual: float) -> Calls:
        each = 1 if self._models.answering("agent") == "list" else 2
        return agent_calls(each * most, _ITEMS_IN_A_STEP, each * usual, _REFLECTION_TOKENS)

    @property
    def past(self) -> Past:
        """What the given agents have lived through."""
        return self._base.past

    def worlds(self, first: Snapshot, count: int) -> list[tuple[int | None, Snapshot]]:
        """Where each world begins: at a saved snapshot, with its number, or as `first` with another seed."""
        if not (siblings := first.past.siblings):
            worlds = range(first.past.world, first.past.world + count)
            return [(None, replace(first, past=replace(first.past, world=world))) for world in worlds]
        with self._given_store() as store:
            others = {each: replace(store.load(each), calibration=first.calibration) for each in siblings[: count - 1]}
        return [(None, first), *others.items()]

    async def snapshot(self, run: Run, factory: ModelFactory, progress: Progress) -> tuple[int | None, Snapshot]:
        """The agents that the run works with, and their snapshot's number in its agents.db, if it has a folder."""
        number, snapshot = await self._given_or_trained(run, factory, progress)
        if run.folder and number:
            run.note({"snapshot": number, "digest/agents": snapshot.digest() if self._trains else self.digest})
        if model := choice_model(factory.policy(snapshot.calibration, UsageTag())):
            assumed = snapshot.calibration.get("assumed")
            self.notes = [_ASSUMED.format(*assumed) if assumed else _ENGAGEMENT + (_RATED if model.curve else _UNRATED)]
        return number, snapshot

    async def _given_or_trained(
        self, run: Run, factory: ModelFactory, progress: Progress
    ) -> tuple[int | None, Snapshot]:
        judging = factory.judging(self._base.calibration)
        base = fitted_to(self._base, factory.agent_model(), judging)
        if run.folder and not (path := run.folder / "agents.db").exists():
            if self._settings.agents is None:
                create_store(path)
            else:
                with open_store(Path(self._settings.agents)) as store:
                    store.copy_to(path)
        if not self._trains:
            return self._base_id, self._launching(await completed(self._split, base, _in_training(factory), progress))
        if run.folder:
            with open_store(run.folder) as store:
                if number := _saved(store, run, "trained"):
                    return number, store.load(number)
        made_by = {"model": factory.agent_model()} | ({} if self._models.is_free("agent") else {"judge_by": judging})
        assumed = [self._settings.persona_rate, self._settings.persona_focus]
        rehearsed = {"assumed": assumed} if self._split.dataset.is_rehearsal else {}
        base = replace(base, calibration={**base.calibration, **made_by, **rehearsed})
        trained = await train(self._split, base, _in_training(factory), self.plan, progress)
        right = trained.first_choices_right
        run.note({"first_choice": mean_estimate(right, (0, 1)).model_dump() if right else None})
        run.note({"training/skipped": factory.gateway.experience.unanswered["agent"]})
        snapshot = self._launching(trained.snapshot)
        return save_snapshot(run, "trained", snapshot, self._base_id, trained.changes), snapshot

    def _launching(self, snapshot: Snapshot) -> Snapshot:
        new = self._split.dataset.launch.tolist()
        return snapshot.fork(borrowed_memories(self._split, snapshot.memories, new)) if new else snapshot

    async def afresh(
        self, factory: ModelFactory, progress: Progress, *, split: Split | None = None, ablation: Ablation | None = None
    ) -> Snapshot:
        """Agents trained from nothing, on other data or with one part of AgentCF left out. They are not stored."""
        split, blank = split or self._split, Snapshot(calibration={"judge_by": factory.judging({})})
        plan = self._planned(split, blank)
        return (await train(split, blank, _in_training(factory), plan, progress, ablation)).snapshot

    def _planned(self, split: Split, base: Snapshot) -> TrainingPlan:
        count, steps = _FREE_SAMPLE if self._models.is_free("agent") else _PAID_SAMPLE
        steps = steps if self._settings.train_steps is None else self._settings.train_steps
        # An embedded agent's reflection on its rejections is its summary of them, which takes no step.
        rejections = 0 if self._models.spec("agent").kind == "embedded" else math.ceil(steps / 2)
        return plan_training(split, base, self._settings.train_users or count, steps, rejections)

    def _given_store(self) -> closing[MemoryStore]:
        copy = Path(self._out or "", "agents.db")
        return open_store(copy if self._out and copy.exists() else Path(str(self._settings.agents)))

    def _read_given(self) -> None:
        with self._given_store() as store:
            self._base_id = store.resolve(self._settings.snapshot)
            self._base = store.load(self._base_id)
        self.digest = self._base.digest()
        split, learned = self._split, self._base.learned
        known = {user for user, _ in learned}
        shared = [user for user in range(split.user_count) if split.user_id(user) in known]
        if learned and not shared:
            self.warnings.append("The given agents know none of these users: they were trained on other data.")
        if leaks := sum(_learned_target(split, user, learned) for user in shared):
            self.warnings.append(
                f"The given agents were trained on the held-out item of {leaks} user{'s' * (leaks > 1)}, which "
                "flatters them. Train them on this data, with the same filters."
            )


def _learned_target(split: Split, user: int, learned: frozenset[tuple[str, str]]) -> bool:
    new = set(split.held_out(user).tolist()).difference(split.training_items(user).tolist())
    return any((split.user_id(user), split.dataset.item_ids[item]) in learned for item in new)


def with_snapshot_pinned(settings: S) -> S:
    """Fixes which is "the latest", because the agents' file may gain snapshots before the run is resumed."""
    training: AgentSettings | None = getattr(settings, "training", None)
    if training is None or training.agents is None:
        return settings
    with open_store(Path(training.agents)) as store:
        return settings.changed(snapshot=store.resolve(training.snapshot))


def save_snapshot(
    run: Run, event: str, snapshot: Snapshot, parent: int | None, changes: Iterable[Change]
) -> int | None:
    """Stores it in the run's folder, unless there is none or an interrupted attempt at this run already did."""
    if run.folder is None:
        return None
    with open_store(run.folder, writing=True) as store:
        return _saved(store, run, event) or store.save(snapshot, _label(run, event), parent, changes)


def _in_training(factory: ModelFactory) -> Callable[[Calibration], AgentPolicy]:
    return lambda calibration: factory.policy(calibration, UsageTag("train"))


def _saved(store: MemoryStore, run: Run, event: str) -> int | None:
    return next((number for number, label in store.snapshots().items() if label == _label(run, event)), None)


def _label(run: Run, event: str) -> str:
    return f"{event} in run {run.fact('id')}"
