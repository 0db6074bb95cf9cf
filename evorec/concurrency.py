"""Running coroutines: many at once, and from plain code."""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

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


async def resolved(answer: T | Awaitable[T]) -> T:
    """What a user's method gave, whether it is plain or async."""
    return await answer if inspect.isawaitable(answer) else answer


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Runs to the end, in a thread of its own if this one already has an event loop, as in Jupyter."""
    if not in_event_loop():
        return asyncio.run(work)
    with contextlib.closing(LoopThread()) as loop:
        return loop.run(work)


def in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class LoopThread:
    """An event loop that outlives each call, for objects whose connections and database are bound to one."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        """False once closed, and in a forked process, which inherits no threads."""
        return self._thread.is_alive()

    @property
    def is_current(self) -> bool:
        """Whether the caller runs on this loop, and so must not wait for it."""
        return threading.current_thread() is self._thread

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        outcome = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return outcome.result()
        finally:
            outcome.cancel()  # after Ctrl-C

    async def arun(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def close(self, release: Callable[[], Awaitable[None]] | None = None) -> None:
        """Cancels what is under way and lets it unwind, since it may still need what `release` then frees."""
        if not self.is_alive:
            return

        async def wind_down() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            if release:
                await release()

        done = asyncio.run_coroutine_threadsafe(wind_down(), self._loop)
        done.add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._loop.stop))
        if not self.is_current:  # as it may be for the garbage collector
            self._thread.join()
            done.result()

    def _serve(self) -> None:
        with contextlib.closing(self._loop):
            while True:
                # asyncio lets these two out of the loop as well as handing them to the caller, who would wait for ever.
                with contextlib.suppress(SystemExit, KeyboardInterrupt):
                    return self._loop.run_forever()
