"""Starting and resuming runs. Resuming is running again: the journal answers what was already paid for."""

import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from evorec.errors import InputError, RunStopped
from evorec.memory import open_store
from evorec.models import Gateway, WrongSetting
from evorec.progress import Progress
from evorec.prompts import EXPORT_NAME
from evorec.results import DryRun, EvolveResult, Result
from evorec.runs import Run, continue_run, create_run, may_replace, refuse_existing, stopping_on_full_disk
from evorec.runtime._cluster import connect
from evorec.runtime._experiment import Experiment, RunContext
from evorec.runtime._first_calls import check_roles, roles_to_check
from evorec.runtime._local_executor import LocalExecutor
from evorec.runtime._model_factory import ModelFactory
from evorec.runtime._plugins import Plugins
from evorec.runtime._preflight import preflight
from evorec.runtime._revisions import REVISION, as_begun, repayment_notice, revision_of
from evorec.settings import (
    CHANGEABLE,
    ROLES,
    RUN_SETTINGS,
    AgentSettings,
    ModelSettings,
    RequestOptions,
    RunSettings,
    config_text,
    flag,
    parse,
    read_config,
    refuse_untrusted,
    remember_keys,
    with_files,
)
from evorec.simulations import Executor
from evorec.text import one_line

S = TypeVar("S", bound=RunSettings)


@dataclass(frozen=True)
class Runner:
    """`experiments` gives a command's class by its name, and `publish` writes a finished run's report."""

    experiments: Callable[[str], type[Experiment[Any]]]
    publish: Callable[[Run, Path], object]
    progress: Progress

    async def start(self, command: str, typed: Mapping[str, Any]) -> Result | DryRun:
        """Nothing is written or spent until the settings, the data and the models have all passed their checks."""
        plugins = Plugins()
        settings = parse(RUN_SETTINGS[command], plugins.take(with_files(typed, RUN_SETTINGS[command])))
        output = settings.output
        folder = Path(output.out or f"runs/{command}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
        if not output.dry_run:
            refuse_existing(folder)
        experiment = self.experiments(command)(with_snapshot_pinned(settings), plugins, REVISION)
        refuse_untrusted(experiment.settings, typed)
        expected = preflight(experiment, self.progress)
        if output.dry_run:
            return expected
        facts = first_facts(command, experiment.settings, experiment.split.dataset.name, experiment.fingerprint)
        facts["responses"] = experiment.response_fingerprints()
        with _resumable(folder, plugins), create_run(folder, facts) as run:
            self.progress.say(f"Recording the run in {folder}")
            return await self._conduct(command, experiment, run, folder)

    async def resume(self, folder: Path, typed: Mapping[str, Any]) -> Result:
        values = with_files(typed)
        if values.get("dry_run"):
            raise InputError("resume has no --dry-run. To bound what it spends, give it --max-cost or --max-tokens.")
        plugins = Plugins()
        values = plugins.take(values)
        with _resumable(folder, plugins), continue_run(folder) as run:
            if (command := run.fact("command")) not in RUN_SETTINGS:
                raise InputError(f"{folder} records a loop of your own. Run that again, with the same out=.")
            stored, settings = _resumed_settings(run, folder, values)
            experiment = self.experiments(command)(settings, plugins, revision_of(run))
            refuse_other_data(run, settings.dataset.data or experiment.split.dataset.name, experiment.fingerprint)
            if experiment.response_fingerprints() != (run.fact("responses") or []):
                raise InputError(
                    "The ratings, clicks or attributes have changed. Give the run's originals, or start anew."
                )
            finished = run.fact("result")
            is_whole = finished and not finished["stopped"] and not run.fact("unanswered")
            if is_whole and settings.flat().get("budget") == stored.flat().get("budget"):
                self.publish(run, folder)
                return experiment.result_type.model_validate(finished | {"out": str(folder)})
            refuse_untrusted(experiment.settings, typed, folder)
            if notice := repayment_notice(run):
                experiment.warnings.append(notice)
                self.progress.caution(notice)
            experiment.warnings += _changed_requests(run, stored.models, settings.models)
            preflight(experiment, self.progress)
            return await self._conduct(command, experiment, run, folder)

    async def _conduct(self, command: str, experiment: Experiment[RunSettings], run: Run, folder: Path) -> Result:
        settings = experiment.settings
        is_ours = may_replace(config := folder / "config.toml")
        run.write_file(config.name, config_text(command, settings))
        applied = {} if is_ours else {name: str(value) for name, value in read_config(config).items()}
        run.note({"settings": settings.flat(mode="json"), "result": None, "applied_config": applied})
        remember_keys(models := settings.models, folder)
        factory = ModelFactory(Gateway(models, run.journal), settings.dataset.seed, experiment.plugins)
        try:
            await check_roles(factory, roles_to_check(settings, experiment.calls()))
            async with _executor(settings, factory) as executor:
                result = await experiment.run(RunContext(folder, run, factory, executor, self.progress))
        finally:
            await factory.close()
        experiment.warnings += factory.gateway.warnings()
        result.out, result.usage, result.warnings = str(folder), run.journal.usage(), experiment.warnings
        run.note({"result": result.model_dump(mode="json"), "unanswered": factory.gateway.unanswered})
        self.publish(run, folder)
        result.warnings += run.warnings
        if isinstance(result, EvolveResult) and (folder / EXPORT_NAME).exists():
            # Not stored, or the next export would carry it.
            result.warnings.append(f"{folder / EXPORT_NAME} and its front.csv are older than this front. Export again.")
        return result


def first_facts(command: str, settings: RunSettings, data: str, fingerprint: str) -> dict[str, Any]:
    return {
        "id": uuid.uuid4().hex[:8],
        "command": command,
        "revision": REVISION,
        "settings": settings.flat(mode="json"),
        "data": {"name": data, "fingerprint": fingerprint},
    }


def with_snapshot_pinned(settings: S) -> S:
    """Fixes which is "the latest", because the agents' file may gain snapshots before the run is resumed."""
    training: AgentSettings | None = getattr(settings, "training", None)
    if training is None or training.agents is None:
        return settings
    with open_store(Path(training.agents)) as store:
        return settings.changed(snapshot=store.resolve(training.snapshot))


def refuse_changes(stored: RunSettings, new: RunSettings, how: str) -> None:
    now = new.flat()
    for name, before in stored.flat().items():
        after = now[name]
        if (after != before and name not in CHANGEABLE) or (name == "budget" and after < before):
            change = f"{flag(name)} from {one_line(str(before), 60)} to {one_line(str(after), 60)}"
            raise InputError(f"{how} {change}, which a run cannot do midway. Leave it as it was, or start a new run.")


def refuse_other_data(run: Run, name: str, fingerprint: str) -> None:
    if fingerprint != run.fact("data")["fingerprint"]:
        raise InputError(
            f"The data ({name}) has changed since the run began. Point --data at the original, or start a new run."
        )


def _resumed_settings(run: Run, folder: Path, values: Mapping[str, Any]) -> tuple[RunSettings, RunSettings]:
    """As stored, and as changed by the run's config.toml and then by `values`."""
    kind, config = RUN_SETTINGS[run.fact("command")], folder / "config.toml"
    stored = parse(kind, as_begun(run, run.fact("settings")))
    # An edited file is never rewritten, so what it said last time must not undo the flags given since.
    edits, applied = read_config(config) if config.exists() else {}, run.fact("applied_config") or {}
    edits = {name: value for name, value in edits.items() if applied.get(name) != str(value)}
    edited = parse(kind, stored.flat() | {"cluster": None} | edits)
    refuse_changes(stored, edited, f"{config} changes")
    settings = parse(kind, {**edited.flat(), **values, "out": str(folder)})
    refuse_changes(stored, settings, "That would change")
    return stored, settings


def _changed_requests(run: Run, before: ModelSettings, now: ModelSettings) -> list[str]:
    """Options may change, or a host that stops taking one would end the run for good."""
    notices: list[str] = run.fact("changed_requests") or []
    for role in ROLES:
        old, new = (RequestOptions.read(each.alone(role)["request_options"]).shaping() for each in (before, now))
        if old != new and role in run.journal.answered_roles():
            notices.append(f"The {role}'s request options changed midway, so its scores mix answers of both kinds.")
    if notices:
        run.note({"changed_requests": (notices := list(dict.fromkeys(notices)))})
    return notices


@asynccontextmanager
async def _executor(settings: RunSettings, factory: ModelFactory) -> AsyncIterator[Executor]:
    if settings.output.cluster is None:
        yield LocalExecutor(factory, settings.models.concurrency)
    else:
        async with connect(settings.output.cluster, factory) as executor:
            yield executor


@contextmanager
def _resumable(folder: Path, plugins: Plugins) -> Iterator[None]:
    """Turns a failing disk into a pause, and tells how to go on after any pause."""
    again = f"Then run: evorec resume {folder}"
    if plugins != Plugins():
        again = f"Then call evorec.resume({str(folder)!r}, ...) with the same Python objects."
    try:
        with stopping_on_full_disk(folder):
            yield
    except RunStopped as stop:
        again = again if (folder / "run.db").exists() else "Then start the run again."
        raise RunStopped(f"{stop} {again}") from None
    except WrongSetting as error:
        kept = f" The run is kept: give a new address or option to `evorec resume {folder}`, or choose another --out."
        raise InputError(f"{error}{kept if (folder / 'run.db').exists() else ' Then start the run again.'}") from None
