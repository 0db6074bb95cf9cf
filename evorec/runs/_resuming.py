"""What a run records of all that decides its scores, and what may change when it is resumed."""

import uuid
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from evorec import __version__
from evorec.errors import InputError
from evorec.runs._files import may_replace
from evorec.runs._run import Run
from evorec.settings import (
    CHANGEABLE,
    ROLES,
    RUN_SETTINGS,
    RequestOptions,
    RunSettings,
    config_text,
    flag,
    parse,
    read_config,
)
from evorec.text import listed, one_line


def first_facts(command: str, settings: RunSettings, data: str, digests: Mapping[str, str]) -> dict[str, Any]:
    """`digests` has a part for the data, and one for each other input that the run reads."""
    return {
        "id": uuid.uuid4().hex[:8],
        "command": command,
        "version": __version__,
        "settings": settings.flat(mode="json"),
        "data": {"name": data, "fingerprint": digests["data"]},
        "digests": digests,
    }


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The parts of two provenances that differ. One that either lacks was not read, or is unknown."""
    return [name for name in before if name in now and before[name] != now[name]]


def resumed_settings(run: Run, folder: Path, values: Mapping[str, Any]) -> tuple[RunSettings, RunSettings]:
    """As stored, and as changed by the run's config.toml and then by `values`."""
    kind, config = RUN_SETTINGS[run.fact("command")], folder / "config.toml"
    stored = parse(kind, run.fact("settings"))
    # An edited file is never rewritten, so what it said last time must not undo the flags given since.
    edits, applied = read_config(config) if config.exists() else {}, run.fact("applied_config") or {}
    edits = {name: value for name, value in edits.items() if applied.get(name) != str(value)}
    edited = parse(kind, stored.flat() | {"cluster": None} | edits)
    refuse_changes(stored, edited, f"{config} changes")
    settings = parse(kind, {**edited.flat(), **values, "out": str(folder)})
    refuse_changes(stored, settings, "That would change")
    return stored, settings


def refuse_changes(stored: RunSettings, new: RunSettings, how: str) -> None:
    now = new.flat()
    for name, before in stored.flat().items():
        after = now[name]
        if (after != before and name not in CHANGEABLE) or (name == "budget" and after < before):
            change = f"{flag(name)} from {one_line(str(before), 60)} to {one_line(str(after), 60)}"
            raise InputError(f"{how} {change}, which a run cannot do midway. Leave it as it was, or start a new run.")


def check_inputs(
    run: Run, settings: RunSettings, digests: Mapping[str, str], free: Collection[str] | None = ()
) -> str | None:
    """Refuses inputs that have changed, unless the run can be scored again. It then returns what to say of that.

    `free` names the parts that leave the run's requests as they were.
    """
    calls, version = run.journal.usage().calls, run.fact("version")
    if version != __version__:  # whose digests cannot be compared with ours
        data = " Its data now reads differently." * (run.fact("digests")["data"] != digests["data"])
        return f"evorec {version} began this run, so it is scored again from the start.{data}" + bool(calls) * (
            f" Its {calls:,} answers are reused where a request is the same, and it will pay again for any that "
            "this release words differently. To bound that, stop now and resume with --max-cost or --max-tokens."
        )
    changed = differences(run.fact("digests"), digests)
    if "data" in changed:
        name = settings.dataset.data or run.fact("data")["name"]
        raise InputError(f"The data ({name}) has changed since the run began. Give the original, or start a new run.")
    if settings.models.allow_model_change and calls:
        changed = [name for name in changed if name in (free or ()) or not name.startswith("code of")]
    if blocking := [name for name in changed if free is None or (calls and name not in free)]:
        is_code = free is not None and all(name.startswith("code of") for name in blocking)
        raise InputError(
            f"The {listed(blocking)} changed since the run began, so its scores would not compare. Give the originals, "
            f"or start a new run.{is_code * ' If no answer would differ, add --allow-model-change.'}"
        )
    if not changed and run.fact("training/skipped"):
        return (
            "Training left out requests that kept failing. They are tried again, and the run is scored again from the "
            "start. It pays only for requests that have no answer yet, such as those that show a new memory."
        )
    return f"The {listed(changed)} changed since the run began, so it is scored again, for free." if changed else None


def forget_scores(run: Run, settings: RunSettings, digests: Mapping[str, str]) -> None:
    """Keeps the journal, and the trained agents unless they left a step out or their inputs have changed."""
    changed = set(differences(run.fact("digests"), digests)) - {"attributes"}
    facts = first_facts(run.fact("command"), settings, run.fact("data")["name"], digests)
    # A run finds the snapshots that it saved by its id.
    run.clear(facts if changed or run.fact("training/skipped") else facts | {"id": run.fact("id")})


def record_settings(run: Run, settings: RunSettings) -> list[str]:
    """Marks the run as under way with these, and returns any warnings that their changes call for."""
    both, warnings = (run.models(), settings.models), run.fact("changed_requests") or []
    for role in filter(run.journal.answered_roles().__contains__, ROLES):
        # Options may change, or a host that stops taking one would end the run for good.
        old, new = (RequestOptions.read(each.alone(role)["request_options"]).shaping() for each in both)
        if old != new:
            warnings.append(f"The {role}'s request options changed midway, so its scores mix answers of both kinds.")
    is_ours, warnings = may_replace(config := Path(run.folder or "", "config.toml")), sorted(set(warnings))
    run.write_file(config.name, config_text(run.fact("command"), settings))
    applied = {} if is_ours else {name: str(value) for name, value in read_config(config).items()}
    flat = settings.flat(mode="json")
    run.note({"settings": flat, "result": None, "applied_config": applied, "changed_requests": warnings})
    return warnings
