"""Which item a written title names. Spelling may differ, but nothing that could tell two items apart."""

import functools
import html
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_LONGEST = 1_000  # characters read of what a model wrote
_MOST_CUTS = 12
_ARTICLES = r"(?:the|an?|l[aeo]s?|el|il|de[rnt]|die|das)"
_ARTICLE = re.compile(rf"^\W*(?:{_ARTICLES}\s+|l['’])|,\s*(?:{_ARTICLES}|l['’])\W*$", re.IGNORECASE)
# Letters and digits, vowel and voicing marks, and the signs in 1.5 and C++.
_TELLING = re.compile(r"[^\W_]+|[\u0900-\u0eff\u3099\u309a]|(?<=\d)[.,/](?=\d)|(?<=\w)[+#]+")
_BRACKETED = re.compile(r"\((?:a\.?k\.?a\.? )?([^()]*)\)")
_YEAR = re.compile(r"\(((?:18|19|20)\d\d)\)")
_SUBTITLE = re.compile(r": | [-–—] ")
_FIGURE = r"\(?(?:[\d.]{1,5} ?(?:/ ?\d|%)|0?\.\d|(?<=\()\d{1,3}(?:\.\d+)?\)|(?i:score|rating|relevance|rank)\b)"
# Where a title may end, and a reason, a score or the rest of a card begin.
_END = re.compile(rf"""(?<=[)\]])|(?<=\S)(?=\*\*|["”]|:\s|\s*[|—]|\s+(?:[-–=]|->|by|because)\s|\s+\[|,?\s+{_FIGURE})""")
# No title is shown cut to under 15 characters, so an earlier ellipsis is the model's own.
_CUT_SHORT = re.compile(r"(.{15,}?)(?:…|\.\.\.)\W{0,3}")


class _Title(NamedTuple):
    main: str
    year: str | None
    extras: frozenset[str]  # what else is in brackets: another name, or a variant such as a colour


def folded(text: str) -> str:
    """Without case, accents, spacing, punctuation or HTML entities; its symbols, if it has nothing else."""
    plain = unicodedata.normalize("NFKD", html.unescape(html.unescape(text))).casefold().replace("&", "and")
    return "".join(_TELLING.findall(plain) or plain.split())


def _key(text: str) -> str:
    return folded(_ARTICLE.sub("", text.strip()))


@functools.lru_cache(maxsize=10_000)
def _parsed(title: str) -> _Title:
    year, extras = _YEAR.search(title), _BRACKETED.findall(_YEAR.sub("", title))
    return _Title(_key(_BRACKETED.sub("", title)), year[1] if year else None, frozenset(map(_key, extras)))


class TitleIndex:
    def __init__(self, titles: Sequence[str]) -> None:
        self._titles = [_parsed(title) for title in titles]
        self._folded = [folded(title) for title in titles]
        self._index: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
        for at, (text, title) in enumerate(zip(titles, self._titles, strict=True)):
            keys: set[tuple[str, ...]] = {
                ("exact", " ".join(text.split())),
                ("folded", self._folded[at]),
                ("main", title.main),
            }
            if title.year:
                keys |= {("main", other) for other in title.extras}
                keys |= {("part", _key(part), title.year) for part in _SUBTITLE.split(_BRACKETED.sub("", text))}
            for key in keys:
                self._index[key].append(at)

    def find(self, text: str) -> tuple[list[int], str]:
        """The items whose title the text begins with, and the rest of it. They are several only if they share it."""
        text = " ".join(text[:_LONGEST].split())
        cuts = [found.start() for found in itertools.islice(_END.finditer(text), _MOST_CUTS)]
        for cut in sorted({len(text), *cuts} - {0}, reverse=True):
            head = text[:cut].rstrip(" >→,;:|-") or text[:cut]
            rest = text[len(head) :]
            if (found := self._named(head)) and not self._goes_on(head, rest, self._titles[found[0]]):
                is_one = len({self._folded[at] for at in found}) == 1 or bool(_CUT_SHORT.fullmatch(head))
                return (found, rest) if is_one else ([], "")
        return [], ""

    def _named(self, text: str) -> list[int]:
        if found := self._index.get(("exact", text)) or self._index.get(("folded", folded(text))):
            return found
        if cut := _CUT_SHORT.fullmatch(text):
            return [at for kept in [folded(cut[1])] for at, whole in enumerate(self._folded) if whole.startswith(kept)]
        if re.search(rf"(?=\(){_FIGURE}", text):
            return []
        written = _parsed(text)
        found = self._index.get(("main", written.main)) or self._index.get(("part", written.main, written.year), [])
        found = [at for at in found if written.main and _agree(written, self._titles[at])]
        return [at for at in found if self._titles[at] == written] or found

    @staticmethod
    def _goes_on(head: str, rest: str, title: _Title) -> bool:
        """Whether the rest belongs to another item's title, as in "Alien: Covenant"."""
        if _YEAR.search(head) or not rest or rest[0] in '*"”':
            return False
        if (year := _YEAR.search(rest[:60])) and rest[: year.start()].count(" ") < 8 and year[1] != title.year:
            return True
        words = re.findall(r"[^\W\d]{4,}", rest)
        is_subtitle = bool(words) and all(word[0].isupper() for word in words) and rest.count(":") < 2
        return bool(title.year and _SUBTITLE.match(rest) and is_subtitle and not re.search(r"\d[./]\d", rest))


def _agree(written: _Title, title: _Title) -> bool:
    if written.year and title.year:
        return written.year == title.year
    return not (written.extras and title.extras) or bool(written.extras & title.extras)
