"""Starting and resuming runs. Resuming is running again: the journal answers what was already paid for."""

import pkgutil
import sqlite3
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from evorec import __version__
from evorec.commands._watching import Watched
from evorec.concurrency import run_sync
from evorec.errors import InputError, RunStopped, WrongSetting
from evorec.models import Gateway
from evorec.progress import Progress
from evorec.reports import write_report
from evorec.results import EXPORT_NAME, DryRun, EvolveResult, Result
from evorec.runs import (
    Run,
    check_inputs,
    continue_run,
    create_run,
    first_facts,
    forget_scores,
    record_settings,
    refuse_existing,
    resumed_settings,
    stopping_on_full_disk,
)
from evorec.runtime import (
    TABLES,
    Experiment,
    LocalExecutor,
    ModelFactory,
    Plugins,
    RunContext,
    check_roles,
    connect,
    preflight,
    with_snapshot_pinned,
)
from evorec.settings import (
    RUN_SETTINGS,
    RunSettings,
    parse,
    refuse_untrusted,
    remember_keys,
    with_files,
)


def start_run(command: str, values: Mapping[str, Any], progress: Progress) -> Result | DryRun:
    return run_sync(_start(command, values, progress))


def resume_run(folder: Path, values: Mapping[str, Any], progress: Progress) -> Result:
    return run_sync(_resume(folder, values, progress))


def _experiment(command: str) -> type[Experiment[Any]]:
    """Loaded by name, so that a command imports only what it needs."""
    kind: type[Experiment[Any]] = pkgutil.resolve_name(f"{__package__}._{command}:{command.capitalize()}")
    return kind


async def _start(command: str, typed: Mapping[str, Any], progress: Progress) -> Result | DryRun:
    """Nothing is written or spent until the settings, the data and the models have all passed their checks."""
    plugins = Plugins()
    settings = parse(RUN_SETTINGS[command], plugins.take(with_files(typed, RUN_SETTINGS[command])))
    output = settings.output
    folder = Path(output.out or f"runs/{command}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
    if not output.dry_run:
        refuse_existing(folder)
    experiment = _experiment(command)(with_snapshot_pinned(settings), plugins)
    refuse_untrusted(experiment.settings, typed)
    expected = preflight(experiment, progress)
    if output.dry_run:
        return expected
    facts = first_facts(command, experiment.settings, experiment.split.dataset.name, experiment.digests())
    with _resumable(folder, plugins), create_run(folder, facts) as run:
        progress.say(f"Recording the run in {folder}")
        record_settings(run, experiment.settings)
        return await _conduct(experiment, run, folder, progress)


async def _resume(folder: Path, typed: Mapping[str, Any], progress: Progress) -> Result:
    if typed.get("dry_run"):
        raise InputError("resume has no --dry-run. To bound what it spends, give it --max-cost or --max-tokens.")
    plugins = Plugins()
    with _resumable(folder, plugins), continue_run(folder) as run:
        if (command := run.fact("command")) not in RUN_SETTINGS:
            raise InputError(f"{folder} records a loop of your own. Run that again, with the same out=.")
        values = plugins.take(with_files(typed, RUN_SETTINGS[command]))
        stored, settings = resumed_settings(run, folder, values)
        kind, finished = _experiment(command), run.fact("result")
        is_whole = finished and not finished["stopped"] and not run.fact("unanswered")
        if is_whole and settings.flat().get("budget") == stored.flat().get("budget"):
            if values.keys() & TABLES and run.fact("version") == __version__:
                check_inputs(run, settings, kind(settings, plugins).digests(), free=None)
            write_report(run, folder)
            return kind.result_type.model_validate(finished | {"out": str(folder)})
        experiment = kind(settings, plugins)
        refuse_untrusted(experiment.settings, typed, folder)
        if notice := check_inputs(run, settings, digests := experiment.digests(), experiment.measuring_parts()):
            experiment.warnings.append(notice)
        preflight(experiment, progress)
        experiment.warnings += record_settings(run, experiment.settings)
        if notice:
            forget_scores(run, experiment.settings, digests)
        return await _conduct(experiment, run, folder, progress)


async def _conduct(experiment: Experiment[RunSettings], run: Run, folder: Path, progress: Progress) -> Result:
    settings = experiment.settings
    remember_keys(models := settings.models, folder)
    factory = ModelFactory(Gateway(models, run.journal), settings.dataset.seed, experiment.plugins)
    progress = Watched(progress, run, folder)
    try:
        await check_roles(experiment, factory)
        cluster, local = settings.output.cluster, LocalExecutor(factory, models.concurrency)
        async with connect(cluster, factory) if cluster else nullcontext(local) as executor:
            result = await experiment.run(context := RunContext(folder, run, factory, executor, progress))
    except BaseException:
        with suppress(OSError, InputError, sqlite3.Error):  # the disk may be why it stopped
            progress.refresh_page(is_live=False)
        raise
    finally:
        await factory.close()
    experiment.warnings += factory.gateway.warnings()
    if count := len(context.left_out):
        result.left_out = count
        experiment.warnings.append(f"{count:,} of the users had a request that failed, and are left out of every side.")
    result.out, result.usage, result.warnings = str(folder), run.journal.usage(), experiment.warnings
    result.notes = [*result.notes, *experiment.assumptions]
    result.rehearsal = experiment.split.dataset.is_rehearsal
    run.note({"result": result.model_dump(mode="json"), "unanswered": factory.gateway.experience.unanswered})
    write_report(run, folder)
    result.warnings += run.warnings
    if isinstance(result, EvolveResult) and (folder / EXPORT_NAME).exists():
        # Not stored, or the next export would carry it.
        result.warnings.append(f"{folder / EXPORT_NAME} and its front.csv are older than this front. Export again.")
    return result


@contextmanager
def _resumable(folder: Path, plugins: Plugins) -> Iterator[None]:
    """Turns a failing disk into a pause, and tells how to go on after any pause."""
    try:
        with stopping_on_full_disk(folder):
            yield
    except RunStopped as stop:
        again = f"Then run: evorec resume {folder}"
        if not (folder / "run.db").exists():
            again = "Then start the run again."
        elif plugins != Plugins():
            again = f"Then call evorec.resume({str(folder)!r}, ...) with the same Python objects."
        raise RunStopped(f"{stop} {again}") from None
    except WrongSetting as error:
        kept = f" The run is kept: give a new address or option to `evorec resume {folder}`, or choose another --out."
        raise InputError(f"{error}{kept if (folder / 'run.db').exists() else ' Then start the run again.'}") from None
