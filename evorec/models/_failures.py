"""Why a call brought no answer, and what an HTTP error says about that."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from email.utils import parsedate_to_datetime

from evorec.models._chat import Usage


@dataclass(eq=False)
class CallFailed(Exception):
    cause: str
    fix: str = ""
    _: KW_ONLY
    verb: str = "rejected a request"
    billed: bool = False  # the provider may have done the work
    usage: Usage | None = None  # what it said that it did
    general: bool = False  # it says nothing of this one request
    attempts: int = 1

    def __str__(self) -> str:
        return self.cause


@dataclass(eq=False, kw_only=True)
class Transient(CallFailed):
    """A later attempt may succeed."""

    billed: bool = True
    throttled: bool = False
    wait: float = 0.0  # the pause that the host asks for
    retry: bool = True  # unless the host says not to


class TimedOut(Transient):
    pass


@dataclass(eq=False, kw_only=True)
class Rejected(CallFailed):
    """The host turned the request down. Only other requests can show whether a setting or this one is at fault."""

    judges_text: bool = True  # False for a status about the address or the model


class TooLong(Rejected):
    pass


class Denied(Rejected):
    """It names the key or the credit."""


class CutShort(CallFailed):
    """The host answered, but had dropped part of the request."""


# Hosts have many more spellings. Any other is found out by comparison, which takes a few more attempts.
_BLOCKED = re.compile(
    r"content_filter\b|content_policy_violation|ResponsibleAIPolicy|data_?inspection_?failed|requires moderation"
    r"|content filtering policy|content exists risk|json_validate_failed",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.(size|length|window)|(prompt|input) is too long|request.too.large|maximum (prompt|model) length"
    r"|input token count",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit)|credit.balance|(spend|usage).limits?(_exceeded|_reached)?|billing_",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(is )?(not valid|invalid|expired)", re.IGNORECASE)
_BUSY = re.compile(r"overloaded|try again later|temporarily|rate.limit", re.IGNORECASE)
# Gemini's, which a proxy may have quoted within its own message.
_DELAY = re.compile(r"(?:retry_?delay\W{1,12}|(?:retry|try again) in )(\d{1,9}(?:\.\d+)?)s", re.IGNORECASE)
# 498 is Groq's, for a tier with no capacity, and 499 a proxy's, for a cancelled request.
_PASSING = (408, 409, 423, 424, 425, 498, 499)
_ABOUT_THE_TEXT = (400, 403, 422, 451)


def is_blocked(status: int, said: str) -> bool:
    """Whether the host says in so many words that it will not answer this text."""
    return status in _ABOUT_THE_TEXT and bool(_BLOCKED.search(said))


def status_failure(status: int, headers: Mapping[str, str], said: str, cause: str, key_fix: str) -> CallFailed:
    hint, wait = headers.get("x-should-retry"), _asked_pause(headers, said)
    if status == 413 or (status < 500 and status not in (401, 402) and _TOO_LONG.search(said)):
        return TooLong(cause)
    # OpenRouter asks for a pause with a 402 while requests in flight hold the remaining credit.
    if status == 402 and wait is not None:
        fix = "Add credit, or lower --concurrency."
        return Transient(cause, fix, billed=False, general=True, throttled=True, wait=wait)
    if status == 402 or (status in (400, 403, 429) and _NO_CREDIT.search(said)):
        fix = "Add credit or raise the limit."
        return Denied(cause, fix, verb="has run out of credit", general=status in (402, 429))
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(said)):
        return Denied(cause, key_fix, verb="refused the API key", general=status == 401)
    if status == 429 or (status < 500 and hint != "false" and _BUSY.search(said)):
        fix = "Wait, or lower --concurrency, --requests-per-minute or --tokens-per-minute."
        return Transient(cause, fix, billed=False, general=True, throttled=True, wait=wait or 0)
    if hint == "true" or status in _PASSING or status >= 500:
        throttled = status in (498, 503, 529)
        return Transient(cause, billed=status >= 500, throttled=throttled, wait=wait or 0, retry=hint != "false")
    return Rejected(cause, judges_text=status in _ABOUT_THE_TEXT)


def _asked_pause(headers: Mapping[str, str], said: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return max(map(float, _DELAY.findall(said)), default=None)
