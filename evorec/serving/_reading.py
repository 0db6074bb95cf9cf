"""Opening export.json. Formats 1 and 2 held no request, so they are given the one that release 0.1 sent for them."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from evorec.data import plain_name
from evorec.errors import InputError
from evorec.prompts import (
    ItemFormat,
    Phrases,
    Prompt,
    Request,
    built_in_request,
    escaped,
    list_key,
    message_parts,
)
from evorec.serving._format import VERSION, Example, ExportFile, Header, RankerSettings
from evorec.settings import ModelSpec, read_text
from evorec.text import one_line

M = TypeVar("M", bound=BaseModel)

_REASONS = "token_limit=max_completion_tokens temperature=omit reasoning_effort=low"
_GPT_KINDS = "mini|nano|luna|terra|sol|astra|chat-latest"
_LUNA = "temperature=send reasoning_effort=none"
# For each of its two wordings, the options that it chose by a model's name. Every match applies, in order.
_OPTIONS = {
    1: {
        r"": "token_limit=max_tokens temperature=send",
        r"openai:": "cache=omit",
        r"anthropic:claude": "temperature=omit",
        r"openai:gpt-[1-4]\b|openai:gpt-4o": "token_limit=max_completion_tokens",
        r"openai:(gpt-[5-9]|o\d)": _REASONS,
        r"openai:(gpt-[5-9]|o\d).*luna": _LUNA,
        r"openai:gpt-(5\.[6-9]|[6-9])": "cache=mark",
    },
    2: {
        r".*claude-[a-z]+-(4[-.][7-9]|[5-9])": "temperature=omit",
        r"anthropic:.*claude-[a-z]+-[5-9]": "reasoning_effort=low",
        rf"openai:(.*/)?(gpt-[56](\.\d)?(-({_GPT_KINDS}))?|o1|o3|o[34]-mini)(-[\d-]{{10}})?$": _REASONS,
        r"openai:(.*/)?gpt-[56](\.\d)?-luna(-[\d-]{10})?$": _LUNA,
        r"openai:(.*/)?gpt-[56](\.\d)?-chat-latest$": "reasoning_effort=omit",
    },
}


class _OldSettings(RankerSettings):
    request_version: Literal[1, 2] = 1


class _OldFile(Header):
    prompt: str
    model: str
    settings: _OldSettings
    template: Example


def read_export(path: Path) -> ExportFile:
    text = read_text(path)
    if (version := _validated(Header, text, path).version) > VERSION:
        raise InputError(f"{path} was written by a newer evorec. Upgrade to open it.")
    if version < 3:
        old = _validated(_OldFile, text, path)
        settings, prompt = old.settings, Prompt(old.prompt, is_template=old.template.text is not None)
        settings.rank_by = settings.rank_by or ("likelihood" if ModelSpec.parse(old.model).kind == "local" else None)
        request, options = as_first_released(prompt, old.model, settings, settings.request_version)
        added = {"evorec": "0.1.0", "settings": settings, "request": request, "model_options": options}
        text = json.dumps(json.loads(text) | added, default=BaseModel.model_dump)
    return _validated(ExportFile, text, path)


def _validated(kind: type[M], text: str, path: Path) -> M:
    try:
        return kind.model_validate_json(text)
    except ValidationError as errors:
        error = errors.errors()[0]
        cause = one_line(f"{'.'.join(map(str, error['loc']))} {error['msg'].lower()}", 100)
        raise InputError(f"{path} is not a whole evorec export ({cause}). Write one with `evorec export`.") from None


def as_first_released(prompt: Prompt, model: str, settings: RankerSettings, wording: int) -> tuple[Request, list[str]]:
    """The request and the model's options as release 0.1 sent them. tests/release holds it to that."""
    options = ["reasoning_effort=omit", *(each for name, each in _OPTIONS[wording].items() if re.match(name, model))]
    if prompt.is_template:
        request = _old_template(prompt.text, settings)
    else:
        request = built_in_request(settings.rank_by or "list", explain=settings.explain)
        request = request.model_copy(update={"phrases": Phrases(new_user=request.phrases.history_hidden)})
        if wording == 1:
            request = Request.model_validate_json(request.model_dump_json().replace("explanation", "reasoning"))
    return request, " ".join(options).split()


def _old_template(source: str, settings: RankerSettings) -> Request:
    """Only a bare name in single braces was a placeholder, and no brace was an escape."""

    def compiled(text: str, is_known: Callable[[str], bool]) -> str:
        pieces = re.split(r"\{([^\W\d][\w .-]{0,60})\}", text)
        forms = ("{{{}}}" if is_known(name) else "{{{{{}}}}}" for name in pieces[1::2])
        names = [form.format(name) for form, name in zip(forms, pieces[1::2], strict=True)]
        return "".join(escaped(plain) + name for plain, name in zip(pieces[::2], [*names, ""], strict=True))

    def part(text: str) -> str:
        known = set(map(plain_name, settings.user_columns))
        pieces = re.split(r"(?i)</?evolve>", text)
        return "".join(
            compiled(each, lambda name: name in ("history", "candidates") or plain_name(name) in known)
            for each in pieces
        )

    system, user = map(part, message_parts(source))
    item = ItemFormat.of(settings.item_format, settings.answer)
    if settings.item_format:
        item = ItemFormat(compiled(settings.item_format, lambda _: True), item.answer)
    schema = json.loads(settings.answer_schema or "null")
    return Request(system=system, user=user, item=item, answer_key=list_key(schema), answer_schema=schema)
