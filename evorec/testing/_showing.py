"""Examples as a person would want to read them: a line for each part, and defaults left out."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

_WIDTH = 100
_INDENT = "    "


def shown(value: Any, indent: str = "") -> str:
    """Python that rebuilds the value, given evorec's names."""
    if is_dataclass(value):
        opening, closing, parts = f"{type(value).__name__}(", ")", list(_arguments(value, indent + _INDENT))
    elif isinstance(value, tuple | list) and value:
        opening, closing = "()" if isinstance(value, tuple) else "[]"
        parts = [shown(each, indent + _INDENT) for each in value]
    else:
        return repr(value)
    comma = "," if isinstance(value, tuple) and len(value) == 1 else ""
    line = f"{opening}{', '.join(parts)}{comma}{closing}"
    if "\n" not in line and len(indent + line) <= _WIDTH:
        return line
    return "\n".join([opening, *(f"{indent}{_INDENT}{part}," for part in parts), indent + closing])


def _arguments(record: Any, indent: str) -> Iterator[str]:
    for field in fields(record):
        if (value := getattr(record, field.name)) != field.default:
            yield f"{field.name}={shown(value, indent)}"
