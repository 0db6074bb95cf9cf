"""The JSON in an answer, repaired if it is damaged, and the lists in it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evorec.models import Faults
from evorec.prompts._entries import Candidates, named
from evorec.prompts._text_lists import MARKER, RANKING, SCORE, Listing, block_of, records, text_lists

_START = re.compile(r"""\{\s*(?:["'“}]|\w+\s*:)|\[\s*(?:["'“{\[]|-?\d+\s*,)""")
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|[{}\[\]]|```')
_LONGEST_REPAIR = 30_000  # characters
_DEEPEST = 20


def json_values(text: str) -> tuple[list[tuple[str, Any]], str, Faults]:
    """Each JSON value with the line before it, the text outside them, and the faults."""
    with suppress(ValueError):
        if text.startswith(("{", "[")):
            return [("", from_json(text))], "", ()
    values, outside, faults, at = [], [], [], 0
    while start := _START.search(text, at):
        outside.append(re.sub(r"```\w*", "", text[at : start.start()]))
        at = _end(text, start.start())
        value, fault = _parsed(text[start.start() : at])
        values.append((outside[-1].strip().rpartition("\n")[2], value))
        faults.append(fault)
    if len(values) > 1 and all(isinstance(value, dict) and _is_flat(value) for _, value in values):
        values = [(values[0][0], [value for _, value in values])]  # one object a line
    return values, "\n".join([*outside, text[at:]]), tuple(dict.fromkeys(faults))


def _end(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if not depth or token[0] == "```":
            return token.start() if depth else token.end()
    return len(text)


def _parsed(body: str) -> tuple[Any, str]:
    with suppress(ValueError):
        return from_json(body), "wrapped"
    import json_repair

    with suppress(ValueError, RecursionError):
        if len(body) <= _LONGEST_REPAIR:
            # A value that breaks off is dropped, since "G3" may be the start of "G30".
            whole = body[: max(map(body.rfind, ",]}\"'")) + 1]
            return json_repair.loads(whole, skip_json_loads=True), "repaired"
    return None, "repaired"


def json_lists(value: Any, label: str, candidates: Candidates) -> Iterator[Listing]:
    """A list's label is the path of keys that leads to it."""
    if isinstance(value, str) and RANKING.search(label.rpartition("/")[2]):
        yield from text_lists(f"{label}:\n{value}", candidates)
    elif isinstance(value, dict) and label.count("/") < _DEEPEST:
        yield from _in_object(value, label, candidates)
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        if (
            all(len(each) == 1 for each in value)
            and len(merged := dict(next(iter(each.items())) for each in value)) > 1
        ):
            yield from _in_object(merged, label, candidates)
        elif named((listing := records(label, value, candidates)).entries):
            yield listing
        else:
            yield from (found for each in value for found in json_lists(each, f"{label}/", candidates))
    elif isinstance(value, list) and value:
        texts = [": ".join(map(str, each)) if isinstance(each, list) else str(each) for each in value]
        if all(isinstance(each, list) and len(each) > 2 for each in value):
            yield from (found for each in value for found in json_lists(each, label, candidates))
        elif all(map(MARKER.match, texts)):
            yield block_of(label, texts, candidates)
        else:
            yield Listing(label, [candidates.entry(text) for text in texts])


def _in_object(value: Mapping[str, Any], label: str, candidates: Candidates) -> Iterator[Listing]:
    columns = {key: each for key, each in value.items() if isinstance(each, list) and each}
    figures = {key: each for key, each in columns.items() if SCORE.search(key) or key.lower() == "ranks"}
    figures = {key: each for key, each in figures.items() if all(isinstance(figure, int | float) for figure in each)}
    for key, inner in value.items():
        beside = {name: each for name, each in figures.items() if len(each) == len(columns.get(key, ()))}
        if beside and key not in figures and not isinstance(inner[0], dict | list):
            rows = [dict(zip(("id", *beside), row, strict=True)) for row in zip(inner, *beside.values(), strict=True)]
            yield records(f"{label}/{key}", rows, candidates)
        elif key not in figures and not (isinstance(inner, dict) and candidates.entry(key).positions):
            yield from json_lists(inner, f"{label}/{key}", candidates)
    if all(isinstance(each, dict) for each in value.values()):
        rows = [{"rank" if "id" in each else "id": key, **each} for key, each in value.items()]
        yield records(label, rows, candidates)._replace(is_ordered=False)
    elif _is_flat(value):
        yield block_of(label, [f"{key}: {each}" for key, each in value.items()], candidates)._replace(is_ordered=False)


def _is_flat(value: Mapping[str, Any]) -> bool:
    return not any(isinstance(each, list | dict) for each in value.values())
