"""An environment for a user's own loop, with the models, journal and caps that a command would have."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

from evorec.agents import Audience, RankingStrategy, Response
from evorec.concurrency import LoopThread, gather_map
from evorec.data import Item, Query, Split
from evorec.errors import InputError
from evorec.models import Booking, Gateway, Ranking
from evorec.progress import Progress
from evorec.runs import Journal, Run, UsageReport, continue_run, create_run
from evorec.runtime._agent_source import AgentSource
from evorec.runtime._experiment import load_split
from evorec.runtime._lifecycle import first_facts, refuse_changes, refuse_other_data, with_snapshot_pinned
from evorec.runtime._model_factory import ModelFactory
from evorec.runtime._plugins import Plugins
from evorec.settings import EnvironmentSettings, SessionSettings, parse, with_files
from evorec.simulations import BaseEnvironment, Step

_COMMAND = "environment"


class _Resources:
    """What an environment shares with its forks. All of it lives on one event loop, whoever calls."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.loop = LoopThread()
        self.factory: ModelFactory | None = None
        self.files = ExitStack()
        self.closed = False
        try:
            self.audience, self.sessions = self.loop.run(self._open(values))
        except BaseException:
            self.close()
            raise

    async def _open(self, values: Mapping[str, Any]) -> tuple[Audience, SessionSettings]:
        plugins = Plugins()
        settings = with_snapshot_pinned(parse(EnvironmentSettings, plugins.take(with_files(values))))
        if settings.output.cluster or settings.output.dry_run:
            raise InputError("An Environment works in this process, step by step. Leave out cluster and dry_run.")
        split, seed = load_split(settings.dataset, plugins), settings.dataset.seed
        agents = AgentSource(settings, settings.training, split)
        unpaid = ModelFactory(Gateway(settings.models, Journal()), seed, plugins)
        unpaid.check_prices(["agent"])
        unpaid.check(["agent"])
        for warning in (*split.dataset.warnings, *agents.warnings):
            Progress().caution(warning)
        self.run = self._record(settings, split)
        self.factory = ModelFactory(Gateway(settings.models, self.run.journal), seed, plugins)
        _, snapshot = await agents.snapshot(self.run, self.factory, Progress())
        policy = self.factory.policy(snapshot.calibration, Booking("sessions"))
        return Audience(split, snapshot.memories, policy), settings.sessions

    def _record(self, settings: EnvironmentSettings, split: Split) -> Run:
        if settings.output.out is None:
            return self.files.enter_context(closing(Run()))
        folder, dataset = Path(settings.output.out), split.dataset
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
        if not self.closed:
            self.closed = True
            self.loop.run(self._release())
            self.loop.close()

    async def _release(self) -> None:
        with self.files:
            if self.factory:
                await self.factory.close()


class _Lease:
    """Held by an environment and its forks. When the last of them goes, the run's folder is free again."""

    def __init__(self, resources: _Resources) -> None:
        self.resources = resources
        weakref.finalize(self, resources.close)


class LiveEnvironment(BaseEnvironment):
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._lease = _Lease(_Resources(values))
        super().__init__(self._resources.audience, self._resources.sessions)

    @property
    def usage(self) -> UsageReport:
        """What this environment and its forks have spent, training included."""
        return self._resources.loop.run(self._resources.usage())

    def reset_many(self, users: Iterable[str]) -> dict[str, Query]:
        """Starts a visit for each user."""
        return {query.user: query for query in map(self.reset, users)}

    def step(self, positions: Iterable[int], user: str | None = None) -> Step:
        """Shows the first `query.top` of these candidates to the user, by default the one last reset.

        Showing none ends the visit.
        """
        return self._resources.loop.run(super().astep(positions, user))

    def step_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """A step for each of these users, with their calls made at once. If any fails, nobody moves."""
        return self._resources.loop.run(self._step_many(positions))

    async def astep(self, positions: Iterable[int], user: str | None = None) -> Step:
        """`step`, to be awaited. Where tasks share an environment, name the user."""
        return await self._resources.loop.arun(super().astep(positions, self._latest if user is None else user))

    async def astep_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """`step_many`, to be awaited."""
        return await self._resources.loop.arun(self._step_many(positions))

    async def respond(self, user: str, items: Sequence[Item]) -> Response:
        return await self._resources.loop.arun(super().respond(user, items))

    async def preferences(self, query: Query, strategy: RankingStrategy = "basic") -> Ranking:
        return await self._resources.loop.arun(super().preferences(query, strategy))

    def close(self) -> None:
        """Frees the run's folder and the connections, for every fork too."""
        self._lease.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _resources(self) -> _Resources:
        if self._lease.resources.closed:
            raise InputError("This environment is closed. Make a new one.")
        return self._lease.resources

    async def _step_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        if not isinstance(positions, Mapping):
            raise InputError("step_many takes a dict from each user's id to that user's positions.")
        trial = self.fork()
        steps = await gather_map(lambda user: BaseEnvironment.astep(trial, positions[user], user), list(positions))
        self._visitors.update({step.user: trial._visitors[step.user] for step in steps})
        return {step.user: step for step in steps}
