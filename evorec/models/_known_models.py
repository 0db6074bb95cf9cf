"""What the ids that we know tell of a model's parameters. Any other name tells nothing."""

import re
from dataclasses import replace
from typing import Any

from evorec.settings import OMIT, Endpoint, RequestOptions, is_vendors

_DATE = r"(-\d{4}-\d\d-\d\d)?"
_GPT = re.compile(rf"gpt-([56](?:\.\d)?)(?:-(mini|nano|luna|terra|sol|astra|chat-latest))?{_DATE}")
_O_SERIES = re.compile(rf"(o1|o3|o3-mini|o4-mini){_DATE}")
_OLDER_GPT = re.compile(rf"gpt-(3\.5-turbo|4|4-turbo|4o|4o-mini|4\.1|4\.1-mini|4\.1-nano){_DATE}")
_CLAUDE = re.compile(
    r"claude-(?:(?:haiku|sonnet|opus|fable|mythos)-(\d)(?:[-.](\d))?|(3)(?:[-.](\d))?-(?:haiku|sonnet|opus))"
    r"(?:[-@]\d{8}|-latest)?(?:-v\d:\d)?"
)
# How routers and clouds name the vendors' models.
_PREFIX = re.compile(r"(?:[\w-]+/)*(?:openai|azure|anthropic)/|(?:\w+\.)?anthropic\.")


def vendor_id(endpoint: Endpoint) -> tuple[str, str] | None:
    """The vendor and its id, for a model that nobody else can host."""
    name = _bare(endpoint.model)
    if any(family.fullmatch(name) for family in (_GPT, _O_SERIES, _OLDER_GPT)):
        return "openai", name
    return ("anthropic", name) if _CLAUDE.fullmatch(name) else None


def settled_options(endpoint: Endpoint) -> RequestOptions:
    """The user's options, with each that was left open filled in."""
    guess = _first_guess(endpoint) if endpoint.request_version == 1 else _guess(endpoint)
    usual = {
        "token_limit": "max_tokens",  # Ollama ignores the newer name
        "temperature": "send",
        "reasoning_effort": OMIT,
        "service_tier": OMIT,
        "cache": "mark" if endpoint.protocol == "anthropic" else OMIT,
    }
    left_open: dict[str, Any] = {
        name: value for name, value in (usual | guess).items() if getattr(endpoint.options, name) is None
    }
    return replace(endpoint.options, **left_open)


def _bare(name: str) -> str:
    prefix = _PREFIX.match(name)
    return name[prefix.end() :] if prefix else name


def _guess(endpoint: Endpoint) -> dict[str, str]:
    name = _bare(endpoint.model)
    if claude := _CLAUDE.fullmatch(name):
        version = int(claude[1] or claude[3]), int(claude[2] or claude[4] or 0)
        thinks = version >= (5, 0) and endpoint.protocol == "anthropic"
        return {"temperature": OMIT if version >= (4, 7) else "send", "reasoning_effort": "low" if thinks else OMIT}
    at_vendor = is_vendors(endpoint.protocol, endpoint.base_url)
    if endpoint.protocol == "anthropic":
        return {"temperature": OMIT} if at_vendor else {}
    newer_limit = {"token_limit": "max_completion_tokens"}
    if gpt := _GPT.fullmatch(name):
        guess = _reasoning_gpt(float(gpt[1]), gpt[2] == "luna")
        return guess | {"reasoning_effort": OMIT} if gpt[2] == "chat-latest" else guess
    if _O_SERIES.fullmatch(name):
        return _reasoning_gpt(5, False)
    return newer_limit if at_vendor or _OLDER_GPT.fullmatch(name) else {}


def _reasoning_gpt(version: float, is_luna: bool) -> dict[str, str]:
    """These take a temperature only with reasoning off, which Luna allows."""
    return {
        "token_limit": "max_completion_tokens",
        "reasoning_effort": "none" if is_luna else "low",
        "temperature": "send" if is_luna else OMIT,
        # From 5.6 the whole of every request is by default written to the cache, at a surcharge.
        "cache": "mark" if version >= 5.6 else OMIT,
    }


def _first_guess(endpoint: Endpoint) -> dict[str, str]:
    """The first release's, which its runs and exports keep."""
    if endpoint.protocol == "anthropic":
        return {"temperature": OMIT} if endpoint.model.startswith("claude") else {}
    if not (family := re.match(r"gpt-(?!oss)(\d+(?:\.\d+)?)|o\d", endpoint.model)):
        return {}
    version = float(family[1] or 5)
    return (
        _reasoning_gpt(version, "luna" in endpoint.model) if version >= 5 else {"token_limit": "max_completion_tokens"}
    )
