"""All that a search may vary in a request besides its wording. It travels as the last line of a prompt."""

import re

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evorec.data import Show
from evorec.errors import InputError
from evorec.text import one_line

MOST_EXAMPLES = 3

_LINE = re.compile(r"\n<request (\{[^\n]*\})>\s*\Z")


class Shape(BaseModel):
    """None leaves a part as the run's settings have it."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    history_length: int | None = Field(None, ge=0, le=200)
    show: Show | None = None
    explain: bool | None = None
    examples: int | None = Field(None, ge=0, le=MOST_EXAMPLES)
    model: str | None = None

    def on(self, wording: str) -> str:
        """The prompt that holds both."""
        parts = self.model_dump_json(exclude_none=True)
        return wording if parts == "{}" else f"{wording}\n<request {parts}>"


def has_shape(prompt: str) -> bool:
    return bool(_LINE.search(prompt))


def read_shape(prompt: str) -> tuple[str, Shape]:
    """The wording, and the rest."""
    if not (found := _LINE.search(prompt)):
        return prompt, Shape()
    try:
        return prompt[: found.start()], Shape.model_validate_json(found[1])
    except ValidationError as errors:
        error = errors.errors()[0]
        cause = one_line(f"{'.'.join(map(str, error['loc']))} {error['msg'].lower()}", 100)
        raise InputError(f"The prompt's last line is no valid <request> ({cause}). Correct or remove it.") from None
