"""Where a run's agents come from: a file, training, or both."""

from collections.abc import Callable, Iterable
from pathlib import Path

from evorec.agents import AgentPolicy, Calibration
from evorec.data import Split
from evorec.errors import InputError
from evorec.memory import Change, Snapshot, create_store, open_store
from evorec.metrics import mean_estimate
from evorec.models import Booking
from evorec.progress import Progress
from evorec.runs import Run
from evorec.runtime._forecast import Calls, agent_calls
from evorec.runtime._model_factory import ModelFactory
from evorec.settings import AgentSettings, RunSettings
from evorec.simulations import ROUNDS, Ablation, TrainingStep, plan_steps, train, trainees

_FREE_SAMPLE = (2000, 30)  # users, and steps for each
_PAID_SAMPLE = (50, 5)
_ITEMS_IN_A_STEP = 3
_USUAL_CALLS_IN_A_STEP = 2.6
_REFLECTION_TOKENS = 110


class AgentSource:
    """Given agents are copied into the run's folder, so the file that was given never changes.

    They are used as they are, unless `fold_in` asks to train them on what is new in the data.
    """

    def __init__(self, run: RunSettings, settings: AgentSettings, split: Split, *, fold_in: bool = False) -> None:
        self.warnings: list[str] = []
        self._settings = settings
        self._models = run.models
        self._out = run.output.out
        self._split = split
        self._base = Snapshot()
        self._base_id: int | None = None
        if settings.agents is not None:
            self._read_given(Path(settings.agents))
        elif settings.snapshot is not None:
            raise InputError("--snapshot picks from the agents in a file. Name the file with --agents.")
        self._trains = settings.agents is None or fold_in
        self.rounds = self.plan(self._base) if self._trains else []

    def plan(self, base: Snapshot) -> list[list[TrainingStep]]:
        settings = self._settings
        users, steps = _FREE_SAMPLE if self._models.is_free("agent") else _PAID_SAMPLE
        steps = steps if settings.train_steps is None else settings.train_steps
        return plan_steps(self._split, base, trainees(self._split, settings.train_users or users), steps)

    def calls(self, rounds: list[list[TrainingStep]] | None = None) -> list[Calls]:
        """A choice and a reflection, twice after a miss; a local model reflects in two calls and calibrates in one."""
        steps = sum(map(len, self.rounds if rounds is None else rounds))
        most = 3 * ROUNDS + 1 if self._models.model_for("agent").startswith("local:") else 2 * ROUNDS
        return [agent_calls(most * steps, _ITEMS_IN_A_STEP, _USUAL_CALLS_IN_A_STEP * steps, _REFLECTION_TOKENS)]

    async def snapshot(self, run: Run, factory: ModelFactory, progress: Progress) -> tuple[int | None, Snapshot]:
        """The agents that the run works with, and their snapshot's number in its agents.db, if it has a folder."""
        if run.folder and not (path := run.folder / "agents.db").exists():
            if self._settings.agents is None:
                create_store(path)
            else:
                with open_store(Path(self._settings.agents)) as store:
                    store.copy_to(path)
        if not self._trains:
            return self._base_id, self._base
        if run.folder and (number := _saved(run, run.folder, "trained")):
            with open_store(run.folder) as store:
                return number, store.load(number)
        trained = await train(self._split, self._base, _in_training(factory), self.rounds, progress)
        right = trained.first_choices_right
        run.note({"first_choice": mean_estimate(right, (0, 1)).model_dump() if right else None})
        return save_snapshot(run, "trained", trained.snapshot, self._base_id, trained.changes), trained.snapshot

    async def ablated(self, factory: ModelFactory, progress: Progress, ablation: Ablation) -> Snapshot:
        """Agents trained from nothing with one part of AgentCF left out. They are not stored."""
        rounds = self.plan(Snapshot())
        return (await train(self._split, Snapshot(), _in_training(factory), rounds, progress, ablation)).snapshot

    def _read_given(self, given: Path) -> None:
        copy = Path(self._out or "", "agents.db")
        with open_store(copy if self._out and copy.exists() else given) as store:
            self._base_id = store.resolve(self._settings.snapshot)
            self._base = store.load(self._base_id)
        split, learned = self._split, self._base.learned
        known = {user for user, _ in learned}
        shared = [user for user in range(split.user_count) if split.user_id(user) in known]
        if learned and not shared:
            self.warnings.append("The given agents know none of these users: they were trained on other data.")
        if leaks := sum(_learned_target(split, user, learned) for user in shared):
            self.warnings.append(
                f"The given agents were trained on the held-out item of {leaks} users, which flatters them. "
                "Train them on this data, with the same filters."
            )


def _learned_target(split: Split, user: int, learned: frozenset[tuple[str, str]]) -> bool:
    target = split.target(user)
    return (split.user_id(user), split.dataset.item_ids[target]) in learned and target not in split.training_items(user)


def save_snapshot(
    run: Run, event: str, snapshot: Snapshot, parent: int | None, changes: Iterable[Change]
) -> int | None:
    """Stores it in the run's folder, unless there is none or an interrupted attempt at this run already did."""
    if run.folder is None:
        return None
    with open_store(run.folder) as store:
        return _saved(run, run.folder, event) or store.save(snapshot, _label(run, event), parent, changes)


def _in_training(factory: ModelFactory) -> Callable[[Calibration], AgentPolicy]:
    return lambda calibration: factory.policy(calibration, Booking("train"))


def _saved(run: Run, folder: Path, event: str) -> int | None:
    with open_store(folder) as store:
        return next((info.id for info in store.snapshots() if info.label == _label(run, event)), None)


def _label(run: Run, event: str) -> str:
    return f"{event} in run {run.fact('id')}"
