"""Work in this process."""

import functools
from collections.abc import Sequence
from typing import TypeVar

from evorec.concurrency import gather_map
from evorec.simulations import Done, Job, Models, Simulator, World

T = TypeVar("T")
R = TypeVar("R")

_LEAST_UNDER_WAY = 256  # enough to fill the encoder's batches
_UNITS_PER_CALL = 4  # under way, so that a slot never waits for a unit
_RESULTS_PER_WRITE = 500
_LEAST_WRITES = 20  # so that progress shows


class LocalExecutor:
    def __init__(self, models: Models, concurrency: int) -> None:
        self._width = max(_LEAST_UNDER_WAY, _UNITS_PER_CALL * concurrency)
        self._simulator = functools.lru_cache(maxsize=2)(lambda world: Simulator(world, models))

    async def run(
        self, world: World, job: Job[T, R], units: Sequence[tuple[int, T]], done: Done[R], *, heavy: bool = False
    ) -> None:
        simulator = self._simulator(world)
        waiting: dict[int, R] = {}
        batch = 1 if heavy else min(_RESULTS_PER_WRITE, len(units) // _LEAST_WRITES + 1)

        async def do(index: int) -> None:
            nonlocal waiting
            result = await job(simulator, *units[index])
            waiting[index] = result
            if len(waiting) >= batch:
                finished, waiting = waiting, {}
                done(finished)

        await gather_map(do, range(len(units)), 1 if heavy else self._width)
        done(waiting)
