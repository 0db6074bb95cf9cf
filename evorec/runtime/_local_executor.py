"""Cutting work into batches of users, and doing it in this process."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evorec.arrays import Numbers
from evorec.concurrency import gather_map
from evorec.runtime._model_factory import ModelFactory
from evorec.simulations import Done, Job, Simulator, World

T = TypeVar("T")
R = TypeVar("R")

FREE_USERS = 1000  # in a chunk: enough for arrays to pay off
PAID_LISTS = 32  # in a chunk: what a dying worker can make a run pay for twice
_LISTS_PER_CALL = 4  # under way, so that no slot waits for work
_LEAST_UNDER_WAY = 256


class Batch(NamedTuple):
    unit: int
    users: Numbers
    argument: Any


def chunks(units: Sequence[tuple[Numbers, Any]], size: int, *, of_lists: bool) -> list[list[Batch]]:
    """Each holds all the work on `size` users or, with `of_lists`, on as many as have about that much between them.

    A user's work stays together, so that it shares their candidates and no two workers pay for the same call.
    """
    everyone = np.concatenate([np.zeros(0, int), *(users for users, _ in units)])
    distinct, first, counts = np.unique(everyone, return_index=True, return_counts=True)
    arrival = np.argsort(first)
    weights = counts[arrival] if of_lists else np.ones_like(counts)
    chunk_of = np.empty_like(counts)
    chunk_of[arrival] = (weights.cumsum() - weights) // size
    found: dict[int, list[Batch]] = {}
    for unit, (users, argument) in enumerate(units):
        numbers = chunk_of[np.searchsorted(distinct, users)]
        for number in np.unique(numbers).tolist():
            found.setdefault(number, []).append(Batch(unit, users[numbers == number], argument))
    return [found[number] for number in sorted(found)]


class LocalExecutor:
    def __init__(self, factory: ModelFactory, concurrency: int) -> None:
        self._paid = bool(factory.paid_roles)
        self._width = max(_LEAST_UNDER_WAY, _LISTS_PER_CALL * concurrency) // PAID_LISTS
        self._simulator = functools.lru_cache(maxsize=2)(lambda world: Simulator(world, factory))

    async def run(
        self, world: World, job: Job[T, R], units: Sequence[tuple[Numbers, T]], done: Done[R], *, heavy: bool = False
    ) -> None:
        paid = self._paid and not heavy
        parts = chunks(units, PAID_LISTS if paid else 1 if heavy else FREE_USERS, of_lists=paid)
        await gather_map(lambda batches: self.work(world, job, batches, done), parts, self._width if paid else 1)

    async def work(self, world: World, job: Job[T, R], batches: Iterable[Batch], done: Done[R]) -> None:
        """One chunk."""

        async def do(batch: Batch) -> None:
            done(batch.unit, batch.users, await job(self._simulator(world), batch.users, batch.argument))

        await gather_map(do, list(batches), _LEAST_UNDER_WAY if self._paid else 1)
