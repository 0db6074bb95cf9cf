"""One item's line in a user's own template."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evorec.data import Attributes, Item, plain_name
from evorec.errors import InputError
from evorec.prompts._placeholders import NAME, PLACEHOLDER, Convention, fields, filled, refuse_expressions
from evorec.settings import AnswerKind
from evorec.text import one_line

_FIELDS: dict[str, Callable[[Item, int], object]] = {
    "id": lambda item, _: item.id,
    "title": lambda item, _: item.title,
    "categories": lambda item, _: ", ".join(item.categories),
    "popularity": lambda item, _: item.popularity,
    "number": lambda _, number: number,
}


@dataclass(frozen=True)
class ItemFormat:
    """`line` is a format string, and `answer` is how the model's list names the items of these lines."""

    line: str
    answer: AnswerKind

    @classmethod
    def of(cls, text: str | None, answer: AnswerKind | None) -> "ItemFormat":
        """Each follows from the other, if it is not given."""
        text = text or ("{id}: {title}" if answer in (None, "ids") else "{title}")
        line = Convention.of(list(PLACEHOLDER.finditer(text)), text).compiled(text, lambda _: True)
        shown = fields(line)
        return cls(line, answer or ("ids" if "id" in shown else "numbers" if "number" in shown else "titles"))

    @property
    def columns(self) -> list[str]:
        return [name for name in fields(self.line) if name not in _FIELDS]

    def lines(self, items: Sequence[Item]) -> list[str]:
        names = fields(self.line)
        # On one line, so that no title can pass for another item, or for a rule.
        return [
            filled(self.line, {name: one_line(_value(item, name, number)) for name in names})
            for number, item in enumerate(items, 1)
        ]

    def candidates(self, items: Sequence[Item]) -> list[str]:
        """Numbered, if the answer is in numbers and the format has no place for them."""
        if self.answer == "numbers" and "number" not in fields(self.line):
            return [f"{number}. {line}" for number, line in enumerate(self.lines(items), 1)]
        return self.lines(items)


def _value(item: Item, name: str, number: int) -> str:
    if name in item.attributes:
        return str(item.attributes[name])
    if name in _FIELDS:
        return str(_FIELDS[name](item, number))
    return next((value for column, value in item.attributes.items() if plain_name(column) == plain_name(name)), "")


def as_the_data_spells_it(text: str, answer: AnswerKind | None, items: Attributes) -> str:
    """The format with each column under the name that an `Item` has for it. Refuses one that cannot work."""
    own = {name: name for name in _FIELDS} | {plain_name(column): role for column, role in items.roles.items()}

    def spelled(found: re.Match[str]) -> str:
        name = found["name"]
        column = name if name in items.names else own.get(plain_name(name)) or items.find(name)
        return found[0].replace(name, column, 1) if re.fullmatch(NAME, column) else found[0]

    refuse_expressions(text, "--item-format")
    item_format = ItemFormat.of(text := PLACEHOLDER.sub(spelled, text), answer)
    if (needed := {"ids": "id", "titles": "title"}.get(kind := item_format.answer)) not in (
        None,
        *fields(item_format.line),
    ):
        raise InputError(f"The model is to answer in {kind}, which --item-format never shows it. Add {{{needed}}}.")
    return text
