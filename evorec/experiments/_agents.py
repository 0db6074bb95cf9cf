"""Where a run's agents come from: a file, training, or both."""

from collections.abc import Iterable
from pathlib import Path

from evorec._errors import InputError
from evorec.data._split import Split
from evorec.experiments._cast import is_embedded
from evorec.experiments._experiment import Lab
from evorec.experiments._forecast import Calls, agent_calls
from evorec.experiments._settings import TrainSettings
from evorec.memory._snapshot import Change, Snapshot
from evorec.memory._store import create_store, open_store
from evorec.metrics._intervals import mean_estimate
from evorec.simulations._training import ROUNDS, Ablation, Step, plan_steps, train, trainees

_FREE_SAMPLE = (2000, 30)  # users, and steps for each
_PAID_SAMPLE = (50, 5)


class AgentSource:
    """Given agents are copied into the run's folder, so the file that was given never changes.

    They are used as they are, unless `fold_in` asks to train them on what is new in the data.
    """

    def __init__(self, settings: TrainSettings, split: Split, *, fold_in: bool = False) -> None:
        self.warnings: list[str] = []
        self._settings = settings
        self._split = split
        self._base = Snapshot()
        self._base_id: int | None = None
        if settings.agents is not None:
            self._read_given(Path(settings.agents))
        elif settings.snapshot is not None:
            raise InputError("--snapshot picks from the agents in a file. Name the file with --agents.")
        self._trains = settings.agents is None or fold_in
        self.rounds = self.plan(self._base) if self._trains else []

    def plan(self, base: Snapshot) -> list[list[Step]]:
        settings = self._settings
        users, steps = _FREE_SAMPLE if is_embedded(settings, "agent") else _PAID_SAMPLE
        steps = steps if settings.train_steps is None else settings.train_steps
        return plan_steps(self._split, base, trainees(self._split, settings.train_users or users), steps)

    def calls(self, rounds: list[list[Step]] | None = None) -> list[Calls]:
        """A choice and a reflection, twice after a miss; a local model reflects in two calls and calibrates in one."""
        steps = sum(map(len, self.rounds if rounds is None else rounds))
        return [
            agent_calls(
                (3 * ROUNDS + 1 if self._settings.model_for("agent").startswith("local:") else 2 * ROUNDS) * steps,
                3,
                2.6 * steps,
                110,
            )
        ]

    async def snapshot(self, lab: Lab) -> tuple[int, Snapshot]:
        """The agents that the run works with, and their snapshot's number in its agents.db."""
        path = lab.folder / "agents.db"
        if not path.exists():
            if self._settings.agents is None:
                create_store(path)
            else:
                with open_store(Path(self._settings.agents)) as store:
                    store.copy_to(path)
        if not self._trains and self._base_id:
            return self._base_id, self._base
        if number := self._saved(lab, "trained"):
            with open_store(path) as store:
                return number, store.load(number)
        lab.cast.gateway.phase = "train"
        trained = await train(self._split, self._base, lab.cast.mind, self.rounds, lab.progress)
        right = trained.first_choices_right
        lab.run.note({"first_choice": mean_estimate(right, (0, 1)).model_dump() if right else None})
        return self.save(lab, "trained", trained.snapshot, self._base_id, trained.changes), trained.snapshot

    async def ablated(self, lab: Lab, ablation: Ablation) -> Snapshot:
        """Agents trained from nothing with one part of AgentCF left out. They are not stored."""
        lab.cast.gateway.phase = "train"
        rounds = self.plan(Snapshot())
        return (await train(self._split, Snapshot(), lab.cast.mind, rounds, lab.progress, ablation)).snapshot

    def save(self, lab: Lab, event: str, snapshot: Snapshot, parent: int | None, changes: Iterable[Change]) -> int:
        """Stores the snapshot, unless an interrupted attempt at this run already did."""
        with open_store(lab.folder) as store:
            return self._saved(lab, event) or store.save(snapshot, _label(lab, event), parent, changes)

    def _saved(self, lab: Lab, event: str) -> int | None:
        with open_store(lab.folder) as store:
            return next((info.id for info in store.snapshots() if info.label == _label(lab, event)), None)

    def _read_given(self, given: Path) -> None:
        copy = Path(self._settings.out or "", "agents.db")
        with open_store(copy if self._settings.out and copy.exists() else given) as store:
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


def _label(lab: Lab, event: str) -> str:
    return f"{event} in run {lab.run.fact('id')}"
