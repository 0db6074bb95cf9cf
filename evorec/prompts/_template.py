"""A whole request as its author wrote it. It is data: it is split and filled in, and nothing in it is executed."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evorec.data import plain_name
from evorec.errors import InputError
from evorec.prompts._placeholders import PLACEHOLDER, Convention, placeholders
from evorec.text import one_line

LONGEST_TEMPLATE = 100_000  # characters
LISTS = ("history", "candidates", "remarks")

_REGION_TAG = re.compile(r"(</?evolve>)", re.IGNORECASE)
_ANY_TAG = re.compile(r"</?(?:evolve|system)>", re.IGNORECASE)
_SYSTEM_START = re.compile(r"\s*<system>(?:\r?\n)?", re.IGNORECASE)
_SYSTEM_END = re.compile(r"(?:\r?\n)?</system>(?:\r?\n)*", re.IGNORECASE)


@dataclass(frozen=True)
class Template:
    """`frozen` holds what lies around the `regions`, their tags and the space just inside those included."""

    frozen: tuple[str, ...]
    regions: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return self.with_regions(self.regions)

    @property
    def unmarked(self) -> str:
        """As a system that knows nothing of evorec would hold it."""
        return _REGION_TAG.sub("", self.source)

    @property
    def instructions(self) -> str:
        """What may change or, if nothing may, all but the placeholders."""
        return "\n".join(self.regions) if self.regions else PLACEHOLDER.sub("", _ANY_TAG.sub("", self.source))

    @property
    def convention(self) -> Convention:
        lists = [each for each in PLACEHOLDER.finditer(self.source) if each["name"] in LISTS[:2]]
        return Convention.of(lists, "".join(self.frozen))

    def with_regions(self, regions: Sequence[str]) -> str:
        return "".join(frozen + region for frozen, region in zip(self.frozen, (*regions, ""), strict=True))

    def messages(self, columns: Collection[str] = ()) -> tuple[str, str]:
        """The system part and the user's, as format strings. Braces that name no list or column are plain text."""
        known, convention = set(map(plain_name, columns)), self.convention

        def compiled(part: str) -> str:
            # Piece by piece, so that no placeholder forms across a tag.
            pieces = _REGION_TAG.split(part)[::2]
            return "".join(
                convention.compiled(each, lambda name: name in LISTS or plain_name(name) in known) for each in pieces
            )

        system, user = message_parts(self.source)
        return compiled(system), compiled(user)

    def objection(self, source: str) -> str | None:
        """Why another text is no variant of this template, if it is not."""
        try:
            other = parse_template(source)
        except InputError:
            return "changes_template"
        if other.frozen != self.frozen:
            return "changes_template"
        pairs = zip(self.regions, other.regions, strict=True)
        is_kept = all(
            placeholders(ours) == placeholders(new) and (new == ours or self.convention.allows(new))
            for ours, new in pairs
        )
        return None if is_kept else "changes_placeholders"


def is_template(text: str) -> bool:
    """No plain prompt may hold this placeholder, so one text can stand for either."""
    return any(each["name"] == "candidates" for each in PLACEHOLDER.finditer(text))


@functools.lru_cache(maxsize=1024)
def parse_template(source: str) -> Template:
    if len(source) > LONGEST_TEMPLATE:
        raise InputError(f"A template has {len(source):,} characters. Shorten it to {LONGEST_TEMPLATE:,}.")
    if not is_template(source):
        raise InputError(
            f"The template {one_line(source, 40)!r} has no {{candidates}}. Write that, in lower case, where the "
            "items to rank belong, and {history} for the user's past."
        )
    pieces = _REGION_TAG.split(source)
    tags = [tag.lower() for tag in pieces[1::2]]
    if tags != ["<evolve>", "</evolve>"] * (len(tags) // 2):
        raise InputError("The template's <evolve> tags do not pair up. End each with </evolve> before the next begins.")
    frozen, regions = [pieces[0]], []
    for at in range(1, len(pieces), 4):
        opening, inside, closing, after = pieces[at : at + 4]
        if _ANY_TAG.search(inside):
            raise InputError("An <evolve> region holds a <system> tag. Keep each region within one part.")
        text = inside.strip()
        before, _, behind = inside.partition(text) if text else (inside, "", "")
        frozen[-1] += opening + before
        frozen.append(behind + closing + after)
        regions.append(text)
    message_parts(source)
    return Template(tuple(frozen), tuple(regions))


def message_parts(source: str) -> tuple[str, str]:
    if not (start := _SYSTEM_START.match(source)):
        return "", source
    if not (end := _SYSTEM_END.search(source, start.end())):
        raise InputError("The template begins with <system>, which never ends. Write </system> after that part.")
    return source[start.end() : end.start()], source[end.end() :]
