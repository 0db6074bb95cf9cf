"""Placeholders as teams write them, and as evorec holds them: in Python's format strings, of which nothing is run."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import NamedTuple

from evorec.errors import InputError
from evorec.text import one_line

NAME = r"[^\W\d](?:[\w .-]{0,59}[\w.-])?"
PLACEHOLDER = re.compile(
    rf"\{{(?P<double>\{{)? ?(?P<name>{NAME})(?::(?P<spec>.?[<>^]?[+,_.\d]*[a-z%]?))? ?\}}(?(double)\}})"
)
# Filters, loops and lookups, which only the team's own engine could fill.
_EXPRESSION = re.compile(
    r"\{%[^{}\n]*%\}|\{\{[#/^]\w[^{}\n]*\}\}|\{\{ ?\w[\w.]* ?[|(\[][^{}\n]*\}\}"
    r"|\{\w+(?:![rsa]|\[\w+\]|:%[A-Za-z][^{}\n]*)\}"
)


class Convention(NamedTuple):
    """How a text writes placeholders. Double braces always make one."""

    single: bool = True
    dollar: bool = False  # as in ${name}
    escapes: bool = False  # whether {{ stands for {, as it does for Python's str.format

    @classmethod
    def of(cls, models: Sequence[re.Match[str]], text: str) -> "Convention":
        """`models` are placeholders that are clearly meant as such."""
        single = any(not each["double"] for each in models)
        dollar = bool(models) and all(
            each["name"] in ("history", "candidates") and each.string[: each.start()].endswith("$") for each in models
        )
        return cls(single, dollar, single and not dollar and "{{" in PLACEHOLDER.sub("", text) and _is_escaped(text))

    def allows(self, text: str) -> bool:
        return not self.escapes or _is_escaped(text)

    def compiled(self, text: str, is_known: Callable[[str], bool]) -> str:
        pieces, at = [], 0
        for found in PLACEHOLDER.finditer(text):
            if is_known(found["name"]) and (found["double"] or self.single):
                before = text[at : found.start()].removesuffix("$" * self.dollar)
                pieces += [self._plain(before), f"{{{found['name']}{':' + found['spec'] if found['spec'] else ''}}}"]
                at = found.end()
        return "".join([*pieces, self._plain(text[at:])])

    def _plain(self, text: str) -> str:
        return escaped(text.replace("{{", "{").replace("}}", "}") if self.escapes else text)


def _is_escaped(text: str) -> bool:
    return not re.search("[{}]", re.sub(rf"\{{\{{|\}}\}}|{PLACEHOLDER.pattern}", "", text))


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def placeholders(text: str) -> Counter[str]:
    """All that the team's own code might fill in, as it is written."""
    return Counter(found[0] for pattern in (PLACEHOLDER, _EXPRESSION) for found in pattern.finditer(text))


def refuse_expressions(text: str, where: str) -> None:
    if found := _EXPRESSION.search(text) or re.search(r"\{\{\{ ?\w+ ?\}\}\}", text):
        raise InputError(
            f"{where} holds {one_line(found[0], 60)}, and evorec fills in only names, such as {{country}} or "
            "{price:.2f}. Write that part out, or pass your own code as recommender=."
        )


@functools.lru_cache(maxsize=4096)
def _pieces(form: str) -> list[tuple[str, str | None, str | None]]:
    return [piece[:3] for piece in Formatter().parse(form)]


def fields(form: str) -> list[str]:
    return list(dict.fromkeys(name for _, name, _ in _pieces(form) if name is not None))


def filled(form: str, values: Mapping[str, str]) -> str:
    """A value is never read again, and an empty one stays empty."""
    parts = []
    for text, name, spec in _pieces(form):
        value = values.get(name, "") if name else ""
        parts += [text, _formatted(f"{name}", value, spec) if spec and value else value]
    return "".join(parts)


def _formatted(name: str, value: str, spec: str) -> str:
    """Values are text, and a format for numbers reads them as one."""
    try:
        if re.search(r"\d{4}", spec):
            raise ValueError
        if spec[-1] not in "defgn%,_":
            return format(value, spec)
        number = float(value)
        return format(int(number) if number.is_integer() and spec[-1] in "d,_" else number, spec)
    except ValueError:
        raise InputError(
            f"{{{name}:{spec}}} cannot format {one_line(value, 40)!r}. Write {{{name}}} to send the value as it is."
        ) from None
