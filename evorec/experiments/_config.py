"""Settings from flags, keyword arguments and TOML files, validated with errors that name the mend."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin

from pydantic import ValidationError

from evorec._errors import InputError
from evorec._settings import Settings
from evorec._text import one_line, printable

S = TypeVar("S", bound=Settings)

LONGEST_PROMPT = 20_000  # characters
_LARGEST_FILE = 1_000_000  # bytes, of a prompt or a config
_PATHS = ("data", "test_data", "items", "agents", "encoder", "prompt_file")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices)}."


def read_text(path: str | Path) -> str:
    try:
        with Path(str(path)).open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > _LARGEST_FILE:
        raise InputError(f"{path} is larger than the limit of 1 MB. Check that it is the right file.")
    return text


def read_config(path: str | Path) -> dict[str, Any]:
    """A flat TOML file. Keys may be spelled as flags are, and relative paths start at the file's folder."""
    try:
        table = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML ({one_line(str(error), 100)}). Correct it.") from error
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for name in _PATHS:
        if isinstance(values.get(name), str) and values[name] and (beside := Path(path).parent / values[name]).exists():
            values[name] = str(beside)
    return values


def with_files(values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with `config` and `prompt_file` read. What is given directly wins over the config."""
    given = dict(values)
    config = given.pop("config", None)
    layers = [{} if config is None else read_config(config), given]
    for layer in layers:
        if (files := layer.pop("prompt_file", None)) is not None:
            prompts = [*_listed(layer.get("prompt", [])), *map(read_text, _listed(files))]
            layer["prompt"] = prompts
    return layers[0] | layers[1]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def parse(kind: type[S], values: Mapping[str, Any]) -> S:
    for name in values:
        if name not in kind.model_fields:
            close = difflib.get_close_matches(name, kind.model_fields, n=1)
            mend = f"Did you mean {close[0]}?" if close else "The command's --help lists its settings."
            raise InputError(f"There is no setting called {one_line(name, 60)!r}. {mend}")
    try:
        return kind.model_validate({name: _normalised(kind, name, value) for name, value in values.items()})
    except ValidationError as errors:
        error = errors.errors()[0]
        name, cause = flag(str(error["loc"][0])), error["msg"].removeprefix("Value error, ")
        if error["type"] == "missing":
            raise InputError(f"{name} is required.") from None
        # Our own validators name the value themselves, where it is safe to show.
        given = "" if error["type"] == "value_error" else f" {one_line(str(error['input']), 60)}"
        raise InputError(f"{name}{given}: {cause[0].lower()}{cause[1:]}.") from None


def _normalised(kind: type[Settings], name: str, value: Any) -> Any:
    if isinstance(value, Path):
        value = str(value)
    if get_origin(kind.model_fields[name].annotation) is tuple:
        parts = _listed(value)
        if name == "prompt":
            return [_prompt(part) for part in parts]
        split = (part.split(",") if isinstance(part, str) else [part] for part in parts)
        return [each.strip() if isinstance(each, str) else each for part in split for each in part if each != ""]
    if name == "prompt" and value is not None:
        if len(prompts := _listed(value)) != 1:
            raise InputError("This command takes one prompt. To compare several, use simulate.")
        return _prompt(prompts[0])
    if isinstance(value, str) and value:
        # Absolute, so that a run resumes from any folder.
        if name in _PATHS and Path(value).exists():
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


def config_text(command: str, settings: Settings) -> str:
    """A TOML file that repeats the run in a new folder."""
    import tomli_w

    values = settings.model_dump(mode="json", exclude_none=True, exclude={"out", "dry_run", "cluster"})
    return f"# Repeat this run with: evorec {command} --config config.toml\n{tomli_w.dumps(values)}"
