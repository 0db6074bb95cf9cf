"""Resuming a run that an earlier release began."""

from collections.abc import Mapping
from typing import Any

from evorec.runs import Run
from evorec.settings import ModelSettings, parse

# Raise it when a default changes, or when the same settings lead to other requests. The first release stored none.
REVISION = 2
_SEARCHES = ("evolve", "bench")
_FIRST_OBJECTIVES = {
    "evolve": ("engagement", "diversity", "fairness"),
    "simulate": (
        *("engagement", "accuracy", "diversity", "fairness"),
        *("click_rate", "satisfaction", "pages_seen", "tail_exposure"),
    ),
}


def revision_of(run: Run) -> int:
    return int(run.fact("revision") or 1)


def default_objectives(command: str, revision: int) -> tuple[str, ...] | None:
    """What a run of that revision measured if none were named; None if it is today's default."""
    return _FIRST_OBJECTIVES.get(command) if revision == 1 else None


def as_begun(run: Run, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with those that the run's release lacked set to what it did."""
    if revision_of(run) > 1:
        return dict(settings)
    first = {"rejections": False, "hold_out": "item", "row_order": False, "request_version": 1}
    return {**settings, **first} | ({"steer": False} if run.fact("command") == "evolve" else {})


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
