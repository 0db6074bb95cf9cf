"""Flags, made from the fields of the settings so that the two cannot drift apart."""

import argparse
from collections.abc import Sequence, Set
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from evorec import __version__
from evorec.errors import InputError
from evorec.settings import (
    CHANGEABLE,
    PYTHON_ONLY,
    RUN_SETTINGS,
    DataSettings,
    ExamplesSettings,
    ExportSettings,
    MemorySettings,
    Settings,
    flag,
    read_text,
    suggestion,
)

_TAKE_A_FOLDER = ("resume", "report", "export")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


class _Once(argparse.Action):
    def __call__(self, _: argparse.ArgumentParser, given: argparse.Namespace, value: Any, option: Any = None) -> None:
        if getattr(given, self.dest, value) != value:
            raise InputError(f"{option} is given twice, with different values. Give it once.")
        setattr(given, self.dest, value)


def parse_arguments(arguments: list[str] | None) -> dict[str, Any]:
    """The command's name, and only the flags that were given."""
    parser = _Parser(prog="evorec", description="Evolve recommender prompts against a simulated audience.")
    parser.add_argument("--version", action="version", version=f"evorec {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    flags: dict[str, list[str]] = {}

    def add(name: str, summary: str | None, kinds: Sequence[type[Settings]], shown: Set[str] | None = None) -> None:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            usage="%(prog)s DIR [options]" if name in _TAKE_A_FOLDER else "%(prog)s [options]",
            prog=f"evorec {name}",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        command.add_argument("--json", action="store_true", help="print one JSON object")
        if name in _TAKE_A_FOLDER:
            command.add_argument("folder", metavar="DIR", help="the run's folder")
        if name not in ("report", "export"):
            command.add_argument(
                "--config", action=_Once, metavar="F.toml", help="read settings from a file; flags win"
            )
        flags[name] = [flag(field) for field in (*_add_fields(command, kinds, shown), "json", "config")]

    for name, settings in RUN_SETTINGS.items():
        add(name, settings.__doc__, [settings])
    # Every setting is accepted, so that one which may not change is refused by name.
    everything = list(RUN_SETTINGS.values())
    add("resume", "Finish an interrupted run, or go on with a higher budget or cap.", everything, CHANGEABLE - {"out"})
    add("data", "Describe a data set, and warn where a run on it would be meaningless.", [DataSettings])
    add("memory", MemorySettings.__doc__, [MemorySettings])
    add("report", "Write report.html for a run, finished or not.", [])
    add("export", ExportSettings.__doc__, [ExportSettings])
    add("examples", ExamplesSettings.__doc__, [ExamplesSettings])

    parsed, unknown = parser.parse_known_args(arguments)
    if parsed.command is None and not unknown:
        parser.print_help()
        parser.exit()
    if unknown:
        word = unknown[0].partition("=")[0]
        close = suggestion(word, flags.get(parsed.command, ()))
        mend = close if close.startswith("Did") else f"See evorec {parsed.command or ''} --help.".replace("  ", " ")
        raise InputError(f"{word} is not understood here. {mend}")
    return vars(parsed)


def _add_fields(command: argparse.ArgumentParser, kinds: Sequence[type[Settings]], shown: Set[str] | None) -> list[str]:
    """Adds a flag for each field, under its group's heading, and returns their names. The first kind's field wins."""
    fields = {name: field for kind in reversed(kinds) for name, field in kind.flat_fields().items()}
    fields = {name: field for name, field in fields.items() if field.json_schema_extra != PYTHON_ONLY}
    titles = {
        name: str(each.__doc__) for kind in kinds for each in kind.groups().values() for name in each.model_fields
    }
    sections = {title: command.add_argument_group(title.lower()) for title in dict.fromkeys(titles.values())}
    visible = set(fields) if shown is None else shown
    for name, field in fields.items():
        group = sections[titles[name]] if name in titles else command
        text = _help(field, with_default=shown is None) if name in visible else argparse.SUPPRESS
        if bool in (field.annotation, *get_args(field.annotation)):
            action = "store_true" if field.annotation is bool else argparse.BooleanOptionalAction
            group.add_argument(flag(name), action=action, help=text, default=argparse.SUPPRESS)
        elif name == "prompt":
            group.add_argument("--prompt", action="append", metavar="TEXT", help=text)
            from_file = "a prompt, from a file" if name in visible else text
            group.add_argument(
                "--prompt-file", dest="prompt", action="append", type=read_text, metavar="F", help=from_file
            )
        else:
            repeats = get_origin(field.annotation) is tuple
            is_list = repeats or name in ("model", "recommender_model")
            metavar = "F" if name in ("template", "answer_schema") else _metavar(field.annotation)
            group.add_argument(flag(name), action="append" if is_list else _Once, metavar=metavar, help=text)
    return list(fields)


def _help(field: FieldInfo, *, with_default: bool) -> str:
    text = (field.description or "").rstrip(".")
    default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    if with_default and not field.is_required() and default is not None and default is not False and default != "":
        text += f" (default: {default})"
    return text.replace("%", "%%")


def _metavar(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if inner := get_args(annotation):
        return _metavar(inner[0]) + (",..." if get_origin(annotation) is tuple else "")
    return {int: "N", float: "X"}.get(annotation, "TEXT")
