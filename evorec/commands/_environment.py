"""An environment for a user's own loop, with the models, journal and caps that a command would have."""

import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar, cast

from evorec import __version__
from evorec.agents import Audience, Reason, answer_to, checked_question, item_by_id, item_named, why
from evorec.concurrency import LoopThread, resolved
from evorec.data import Item, Query, Split, after_clicks, audience_digests
from evorec.errors import InputError, RunStopped, Unanswered
from evorec.models import Gateway, UsageTag
from evorec.progress import Progress
from evorec.recommenders import CandidateSource, Retriever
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
from evorec.runtime import AgentSource, ModelFactory, Plugins, load_split, with_snapshot_pinned
from evorec.settings import EnvironmentSettings, parse, refuse_untrusted, with_files
from evorec.simulations import BaseEnvironment, BatchEnvironment, Step, remarks_note

T = TypeVar("T")

_COMMAND = "environment"
_ONE_PROCESS = "An Environment cannot leave its process. Make one in each, with agents= to share their training."
# Folders that this process holds. In a notebook, running a cell again meets its own earlier environment.
_FOLDERS_IN_USE: set[Path] = set()


class _OpenAudience:
    """What an environment shares with its forks. All of it lives on one event loop, whoever calls.

    When the last of them goes, the run's folder is free again.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._loop, self._held = LoopThread(), AsyncExitStack()
        self._out: str | None = None
        self._final_usage: list[UsageReport] = []
        self.close = weakref.finalize(self, self._loop.close, self._held.aclose)
        try:
            self.batch = self.run(lambda: self._open(values))
        except BaseException:
            self.close()
            raise

    @property
    def usage(self) -> UsageReport:
        return self.run(lambda: resolved(self._record.journal.usage())) if self.close.alive else self._final_usage[0]

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        return self.loop().run(self.explaining_stops(work))

    def loop(self) -> LoopThread:
        if not self.close.alive:
            raise InputError("This environment is closed. Make a new one.")
        if not self._loop.is_alive:
            raise InputError(_ONE_PROCESS)
        if self._loop.is_current:
            raise InputError("A policy or model cannot use the environment that is calling it. Do that between steps.")
        return self._loop

    async def _open(self, values: Mapping[str, Any]) -> BatchEnvironment:
        plugins = Plugins()
        settings = with_snapshot_pinned(
            parse(EnvironmentSettings, plugins.take(with_files(values, EnvironmentSettings)))
        )
        refuse_untrusted(settings, values)
        if settings.output.cluster or settings.output.dry_run:
            raise InputError("An Environment works in this process, step by step. Leave out cluster and dry_run.")
        split, seed = load_split(settings.dataset, plugins), settings.dataset.seed
        remarks_note(settings.sessions, split)
        agents = AgentSource(settings, settings.training, split)
        unpaid = ModelFactory(Gateway(settings.models, Journal()), seed, plugins)
        unpaid.check_prices(["agent"])
        unpaid.check(["agent"])
        is_embedded = settings.models.spec("agent").kind == "embedded"
        unreadable = unpaid.items.check(split.dataset.titles, None) if is_embedded else ()
        for warning in (*split.dataset.warnings, *agents.warnings, *unreadable):
            Progress().caution(warning)
        self._out = settings.output.out
        self._record = record = self._recorded(settings, split)
        factory, final = ModelFactory(Gateway(settings.models, record.journal), seed, plugins), self._final_usage
        self._held.push_async_callback(factory.close)
        self._held.callback(lambda: final.append(record.journal.usage()))
        _, snapshot = await agents.snapshot(record, factory, Progress())
        present, sessions = after_clicks(split, snapshot.past.clicks, len(snapshot.past.rounds)), settings.sessions
        audience = Audience(present, snapshot.memories, factory.policy(snapshot.calibration, UsageTag("sessions")))
        retriever = cast(Retriever | str | None, split.dataset.retriever)
        source = CandidateSource(present, "retrieved", sessions.pool, sessions.page_size, retriever)
        return BatchEnvironment(audience, source, sessions, snapshot.past)

    def _recorded(self, settings: EnvironmentSettings, split: Split) -> Run:
        if settings.output.out is None:
            return self._held.enter_context(closing(Run()))
        folder, dataset = Path(settings.output.out), split.dataset
        if folder.resolve() in _FOLDERS_IN_USE:
            raise InputError(f"An environment that is still open holds {folder}. Close it first, or fork it.")
        _FOLDERS_IN_USE.add(folder.resolve())
        self._held.callback(_FOLDERS_IN_USE.discard, folder.resolve())
        digests = {"data": dataset.fingerprint} | audience_digests(dataset)
        if not (folder / "run.db").exists():
            facts = first_facts(_COMMAND, settings, dataset.name, digests)
            return self._held.enter_context(create_run(folder, facts))
        run = self._held.enter_context(continue_run(folder))
        if run.fact("command") != _COMMAND:
            raise InputError(f"{folder} holds a run of {run.fact('command')}. Choose another out=.")
        if run.fact("version") == __version__:  # another's defaults may differ
            refuse_changes(parse(EnvironmentSettings, run.fact("settings")), settings, "That would change")
        if notice := check_inputs(run, settings, digests):
            Progress().caution(notice)
            forget_scores(run, settings, digests)
        return run

    async def explaining_stops(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            with stopping_on_full_disk(self._out or "The disk"):
                return await work()
        except Unanswered:
            raise
        except RunStopped as stop:
            again = "close this environment and run the loop again with the same out=; nothing is paid for twice"
            again = again if self._out else "make a new environment. With out=, one would not pay twice for a call"
            raise RunStopped(f"{str(stop).replace(', a flag of resume too', '')} Then {again}.") from None


class LiveEnvironment(BaseEnvironment):
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._opened = _OpenAudience(values)
        super().__init__(self._opened.batch)

    @property
    def usage(self) -> UsageReport:
        """What this environment and its forks have spent, with training and all earlier loops in the same `out`."""
        return self._opened.usage

    def reset_many(self, users: Iterable[str]) -> dict[str, Query]:
        """Starts a visit for each user."""
        self._opened.loop()
        return super().reset_many(users)

    def step(self, positions: Iterable[int], user: str | None = None) -> Step:
        """Shows the first `query.top` of these candidates to the user, by default the one last reset.

        Showing none ends the visit.
        """
        user = self._addressed(positions, user)
        return self.step_many({user: positions})[user]

    def step_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """A step for each of these users, with their calls made at once. If any fails, nobody moves."""
        return self._opened.loop().run(self._stepping(positions))

    async def astep(self, positions: Iterable[int], user: str | None = None) -> Step:
        """`step`, to be awaited. Where tasks share an environment, name the user."""
        user = self._addressed(positions, user)
        return (await self.astep_many({user: positions}))[user]

    async def astep_many(self, positions: Mapping[str, Iterable[int]]) -> dict[str, Step]:
        """`step_many`, to be awaited."""
        return await self._opened.loop().arun(self._stepping(positions))

    def ask(self, user: str, question: str, item: Item | str | None = None) -> str:
        """The agent's answer, which changes no memory. The question may name an item's title, or `item` its id."""
        audience, agent, text = self._batch.audience, self._agent(user), checked_question(question)
        about = item_named(self._split, text) if item is None else item_by_id(self._split, item)
        return self._opened.run(
            lambda: answer_to(audience.policy, agent, text, audience.item(about) if about else None)
        )

    def why(self, user: str, item: Item | str) -> Reason:
        """Why the user would take or skip the item, by the notes whose removal changes that chance most."""
        audience, agent, about = self._batch.audience, self._agent(user), item_by_id(self._split, item)
        return self._opened.run(lambda: why(audience.policy, agent, audience.item(about)))

    def close(self) -> None:
        """Frees the run's folder and the connections, for every fork too. A `with` block calls it."""
        self._opened.close()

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
        return f"<Environment of {self._split.user_count:,} users and {self._split.item_count:,} items>"

    def _addressed(self, positions: Iterable[int], user: str | None) -> str:
        self._opened.loop()
        if isinstance(positions, Mapping):
            raise InputError("step takes one user's positions. For a dict of users, call step_many.")
        if user is None and self._latest is None:
            raise InputError("No visit is under way. Start one with reset(user).")
        return str(self._latest if user is None else user)

    def _stepping(self, positions: Mapping[str, Iterable[int]]) -> Coroutine[Any, Any, dict[str, Step]]:
        if not isinstance(positions, Mapping):
            raise InputError("step_many takes a dict from each user's id to that user's positions.")
        by_id = {str(user): its for user, its in positions.items()}
        return self._opened.explaining_stops(lambda: self._step(by_id))
