"""Settings in files: prompts, and TOML configs."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evorec.errors import InputError
from evorec.settings._base import Settings
from evorec.settings._commands import OutputSettings
from evorec.settings._parsing import PATHS, as_list, is_found
from evorec.text import one_line

_LARGEST_FILE = 1_000_000  # bytes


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
    for name in PATHS:
        if isinstance(values.get(name), str) and values[name] and is_found(beside := Path(path).parent / values[name]):
            values[name] = str(beside)
    return values


def with_files(values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with `config` and `prompt_file` read. What is given directly wins over the config."""
    given = dict(values)
    config = given.pop("config", None)
    layers = [{} if config is None else read_config(config), given]
    for layer in layers:
        if (files := layer.pop("prompt_file", None)) is not None:
            prompts = [*as_list(layer.get("prompt", [])), *map(read_text, as_list(files))]
            layer["prompt"] = prompts
    return layers[0] | layers[1]


def config_text(command: str, settings: Settings) -> str:
    """A TOML file that repeats the run in a new folder."""
    import tomli_w

    values = settings.flat(mode="json", exclude_none=True)
    values = {name: value for name, value in values.items() if name not in OutputSettings.model_fields}
    return f"# Repeat this run with: evorec {command} --config config.toml\n{tomli_w.dumps(values)}"
