"""Running many coroutines at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


async def gather_map(work: Callable[[T], Awaitable[R]], items: Sequence[T], width: int = 2000) -> list[R]:
    """Results in the items' order, with at most `width` under way. The first error cancels the rest."""
    results: dict[int, R] = {}
    queue = iter(enumerate(items))

    async def worker() -> None:
        for index, item in queue:
            results[index] = await work(item)
            # Work that never waits would otherwise keep Ctrl-C and ready replies waiting.
            await asyncio.sleep(0)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(width, len(items))):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [results[index] for index in range(len(items))]
