"""How code that serves one user at a time meets a batch."""

from collections.abc import Awaitable, Callable, Sized
from typing import TypeVar

from evorec.concurrency import gather_map
from evorec.errors import Unanswered

R = TypeVar("R")

_UNDER_WAY = 256


async def for_each_user(users: Sized, work: Callable[[int], Awaitable[R]]) -> list[R | None]:
    """The work of each row, many at once; None where the run goes on without a failing request."""

    async def answered(row: int) -> R | None:
        try:
            return await work(row)
        except Unanswered:
            return None

    return await gather_map(answered, range(len(users)), _UNDER_WAY)
