"""Resuming a run that an earlier release began."""

from collections.abc import Mapping
from typing import Any

from evorec.runs import Run
from evorec.settings import ModelSettings, parse, upgraded

# Raise it when a default changes, or when the same settings lead to other requests. The first release stored none.
REVISION = 2
_SEARCHES = ("evolve", "bench")


def revision_of(run: Run) -> int:
    return int(run.fact("revision") or 1)


def as_begun(run: Run, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with those that the run's release lacked set to what it did."""
    if "default_hold_out" in settings:
        return dict(settings)
    return upgraded(settings, revision_of(run)) | {"request_version": settings.get("request_version", 1)}


def stored_settings(run: Run) -> dict[str, Any]:
    return as_begun(run, run.fact("settings"))


def stored_models(run: Run) -> ModelSettings:
    """The models and requests that a run's scores came from."""
    stored = stored_settings(run)
    return parse(ModelSettings, {name: stored[name] for name in ModelSettings.model_fields if name in stored})


def repayment_notice(run: Run) -> str | None:
    usage = run.journal.usage()
    may_differ = run.fact("command") in _SEARCHES or any(line.role == "agent" for line in usage.lines)
    if revision_of(run) == REVISION or not usage.calls or not may_differ:
        return None
    return (
        f"An earlier evorec began this run, and wrote prompts and memories differently. Its {usage.calls:,} answers "
        "are reused where a request is the same, but the run may take another turn and pay for that work again. To "
        "bound it, stop now and resume with --max-cost or --max-tokens."
    )
