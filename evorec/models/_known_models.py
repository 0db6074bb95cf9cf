"""What the ids that we know tell of a model's parameters. Any other name tells nothing."""

import re
from dataclasses import replace
from typing import Any

from evorec.settings import OMIT, Endpoint, RequestOptions, is_at, is_vendors

# How routers and clouds name the vendors' models.
_PREFIX = re.compile(r"^(?:[\w-]+/)*(?:(?:openai|azure|anthropic)/|(?P<bedrock>(?:[\w-]+\.)?(?:anthropic|openai)\.))")
_DATE = r"(?:-\d{4}-\d\d-\d\d)?"
_THINKING_GPT = re.compile(
    rf"(?:gpt-([56](?:\.\d)?)(?:-(?:mini|nano|luna|terra|sol|astra|chat-latest))?|o1|o3|o3-mini|o4-mini){_DATE}"
)
_NEED_NOT_THINK = re.compile(rf"gpt-(5\.[124]|5\.4-(mini|nano)|(5\.6|6)-sol|[\d.]+-luna){_DATE}")
_OLDER_GPT = re.compile(rf"gpt-(3\.5-turbo|4|4-turbo|4o|4o-mini|4\.1|4\.1-mini|4\.1-nano){_DATE}")
_CLAUDE = re.compile(
    r"claude-(?:(?:haiku|sonnet|opus|fable|mythos)-(\d)(?:[-.](\d))?|(3)(?:[-.](\d))?-(?:haiku|sonnet|opus))"
    r"(?:[-@]\d{8}|-latest)?(?:-v\d(?::\d)?)?"
)


def listings(model: str) -> list[tuple[str, str]]:
    """Where the price table may have a model that nobody but its vendor and their resellers can host."""
    name, prefix = _PREFIX.sub("", model), _PREFIX.match(model)
    found = [("aws", model.rpartition("/")[2])] if prefix and prefix["bedrock"] else []
    if _THINKING_GPT.fullmatch(name) or _OLDER_GPT.fullmatch(name):
        return [*found, ("openai", name)]
    return [*found, ("anthropic", name)] if _CLAUDE.fullmatch(name) else []


def least_effort(model: str) -> str | None:
    """The least thinking that a known model accepts; OMIT if it does none unless asked."""
    name = _PREFIX.sub("", model)
    if version := _claude_version(name):
        return "low" if version >= (5, 0) else OMIT
    if _THINKING_GPT.fullmatch(name) and "chat-latest" not in name:
        return "none" if _NEED_NOT_THINK.fullmatch(name) else "low"
    return OMIT if listings(model) else None


def settled_options(endpoint: Endpoint) -> RequestOptions:
    """The user's options, with each that was left open filled in."""
    given, name = endpoint.options, _PREFIX.sub("", endpoint.model)
    at_vendor, is_anthropic = is_vendors(endpoint.protocol, endpoint.address), endpoint.protocol == "anthropic"
    gpt, claude = _THINKING_GPT.fullmatch(name), _claude_version(name)
    effort = given.reasoning_effort or least_effort(endpoint.model) or OMIT
    takes_temperature = effort == "none" if gpt else not (at_vendor and is_anthropic)
    if claude:
        takes_temperature = claude < (4, 7)
    usual: dict[str, Any] = {
        # Ollama ignores the newer name.
        "token_limit": "max_completion_tokens" if gpt or at_vendor or _OLDER_GPT.fullmatch(name) else "max_tokens",
        "temperature": "send" if takes_temperature else OMIT,
        "reasoning_effort": effort,
        "service_tier": OMIT,
        # From GPT-5.6 the whole of every request is by default written to the cache, at a surcharge.
        "cache": "mark" if is_anthropic or (gpt and float(gpt[1] or 0) >= 5.6) else OMIT,
    }
    options = replace(given, **{name: value for name, value in usual.items() if getattr(given, name) is None})
    is_deepseek = is_at("deepseek.com", endpoint.address or "") and not is_anthropic
    sets_thinking = any(path.startswith("thinking") for path, _ in given.body)
    if is_deepseek and given.reasoning_effort in (None, "none") and not sets_thinking:
        return replace(options, reasoning_effort=OMIT, body=(*given.body, ("thinking.type", '"disabled"')))
    return options


def chosen_options(endpoint: Endpoint) -> list[str]:
    """Those that were left open, as they are filled in, in the form of --request-options."""
    given, settled = endpoint.options, settled_options(endpoint)
    named = [f"{name}={value}" for name, value in vars(settled).items() if value and getattr(given, name) is None]
    return named + [f"body.{path}={value}" for path, value in settled.body[len(given.body) :]]


def _claude_version(name: str) -> tuple[int, int] | None:
    claude = _CLAUDE.fullmatch(name)
    return (int(claude[1] or claude[3]), int(claude[2] or claude[4] or 0)) if claude else None
