"""A prompt: its wording, and the other parts of a request that a search may vary."""

import functools
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evorec.data import Show
from evorec.errors import InputError
from evorec.keyed import stable_hash
from evorec.prompts._template import Template, parse_template
from evorec.text import one_line

MOST_EXAMPLES = 3
OVERRIDES_LINE = re.compile(r"\n<request (\{[^\n]*\})>\s*\Z")
_LABEL_LENGTH = 40


class _Overrides(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    history_length: int | None = Field(None, ge=0, le=200)
    show: Show | None = None
    explain: bool | None = None
    examples: int | None = Field(None, ge=0, le=MOST_EXAMPLES)
    model: str | None = None


OVERRIDES = tuple(_Overrides.model_fields)


@dataclass(frozen=True)
class Prompt:
    """`text` is guidance for evorec's own request or a pipeline or, if `is_template`, the user's whole request.

    The other fields override the run's settings, unless they are None. Users give and read a prompt as one string,
    whose last line holds any overrides: `str` writes that string, and `parse` reads it.
    """

    text: str
    is_template: bool = False
    history_length: int | None = None
    show: Show | None = None
    explain: bool | None = None
    examples: int | None = None
    model: str | None = None

    @classmethod
    def parse(cls, string: str, *, is_template: bool = False) -> "Prompt":
        if not (found := OVERRIDES_LINE.search(string)):
            return cls(string, is_template)
        try:
            return cls(string[: found.start()], is_template, **dict(_Overrides.model_validate_json(found[1])))
        except ValidationError as errors:
            error = errors.errors()[0]
            cause = one_line(f"{'.'.join(map(str, error['loc']))} {error['msg'].lower()}", 100)
            raise InputError(f"The prompt's last line is no valid <request> ({cause}). Correct or remove it.") from None

    def __str__(self) -> str:
        if not (overrides := self.overrides):
            return self.text
        return f"{self.text}\n<request {json.dumps(overrides, separators=(',', ':'), ensure_ascii=False)}>"

    @functools.cached_property
    def id(self) -> str:
        """The same in every run and release, since stored scores refer to it."""
        return f"{stable_hash(str(self)):016x}"[:12]

    @property
    def label(self) -> str:
        """One short line for a table. It ends in the start of the id, since related prompts often begin alike."""
        return f"{one_line(self.instructions, _LABEL_LENGTH)} [{self.id[:6]}]"

    @property
    def overrides(self) -> dict[str, Any]:
        return {name: value for name in OVERRIDES if (value := getattr(self, name)) is not None}

    @property
    def template(self) -> Template:
        """A plain prompt is all one region."""
        return parse_template(self.text) if self.is_template else Template(("", ""), (self.text,))

    @property
    def regions(self) -> tuple[str, ...]:
        """The texts that a search may rewrite."""
        return self.template.regions

    @property
    def instructions(self) -> str:
        return self.template.instructions

    def with_regions(self, regions: Sequence[str]) -> "Prompt":
        return replace(self, text=self.template.with_regions(regions))


def parse_prompts(prompts: Sequence[str], templates: Sequence[str] = ()) -> list[Prompt]:
    """The values of --prompt and --template."""
    return [*map(Prompt.parse, prompts), *(Prompt.parse(each, is_template=True) for each in templates)]


def changeable_text(string: str) -> str:
    """A result's prompt for display: of a template, only the instructions."""
    with suppress(InputError):
        prompt = Prompt.parse(string, is_template=True)
        return str(replace(prompt, text=prompt.instructions))
    return string
