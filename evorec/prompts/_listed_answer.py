"""Reading a list of items from an answer whose form is the user's own."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evorec.data import Item
from evorec.models import UNUSABLE, Faults, Ranking, clean_ranking
from evorec.prompts._item_format import ItemFormat
from evorec.text import one_line, words

STRAY = -1  # the position of an entry that names no candidate

_MARKER = re.compile(r"(?:\d{1,4}[.)]\s+|[-*•]\s+)")
_DECORATION = " \t\"'`*[]#"
_FIRST_WORD = re.compile(r"[^\s|:,;()]+")
_JSON_START = re.compile(r"""\{\s*["'}]|\[\s*["{\[\]]|^\s*\[[\d\s,]*$""")
_KEY_WORDS = {
    "ids": ("id", "sku", "code"),
    "numbers": ("number", "index", "candidate", "id"),
    "titles": ("title", "name"),
}
_UNWANTED = re.compile(r"exclu|reject|avoid|remov|skip|omit|drop|history", re.IGNORECASE)

Entry = tuple[str, int]  # as written, and its position among the candidates


class ListReader:
    """For one query. It never guesses: an entry names a candidate exactly, but for case and punctuation, or none."""

    def __init__(self, candidates: Sequence[Item], item_format: ItemFormat) -> None:
        self._kind = item_format.answer
        self._size = len(candidates)
        names = {
            "ids": [item.id for item in candidates],
            "numbers": [str(number) for number in range(1, self._size + 1)],
            "titles": [one_line(item.title) for item in candidates],
        }[self._kind]
        # A model often copies a candidate's whole line.
        spellings = [*enumerate(names), *enumerate(item_format.candidates(candidates))]
        self._indexes: list[tuple[Callable[[str], str], dict[str, list[int]]]] = []
        for plain in (str.strip, _folded):
            index: dict[str, list[int]] = {}
            for position, spelling in spellings:
                index.setdefault(plain(spelling), []).append(position)
            self._indexes.append((plain, index))

    def ranking(self, text: str, top: int | None) -> Ranking:
        entries, faults = self.entries(text)
        if UNUSABLE in faults:
            return Ranking((), faults)
        return clean_ranking((position for _, position in entries), self._size, top, faults)

    def entries(self, text: str) -> tuple[list[Entry], Faults]:
        for body in _json_bodies(text):
            with suppress(ValueError):
                lists = [(key, self._placed(each)) for key, each in self._lists(from_json(body))]
                # Of several lists, the one that names most candidates, unless it is of those to leave out.
                wanted = [each for key, each in lists if not _UNWANTED.search(key)]
                if wanted:
                    return max(wanted, key=_named), () if body == text else ("wrapped",)
        if _JSON_START.search(text) or not _named(entries := self._plain(text)):
            return [], ("malformed", UNUSABLE)
        return entries, ()

    def _lists(self, value: Any, key: str = "") -> Iterator[tuple[str, list[str]]]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from self._lists(inner, f"{key} {name}")
        elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            # By name first, since a "rank" or a "score" could pass for a candidate's number.
            fields = list(value[0])
            likely = [name for name in fields if any(word in name.lower() for word in _KEY_WORDS[self._kind])]
            for name in likely or [name for name in fields if name.lower() not in ("rank", "position", "score")]:
                yield key, [str(each.get(name, "")) for each in value]
            for each in value:
                yield from self._lists(each, key)
        elif isinstance(value, list):
            yield key, [str(each) for each in value]

    def _plain(self, text: str) -> list[Entry]:
        """One a line or, if that names more, with commas between. A heading or a fence is no entry."""
        lines = [line.strip() for line in text.splitlines()]
        lines = [line for line in lines if line and not line.startswith("```") and not line.endswith(":")]
        by_line = self._placed(lines)
        by_comma = self._placed(
            [part for line in lines for part in line.rpartition(": ")[2].split(",") if part.strip()]
        )
        return by_comma if len(lines) == 1 and _named(by_comma) > _named(by_line) else by_line

    def _placed(self, written: Sequence[str]) -> list[Entry]:
        """Candidates that share a title are taken in turn."""
        entries: list[Entry] = []
        taken = {STRAY}
        for text in written:
            positions = next(filter(None, map(self._named_by, self._readings(text))), [STRAY])
            entries.append((text, next((each for each in positions if each not in taken), positions[0])))
            taken.add(entries[-1][1])
        return entries

    def _readings(self, text: str) -> Iterator[str]:
        yield text
        bare = _MARKER.sub("", text, count=1) if _MARKER.match(text) else text
        yield bare.strip(_DECORATION)
        if self._kind == "titles":
            yield re.split(r" [-–—|] ", bare)[0]  # noqa: RUF001
        elif first := _FIRST_WORD.match(bare.strip(_DECORATION)):
            yield first[0].strip(_DECORATION + ".")

    def _named_by(self, text: str) -> list[int] | None:
        return next((index[key] for plain, index in self._indexes if (key := plain(text)) and key in index), None)


def _folded(text: str) -> str:
    """A sign is kept, or -1 would pass for 1."""
    return ("-" if text.startswith("-") else "") + " ".join(words(text))


def _named(entries: Sequence[Entry]) -> int:
    return len({position for _, position in entries} - {STRAY})


def _json_bodies(text: str) -> list[str]:
    """The outermost object and the outermost list, whichever begins first."""
    spans = sorted((text.find(opening), text.rfind(closing) + 1) for opening, closing in ("{}", "[]"))
    # A bracketed number on a line of text, as in "[3] A title", is no list.
    return [text[start:end] for start, end in spans if 0 <= start < end and not _is_label(text, start, end)]


def _is_label(text: str, start: int, end: int) -> bool:
    return text[start + 1 : end - 1].isdecimal() and end - start < len(text)
