"""One item's line in a user's own template."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evorec.data import Attributes, Item, plain_name
from evorec.errors import InputError
from evorec.prompts._template import PLACEHOLDER
from evorec.settings import AnswerKind
from evorec.text import one_line

_FIELDS: dict[str, Callable[[Item, int], object]] = {
    "id": lambda item, _: item.id,
    "title": lambda item, _: item.title,
    "categories": lambda item, _: ", ".join(item.categories),
    "popularity": lambda item, _: item.popularity,
    "number": lambda _, number: number,
}
_DEFAULTS: dict[AnswerKind, str] = {"ids": "{id}: {title}", "numbers": "{title}", "titles": "{title}"}


@dataclass(frozen=True)
class ItemFormat:
    """`answer` is how the model's list names the items of these lines."""

    text: str
    answer: AnswerKind

    @classmethod
    def of(cls, text: str | None, answer: AnswerKind | None) -> "ItemFormat":
        """Each follows from the other, if it is not given."""
        if text is None:
            return cls(_DEFAULTS[answer or "ids"], answer or "ids")
        return cls(text, answer or ("ids" if "{id}" in text else "numbers" if "{number}" in text else "titles"))

    @property
    def columns(self) -> list[str]:
        return [name for name in PLACEHOLDER.findall(self.text) if name not in _FIELDS]

    def lines(self, items: Sequence[Item]) -> list[str]:
        return [self._line(item, number) for number, item in enumerate(items, 1)]

    def candidates(self, items: Sequence[Item]) -> list[str]:
        """Numbered, if the answer is in numbers and the format has no place for them."""
        if self.answer == "numbers" and "{number}" not in self.text:
            return [f"{number}. {line}" for number, line in enumerate(self.lines(items), 1)]
        return self.lines(items)

    def _line(self, item: Item, number: int) -> str:
        def value(name: str) -> object:
            if name in item.attributes:
                return item.attributes[name]
            return _FIELDS[name](item, number) if name in _FIELDS else ""

        # On one line, so that no title can pass for another item, or for a rule.
        return PLACEHOLDER.sub(lambda found: one_line(str(value(found[1]))), self.text)


def as_the_data_spells_it(text: str, answer: AnswerKind | None, items: Attributes) -> str:
    """The format with each column under the name that an `Item` has for it. Refuses one that cannot work."""
    own = {name: name for name in _FIELDS} | {plain_name(column): role for column, role in items.roles.items()}

    def spelled(name: str) -> str:
        return name if name in items.names else own.get(plain_name(name)) or items.find(name)

    text = PLACEHOLDER.sub(lambda found: f"{{{spelled(found[1])}}}", text)
    needed = {"ids": "{id}", "titles": "{title}"}.get(kind := ItemFormat.of(text, answer).answer, "")
    if needed not in text:
        raise InputError(f"The model is to answer in {kind}, which --item-format never shows it. Add {needed}.")
    return text
