"""Starting and resuming runs. Resuming is running again: the journal answers what was already paid for."""

import errno
import pkgutil
import sqlite3
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from evorec._errors import InputError, RunStopped
from evorec._progress import Progress
from evorec._text import one_line
from evorec.experiments._cast import EMBEDDED_NOTE, ModelCast, is_embedded
from evorec.experiments._commands import COMMANDS
from evorec.experiments._config import config_text, flag, parse, read_config
from evorec.experiments._experiment import Experiment, Lab
from evorec.experiments._forecast import forecast
from evorec.experiments._plugins import Plugins
from evorec.experiments._revisions import REVISION, as_begun, repayment_notice, revision_of
from evorec.experiments._settings import CHANGEABLE, RunSettings, TrainSettings
from evorec.memory._store import open_store
from evorec.models._gateway import Gateway
from evorec.models._providers import PROVIDERS
from evorec.models._settings import Role
from evorec.reports._export import EXPORT_NAME
from evorec.reports._page import write_report
from evorec.reports._results import DryRun, EvolveResult, Result
from evorec.runs._journal import Journal
from evorec.runs._run import Run, continue_run, create_run, refuse_existing
from evorec.simulations._stage import Executor, LocalExecutor


async def start(command: str, values: Mapping[str, Any], progress: Progress) -> Result | DryRun:
    """Nothing is written or spent until the settings, the data and the models have all passed their checks."""
    plugins = Plugins()
    values = plugins.take(values)
    settings = parse(COMMANDS[command].settings, values)
    folder = Path(settings.out or f"runs/{command}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
    if not settings.dry_run:
        refuse_existing(folder)
    if isinstance(settings, TrainSettings) and settings.agents is not None:
        # "The latest" is pinned now, because the file may gain snapshots before the run is resumed.
        with open_store(Path(settings.agents)) as store:
            settings = settings.model_copy(update={"snapshot": store.resolve(settings.snapshot)})
    experiment = _experiment(command, settings, plugins, REVISION)
    expected = _check(experiment, progress)
    if settings.dry_run:
        return expected
    facts = {
        "id": uuid.uuid4().hex[:8],
        "command": command,
        "revision": REVISION,
        "settings": experiment.settings.model_dump(mode="json"),
        "data": {"name": experiment.split.dataset.name, "fingerprint": experiment.fingerprint},
    }
    with _resumable(folder, plugins), create_run(folder, facts) as run:
        progress.say(f"Recording the run in {folder}")
        return await _conduct(command, experiment, run, folder, progress)


async def resume(folder: Path, values: Mapping[str, Any], progress: Progress) -> Result:
    if values.get("dry_run"):
        raise InputError("resume has no --dry-run. To bound what it spends, give it --max-cost or --max-tokens.")
    plugins = Plugins()
    values = plugins.take(values)
    with _resumable(folder, plugins), continue_run(folder) as run:
        command = run.fact("command")
        kind = COMMANDS[command].settings
        stored = parse(kind, as_begun(run, run.fact("settings")))
        config = folder / "config.toml"
        written = as_begun(run, read_config(config)) if config.exists() else {}
        edited = parse(kind, stored.model_dump() | {"cluster": None} | written)
        _refuse_changes(stored, edited, f"{config} changes")
        settings = parse(kind, as_begun(run, {**edited.model_dump(), **values, "out": str(folder)}))
        _refuse_changes(stored, settings, "That would change")
        experiment = _experiment(command, settings, plugins, revision_of(run))
        if experiment.fingerprint != run.fact("data")["fingerprint"]:
            raise InputError(
                f"The data ({settings.data or experiment.split.dataset.name}) has changed since the run began. "
                "Point --data at the original, or start a new run."
            )
        finished = run.fact("result")
        if finished and not finished["stopped"] and getattr(settings, "budget", 0) == getattr(stored, "budget", 0):
            write_report(run, folder)
            return experiment.result_type.model_validate(finished | {"out": str(folder)})
        if notice := repayment_notice(run):
            experiment.warnings.append(notice)
            progress.caution(notice)
        _check(experiment, progress)
        return await _conduct(command, experiment, run, folder, progress)


def _experiment(command: str, settings: RunSettings, plugins: Plugins, revision: int) -> Experiment[Any]:
    experiment: Experiment[Any] = pkgutil.resolve_name(COMMANDS[command].experiment)(settings, plugins, revision)
    return experiment


def _refuse_changes(stored: RunSettings, new: RunSettings, how: str) -> None:
    for name, before in stored:
        after = getattr(new, name)
        if (after != before and name not in CHANGEABLE) or (name == "budget" and after < before):
            change = f"{flag(name)} from {one_line(str(before), 60)} to {one_line(str(after), 60)}"
            raise InputError(f"{how} {change}, which a run cannot do midway. Leave it as it was, or start a new run.")


def _check(experiment: Experiment[RunSettings], progress: Progress) -> DryRun:
    """Checks the models, and says what there is to know before anything is spent."""
    settings, calls = experiment.settings, experiment.calls()
    cast = ModelCast(Gateway(settings, Journal()), settings.seed, experiment.plugins.models)
    roles: list[Role] = sorted({each.role for each in calls if each.most})
    cast.check_prices(roles)
    if not settings.dry_run:
        if settings.cluster is not None:
            from evorec.experiments._cluster import check_cluster

            check_cluster(settings.cluster)
        # Another machine's workers have their own keys.
        on_workers = ["recommender"] if settings.cluster and not settings.cluster.startswith("local:") else []
        cast.check(role for role in roles if role not in on_workers)
        if not on_workers and (given := getattr(settings, "prompt", None)):
            experiment.warnings += cast.warnings([given] if isinstance(given, str) else given)
    if settings.base_url and not any(settings.model_for(role).partition(":")[0] in PROVIDERS for role in roles):
        experiment.warnings.append("--base-url is not used. Name the server's model, as in --model openai:NAME.")
    expected = forecast(calls, experiment.split, cast)
    likely, expected.warnings = expected.estimate, list(experiment.warnings)
    if likely.input_tokens + likely.output_tokens > (settings.max_tokens or float("inf")) or (likely.cost or 0) > (
        settings.max_cost or float("inf")
    ):
        expected.warnings.append("The run is likely to reach its spending cap before it is finished.")

    notes = experiment.notes + [EMBEDDED_NOTE] * ("recommender" in roles and is_embedded(settings, "recommender"))
    if likely.calls and not settings.dry_run:
        cost = "at an unknown price" if likely.cost is None else f"${likely.cost:,.2f}"
        notes.append(
            f"Expect about {likely.calls:,} calls and {likely.input_tokens + likely.output_tokens:,} tokens ({cost})."
        )
    for line in [*notes, *(f"Warning: {warning}" for warning in expected.warnings)]:
        progress.say(line)
    return expected


async def _conduct(
    command: str, experiment: Experiment[RunSettings], run: Run, folder: Path, progress: Progress
) -> Result:
    settings = experiment.settings
    draft = folder / "config.draft"
    draft.write_text(config_text(command, settings), encoding="utf-8")
    draft.replace(folder / "config.toml")
    run.note({"settings": settings.model_dump(mode="json"), "result": None})
    cast = ModelCast(Gateway(settings, run.journal), settings.seed, experiment.plugins.models)
    try:
        async with _executor(settings, cast) as executor:
            result = await experiment.run(Lab(folder, run, cast, executor, progress))
    finally:
        await cast.close()
    result.out, result.usage, result.warnings = str(folder), run.journal.usage(), experiment.warnings
    run.note({"result": result.model_dump(mode="json")})
    write_report(run, folder)
    if isinstance(result, EvolveResult) and (folder / EXPORT_NAME).exists():
        # Not stored, or the next export would carry it.
        result.warnings.append(f"{folder / EXPORT_NAME} and its front.csv are older than this front. Export again.")
    return result


@asynccontextmanager
async def _executor(settings: RunSettings, cast: ModelCast) -> AsyncIterator[Executor]:
    if settings.cluster is None:
        yield LocalExecutor(cast, settings.concurrency)
    else:
        from evorec.experiments._cluster import connect

        async with connect(settings.cluster, cast) as executor:
            yield executor


@contextmanager
def _resumable(folder: Path, plugins: Plugins) -> Iterator[None]:
    """Turns a failing disk into a pause, and tells how to go on after any pause."""
    again = f"Then run: evorec resume {folder}"
    if plugins != Plugins():
        again = f"Then call evorec.resume({str(folder)!r}, ...) with the same Python objects."
    try:
        yield
    except RunStopped as stop:
        raise RunStopped(f"{stop} {again}") from None
    except (sqlite3.OperationalError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise
        again = again if (folder / "run.db").exists() else "Then start the run again."
        raise RunStopped(f"{folder} cannot be written to ({error}). Free some disk space. {again}") from None
