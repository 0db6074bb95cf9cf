"""The seam to chat models: a request in, text and usage out."""

import hashlib
import json
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

Finish = Literal["stop", "length", "refusal"]
WRITTEN = ("stop", "length")  # the model wrote something
# How hosts say that an answer ended. Any other word is an outage, however well formed the reply.
_SPELLINGS: dict[Finish, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token end complete",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refusal": "refusal content_filter content_filtered schema_enforcement_failed guardrail_intervened sensitive "
    "safety recitation prohibited_content blocklist spii",
}
_FINISHES = {word: finish for finish, words in _SPELLINGS.items() for word in words.split()}

# Chat templates add role markers, and providers add their own words about the schema.
_TEMPLATE_TOKENS = 400
_TOKEN_ROUNDING = 64
LEAST_ANSWER_TOKENS = 16  # OpenAI's newer models refuse a lower limit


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
    `cost` is the host's own bill in US dollars, if it gives one. It counts where it is above the listed price.
    """

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    tier: str = ""
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class ChatReply:
    """A model's answer. Without `usage`, the call is charged at its worst case. A refusal's text is its cause.

    `served_by` names the version that answered. A run stops if that changes behind one model's name.
    """

    text: str
    finish: Finish = "stop"
    usage: Usage | None = None
    served_by: str = ""


class ChatModel(Protocol):
    """A model for any role. Raise ConnectionError or TimeoutError to have a call tried again."""

    name: str

    def complete(self, request: ChatRequest, /) -> ChatReply | Awaitable[ChatReply]: ...


class UsageTag(NamedTuple):
    """What a call is charged to. `scope` keeps apart the runs of a sweep, which must not share answers.

    An `account` begins the id of each charge, so that one contender's can be told from another's.
    """

    phase: str = ""
    scope: str = ""
    account: str = ""
    prompt: str = ""  # that the model is to follow


class ModelCall(NamedTuple):
    """A request to the model in one role. `subject` is the user whom it is about, if any."""

    model: ChatModel
    role: str
    tag: UsageTag
    subject: str
    request: ChatRequest

    @property
    def key(self) -> str:
        """Names its answer in the journal. A change here makes every unfinished run pay again."""
        request = self.request
        parts = [getattr(request, name) for name in request.__slots__ if name != "yes_or_no" or request.yes_or_no]
        text = json.dumps([self.model.name, self.tag.scope, self.subject, *parts])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    @property
    def is_local(self) -> bool:
        """Whether the model runs in this process, where it takes many continuations at once and only queues."""
        return bool(getattr(self.model, "is_local", False))

    @property
    def may_miss(self) -> bool:
        """Likelihoods and vectors have no miss to fall back on."""
        return self.request.yes_or_no or not self.request.continuations

    @property
    def answer_limit(self) -> int:
        return max(self.request.max_tokens, LEAST_ANSWER_TOKENS * self.request.yes_or_no)

    def as_check(self, **changes: Any) -> "ModelCall":
        """A variant that tests the host. It is off the account, which shows what a ranking costs."""
        return self._replace(tag=self.tag._replace(account=""), request=replace(self.request, **changes))


def known_finish(reason: str) -> Finish | None:
    # Gemini adds a cause, as in "content_filter: PROHIBITED_CONTENT".
    return _FINISHES.get(reason.partition(":")[0].strip().lower())


def input_bytes(request: ChatRequest) -> int:
    schema = json.dumps(request.schema) if request.schema else ""
    return len("".join((request.system, request.user, schema, *request.continuations)).encode())


def worst_case(size_in_bytes: int, answer_tokens: int) -> Usage:
    """No tokenizer makes more than one token of a byte, and all of it might be written to a cache."""
    # Rounded up, so that few distinct cases need pricing.
    tokens = -(-(size_in_bytes + _TEMPLATE_TOKENS) // _TOKEN_ROUNDING) * _TOKEN_ROUNDING
    return Usage(tokens, answer_tokens, cache_write_tokens=tokens)


def likely_tokens(size_in_bytes: int) -> int:
    """A cautious guess: English runs to four bytes a token, and lists of titles to about three."""
    return -(-size_in_bytes // 3)
