"""Settings in files: prompts, and TOML configs."""

import json
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, get_origin

from evorec import __version__
from evorec.errors import InputError
from evorec.settings._base import Settings, setting_names
from evorec.settings._parsing import PATHS, as_list, is_found, refuse_unknown
from evorec.settings._releases import VERSION_KEY, upgraded_config
from evorec.text import one_line

FOR_TEMPLATES = ("item_format", "answer", "answer_key", "answer_schema")
_LARGEST_FILE = 1_000_000  # bytes
_CONTENTS = ("template", "answer_schema")  # given as files and stored as text, so that a run outlives an edit


def read_text(path: str | Path, newline: str | None = None) -> str:
    try:
        with Path(str(path)).open(encoding="utf-8-sig", newline=newline) as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > _LARGEST_FILE:
        raise InputError(f"{path} is larger than the limit of 1 MB. Check that it is the right file.")
    return text


def read_config(path: str | Path) -> dict[str, Any]:
    """A flat TOML file. Relative paths to inputs start at the file's folder."""
    text, folder = read_text(path), Path(path).parent
    values = upgraded_config(_table(text, path), text, path)
    refuse_unknown(values, {*setting_names(), "prompt_file"}, f"In {path}, there")
    if values.get("objectives") == values.get("default_objectives"):  # the run named none, and these were its default
        values.pop("objectives", None)
    for name in values.keys() & {*PATHS, *_CONTENTS}:
        values[name] = _beside(folder, values[name], name)
    return values


def _table(text: str, path: str | Path) -> dict[str, Any]:
    """Keys may be spelled as flags are."""
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        is_path = re.search(r'"[^"\n]*\\', text) and re.search("escape|hex", str(error))
        remedy = "Put a path with backslashes in single quotes." if is_path else 'Write each line as name = "text".'
        raise InputError(f"{path} is not valid TOML ({one_line(str(error), 100)}). {remedy}") from error
    except ValueError:  # Python's limit on the digits of a whole number
        raise InputError(f"{path} holds a number with thousands of digits. Correct it.") from None
    values: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.lower().replace("-", "_").strip("_")) in values:
            raise InputError(f"{path} sets {one_line(name, 60)} twice. Keep one of the two lines.")
        if isinstance(value, dict) and not name.endswith(("request_options", "answer_schema")):
            remedy = f"Delete the line [{one_line(key, 60)}], and give each setting as a text, a number or a list."
            raise InputError(f"{path} must be one flat list of settings, with no sections. {remedy}")
        values[name] = value
    return values


def _beside(folder: Path, value: Any, name: str) -> Any:
    """A name such as ml-1m, which is no file, stays as it is."""
    if isinstance(value, list):
        return [_beside(folder, each, name) for each in value]
    if name in _CONTENTS:
        return folder / value if _names_a_file(value) else value
    return str(folder / value) if isinstance(value, str) and value and is_found(folder / value) else value


def _names_a_file(value: object) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and "{" not in value and "\n" not in value)


def _content(value: object) -> object:
    """Line ends are kept as they are, since a template is sent byte for byte."""
    if isinstance(value, list | tuple):
        return list(map(_content, value))
    if isinstance(value, Mapping):
        return json.dumps(value)
    return read_text(str(value), newline="") if _names_a_file(value) else value


def with_files(values: Mapping[str, Any], only: type[Settings] | None = None) -> dict[str, Any]:
    """The settings with their files read, and a list of models taken apart. What is given wins over the config.

    One config serves several commands, and each takes `only` its own settings from it.
    """
    given = dict(values)
    config = given.pop("config", None)
    layers = [{} if config is None else read_config(config), given]
    for layer in layers:
        if (files := layer.pop("prompt_file", None)) is not None:
            layer["prompt"] = [*as_list(layer.get("prompt", [])), *map(read_text, as_list(files))]
        for name in layer.keys() & _CONTENTS:
            layer[name] = _content(layer[name])
        for name in ("model", "recommender_model"):
            if isinstance(models := layer.get(name), list | tuple) and models:
                layer[name], *further = models
                layer |= {"compare_model": [*further, *as_list(layer.get("compare_model", []))]} if further else {}
    return (_applicable(layers[0], given, only) if only else layers[0]) | layers[1]


def _applicable(config: Mapping[str, Any], given: Mapping[str, Any], kind: type[Settings]) -> dict[str, Any]:
    fields = kind.flat_fields()
    ignored = _replaced_subjects(config, given, fields)
    if ("algorithm" in config) != ("algorithm" in fields):
        ignored.add("default_objectives")  # evolve's are not simulate's
    if not (given.get("template") or ("template" not in ignored and config.get("template"))):
        ignored.update(FOR_TEMPLATES)
    if "recommender_model" in given or ("model" in given and "recommender_model" not in config):
        ignored.add("compare_model")  # the rest of the list that is replaced
    values = {}
    for name in (name for name in config if name in fields and name not in ignored):
        # Some keys hold a list for one command, and one value or a switch for another.
        value, takes_list = config[name], get_origin(fields[name].annotation) is tuple
        if name == "ablations" and isinstance(value, bool) == takes_list:
            continue
        if takes_list or value != []:
            values[name] = value[0] if not takes_list and isinstance(value, list) and len(value) == 1 else value
    return values


def _replaced_subjects(config: Mapping[str, Any], given: Mapping[str, Any], fields: Collection[str]) -> set[str]:
    """Only simulate scores several subjects. Elsewhere, one that is given replaces the config's."""
    if "against" in fields:
        return set()
    # A pipeline takes the prompt, and so is no subject of its own. A baseline is one for audit, and never for evolve.
    baseline = set() if "python:" in str(config.get("recommender")) else {"recommender"}
    subjects = {"prompt", "template", "from_run"}
    if "from_run" in fields and isinstance(name := given.get("recommender", ""), str) and "python:" not in name:
        subjects |= baseline
    ignored = subjects if any(given.get(name) for name in subjects) else set()
    return ignored | (baseline if "algorithm" in fields else set()) | ({"template"} - set(fields))


def config_text(command: str, settings: Settings) -> str:
    """A TOML file that repeats the run in a new folder."""
    import tomli_w

    values = settings.flat(mode="json", exclude_none=True, exclude={"output"})
    if (default := values.pop("default_objectives", None)) and not values["objectives"]:
        values |= {"objectives": default, "default_objectives": default}
    text = tomli_w.dumps({VERSION_KEY: __version__} | values)
    return f"# To repeat this run: evorec {command} --config config.toml\n{text}"
