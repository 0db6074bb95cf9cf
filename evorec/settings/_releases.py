"""Settings that an earlier release wrote, as today's. A default that has changed since is pinned to what it was."""

import re
from collections.abc import Mapping
from typing import Any

from evorec import __version__
from evorec.errors import InputError
from evorec.settings._commands import RUN_SETTINGS
from evorec.settings._endpoints import ModelSpec

VERSION_KEY = "evorec_version"

# When a default changes, add what it was to the latest release here. An earlier release has the later ones' too.
# A `default_` setting is for one that yields to the data, where naming the value itself would be refused.
_DEFAULTS: dict[int, dict[str, Any]] = {
    1: {"hold_out": "item", "rejections": False, "row_order": False, "steer": False},
    2: {
        "default_hold_out": "order",
        "default_negatives": "uniform",
        "repeats": False,
        "keep_dislikes": True,
        "new_users": False,
        "all_items": False,
        "contentment": 0.5,
    },
}
_OF_VISITS = ["click_rate", "satisfaction", "pages_seen", "tail_exposure"]
_OBJECTIVES = {
    (1, "evolve"): ["engagement", "diversity", "fairness"],
    (2, "evolve"): ["engagement", "ild", "fairness"],
    (1, "simulate"): ["engagement", "accuracy", "diversity", "fairness", *_OF_VISITS],
    (2, "simulate"): ["engagement", "accuracy", "diversity", "fairness", "ild", *_OF_VISITS],
}

# Both releases numbered 0.1.0 wrote no version, but this first line, and these keys whatever their values.
_HEADER = re.compile(r"^# Repeat this run with: evorec \w+ --config config\.toml", re.MULTILINE)
_ALWAYS_WRITTEN = {
    *("columns", "sessions_by_day", "sample_users", "seed", "model", "encoder", "temperature", "context_tokens"),
    *("answer_tokens", "price", "concurrency", "timeout", "retries", "stop_unusable"),
}
_ONLY_FOR = {"algorithm": "evolve", "transcripts": "simulate", "instances": "bench", "probes": "audit"}


def upgraded(settings: Mapping[str, Any], release: int) -> dict[str, Any]:
    """From the flat settings of a run, as stored by the first or the second `release`."""
    values = dict(settings)
    other = "fidelity" if "ablations" in values else "train"
    command = next((command for name, command in _ONLY_FOR.items() if name in values), other)
    pinned = {name: value for each in sorted(_DEFAULTS)[release - 1 :] for name, value in _DEFAULTS[each].items()}
    pinned["default_objectives"] = None if values.get("objectives") else _OBJECTIVES.get((release, command))
    if values.pop("request_version", release) == 1:
        for role, name in (("recommender", "rank_by"), ("agent", "judge_by")):
            is_local = ModelSpec.parse(str(values.get(f"{role}_model") or values.get("model"))).kind == "local"
            pinned[name] = "likelihood" if is_local and not (role == "agent" and values.get("policy")) else None
    for name in pinned.keys() & RUN_SETTINGS[command].flat_fields().keys():
        if values.get(name) is None and pinned[name] is not None:
            values[name] = pinned[name]
    return values


def upgraded_config(table: Mapping[str, Any], text: str, path: object) -> dict[str, Any]:
    """A file with no version that a person wrote gets today's defaults."""
    values = dict(table)
    if (version := values.pop(VERSION_KEY, None)) is not None:
        if not re.fullmatch(r"\d{1,4}(\.\d{1,4})+\S*", str(version)):
            raise InputError(f'In {path}, {VERSION_KEY} must be a release such as "{__version__}". Correct it.')
        if _major_minor(str(version)) > _major_minor(__version__):
            raise InputError(f"{path} was written by a newer evorec. Upgrade, or delete its {VERSION_KEY} line.")
    elif release := _release_of(values, text):
        return upgraded(values, release)
    return values


def _release_of(values: Mapping[str, Any], text: str) -> int | None:
    """Allows for edits: with the first line half of the keys will do, and without it nearly all."""
    has_header = bool(_HEADER.search(text))
    if len(_ALWAYS_WRITTEN & values.keys()) < len(_ALWAYS_WRITTEN) * (0.5 if has_header else 0.9):
        return None
    if "request_version" in values:
        return 2
    if "operator_request_options" in values:  # written by the second release, and by every later one
        return 2 if has_header else None
    return 1


def _major_minor(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,4}", version)[:2]]
