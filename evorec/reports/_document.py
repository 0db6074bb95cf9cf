"""A result's sentences and tables, which the terminal, the page, the summary and a notebook each lay out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import singledispatch
from typing import Literal, NamedTuple

from evorec.metrics import Estimate, with_signs
from evorec.results import Scores

Tone = Literal["good", "mixed", "bad", "neutral"]


class Cell(NamedTuple):
    """A figure, its interval if it has one, and the `label` that this interval earned."""

    figure: str
    low: str = ""
    high: str = ""
    label: str = ""

    def __str__(self) -> str:
        return f"{self.figure} [{self.low}, {self.high}] {self.label}".rstrip() if self.low else self.figure


def cell(value: object) -> Cell:
    if isinstance(value, Estimate):
        return Cell(*(f"{each:.3f}" for each in (value.mean, value.low, value.high)))
    if isinstance(value, Cell):
        return value
    return Cell("-" if value is None else f"{value:,}" if isinstance(value, int) else str(value))


def change(by: Estimate | None, label: str = "") -> Cell:
    return Cell(*with_signs(by))._replace(label=label) if by else cell(None)


def labelled(differences: Scores | None, gains: Collection[str] = (), losses: Collection[str] = ()) -> dict[str, Cell]:
    labels = dict.fromkeys(gains, "gains") | dict.fromkeys(losses, "loses")
    return {name: change(by, labels.get(name, "")) for name, by in (differences or {}).items()}


class Table:
    """Each row is its name and its values by heading. With `turned`, they run across instead of down."""

    def __init__(self, rows: Iterable[tuple[str, Mapping[str, object]]], *, turned: bool = False) -> None:
        rows = list(rows)
        names, headings = [name for name, _ in rows], list(dict.fromkeys(each for _, its in rows for each in its))
        grid = [[cell(its.get(heading)) for heading in headings] for _, its in rows]
        self.names, self.headings = (headings, names) if turned else (names, headings)
        self.cells = [list(column) for column in zip(*grid, strict=True)] if turned else grid


class Quote(NamedTuple):
    """A prompt, or other text that is not ours."""

    text: str


class Command(NamedTuple):
    purpose: str
    text: str


Block = str | Table | Quote | Command  # an empty string is left out


class Section(NamedTuple):
    id: str
    title: str
    blocks: Sequence[Block]
    in_terminal: bool = True


class Document(NamedTuple):
    """`headline` says what was found, or what to do, without a full stop. `details` say why."""

    headline: str
    tone: Tone = "neutral"
    details: Sequence[Block] = ()
    sections: Sequence[Section] = ()


@singledispatch
def describe(result: object) -> Document:
    raise TypeError(f"No description of {type(result).__name__}")


def clauses(parts: Sequence[str]) -> str:
    """With a comma before the last, because a clause may hold a list of its own."""
    return f"{', '.join(parts[:-1])}, and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def dollars(cost: float | None) -> str:
    return "price unknown" if cost is None else f"${cost:,.4f}"
