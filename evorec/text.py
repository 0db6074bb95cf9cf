"""Keeping text from users and models inert and bounded."""

import functools
import html
import re
import unicodedata
from collections.abc import Iterable

# Control characters, lone surrogates and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
# Thai, Lao, Khmer, kana, Han and Hangul.
_UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u0eff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def printable(text: str) -> str:
    """The text with anything that could steer a terminal replaced by a space."""
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text)


def one_line(text: str, limit: int | None = None) -> str:
    """The text on one line, cut to `limit` characters with an ellipsis."""
    line = " ".join(printable(text).split())
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def inert_cell(cell: str) -> str:
    """An apostrophe before whatever a spreadsheet would run as a formula, full-width signs included."""
    cell = printable(cell)
    is_formula = unicodedata.normalize("NFKC", cell).lstrip().startswith(("=", "+", "-", "@"))
    return "'" * is_formula + cell


def listed(names: Iterable[str], joint: str = "and") -> str:
    *rest, last = list(names) or [""]
    return f"{', '.join(rest)} {joint} {last}" if rest else last


def sentences(text: str) -> list[str]:
    """The text's sentences; a line break also ends one."""
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def words(text: str) -> list[str]:
    """Lower-case runs of letters and digits, with HTML entities decoded."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", html.unescape(text)).casefold())


@functools.lru_cache(maxsize=100_000)
def stems(text: str) -> frozenset[str]:
    return frozenset(re.sub(r"(ies|y|s)$", "", word) for word in words(text))


def spaced(text: str) -> str:
    """With spaces around each character of a script that puts none between words, so that any run can be found."""
    return _UNSPACED_SCRIPT.sub(r" \g<0> ", text)
