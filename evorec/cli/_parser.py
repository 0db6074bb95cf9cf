"""Flags, made from the fields of the settings so that the two cannot drift apart."""

import argparse
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from evorec import __version__
from evorec.cli._commands import COMMANDS, Command
from evorec.errors import InputError
from evorec.settings import PYTHON_ONLY, flag, read_text, suggestion
from evorec.text import one_line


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
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name not in COMMANDS:
        _answer_without_command(name)
    parser = _parser(name, in_full="--help-all" in rest)
    parsed, unknown = parser.parse_known_args(rest)
    if name == "ask" and unknown and not unknown[0].startswith("-") and "question" not in parsed:
        parsed.question = unknown.pop(0)
    if unknown:
        raise InputError(_not_understood(unknown[0].partition("=")[0], name))
    return vars(parsed) | {"command": name}


def without_effect(name: str, given: Iterable[str]) -> list[str]:
    """A note for each such flag. `resume` has none, since it refuses whatever would change."""
    unused = COMMANDS[name].unused if name != "resume" else ()
    return [f"Note: {flag(setting)} has no effect on {name}." for setting in given if setting in unused]


def _answer_without_command(word: str) -> NoReturn:
    parser = _Parser(prog="evorec", description="Evolve recommender prompts against a simulated audience.")
    parser.add_argument("--help-all", action="help", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"evorec {__version__}")
    listed = parser.add_subparsers(metavar="COMMAND")
    for name in COMMANDS:
        listed.add_parser(name, help=_summary(name))
    if word.startswith("-"):
        parser.parse_known_args([word])  # ends the program, for --help and --version
        raise InputError(f"{word} is not understood here. Name a command first; evorec --help lists them.")
    raise InputError(f"There is no command called {one_line(word, 60)!r}. {suggestion(word, COMMANDS)}")


def _summary(name: str) -> str | None:
    return COMMANDS[name].summary or COMMANDS[name].kinds[0].__doc__


def _fields(command: Command) -> dict[str, FieldInfo]:
    """Where several kinds have a field, the first one's counts."""
    fields = {name: field for kind in reversed(command.kinds) for name, field in kind.flat_fields().items()}
    return {name: field for name, field in fields.items() if field.json_schema_extra != PYTHON_ONLY}


def _not_understood(word: str, name: str) -> str:
    offered = {key: [*map(flag, _fields(each).keys() - each.unused)] for key, each in COMMANDS.items()}
    if others := [key for key, flags in offered.items() if word in flags]:
        return f"{word} does not apply to {name}. It is for {', '.join(others)}."
    close = suggestion(word, [*offered[name], "--json", "--config", "--help-all"])
    remedy = close if close.startswith("Did") else f"See evorec {name} --help-all."
    return f"{word} is not understood here. {remedy}"


def _parser(name: str, *, in_full: bool) -> _Parser:
    command = COMMANDS[name]
    fields = _fields(command)
    offered = fields.keys() - command.unused
    shown = offered if in_full else offered.intersection(command.everyday or offered)
    parser = _Parser(
        prog=f"evorec {name}",
        usage=f"%(prog)s {'DIR ' * command.folders}[options]",
        description=_summary(name),
        epilog=None if shown == offered else f"--help-all shows {len(offered - shown)} more flags.",
        formatter_class=partial(argparse.HelpFormatter, max_help_position=26),
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--help-all", action="help", help="show every flag and exit")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    for folder, text in (("folder", "the run's folder"), ("other", "the other run's"))[: command.folders]:
        parser.add_argument(folder, metavar="DIR", help=text)
    if command.takes_config:
        parser.add_argument("--config", action=_Once, metavar="F.toml", help="read settings from a file; flags win")
    groups = [group for kind in command.kinds for group in kind.groups().values()]
    sections = {each.__doc__: parser.add_argument_group(str(each.__doc__).lower()) for each in groups}
    section_of = {setting: sections[group.__doc__] for group in groups for setting in group.model_fields}
    for setting, field in fields.items():
        text = _help(field, with_default=name != "resume") if setting in shown else argparse.SUPPRESS
        _add_flag(section_of.get(setting, parser).add_argument, setting, field, text)
    return parser


def _add_flag(add: Callable[..., object], name: str, field: FieldInfo, text: str) -> None:
    if bool in (field.annotation, *get_args(field.annotation)):
        add(flag(name), action="store_true" if field.annotation is bool else argparse.BooleanOptionalAction, help=text)
    elif name == "prompt":
        add("--prompt", action="append", metavar="TEXT", help=text)
        from_file = text if text == argparse.SUPPRESS else "a prompt, from a file"
        add("--prompt-file", dest="prompt", action="append", type=read_text, metavar="F", help=from_file)
    else:
        is_list = get_origin(field.annotation) is tuple or name in ("model", "recommender_model")
        metavar = "F" if name in ("template", "answer_schema") else _metavar(field.annotation)
        add(flag(name), action="append" if is_list else _Once, metavar=metavar, help=text)


def _help(field: FieldInfo, *, with_default: bool) -> str:
    text = (field.description or "").rstrip(".")
    text = text[:1].lower() + text[1:] if text[1:2] == " " or text[1:3].islower() else text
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
