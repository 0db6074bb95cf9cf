"""An environment for a user's own loop, with the models, journal and caps that a command would have."""

import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from evorec import __version__
from evorec.agents import Audience
from evorec.concurrency import LoopThread
from evorec.data import Item, Query, Split, after_clicks
from evorec.errors import InputError, RunStopped, Unanswered
from evorec.models import Gateway, UsageTag
from evorec.progress import Progress
from evorec.recommenders import CandidateSource
from evorec.runs import (
    Journal,
    Run,
    UsageReport,
    check_inputs,
    continue_run,
    create_run,
    first_facts,
    forget_scores,
    refuse_changes,
    stopping_on_full_disk,
)
from evorec.runtime import (
    AgentSource,
    ModelFactory,
    Plugins,
    load_split,
    with_snapshot_pinned,
)
from evorec.settings import EnvironmentSettings, RankingSettings, SessionSettings, parse, refuse_untrusted, with_files
from evorec.simulations import BatchEnvironment, Step, Visitors

T = TypeVar("T")

_COMMAND = "environment"
_ONE_PROCESS = "An Environment cannot leave its process. Make one in each, with agents= to share their training."
# Folders that this process holds. In a notebook, running a cell again meets its own earlier environment.
_FOLDERS_IN_USE: set[Path] = set()


class _Resources:
    """What an environment shares with its forks. All of it lives on one event loop, whoever calls."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.loop = LoopThread()
        self.factory: ModelFactory | None = None
        self.files = ExitStack()
        self.closed = False
        self.out: str | None = None
        self.final_usage = UsageReport()
        try:
            self.environment = self.loop.run(self.explaining_stops(lambda: self._open(values)))
        except BaseException:
            self.close()
            raise

    async def _open(self, values: Mapping[str, Any]) -> BatchEnvironment:
        plugins = Plugins()
        settings = with_snapshot_pinned(
            parse(EnvironmentSettings, plugins.take(with_files(values, EnvironmentSettings)))
        )
        refuse_untrusted(settings, values)
        if settings.output.cluster or settings.output.dry_run:
            raise InputError("An Environment works in this process, step by step. Leave out cluster and dry_run.")
        split, seed = load_split(settings.dataset, plugins), settings.dataset.seed
        agents = AgentSource(settings, settings.training, split)
        unpaid = ModelFactory(Gateway(settings.models, Journal()), seed, plugins)
        unpaid.check_prices(["agent"])
        unpaid.check(["agent"])
        is_embedded = settings.models.spec("agent").kind == "embedded"
        unreadable = unpaid.items.check(split.dataset.titles, None) if is_embedded else ()
        for warning in (*split.dataset.warnings, *agents.warnings, *unreadable):
            Progress().caution(warning)
        self.out = settings.output.out
        self.run = self._record(settings, split)
        self.factory = ModelFactory(Gateway(settings.models, self.run.journal), seed, plugins)
        _, snapshot = await agents.snapshot(self.run, self.factory, Progress())
        policy = self.factory.policy(snapshot.calibration, UsageTag("sessions"))
        present = after_clicks(split, snapshot.past.clicks)
        pool, is_sampled = settings.sessions.pool, RankingSettings().default_negatives == "uniform"
        source = CandidateSource(present, "retrieved", pool, settings.sessions.page_size, samples_pools=is_sampled)
        return BatchEnvironment(Audience(present, snapshot.memories, policy), source, settings.sessions, snapshot.past)

    def _record(self, settings: EnvironmentSettings, split: Split) -> Run:
        if settings.output.out is None:
            return self.files.enter_context(closing(Run()))
        folder, dataset = Path(settings.output.out), split.dataset
        if folder.resolve() in _FOLDERS_IN_USE:
            raise InputError(f"An environment that is still open holds {folder}. Close it first, or fork it.")
        _FOLDERS_IN_USE.add(folder.resolve())
        self.files.callback(_FOLDERS_IN_USE.discard, folder.resolve())
        digests = {"data": dataset.fingerprint}
        if not (folder / "run.db").exists():
            facts = first_facts(_COMMAND, settings, dataset.name, digests)
            return self.files.enter_context(create_run(folder, facts))
        run = self.files.enter_context(continue_run(folder))
        if run.fact("command") != _COMMAND:
            raise InputError(f"{folder} holds a run of {run.fact('command')}. Choose another out=.")
        if run.fact("version") == __version__:  # another's defaults may differ
            refuse_changes(parse(EnvironmentSettings, run.fact("settings")), settings, "That would change")
        if notice := check_inputs(run, settings, digests):
            Progress().caution(notice)
            forget_scores(run, settings, digests)
        return run

    async def usage(self) -> UsageReport:
        return self.run.journal.usage()

    def close(self) -> None:
        was_open, self.closed = not self.closed, True
        if was_open and self.loop.is_alive:
            self.loop.close(self._release)

    async def explaining_stops(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            with stopping_on_full_disk(self.out or "The disk"):
                return await work()
        except Unanswered:
            raise
        except RunStopped as stop:
            again = "close this environment and run the loop again with the same out=; nothing is paid for twice"
            again = again if self.out else "make a new environment. With out=, one would not pay twice for a call"
            raise RunStopped(f"{str(stop).replace(', a flag of resume too', '')} Then {again}.") from None

    async def _release(self) -> None:
        with self.files:
            if self.factory:
                self.final_usage = await self.usage()
                await self.factory.close()


class _Lease:
    """Held by an environment and its forks. When the last of them goes, the run's folder is free again."""

    def __init__(self, resources: _Resources) -> None:
        self.resources = resources
        weakref.finalize(self, resources.close)


class LiveEnvironment:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._lease = _Lease(resources := _Resources(values))
        self._visitors = Visitors(resources.environment)

    @property
    def users(self) -> list[str]:
        """The audience's ids in a seeded order, the test users first."""
        return [*map(self._visitors.split.user_id, self._visitors.split.everyone.tolist())]

    @property
    def catalogue(self) -> tuple[Item, ...]:
        """Every item, in a fixed order."""
        return self._visitors.split.items(range(self._visitors.split.item_count))

    @property
    def session_settings(self) -> SessionSettings:
        """The `pages`, `page_size` and `pool` in force, whether from keywords, a config file or the defaults."""
        return self._visitors.environment.settings

    @property
    def usage(self) -> UsageReport:
        """What this environment and its forks have spent, with training and all earlier loops in the same `out`."""
        if self._lease.resources.closed:
            return self._lease.resources.final_usage
        return self._usable().loop.run(self._lease.resources.usage())

    def memory(self, user: str) -> str:
        """What the user's agent remembers now."""
        return self._visitors.memory(str(user))

    def fork(self) -> Self:
        """An independent copy, even in the middle of a visit. Shown the same pages, it gives the same responses."""
        fork = object.__new__(type(self))
        vars(fork).update(vars(self), _visitors=self._visitors.fork())
        return fork

    def reset(self, user: str) -> Query:
        """Starts the user's next visit, and returns the query for its first page.

        Earlier clicks are offered again only if repeats count. A visit that was under way is left without a review.
        """
        return self.reset_many([user])[str(user)]

    def reset_many(self, users: Iterable[str]) -> dict[str, Query]:
        """Starts a visit for each user."""
        self._usable()
        if isinstance(users, str) or not isinstance(users, Iterable):
            raise InputError("reset_many takes a list of users' ids. For one user, call reset.")
        return self._visitors.reset(list(dict.fromkeys(map(str, users))))

    def step(self, positions: Iterable[int], user: str | None = None) -> Step:
        """Shows the first `query.top` of these candidates to the user, by default the one last reset.

        Showing none ends the visit.
        """
        user = self._addressed(positions, user)
        return self.step_many({user: positions})[user]

    def step_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """A step for each of these users, with their calls made at once. If any fails, nobody moves."""
        return self._usable().loop.run(self._stepping(positions))

    async def astep(self, positions: Iterable[int], user: str | None = None) -> Step:
        """`step`, to be awaited. Where tasks share an environment, name the user."""
        user = self._addressed(positions, user)
        return (await self.astep_many({user: positions}))[user]

    async def astep_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """`step_many`, to be awaited."""
        return await self._usable().loop.arun(self._stepping(positions))

    def close(self) -> None:
        """Frees the run's folder and the connections, for every fork too. A `with` block calls it."""
        self._lease.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __copy__(self) -> Self:
        return self.fork()

    def __deepcopy__(self, _: object) -> Self:
        return self.fork()

    def __getstate__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)

    def __repr__(self) -> str:
        split = self._visitors.split
        return f"<Environment of {split.user_count:,} users and {split.item_count:,} items>"

    def _addressed(self, positions: Iterable[int], user: str | None) -> str:
        self._usable()
        if isinstance(positions, Mapping):
            raise InputError("step takes one user's positions. For a dict of users, call step_many.")
        if user is None and self._visitors.latest is None:
            raise InputError("No visit is under way. Start one with reset(user).")
        return str(self._visitors.latest if user is None else user)

    def _usable(self) -> _Resources:
        resources = self._lease.resources
        if resources.closed:
            raise InputError("This environment is closed. Make a new one.")
        if not resources.loop.is_alive:
            raise InputError(_ONE_PROCESS)
        if resources.loop.is_current:
            raise InputError("A policy or model cannot use the environment that is calling it. Do that between steps.")
        return resources

    def _stepping(self, positions: Mapping[str, Iterable[int]]) -> Coroutine[Any, Any, dict[str, Step]]:
        if not isinstance(positions, Mapping):
            raise InputError("step_many takes a dict from each user's id to that user's positions.")
        by_id = {str(user): its for user, its in positions.items()}
        return self._lease.resources.explaining_stops(lambda: self._visitors.step(by_id))


def in_batches(environment: LiveEnvironment) -> tuple[BatchEnvironment, Callable[[Callable[[], Awaitable[T]]], T]]:
    """The arrays behind an environment as it was opened, and the way to do their work on its event loop."""
    resources = environment._lease.resources
    return resources.environment, lambda work: environment._usable().loop.run(resources.explaining_stops(work))
