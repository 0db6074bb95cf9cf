"""The seam to chat models: a request in, text and usage out."""

import json
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Finish = Literal["stop", "length", "refusal"]

# Chat templates add role markers, and providers add their own words about the schema.
TEMPLATE_TOKENS = 400
TOKEN_ROUNDING = 64


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """`system` holds the text that many requests share, so that providers can cache it.

    `schema` is the JSON schema of the answer. `sample` tells apart requests that are to be drawn
    independently. `continuations` asks a local model for their log-likelihoods instead of for text.
    With `yes_or_no`, each is instead a last line for `user`, and the answer is a JSON list of the log-odds of Yes.
    """

    system: str
    user: str
    schema: Mapping[str, Any] | None
    max_tokens: int
    temperature: float = 0.0
    sample: str = ""
    continuations: tuple[str, ...] = ()
    yes_or_no: bool = False


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens billed for one call. `input_tokens` includes those read from or written to a cache.

    `output_tokens` includes thinking. `tier` is the service tier that they are billed at, if not the default.
    """

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    tier: str = ""


@dataclass(frozen=True, slots=True)
class ChatReply:
    """A model's answer. Without `usage`, the call is charged at its worst case. A refusal's text is its cause."""

    text: str
    finish: Finish = "stop"
    usage: Usage | None = None


class ChatModel(Protocol):
    """A model for any role. Raise ConnectionError or TimeoutError to have a call tried again."""

    name: str

    def complete(self, request: ChatRequest, /) -> ChatReply | Awaitable[ChatReply]: ...


def input_bytes(request: ChatRequest) -> int:
    schema = json.dumps(request.schema) if request.schema else ""
    return len("".join((request.system, request.user, schema, *request.continuations)).encode())


def worst_case(size_in_bytes: int, answer_tokens: int) -> Usage:
    """No tokenizer makes more than one token of a byte, and all of it might be written to a cache."""
    # Rounded up, so that few distinct cases need pricing.
    tokens = -(-(size_in_bytes + TEMPLATE_TOKENS) // TOKEN_ROUNDING) * TOKEN_ROUNDING
    return Usage(tokens, answer_tokens, cache_write_tokens=tokens)


def likely_tokens(size_in_bytes: int) -> int:
    """A cautious guess: English runs to four bytes a token, and lists of titles to about three."""
    return -(-size_in_bytes // 3)
