"""Reading what a model wrote, and naming what was wrong with it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from evorec.runs import UNUSABLE

_THINKING = re.compile(r"^.*</think(?:ing)?>|<think(?:ing)?>.*$", re.DOTALL)

# How a call that brought no whole answer ended, and the fault that it is counted as.
_UNFINISHED = {"length": "truncated", "too_long": "too_long"}


class Answer(BaseModel):
    """Base of the schemas that chat models answer in. Providers demand closed objects; we read any."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


A = TypeVar("A", bound=Answer)


@dataclass(frozen=True, slots=True)
class Ranking:
    """Distinct positions, best first, and the faults of the answer that they came from."""

    order: tuple[int, ...]
    faults: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[int]:
        return iter(self.order)


def clean_ranking(positions: Iterable[int], size: int, top: int | None = None, faults: tuple[str, ...] = ()) -> Ranking:
    """Drops repeats and strays. What is left out stays unranked: nothing falls back to the given order."""
    given = list(positions)
    valid = [position for position in given if 0 <= position < size]
    order = tuple(dict.fromkeys(valid))
    found = {
        "out_of_range": len(valid) < len(given),
        "repeated": len(order) < len(valid),
        "missing": len(order) < min(size, top or size),
        UNUSABLE: not order,
    }
    return Ranking(order, faults + tuple(fault for fault, present in found.items() if present))


def read_text(text: str, finish: str) -> tuple[str | None, tuple[str, ...]]:
    """A whole answer without its thinking, or None, and the faults met on the way."""
    if finish != "stop":
        return None, (_UNFINISHED.get(finish, "refused"), UNUSABLE)
    faults: tuple[str, ...] = ()
    text = text.strip()
    if not text.startswith("{") and ("<think" in text or "</think" in text):
        text, faults = _THINKING.sub("", text).strip(), ("think_block",)
    return (text, faults) if text else (None, (*faults, "empty", UNUSABLE))


def read_json(text: str, schema: type[A]) -> tuple[A | None, tuple[str, ...]]:
    body = text[text.find("{") : text.rfind("}") + 1]
    try:
        answer = schema.model_validate_json(body)
    except ValidationError:
        return None, ("malformed", UNUSABLE)
    return answer, () if body == text else ("wrapped",)
