"""Settings from flags and keyword arguments, validated with errors that name the remedy."""

import difflib
import glob
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from evorec.errors import InputError
from evorec.settings._base import Settings, setting_names
from evorec.settings._request_options import split_options
from evorec.text import one_line, printable

S = TypeVar("S", bound=Settings)

LONGEST_PROMPT = 20_000  # characters
_MOST_BITS = 1000  # a longer whole number is no float, and soon cannot even be printed
PATHS = (
    *("data", "test_data", "items", "users", "impressions", "responses", "agents", "encoder"),
    *("prompt_file", "against", "from_run", "retrieved", "lists", "personas", "friends", "launch"),
)


def is_found(path: Path) -> bool:
    """Whether there is such a file or folder, or any that it matches as a pattern."""
    return os.path.exists(path) or any(glob.iglob(str(path), recursive=True))  # noqa: PTH110, PTH207


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices)}."


def refuse_unknown(names: Iterable[str], known: Collection[str], opening: str = "There") -> None:
    for name in names:
        if name == "compare_model" and name not in known:
            raise InputError("This command takes one model for each role. To compare several, use simulate.")
        if name not in known and name in setting_names():
            raise InputError(f"{name} is a setting of another command, and means nothing to this one. Leave it out.")
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else "The command's --help lists its settings."
            raise InputError(f"{opening} is no setting called {one_line(name, 60)!r}. {remedy}")


def parse(kind: type[S], values: Mapping[str, Any]) -> S:
    fields = kind.flat_fields()
    refuse_unknown(values, fields)
    try:
        return kind.from_flat({name: _normalised(fields[name], name, value) for name, value in values.items()})
    except ValidationError as errors:
        error = errors.errors()[0]
        name = flag(next(str(part) for part in error["loc"] if part in fields))
        cause = error["msg"].removeprefix("Value error, ")
        if error["type"] == "missing":
            raise InputError(f"{name} is required.") from None
        # Our own validators name the value themselves, where it is safe to show.
        given = "" if error["type"] == "value_error" else f" {one_line(str(error['input']), 60)}"
        raise InputError(f"{name}{given}: {cause[0].lower()}{cause[1:]}.") from None


def _normalised(field: FieldInfo, name: str, value: Any) -> Any:
    if any(isinstance(part, int) and part.bit_length() > _MOST_BITS for part in as_list(value)):
        raise InputError(f"{flag(name)} is far too large a number. Correct it.")
    if isinstance(value, bool) and {int, float} & {field.annotation, *get_args(field.annotation)}:
        raise InputError(f"{flag(name)} takes no true or false. Give it a number.")
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if name.endswith("request_options"):
        return split_options(value)
    if get_origin(field.annotation) is tuple:
        parts = as_list(value)
        if name == "prompt":
            return [_prompt(part) for part in parts if part is not None]
        if name == "template":
            return parts
        split = (part.split(",") if isinstance(part, str) else [part] for part in parts)
        return [each.strip() if isinstance(each, str) else each for part in split for each in part if each != ""]
    if name == "prompt" and value is not None:
        if len(prompts := as_list(value)) != 1:
            raise InputError("This command takes one prompt. To compare several, use simulate.")
        return _prompt(prompts[0])
    if isinstance(value, str) and value:
        # Absolute, so that a run resumes from any folder.
        if name in PATHS and is_found(Path(value)):
            return str(Path(value).absolute())
        if name.endswith("model") and value.startswith("local:") and value[6:] and Path(value[6:]).is_dir():
            return f"local:{Path(value[6:]).absolute()}"
    return value


def _prompt(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value.replace("\r\n", "\n")).strip()
    if not text:
        raise InputError("A prompt is empty. Write one, or leave the setting out.")
    if re.fullmatch(r"\S+\.(txt|md|prompt)", text, re.IGNORECASE):
        raise InputError(f"The prompt {one_line(text, 60)} is a file's name. To read the file, use --prompt-file.")
    if len(text) > LONGEST_PROMPT:
        raise InputError(f"A prompt has {len(text):,} characters. Shorten it to {LONGEST_PROMPT:,}.")
    return text


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
