"""An environment for a user's own loop, with the models, journal and caps that a command would have."""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NoReturn, Self

from evorec.agents import Audience
from evorec.concurrency import LoopThread, gather_map
from evorec.data import Item, Query, Split, after_clicks
from evorec.errors import InputError, RunStopped
from evorec.memory import Past
from evorec.models import Gateway, UsageTag
from evorec.progress import Progress
from evorec.runs import Journal, Run, UsageReport, continue_run, create_run, stopping_on_full_disk
from evorec.runtime._agent_source import AgentSource
from evorec.runtime._experiment import load_split
from evorec.runtime._lifecycle import first_facts, refuse_changes, refuse_other_data, with_snapshot_pinned
from evorec.runtime._model_factory import ModelFactory
from evorec.runtime._plugins import Plugins
from evorec.settings import EnvironmentSettings, SessionSettings, parse, refuse_untrusted, with_files
from evorec.simulations import BaseEnvironment, Step
from evorec.text import one_line

_Moves = dict[str, tuple[BaseEnvironment, Iterable[int]]]  # by user: the state to move, and the page to show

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
            with self.explaining_stops():
                self.audience, self.sessions, self.past = self.loop.run(self._open(values))
        except BaseException:
            self.close()
            raise

    async def _open(self, values: Mapping[str, Any]) -> tuple[Audience, SessionSettings, Past]:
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
        return Audience(present, snapshot.memories, policy), settings.sessions, snapshot.past

    def _record(self, settings: EnvironmentSettings, split: Split) -> Run:
        if settings.output.out is None:
            return self.files.enter_context(closing(Run()))
        folder, dataset = Path(settings.output.out), split.dataset
        if folder.resolve() in _FOLDERS_IN_USE:
            raise InputError(f"An environment that is still open holds {folder}. Close it first, or fork it.")
        _FOLDERS_IN_USE.add(folder.resolve())
        self.files.callback(_FOLDERS_IN_USE.discard, folder.resolve())
        if not (folder / "run.db").exists():
            facts = first_facts(_COMMAND, settings, dataset.name, dataset.fingerprint)
            return self.files.enter_context(create_run(folder, facts))
        run = self.files.enter_context(continue_run(folder))
        if run.fact("command") != _COMMAND:
            raise InputError(f"{folder} holds a run of {run.fact('command')}. Choose another out=.")
        refuse_changes(parse(EnvironmentSettings, run.fact("settings")), settings, "That would change")
        refuse_other_data(run, dataset.name, dataset.fingerprint)
        return run

    async def usage(self) -> UsageReport:
        return self.run.journal.usage()

    def close(self) -> None:
        was_open, self.closed = not self.closed, True
        if was_open and self.loop.is_alive:
            self.loop.close(self._release)

    @contextmanager
    def explaining_stops(self) -> Iterator[None]:
        try:
            with stopping_on_full_disk(self.out or "The disk"):
                yield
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
    """Each user's state is a `BaseEnvironment` of its own, which a step replaces and never changes.

    So a fork shares them, and a step that fails or is interrupted leaves no trace.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._lease = _Lease(resources := _Resources(values))
        self._unvisited = BaseEnvironment(resources.audience, resources.sessions, past=resources.past)
        self._states: dict[str, BaseEnvironment] = {}
        self._latest: str | None = None

    @property
    def users(self) -> list[str]:
        """The audience's ids in a seeded order, the test users first."""
        return self._unvisited.users

    @property
    def catalogue(self) -> tuple[Item, ...]:
        """Every item, in a fixed order."""
        split = self._lease.resources.audience.split
        return tuple(map(split.item, range(split.item_count)))

    @property
    def session_settings(self) -> SessionSettings:
        """The `pages`, `page_size` and `pool` in force, whether from keywords, a config file or the defaults."""
        return self._lease.resources.sessions

    @property
    def usage(self) -> UsageReport:
        """What this environment and its forks have spent, with training and all earlier loops in the same `out`."""
        if self._lease.resources.closed:
            return self._lease.resources.final_usage
        return self._usable().loop.run(self._lease.resources.usage())

    def memory(self, user: str) -> str:
        """What the user's agent remembers now."""
        return self._state(user).memory(user)

    def fork(self) -> Self:
        """An independent copy, even in the middle of a visit. Shown the same pages, it gives the same responses."""
        fork = object.__new__(type(self))
        vars(fork).update(vars(self), _states=dict(self._states))
        return fork

    def reset(self, user: str) -> Query:
        """Starts the user's next visit, and returns the query for its first page.

        Earlier clicks are not offered again. A visit that was under way is left without a review.
        """
        return self.reset_many([user])[str(user)]

    def reset_many(self, users: Iterable[str]) -> dict[str, Query]:
        """Starts a visit for each user."""
        self._usable()
        if isinstance(users, str) or not isinstance(users, Iterable):
            raise InputError("reset_many takes a list of users' ids. For one user, call reset.")
        states = {str(user): self._state(user).fork() for user in users}
        queries = {user: state.reset(user) for user, state in states.items()}
        self._states.update(states)
        self._latest = next(reversed(states), self._latest)
        return queries

    def step(self, positions: Iterable[int], user: str | None = None) -> Step:
        """Shows the first `query.top` of these candidates to the user, by default the one last reset.

        Showing none ends the visit.
        """
        user = self._addressed(positions, user)
        return self.step_many({user: positions})[user]

    def step_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """A step for each of these users, with their calls made at once. If any fails, nobody moves."""
        with self._moving(positions) as moves:
            return self._lease.resources.loop.run(_made(moves))

    async def astep(self, positions: Iterable[int], user: str | None = None) -> Step:
        """`step`, to be awaited. Where tasks share an environment, name the user."""
        user = self._addressed(positions, user)
        return (await self.astep_many({user: positions}))[user]

    async def astep_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """`step_many`, to be awaited."""
        with self._moving(positions) as moves:
            return await self._lease.resources.loop.arun(_made(moves))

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
        split = self._lease.resources.audience.split
        return f"<Environment of {split.user_count:,} users and {split.item_count:,} items>"

    def _state(self, user: str) -> BaseEnvironment:
        return self._states.get(str(user), self._unvisited)

    def _addressed(self, positions: Iterable[int], user: str | None) -> str:
        self._usable()
        if isinstance(positions, Mapping):
            raise InputError("step takes one user's positions. For a dict of users, call step_many.")
        if user is None and self._latest is None:
            raise InputError("No visit is under way. Start one with reset(user).")
        return str(self._latest if user is None else user)

    def _usable(self) -> _Resources:
        resources = self._lease.resources
        if resources.closed:
            raise InputError("This environment is closed. Make a new one.")
        if not resources.loop.is_alive:
            raise InputError(_ONE_PROCESS)
        if resources.loop.is_current:
            raise InputError("A policy or model cannot use the environment that is calling it. Do that between steps.")
        return resources

    @contextmanager
    def _moving(self, positions: Mapping[str, Iterable[int]]) -> Iterator[_Moves]:
        """Copies of these users' states, which take their place if the block ends well."""
        resources = self._usable()
        if not isinstance(positions, Mapping):
            raise InputError("step_many takes a dict from each user's id to that user's positions.")
        before = {str(user): self._state(user) for user in positions}
        moves = {str(user): (before[str(user)].fork(), page) for user, page in positions.items()}
        with resources.explaining_stops():
            yield moves
        for user, state in before.items():
            if self._state(user) is not state:
                raise InputError(f"Two tasks moved user {one_line(user, 60)!r} at once. Give each task a fork().")
        self._states.update({user: state for user, (state, _) in moves.items()})


async def _made(moves: _Moves) -> dict[str, Step]:
    steps = await gather_map(lambda user: moves[user][0].astep(moves[user][1], user), list(moves))
    return {step.user: step for step in steps}
