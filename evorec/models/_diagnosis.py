"""Telling a request that will never be answered from an outage or a wrong setting.

Hosts word these alike, so the wording does not decide. A request is given up only if it goes on failing while like
requests, begun in between, are answered.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from evorec.errors import EvorecError, RunStopped
from evorec.models._chat import ChatRequest
from evorec.models._failures import (
    CallFailed,
    Denied,
    RateLimited,
    Rejected,
    RequestFails,
    TimedOut,
    TooLong,
    Transient,
    Unreachable,
    WrongSetting,
)
from evorec.models._host import Host
from evorec.models._ledger import Ledger
from evorec.models._seat import Seat
from evorec.models._sender import Delivered, Sender
from evorec.settings import ModelSettings

_COMPARISONS = 2  # so that one failure lies between two answers
_TOO_LONG_AT_FIRST = 4  # requests, before the context is blamed


@dataclass(frozen=True)
class Delivery:
    """One request's way to an outcome, or to the error that stops the run."""

    settings: ModelSettings
    sender: Sender
    ledger: Ledger
    host: Host
    seat: Seat
    request: ChatRequest

    async def undiagnosed(self) -> Delivered:
        try:
            return await self.sender.send(self.host, self.seat, self.request)
        except CallFailed as failure:
            raise self._stop(failure, is_first=not self.host.trusted) from None

    async def diagnosed(self, *, may_wait: bool = True) -> Delivered:
        host = self.host
        await host.take_turn()
        try:
            return await self.sender.send(host, self.seat, self.request)
        except TooLong as failure:
            if host.trusted:
                return Delivered(str(failure), "too_long")
            host.too_long += 1
            if not may_wait or host.too_long == _TOO_LONG_AT_FIRST:
                raise self._stop(failure, is_first=True) from None
        except CallFailed as failure:
            return await self._compared(failure)
        finally:
            host.pass_turn()
        # To the back of the queue: the others will show whether the context is too short for them all.
        await asyncio.sleep(0)
        return await self.diagnosed(may_wait=False)

    async def _compared(self, failure: CallFailed) -> Delivered:
        first = failure
        for _ in range(_COMPARISONS):
            is_general = isinstance(failure, Unreachable | RateLimited) or (
                isinstance(failure, Denied) and failure.certain
            )
            if is_general or not await self.host.answers_others(self.request, partial(self._control, failure)):
                raise self._stop(failure, is_first=not self.host.trusted) from None
            send = self.sender.send if isinstance(failure, Rejected) else self.sender.attempt
            try:
                return await send(self.host, self.seat, self.request)
            except CallFailed as again:
                failure = again
                if isinstance(first, Transient) and isinstance(again, Transient):
                    again.attempts = first.attempts
        if isinstance(failure, Unreachable | RateLimited):
            raise self._stop(failure, is_first=False) from None
        if isinstance(failure, Rejected):
            return Delivered(str(failure), "too_long" if isinstance(failure, TooLong) else "refusal")
        if self.settings.skip_failing:
            return Delivered(str(failure), "failed")
        model, role, _ = self.seat
        said = f"{model.name} keeps failing on one request of the {role}'s, and answers others ({failure})."
        if isinstance(failure, TimedOut):
            raise RunStopped(f"{said} Raise --timeout, or score such requests as misses with --skip-failing.")
        raise RequestFails(f"{said} --skip-failing scores such requests as misses, if they still fail.")

    async def _control(self, failure: CallFailed, control: ChatRequest) -> None:
        """An outage has already had its retries."""
        send = self.sender.send if isinstance(failure, Rejected) else self.sender.attempt
        with suppress(CallFailed):
            # Off the account, which shows what a ranking costs.
            outcome = await send(self.host, self.seat._replace(tag=self.seat.tag._replace(account="")), control)
            if outcome.reserved and outcome.charge:
                self.ledger.settle(outcome.reserved, [outcome.charge])

    def _stop(self, failure: CallFailed, *, is_first: bool) -> EvorecError:
        name = self.seat.model.name
        if isinstance(failure, Transient):
            mend = failure.mend or "Wait until it answers again."
            return RunStopped(f"{name} failed {failure.attempts} times in a row ({failure}). {mend}")
        mend = failure.mend
        if isinstance(failure, TooLong):
            mend = "Give the server a longer context, or lower --context-tokens in a new run."
        kind = WrongSetting if is_first and not isinstance(failure, Denied) else RunStopped
        return kind(f"{name} {failure.verb} ({failure}). {mend}")
