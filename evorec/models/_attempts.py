"""One attempt at a call, the attempts that follow a failure, and the error that ends them."""

import asyncio
import math
from collections.abc import Awaitable, Callable

import tenacity

from evorec.concurrency import resolved
from evorec.errors import EvorecError, InputError, RunStopped, WrongSetting
from evorec.models._advice import CONTEXT_FIX
from evorec.models._chat import ChatReply, ModelCall, known_finish
from evorec.models._failures import CallFailed, CutShort, Denied, Rejected, TimedOut, TooLong, Transient
from evorec.text import one_line

_LONGEST_WAIT = 120.0
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.25, max=12)


async def attempt(call: ModelCall, timeout: float) -> ChatReply:
    model = call.model
    try:
        # The SDKs' own timeouts do not stop a reply that trickles. A local model only queues.
        async with asyncio.timeout(None if call.is_local else timeout):
            reply = await resolved(model.complete(call.request))
    except TimeoutError:
        fix = "Wait until it answers again, raise --timeout, or lower --concurrency to what it runs at once."
        raise TimedOut(f"no answer within --timeout {timeout:g}", fix) from None
    except ConnectionError as error:
        raise Transient(type(error).__name__) from None
    if not isinstance(reply, ChatReply) or not isinstance(reply.text, str):
        raise InputError(f"The complete method of {model.name} must return an evorec.ChatReply with a text.")
    if (finish := known_finish(str(reply.finish))) is None:
        raise Transient(f"a reply with the finish {one_line(repr(reply.finish), 40)}", usage=reply.usage)
    if finish != "stop" and not call.may_miss:
        raise Rejected(reply.text, "Choose another model or host in a new run.")
    # SQLite cannot store a lone surrogate.
    text = reply.text.encode(errors="replace").decode()
    return ChatReply(text, finish, reply.usage, one_line(str(reply.served_by or ""), 200))


async def pause(call: ModelCall, failure: Transient) -> None:
    if (wait := failure.wait) > _LONGEST_WAIT:
        raise RunStopped(f"{call.model.name} asks for a pause of {wait:,.0f} seconds ({failure}). Wait that long.")
    await asyncio.sleep(wait)


async def retried(
    send: Callable[[], Awaitable[ChatReply]], retries: int, most: Callable[[Transient], float] = lambda _: math.inf
) -> ChatReply:
    """Raises the last failure, once the `retries` or the `most` attempts for such a failure are spent."""

    def is_worth_another(state: tenacity.RetryCallState) -> bool:
        if not isinstance(failure := state.outcome and state.outcome.exception(), Transient):
            return False
        failure.attempts = state.attempt_number
        return failure.retry and failure.attempts < min(most(failure), retries + 1)

    return await tenacity.AsyncRetrying(retry=is_worth_another, wait=_BACKOFF)(send)


def stop(call: ModelCall, failure: CallFailed, *, is_first: bool = False) -> EvorecError:
    name, fix = call.model.name, failure.fix
    if isinstance(failure, Transient):
        times = f"{failure.attempts} times in a row" if failure.attempts > 1 else "once"
        return RunStopped(f"{name} failed {times} ({failure}). {fix or 'Wait until it answers again.'}")
    if isinstance(failure, TooLong | CutShort) and call.may_miss:
        fix = CONTEXT_FIX
    kind = WrongSetting if is_first and not isinstance(failure, Denied) else RunStopped
    return kind(f"{name} {failure.verb} ({failure}). {fix}")
