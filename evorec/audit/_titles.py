"""Telling which item a written title names, without repairing it."""

import html
import re
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from evorec.data import Item, Query, Show, Split, card, name
from evorec.text import words

Fault = Literal["not_in_catalogue", "not_a_candidate", "repeated"]

_LONGEST_TITLE = 1_000  # characters read of what a model wrote
# No title is shown cut to under 15 characters, so an earlier ellipsis is the model's own.
_CUT_SHORT = re.compile(r"(?P<kept>.{15,}?)(…|\.\.\.)( \[.*\])?\W{0,3}")
_NUMBER = re.compile(r"^\d+[.)] ")
_CARD_SUFFIXES = (re.compile(r" ?\((popular|long tail)(, \d+\+ users)?\)$"), re.compile(r" ?\[[^\[\]]*\]$"))

_catalogues: weakref.WeakKeyDictionary[Split, frozenset[str]] = weakref.WeakKeyDictionary()


class Entry(NamedTuple):
    """One written title, with either the position of the candidate that it names or its fault."""

    text: str
    place: int | None = None
    fault: Fault | None = None


def title_key(title: str) -> str:
    """The title without case, spacing, punctuation or HTML entities; its symbols, if it has nothing else."""
    plain = html.unescape(title)  # `words` decodes once more, for text that was escaped twice
    return "".join(words(plain) or html.unescape(plain).split())


def read_titles(titles: Sequence[str], query: Query, show: Show, split: Split) -> list[Entry]:
    """Candidates that share a title are taken in the order listed, and only a further mention is a repeat."""
    candidates, history = _Shown(query.candidates, show), _Shown(query.history, show)
    named: set[int] = set()

    def read(text: str) -> Entry:
        for reading in _readings(text, show):
            if places := candidates.find(reading):
                place = next((place for place in places if place not in named), None)
                if place is None:
                    return Entry(text, fault="repeated")
                named.add(place)
                return Entry(text, place)
            if history.find(reading) or title_key(reading) in _catalogue(split):
                return Entry(text, fault="not_a_candidate")
        return Entry(text, fault="not_in_catalogue")

    return [read(text) for title in titles if (text := " ".join(title[:_LONGEST_TITLE].split()))]


class _Shown:
    """The items of a request, to be found by their titles or by any form in which they were shown."""

    def __init__(self, items: Sequence[Item], show: Show) -> None:
        self._names = [title_key(name(item, show)) for item in items]
        self._titles: dict[str, list[int]] = defaultdict(list)
        self._forms: dict[str, list[int]] = defaultdict(list)
        for place, item in enumerate(items):
            self._titles[title_key(item.title)].append(place)
            for form in (name(item, "titles"), name(item, show), card(item, show)):
                self._forms[title_key(form)].append(place)

    def find(self, text: str) -> list[int]:
        key = title_key(text)
        places = self._titles.get(key, []) + self._forms.get(key, [])
        # A request that had to fit a small context showed its titles shorter still.
        if not places and (cut := _CUT_SHORT.fullmatch(text)):
            kept = title_key(cut["kept"])
            return [place for place, whole in enumerate(self._names) if whole.startswith(kept)]
        return places


def _readings(text: str, show: Show) -> Iterator[str]:
    """The text as written, and then with less and less of what the request put around a title."""
    for reading in dict.fromkeys([text, _NUMBER.sub("", text)]):
        yield reading
        for suffix in _CARD_SUFFIXES if show == "cards" else ():
            reading, found = suffix.subn("", reading)
            if found:
                yield reading


def _catalogue(split: Split) -> frozenset[str]:
    """Made in one pass, and only once a title turns up that the request did not hold."""
    if split not in _catalogues:
        _catalogues[split] = frozenset(map(title_key, split.dataset.titles))
    return _catalogues[split]
