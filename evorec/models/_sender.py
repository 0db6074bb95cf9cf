"""Attempts at a request, each within the caps and limits, and tried again while it may yet succeed."""

import asyncio
import math
import uuid
from typing import NamedTuple

import tenacity

from evorec.concurrency import resolved
from evorec.errors import InputError, RunStopped
from evorec.models._chat import ChatModel, ChatReply, ChatRequest, Usage, input_bytes, likely_tokens, worst_case
from evorec.models._failures import CallFailed, Rejected, TimedOut, Transient, Unreachable
from evorec.models._finishes import known_finish
from evorec.models._host import Host
from evorec.models._ledger import Ledger, Spend
from evorec.models._limiter import Limiter
from evorec.models._prices import Prices
from evorec.models._seat import Seat
from evorec.runs import CHECK, Attempt
from evorec.settings import ModelSettings
from evorec.text import one_line

_LONGEST_WAIT = 120.0
_ATTEMPTS_AT_A_NEW_ADDRESS = 5  # where nothing listens, it is more likely mistyped than down
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.25, max=12)


class Delivered(NamedTuple):
    """`reserved` is still open, and `charge` is to replace it. A request that was given up has neither."""

    text: str
    finish: str
    reserved: Attempt | None = None
    charge: Attempt | None = None


class Sender:
    """Once `stopped` is set, nothing more leaves."""

    def __init__(self, settings: ModelSettings, ledger: Ledger, prices: Prices) -> None:
        self.stopped: Exception | None = None
        self._settings = settings
        self._ledger = ledger
        self._prices = prices
        self._limiter = Limiter(settings.concurrency, settings.requests_per_minute, settings.tokens_per_minute)

    async def send(self, host: Host, seat: Seat, request: ChatRequest) -> Delivered:
        """Raises the last failure, with its number of `attempts`."""

        def is_enough(state: tenacity.RetryCallState) -> bool:
            is_new = not host.trusted and state.outcome and isinstance(state.outcome.exception(), Unreachable)
            most = min(self._settings.retries + 1, _ATTEMPTS_AT_A_NEW_ADDRESS if is_new else math.inf)
            return state.attempt_number >= most

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Transient), stop=is_enough, wait=_BACKOFF, reraise=True
        )
        try:
            return await retrying(self.attempt, host, seat, request)
        except Transient as failure:
            failure.attempts = retrying.statistics["attempt_number"]
            raise

    async def attempt(self, host: Host, seat: Seat, request: ChatRequest) -> Delivered:
        size = input_bytes(request)
        host.began()
        try:
            # Providers count the answer's limit against a token rate, whatever its real length.
            async with self._limiter.slot(likely_tokens(size) + request.max_tokens):
                if self.stopped:
                    raise self.stopped
                usage = worst_case(size, self._ledger.longest_answer(seat.model.name, request.max_tokens))
                worst = self._charge(seat, usage, seat.tag.account + uuid.uuid4().hex, confirmed=False)
                self._ledger.expect(Spend.of([worst]))
                await self._ledger.reserve(worst)
                began = host.now()
                try:
                    reply = await self._complete(seat.model, request)
                except BaseException as failure:
                    await self._failed(host, seat, worst, failure)
                    raise
                self._limiter.succeeded()
        finally:
            host.ended()
        if reply.finish != "refusal":
            host.answered(request, began)
        if seat.tag.phase != CHECK:
            host.trust()
        charge = self._charge(seat, reply.usage, worst.id, confirmed=True) if reply.usage else worst
        return Delivered(reply.text, reply.finish, worst, charge)

    async def _complete(self, model: ChatModel, request: ChatRequest) -> ChatReply:
        try:
            # The SDKs' own timeouts do not stop a reply that trickles. A local model only queues.
            async with asyncio.timeout(None if model.name.startswith("local:") else self._settings.timeout):
                reply = await resolved(model.complete(request))
        except TimeoutError:
            mend = "Wait until it answers again, raise --timeout, or lower --concurrency to what it runs at once."
            raise TimedOut(f"no answer within --timeout {self._settings.timeout:g}", mend) from None
        except ConnectionError as error:
            raise Transient(type(error).__name__) from None
        if not isinstance(reply, ChatReply) or not isinstance(reply.text, str):
            raise InputError(f"The complete method of {model.name} must return an evorec.ChatReply with a text.")
        if (finish := known_finish(str(reply.finish))) is None:
            raise Transient(f"a reply with the finish {one_line(repr(reply.finish), 40)}", usage=reply.usage)
        if request.continuations and finish != "stop":
            raise Rejected(reply.text, "Choose another model or host in a new run.")
        # SQLite cannot store a lone surrogate.
        return ChatReply(reply.text.encode(errors="replace").decode(), finish, reply.usage)

    async def _failed(self, host: Host, seat: Seat, worst: Attempt, failure: BaseException) -> None:
        charges = [worst]
        if isinstance(failure, CallFailed) and failure.usage:
            # Off the account, which shows what an answer costs.
            charges = [self._charge(seat, failure.usage, worst.id.removeprefix(seat.tag.account), confirmed=True)]
        elif isinstance(failure, CallFailed) and not failure.billed:
            charges = []
        self._ledger.settle(worst, charges)
        if not isinstance(failure, Transient):
            return
        if not isinstance(failure, Unreachable):
            host.trust()  # or one request that always fails would hold back all the others
        if failure.throttled:
            self._limiter.throttled()
        if failure.wait > _LONGEST_WAIT:
            raise RunStopped(
                f"{seat.model.name} asks for a pause of {failure.wait:,.0f} seconds ({failure}). Wait that long."
            )
        # While holding the slot, so that queued calls do not run into the same wall.
        await asyncio.sleep(failure.wait)

    def _charge(self, seat: Seat, usage: Usage, name: str, *, confirmed: bool) -> Attempt:
        tokens = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens)
        cost = self._prices.cost(seat.model, usage)
        return Attempt(name, seat.role, seat.tag.phase, seat.model.name, confirmed, *tokens, cost)
