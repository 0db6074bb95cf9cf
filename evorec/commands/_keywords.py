"""What the API's functions do with their keyword arguments. `_api.py` holds their signatures."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from evorec.commands._running import start_run
from evorec.data import DataSummary, Split, describe, load_dataset
from evorec.errors import InputError
from evorec.progress import Progress
from evorec.results import DryRun
from evorec.runtime import Plugins, load_split
from evorec.settings import RUN_SETTINGS, DataSettings, parse, refuse_unknown, suggestion, with_files

P = ParamSpec("P")
R = TypeVar("R")


class DataFrame(Protocol):
    """From pandas or polars."""

    @property
    def columns(self) -> Any: ...


FilePath = str | os.PathLike[str]


class _Default:
    def __repr__(self) -> str:
        return "DEFAULT"


# Stands for the config file's value, or else the default that --help shows. Any other value wins over the file.
DEFAULT: Any = _Default()


def given(arguments: Mapping[str, Any], *positional: str) -> dict[str, Any]:
    """Those of a function's `locals()` that its caller set by keyword."""
    return {name: value for name, value in arguments.items() if value is not DEFAULT and name not in positional}


def suggesting(function: Callable[P, R]) -> Callable[P, R]:
    """Meets a mistyped keyword as the command line meets a mistyped flag."""

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        refuse_unknown(keywords, inspect.signature(function).parameters)
        return function(*arguments, **keywords)

    return checked


def run_command(command: str, values: Mapping[str, Any]) -> Any:
    values = with_files(values)
    if values.get("dry_run"):
        raise InputError(f"For an estimate, call evorec.dry_run({command!r}, ...).")
    return start_run(command, values, Progress())


def estimate(command: str, values: Mapping[str, Any]) -> DryRun:
    if command not in RUN_SETTINGS:
        raise InputError(
            f"There is no command called {command!r} that makes calls. {suggestion(command, RUN_SETTINGS)}"
        )
    return cast(DryRun, start_run(command, {**values, "dry_run": True}, Progress()))


def summarise_data(values: Mapping[str, Any]) -> DataSummary:
    plugins = Plugins()
    return describe(load_dataset(parse(DataSettings, plugins.take(with_files(values, DataSettings))), plugins.frames))


def split_data(values: Mapping[str, Any]) -> Split:
    plugins = Plugins()
    return load_split(parse(DataSettings, plugins.take(with_files(values, DataSettings))), plugins)
