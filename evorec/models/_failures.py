"""Why a call brought no answer, and what an HTTP error says about that."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from evorec.errors import InputError, RunStopped
from evorec.models._chat import Usage


class CallFailed(Exception):
    """`billed` is False where the provider surely did no work, and `usage` is what it said that it did."""

    verb = "rejected a request"

    def __init__(self, cause: str, mend: str = "", *, billed: bool = True, usage: Usage | None = None) -> None:
        super().__init__(cause)
        self.mend = mend
        self.billed = billed
        self.usage = usage


class Transient(CallFailed):
    """Worth another attempt. `wait` is the pause that the host asks for."""

    throttled = False
    wait = 0.0
    attempts = 1


class Unreachable(Transient):
    """The request never left."""


class TimedOut(Transient):
    pass


class RateLimited(Transient):
    """It says nothing of this one request."""


class Rejected(CallFailed):
    """The host turned the request down. Only other requests can show whether a setting or this one is at fault."""

    def __init__(self, cause: str, mend: str = "") -> None:
        super().__init__(cause, mend, billed=False)


class TooLong(Rejected):
    pass


class Denied(Rejected):
    """It names the key or the credit. With `certain`, it is not about this one request."""

    def __init__(self, verb: str, cause: str, mend: str, *, certain: bool) -> None:
        super().__init__(cause, mend)
        self.verb = verb
        self.certain = certain


class WrongSetting(InputError):
    """A role's first calls were rejected."""


class RequestFails(RunStopped):
    """One request has used up its attempts, while its host answers others."""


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
# 498 is Groq's, for a tier with no capacity, and 499 a proxy's, for a cancelled request.
_PASSING = (408, 409, 423, 424, 425, 498, 499)


def is_blocked(status: int, said: str) -> bool:
    """Whether the host says in so many words that it will not answer this text."""
    return status in (400, 403, 422, 451) and bool(_BLOCKED.search(said))


def status_failure(status: int, headers: Mapping[str, str], said: str, cause: str, key_mend: str) -> CallFailed:
    hint, wait = headers.get("x-should-retry"), _retry_after(headers)
    if status == 413 or (status < 500 and status not in (401, 402) and _TOO_LONG.search(said)):
        return TooLong(cause)
    # OpenRouter asks for a pause with a 402 while requests in flight hold the remaining credit.
    if status == 402 and wait is not None:
        return _passing(RateLimited(cause, "Add credit, or lower --concurrency.", billed=False), True, wait)
    if status == 402 or (status in (400, 403, 429) and _NO_CREDIT.search(said)):
        return Denied("has run out of credit", cause, "Add credit or raise the limit.", certain=status in (402, 429))
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(said)):
        return Denied("refused the API key", cause, key_mend, certain=status == 401)
    if status == 429 or (status < 500 and hint != "false" and _BUSY.search(said)):
        mend = "Wait, or lower --concurrency, --requests-per-minute or --tokens-per-minute."
        return _passing(RateLimited(cause, mend, billed=False), True, wait)
    if hint == "true" or (hint != "false" and (status in _PASSING or status >= 500)):
        return _passing(Transient(cause, billed=status >= 500), status in (498, 503, 529), wait)
    return Rejected(cause)


def _passing(failure: Transient, throttled: bool, wait: float | None) -> Transient:
    failure.throttled, failure.wait = throttled, wait or 0.0
    return failure


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
