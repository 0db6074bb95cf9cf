"""What every command that makes a run consists of, and what it works with."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from evorec._errors import InputError
from evorec._progress import Progress
from evorec.data._load import load_dataset
from evorec.data._split import Split
from evorec.experiments._cast import ModelCast
from evorec.experiments._config import flag
from evorec.experiments._forecast import Calls
from evorec.experiments._plugins import PREFIX, Plugins, plugged
from evorec.experiments._settings import AudienceName, RunSettings
from evorec.recommenders._baselines import check_baseline, fit_baseline
from evorec.recommenders._protocol import Recommender
from evorec.reports._results import Result
from evorec.runs._run import Run
from evorec.simulations._settings import RankingSettings, TaskSettings
from evorec.simulations._stage import Executor, World

S = TypeVar("S", bound=RunSettings)


@dataclass(frozen=True)
class Lab:
    folder: Path
    run: Run
    cast: ModelCast
    executor: Executor
    progress: Progress

    def begin(self, phase: str, task: str, total: int) -> None:
        """Starts a progress bar, and books the calls that follow to `phase`."""
        self.cast.gateway.phase = phase
        self.progress.start(task, total)


class Experiment(ABC, Generic[S]):
    """Constructing one reads the data and refuses whatever cannot work, before anything is written or spent."""

    result_type: ClassVar[type[Result]]

    def __init__(self, settings: S, plugins: Plugins, revision: int) -> None:
        self.settings = settings
        self.revision = revision
        self.plugins = plugins
        self.split = self.load()
        self.notes = list(self.split.dataset.notes)
        self.warnings = list(self.split.dataset.warnings)

    def load(self) -> Split:
        return load_split(self.settings, self.plugins)

    @property
    def fingerprint(self) -> str:
        return self.split.dataset.fingerprint

    @abstractmethod
    def calls(self) -> list[Calls]:
        """The model calls that the run will make. They also say which roles it needs."""

    @abstractmethod
    async def run(self, lab: Lab) -> Result:
        """Does the work. Run again on the same record, it repeats itself without paying again."""

    def check_recommenders(self, names: Iterable[str]) -> None:
        for name in names:
            if name.startswith(PREFIX):
                plugged(self.plugins.recommenders, name)
            else:
                check_baseline(name)

    def recommenders(self, names: Sequence[str], progress: Progress) -> dict[str, Recommender]:
        """The user's own, and baselines fitted on the training interactions."""
        fitted: dict[str, Recommender] = {}
        if names:
            progress.start("Fitting baselines", len(names))
        for name in names:
            fitted[name] = (
                self.plugins.recommenders[name] if name.startswith(PREFIX) else fit_baseline(name, self.split)
            )
            progress.advance()
        return fitted


def load_split(settings: RunSettings, plugins: Plugins) -> Split:
    for name in ("data", "test_data", "items"):
        if str(getattr(settings, name)).startswith(PREFIX) and name not in plugins.frames:
            raise InputError(f"{flag(name)} was a data frame. Pass it again from Python, as {name}=.")
    return Split(load_dataset(settings, plugins.frames), settings.seed)


def task_of(settings: RankingSettings) -> TaskSettings:
    return TaskSettings(**settings.model_dump(include=set(TaskSettings.model_fields)))


def test_users(split: Split, settings: RankingSettings, audience: AudienceName = "test") -> list[int]:
    users: list[int] = (split.test if audience == "test" else split.everyone)[: settings.test_users].tolist()
    if len(users) < 2:
        raise InputError(
            f"The data has {split.user_count} usable users, which leaves too few to test on. Use more data."
        )
    return users


def candidate_count(split: Split, task: TaskSettings) -> int:
    """How many candidates a user has. Refuses settings under which some user could have none."""
    given = split.dataset.given_candidates
    if World(split, task).negatives == "given":
        if len(given) < split.user_count:
            raise InputError("--negatives given needs data that fixes every user's candidates. Use uniform or matched.")
        count = min(len(each.items) for each in given.values())
    else:
        count = task.candidates
        busiest = int((split.dataset.offsets[1:] - split.dataset.offsets[:-1]).argmax())
        split.case(busiest, "uniform", count)
    if task.top_k >= count:
        raise InputError(f"With {count} candidates, every ranking has the same top {task.top_k}. Lower --top-k.")
    return count
