"""One entry of a model's list: the candidate that it names, and any rank or score that it gives."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evorec.data import Query
from evorec.prompts._titles import TitleIndex
from evorec.settings import AnswerKind

DECORATION = " \t\"'`*_[]#“”"

_VALUE = r"(-?\d{0,9}\.?\d{1,20})\s*(?:/\s*\d+|%|out of \d+|stars?)?"
BARE_VALUE = re.compile(rf"[^\w$€£]{{0,9}}?{_VALUE}[\s)\]*.,;]*(?:$|[-–—|(,]\s*[^\W\d])")
LABELLED_VALUE = re.compile(rf"(?i)\b(rank|position|score|relevance|rating|confidence|probability)[\s*:=#]+{_VALUE}")
FRACTION = re.compile(r"(?<![\d.])(\d{0,3}\.?\d{1,9}(?= ?/ ?(?:5|10|100)\b| ?%[ ).]*$)|(?<=\()0\.\d+(?=\)\.?$))")
_PREFIX = re.compile(
    r"(?i)\W*(?:(?:item|product|candidate|doc|document|passage|movie|id|sku|number|no|title|name)[\s_*.:=#]+)+"
)
_NAME_END = re.compile(r"(?<=\w)(?=[\s|:,;()\]*=\"'`]|\.(?!\w))")
_LONGEST = 1_000  # characters read of an entry


class Entry(NamedTuple):
    written: str
    positions: Sequence[int] = ()  # several, where candidates share a title
    note: str = ""  # what else is said of it
    rank: float | None = None
    score: float | None = None
    value: float | None = None  # a number that is not said to be either


def named(entries: Sequence[Entry]) -> int:
    return len({position for each in entries for position in each.positions})


class Candidates:
    """`lines` gives them as the request showed them. Numbers count from `first`."""

    def __init__(self, kind: AnswerKind, query: Query, lines: Callable[[], Sequence[str]], first: int = 1) -> None:
        self.kind, self._query, self._lines = kind, query, lines
        names = [item.id if kind == "ids" else str(at) for at, item in enumerate(query.candidates, first)]
        self.by_name = {name: [at] for at, name in enumerate(names) if kind != "titles"}

    def entry(self, written: str, rank: float | None = None) -> Entry:
        if found := self.by_name.get(written):
            return Entry(written, found, rank=rank)
        text = written[:_LONGEST].strip()
        found, rest = self._named(text)
        if not found and (prefix := _PREFIX.match(text)):
            found, rest = self._named(text[prefix.end() :])
        said = {word.lower() in ("rank", "position"): float(value) for word, value in LABELLED_VALUE.findall(rest)}
        fraction, bare = FRACTION.search(rest), BARE_VALUE.match(rest)
        score = said.get(False, float(fraction[1]) if fraction else None)
        note = LABELLED_VALUE.sub("", rest).rstrip(DECORATION + ".,:")
        return Entry(written, found, note, said.get(True, rank), score, float(bare[1]) if bare else None)

    def _named(self, text: str) -> tuple[list[int], str]:
        """By its whole line, by its id or number with or without its title, or by its title. Then the rest."""
        if found := self._by_line.get(" ".join(text.strip(DECORATION).split())):
            return found, ""
        titled, rest = self._titles.find(text)
        titled = [at for at in titled if at < len(self._query.candidates)]
        name, *after = _NAME_END.split(text.lstrip(DECORATION + "("), 1)
        if found := self._by_spelling(text) or self._by_spelling(name):
            following = "" if self._by_spelling(text) else "".join(after)
            own, beyond = self._titles.find(following.lstrip(DECORATION + ":|-–—.()"))
            if found[0] in own:
                return found, beyond
            if (not titled or not following) and not following.startswith(" <"):
                return found, following
        return titled, rest

    def _by_spelling(self, text: str) -> list[int]:
        """Case and the marks around it aside. A sign is kept, or -1 would pass for 1."""
        name = text.strip(DECORATION + ".()")
        return self.by_name.get(name) or self._by_folded_name.get(name.casefold(), [])

    @functools.cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        return {name.casefold(): positions for name, positions in self.by_name.items()}

    @functools.cached_property
    def _by_line(self) -> dict[str, list[int]]:
        lines: dict[str, list[int]] = {}
        for at, line in enumerate(self._lines()):
            lines.setdefault(" ".join(line.strip(DECORATION).split()), []).append(at)
        return lines

    @functools.cached_property
    def _titles(self) -> TitleIndex:
        """With the history's, so that none of those passes for a candidate of a similar name."""
        return TitleIndex([item.title for item in (*self._query.candidates, *self._query.history)])
