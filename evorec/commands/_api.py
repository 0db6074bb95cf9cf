"""The commands as functions. Each takes its command's flags as keyword arguments, with underscores."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, Unpack, cast, get_args

import polars as pl

from evorec.commands import _keywords as keywords
from evorec.commands._environment import LiveEnvironment
from evorec.commands._examples import write_examples
from evorec.commands._export import export_run
from evorec.commands._memory import inspect_memory
from evorec.commands._online import read_online
from evorec.commands._running import resume_run, start_run
from evorec.data import DataSummary, Split, describe, load_dataset
from evorec.errors import InputError
from evorec.progress import Progress
from evorec.results import (
    AskResult,
    AuditResult,
    BenchResult,
    DryRun,
    EvolveResult,
    ExamplesResult,
    ExportResult,
    FidelityResult,
    MemoryResult,
    OnlineResult,
    Result,
    SimulateResult,
    TrainResult,
)
from evorec.runs import calls_of
from evorec.runtime import Plugins, load_split
from evorec.settings import (
    RUN_SETTINGS,
    CallsSettings,
    DataSettings,
    EnvironmentSettings,
    ExamplesSettings,
    ExportSettings,
    MemorySettings,
    OnlineSettings,
    Settings,
    parse,
    refuse_unknown,
    suggestion,
    with_files,
)

P = ParamSpec("P")
R = TypeVar("R")


def _spelled_out(kind: type[Settings] | None = None) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Lists each of `**settings` in the signature and the docstring, and meets a mistyped one with a suggestion."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)
        *positional, rest = signature.parameters.values()
        types = get_args(rest.annotation)[0].__annotations__
        fields = {name: field for name, field in (kind.flat_fields() if kind else {}).items() if name in types}
        defaults = {name: field.default for name, field in fields.items() if not field.is_required()}
        named = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=defaults.get(name, ...), annotation=annotation)
            for name, annotation in types.items()
        ]

        @functools.wraps(function)
        def checked(*arguments: P.args, **settings: P.kwargs) -> R:
            refuse_unknown(settings, types)
            return function(*arguments, **settings)

        described = "\n".join(f"{name}: {field.description}" for name, field in fields.items())
        checked.__doc__ = f"{inspect.getdoc(function)}\n\n{described}".strip()
        checked.__dict__["__signature__"] = signature.replace(parameters=[*positional, *named])
        return checked

    return decorate


def _run(command: str, settings: Mapping[str, Any]) -> Any:
    """With `dry_run=True` this is a `DryRun`. Overloads could say so, but would garble every other type error."""
    return start_run(command, settings, Progress())


@_spelled_out(RUN_SETTINGS["evolve"])
def evolve(**settings: Unpack[keywords.EvolveKeywords]) -> EvolveResult:
    """Evolves prompts and confirms the front on held-out users."""
    return cast(EvolveResult, _run("evolve", settings))


@_spelled_out(RUN_SETTINGS["simulate"])
def simulate(**settings: Unpack[keywords.SimulateKeywords]) -> SimulateResult:
    """Scores each `prompt` and `recommender` on ranked lists and browsing sessions."""
    return cast(SimulateResult, _run("simulate", settings))


@_spelled_out(RUN_SETTINGS["train"])
def train(**settings: Unpack[keywords.TrainKeywords]) -> TrainResult:
    """Trains agents, or folds new interactions into the given `agents`."""
    return cast(TrainResult, _run("train", settings))


@_spelled_out(RUN_SETTINGS["ask"])
def ask(**settings: Unpack[keywords.AskKeywords]) -> AskResult:
    """Puts a `question` to each `user`, or to a sample or `segment`. The result's `table` holds their answers."""
    return cast(AskResult, _run("ask", settings))


@_spelled_out(RUN_SETTINGS["fidelity"])
def fidelity(**settings: Unpack[keywords.FidelityKeywords]) -> FidelityResult:
    """Compares the agents with what users really did."""
    return cast(FidelityResult, _run("fidelity", settings))


@_spelled_out(RUN_SETTINGS["audit"])
def audit_recommender(**settings: Unpack[keywords.AuditKeywords]) -> AuditResult:
    """The audit command: how a `prompt` or `recommender` fails, beside `baselines`."""
    return cast(AuditResult, _run("audit", settings))


@_spelled_out(RUN_SETTINGS["bench"])
def bench(**settings: Unpack[keywords.BenchKeywords]) -> BenchResult:
    """Runs RSBench's instances beside controls."""
    return cast(BenchResult, _run("bench", settings))


@_spelled_out()
def dry_run(command: str, /, **settings: Unpack[keywords.AnyRunKeywords]) -> DryRun:
    """What a command such as "evolve" would spend with these settings. It makes no call."""
    if command not in RUN_SETTINGS:
        raise InputError(
            f"There is no command called {command!r} that makes calls. {suggestion(command, RUN_SETTINGS)}"
        )
    return cast(DryRun, _run(command, {**settings, "dry_run": True}))


@_spelled_out()
def resume(folder: keywords.FilePath, /, **settings: Unpack[keywords.AnyRunKeywords]) -> Result:
    """Finishes a run and returns its command's result. Python objects that it was given must be given again."""
    return resume_run(Path(folder), settings, Progress())


@_spelled_out(DataSettings)
def describe_data(**settings: Unpack[keywords.DataKeywords]) -> DataSummary:
    """A data set in figures, with warnings where a run on it would be meaningless."""
    plugins = Plugins()
    dataset = parse(DataSettings, plugins.take(with_files(settings, DataSettings)))
    return describe(load_dataset(dataset, plugins.frames))


@_spelled_out(DataSettings)
def load_data(**settings: Unpack[keywords.DataKeywords]) -> Split:
    """A data set as the commands see it: cleaned, with its held-out items and its groups of users."""
    plugins = Plugins()
    return load_split(parse(DataSettings, plugins.take(with_files(settings, DataSettings))), plugins)


@_spelled_out(MemorySettings)
def read_memory(**settings: Unpack[keywords.MemoryKeywords]) -> MemoryResult:
    """Shows a `user`'s or an `item`'s memory, or searches all of them."""
    return inspect_memory(settings)


@_spelled_out(CallsSettings)
def read_calls(folder: keywords.FilePath, /, **settings: Unpack[keywords.CallsKeywords]) -> pl.DataFrame:
    """A row for each call to a model, oldest first, with its `request`, `answer` and `faults`."""
    wanted = parse(CallsSettings, settings)
    return calls_of(Path(folder), wanted)[: wanted.limit]


@_spelled_out(ExamplesSettings)
def export_examples(**settings: Unpack[keywords.ExamplesKeywords]) -> ExamplesResult:
    """Writes conversations to fine-tune a chat model on, `to` a JSON Lines file. They hold search users' items."""
    return write_examples(settings)


@_spelled_out(ExportSettings)
def export(folder: keywords.FilePath, /, **settings: Unpack[keywords.ExportKeywords]) -> ExportResult:
    """Writes export.json and front.csv, `to` a folder. `prompt_id` or `require` overrides the recommendation."""
    return export_run(Path(folder), settings)


@_spelled_out(OnlineSettings)
def online(folder: keywords.FilePath, /, **settings: Unpack[keywords.OnlineKeywords]) -> OnlineResult:
    """Reads the `log` of an online test of an evolve run's prompt, and stores the result in the run."""
    return read_online(Path(folder), settings)


class Environment(LiveEnvironment):
    """An audience of agents, to step through visits."""

    @_spelled_out(EnvironmentSettings)
    def __init__(self, **settings: Unpack[keywords.EnvironmentKeywords]) -> None:
        """Trains the agents, unless `agents` names some. With `out`, calls are journalled there and paid for once."""
        super().__init__(settings)
