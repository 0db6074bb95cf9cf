"""How many calls are in flight, and how fast they leave."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiolimiter import AsyncLimiter

_RECOVERY_PER_SUCCESS = 0.1


class Limiter:
    """One concurrency limit for all roles.

    Each throttled call lowers it by one, so a burst of which half is turned away halves it. It
    climbs back by a tenth per round of successes.
    """

    def __init__(self, concurrency: int, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._ceiling = self._slots = concurrency
        self._limit = float(concurrency)
        self._free = asyncio.Semaphore(concurrency)
        # Evenly spaced: providers enforce a minute's allowance over shorter spans too.
        self._requests = AsyncLimiter(1, 60 / requests_per_minute) if requests_per_minute else None
        self._tokens = AsyncLimiter(tokens_per_minute / 60, 1) if tokens_per_minute else None
        self._paying = asyncio.Lock()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._free.acquire()
        try:
            yield
        finally:
            self._slots -= 1  # it comes back only if the limit has room for it
            while self._slots < int(self._limit):
                self._slots += 1
                self._free.release()

    def throttled(self) -> None:
        self._limit = max(1.0, self._limit - 1)

    def succeeded(self) -> None:
        self._limit = min(self._ceiling, self._limit + _RECOVERY_PER_SUCCESS)

    async def pace(self, tokens: float) -> None:
        if self._tokens:
            async with self._paying:
                while tokens > 0:  # the bucket holds one second's worth
                    await self._tokens.acquire(min(tokens, self._tokens.max_rate))
                    tokens -= self._tokens.max_rate
        if self._requests:
            await self._requests.acquire()
