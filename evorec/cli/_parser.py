"""Flags, made from the fields of the settings so that the two cannot drift apart."""

import argparse
from collections.abc import Iterable
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from evorec._errors import InputError
from evorec._settings import Settings
from evorec.data._settings import DataSettings
from evorec.evolution._settings import SearchSettings
from evorec.experiments._commands import COMMANDS
from evorec.experiments._config import flag, read_text, suggestion
from evorec.experiments._settings import CHANGEABLE, MemorySettings, OutputSettings
from evorec.models._settings import ModelSettings
from evorec.reports._settings import ExportSettings
from evorec.simulations._settings import AgentSettings, RankingSettings, SessionSettings

_SECTIONS: dict[str, type[Settings]] = {
    "data": DataSettings,
    "search": SearchSettings,
    "models and spending": ModelSettings,
    "agents": AgentSettings,
    "ranking": RankingSettings,
    "browsing sessions": SessionSettings,
    "run": OutputSettings,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def parse_arguments(arguments: list[str] | None) -> dict[str, Any]:
    """The command's name, and only the flags that were given."""
    parser = _Parser(prog="evorec", description="Evolve recommender prompts against a simulated audience.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    flags: dict[str, list[str]] = {}

    def add(
        name: str, summary: str | None, fields: dict[str, FieldInfo], shown: Iterable[str] | None = None
    ) -> _Parser:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            usage=f"%(prog)s {'DIR ' * (name in ('resume', 'report', 'export'))}[options]",
            prog=f"evorec {name}",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        command.add_argument("--json", action="store_true", help="print one JSON object")
        if name in ("resume", "report", "export"):
            command.add_argument("folder", metavar="DIR", help="the run's folder")
        if name not in ("report", "export"):
            command.add_argument("--config", metavar="F.toml", help="read settings from a file; flags win")
        _add_fields(command, fields, fields if shown is None else shown)
        flags[name] = [flag(field) for field in (*fields, "json", "config")]
        return command

    for name, (settings, _) in COMMANDS.items():
        add(name, settings.__doc__, settings.model_fields)
    # Every setting is accepted, so that one which may not change is refused by name.
    everything = {
        name: field for each in reversed(COMMANDS.values()) for name, field in each.settings.model_fields.items()
    }
    add("resume", "Finish an interrupted run, or go on with a higher budget or cap.", everything, CHANGEABLE - {"out"})
    add("data", "Describe a data set, and warn where a run on it would be meaningless.", DataSettings.model_fields)
    add("memory", MemorySettings.__doc__, MemorySettings.model_fields)
    add("report", "Write report.html for a run, finished or not.", {})
    add("export", ExportSettings.__doc__, ExportSettings.model_fields)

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


def _add_fields(command: argparse.ArgumentParser, fields: dict[str, FieldInfo], shown: Iterable[str]) -> None:
    visible = set(shown)
    groups = {title: command.add_argument_group(title) for title in _SECTIONS}
    for name, field in fields.items():
        section = next((title for title, kind in _SECTIONS.items() if name in kind.model_fields), None)
        group = groups[section] if section else command
        text = _help(field, with_default=len(visible) == len(fields)) if name in visible else argparse.SUPPRESS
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
            group.add_argument(
                flag(name), action="append" if repeats else "store", metavar=_metavar(field.annotation), help=text
            )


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
        return _metavar(inner[0]) + ",..." * (get_origin(annotation) is tuple)
    return {int: "N", float: "X"}.get(annotation, "TEXT")
