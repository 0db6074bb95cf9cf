"""Sorting the titles that a model wrote into candidates, other items and inventions."""

import re
import weakref
from collections.abc import Sequence
from typing import Literal, NamedTuple

from evorec.data import Query, Split
from evorec.prompts import TitleIndex
from evorec.text import one_line

Fault = Literal["not_in_catalogue", "not_a_candidate", "repeated"]

_catalogues: weakref.WeakKeyDictionary[Split, TitleIndex] = weakref.WeakKeyDictionary()


class Entry(NamedTuple):
    """One written title, with either the position of the candidate that it names or its fault."""

    text: str
    place: int | None = None
    fault: Fault | None = None


def read_titles(titles: Sequence[str], query: Query, split: Split) -> list[Entry]:
    """Candidates that share a title are taken in the order listed, and only a further mention is a repeat."""
    shown, named = TitleIndex([item.title for item in (*query.candidates, *query.history)]), set()

    def read(text: str) -> Entry:
        readings = (text, re.sub(r"^\d+[.)] ", "", text))
        found = next(filter(None, (shown.find(each)[0] for each in readings)), [])
        if places := [place for place in found if place < len(query.candidates)]:
            place = next((place for place in places if place not in named), None)
            named.add(place)
            return Entry(text, place, "repeated" if place is None else None)
        if not found and split not in _catalogues:
            _catalogues[split] = TitleIndex(split.dataset.titles)
        is_known = found or any(_catalogues[split].find(each)[0] for each in readings)
        return Entry(text, fault="not_a_candidate" if is_known else "not_in_catalogue")

    return [read(text) for title in titles if (text := one_line(title, 1000))]
