"""What a role's requests hold besides their text, given as NAME=VALUE."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from evorec.text import one_line

OMIT = "omit"

_CHOICES = {
    "json": ("schema", "object", "prompt"),
    "token_limit": ("max_tokens", "max_completion_tokens"),
    "temperature": ("send", OMIT),
    "cache": ("mark", OMIT),
}
_WORDS = ("reasoning_effort", "service_tier", "finish_reason")  # each host has its own values
_BODY = "body."
# The caps rest on these, or an option of their own sets them.
_RESERVED = {
    *("model", "messages", "system", "n", "best_of", "stream", "max_tokens", "max_completion_tokens"),
    *("response_format", "temperature", "reasoning_effort", "service_tier"),
}
_SECRET = re.compile(r"api.?key|authorization|password|secret", re.IGNORECASE)
_LONGEST = 2000  # characters in an option


@dataclass(frozen=True)
class RequestOptions:
    """None leaves the choice to what is known of the model. `body` holds further fields, as paths and JSON."""

    json: str = "schema"
    token_limit: str | None = None
    temperature: str | None = None
    cache: str | None = None
    reasoning_effort: str | None = None
    service_tier: str | None = None
    finish_reason: str | None = None
    body: tuple[tuple[str, str], ...] = ()

    @classmethod
    def read(cls, options: Iterable[str]) -> "RequestOptions":
        """The last of a name wins. Raises ValueError."""
        values = dict(map(_checked, options))
        body = tuple((name.removeprefix(_BODY), values.pop(name)) for name in sorted(values) if name.startswith(_BODY))
        return cls(**values, body=body)

    def shaping(self) -> tuple[object, ...]:
        """Those that can change an answer."""
        return self.json, self.temperature, self.reasoning_effort, self.body


def split_options(value: Any) -> list[Any]:
    """Options from a table, or from texts that may each hold several. A comma within a JSON value stays."""
    match value:
        case {"body": {**fields}, **rest}:
            return split_options(rest | {f"{_BODY}{name}": each for name, each in fields.items()})
        case {**table}:
            return [f"{name}={v if isinstance(v, str) else json.dumps(v, default=str)}" for name, v in table.items()]
        case [*parts]:
            return [option for part in parts for option in split_options(part)]
        case str():
            return [each.strip() for each in re.split(r",(?=\s*[\w.-]+\s*=)", value.strip(", ")) if each.strip()]
    return [] if value is None else [value]


def _checked(option: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in option.partition("="))
    if _SECRET.search(option):
        raise ValueError("is stored with the run, so it may hold no credentials; use the API key variable")
    if len(option) > _LONGEST:
        raise ValueError(f"an option is longer than {_LONGEST:,} characters")
    if re.fullmatch(r"body(\.[\w-]+)+", name) and value:
        if name.split(".")[1] in _RESERVED:
            raise ValueError(f"{name} is evorec's to set; the options are {', '.join([*_CHOICES, *_WORDS])}")
        return name, _as_json(value)
    name = name.replace("-", "_")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise ValueError(f"{name} must be {' or '.join(_CHOICES[name])}")
    if name in _WORDS and not re.fullmatch(r"[\w-]+", value):
        raise ValueError(f"{name} needs one word, as in reasoning_effort=none")
    if name not in (*_CHOICES, *_WORDS):
        known = ", ".join([*_CHOICES, *_WORDS])
        raise ValueError(f"{one_line(name, 24)!r} is unknown; give NAME=VALUE, where NAME is {known} or body.FIELD")
    return name, value


def _as_json(value: str) -> str:
    """A bare word is a string."""
    try:
        return json.dumps(json.loads(value), allow_nan=False)
    except (ValueError, RecursionError):
        if value.startswith(("{", "[", '"')):
            raise ValueError(f"{one_line(value, 40)} is not valid JSON") from None
        return json.dumps(value)
