"""Work on a Dask cluster. The client stays the one writer of the run, and the one keeper of its caps."""

import asyncio
import concurrent.futures
import gc
import logging
import math
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from copy import deepcopy
from dataclasses import fields, replace
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

from evorec.arrays import Numbers
from evorec.concurrency import gather_map
from evorec.errors import InputError, RunStopped
from evorec.models import NOTHING, Spend, Usage
from evorec.runs import Attempt
from evorec.runtime._local_executor import FREE_USERS, PAID_LISTS, Batch, chunks
from evorec.runtime._model_factory import ModelFactory
from evorec.runtime._worker import Chunk, Parcel, Returned, work_on
from evorec.settings import ModelSettings
from evorec.simulations import Done, Job, World
from evorec.text import one_line

T = TypeVar("T")
R = TypeVar("R")

_LOSSES = 3  # of one chunk, before the run pauses
_CALLS_PER_LIST = 2  # what a chunk's allowance is sized for; one that needs more comes back for more
_PATIENCE = 30  # seconds without a scheduler or a worker
# With these on, a worker asks the system anew for each array's memory, and is interrupted a hundred times a second.
_LOCAL_CONFIG = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


def check_cluster(address: str) -> None:
    if not re.fullmatch(r"local:[1-9]\d{0,2}|(?!local:)(\w+://)?[\w.\[\]:-]+:\d{1,5}", address):
        raise InputError(f"--cluster {one_line(address, 60)} is not understood. Give local:N, or tcp://HOST:PORT.")
    if not find_spec("distributed"):
        raise InputError("--cluster needs Dask. In evorec's folder, run: pip install '.[dask]'")


@asynccontextmanager
async def connect(address: str, factory: ModelFactory) -> AsyncIterator["ClusterExecutor"]:
    import dask
    import distributed

    # They print a traceback for each lost connection, which we report in one line.
    for logger in ("distributed", "distributed.client"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    async with AsyncExitStack() as stack:
        scheduler: Any = address
        if address.startswith("local:"):
            stack.enter_context(dask.config.set(_LOCAL_CONFIG))
            local = distributed.LocalCluster(
                n_workers=int(address.removeprefix("local:")),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                asynchronous=True,
            )
            scheduler = await stack.enter_async_context(local)
        try:
            client = distributed.Client(scheduler, timeout=10, asynchronous=True, set_as_default=False)
            await stack.enter_async_context(client)
        except OSError:
            raise RunStopped(f"No Dask scheduler answers at {address}. Start one.") from None
        if scheduler is not address:  # our own workers collect garbage as seldom as this process does
            await client.run(gc.set_threshold, *gc.get_threshold())
        yield ClusterExecutor(client, factory)


class ClusterExecutor:
    """Sends out small chunks along a few lanes, each with its share of the concurrency, rates and caps.

    A chunk's allowance is charged before it leaves and corrected when it returns, so a lost
    chunk stays charged at its worst case.
    """

    def __init__(self, client: Any, factory: ModelFactory) -> None:
        self._client = client
        self._factory = factory
        self._gateway = factory.gateway
        self._paid_roles = factory.paid_roles
        self._parcels: dict[str, tuple[object, Any]] = {}
        self._sending = asyncio.Lock()

    async def run(
        self, world: World, job: Job[T, R], units: Sequence[tuple[Numbers, T]], done: Done[R], *, heavy: bool = False
    ) -> None:
        if not (lengths := [len(users) for users, _ in units if len(users)]):
            return
        threads, concurrency = await self._threads(), self._gateway.settings.concurrency
        if paid := bool(self._paid_roles) and not heavy:
            lanes = min(threads, concurrency)
            size = min(max(PAID_LISTS, concurrency // lanes), math.ceil(sum(lengths) / lanes))
        else:
            # A second chunk waits behind each thread, so that no thread waits for the client.
            lanes = threads if heavy else 2 * threads
            size = 1 if heavy else min(FREE_USERS, math.ceil(max(lengths) / threads))
        waiting = chunks(units, size, of_lists=paid)
        await gather_map(lambda batches: self._finish(world, job, batches, done, lanes, paid=paid), waiting, lanes)

    async def _finish(
        self, world: World, job: Job[T, R], batches: list[Batch], done: Done[R], lanes: int, *, paid: bool
    ) -> None:
        """Sends the batches until all are done. A chunk that ran out of allowance goes again with its answers."""
        gateway, ledger = self._gateway, self._gateway.ledger
        losses = 0
        while batches:
            chunk = Chunk(job, batches, self._share(lanes), self._factory.seed, self._factory.plugins.for_workers())
            returned = await (self._submit_paid(world, chunk, lanes) if paid else self._submit(world, chunk))
            if returned is None:
                if (losses := losses + 1) == _LOSSES:
                    raise RunStopped(f"Workers died {_LOSSES} times over the same work. Check their logs and memory.")
                continue
            for batch in batches:
                if batch.unit in returned.results:
                    done(batch.unit, batch.users, returned.results[batch.unit])
            batches = [batch for batch in batches if batch.unit not in returned.results]
            ledger.expect(returned.largest_call)
            gateway.experience.skipped.update(returned.skipped)
            for call in returned.calls:
                gateway.experience.watch(call)
            if returned.error:
                raise returned.error

    async def _submit_paid(self, world: World, chunk: Chunk, lanes: int) -> Returned | None:
        from distributed import Event

        gateway, ledger = self._gateway, self._gateway.ledger
        users = [user for batch in chunk.batches for user in batch.users.tolist()]
        tokens, cost = self._allowance(len(users), lanes)
        is_priced = all(each.cost(role, Usage(1, 1)) is not None for each, role in self._paid_roles)
        phase = world.tag.phase
        charge = Attempt(chunk.name, "cluster", phase, "", False, int(tokens), 0, 0, cost if is_priced else None)
        await ledger.reserve(charge)
        returned = None
        try:
            known = gateway.journal.calls([*map(world.split.user_id, users)])
            shares = zip((int(tokens), cost), ledger.cap, strict=True)
            cap = Spend(*(share if limit < math.inf else limit for share, limit in shares))
            chunk = replace(chunk, known=known, cap=cap, experience=deepcopy(gateway.experience))
            returned = await self._submit(world, chunk)
        finally:
            ledger.settle(charge, *((returned.attempts, returned.calls) if returned else ([charge], [])))
        with suppress(OSError):
            await Event(chunk.name, self._client).clear()
        return returned

    async def _submit(self, world: World, chunk: Chunk) -> Returned | None:
        """None if the chunk was lost."""
        from distributed import KilledWorker

        try:
            parcels = await self._deliver(world)
            future = self._client.submit(work_on, *parcels, chunk, key=f"evorec-{chunk.name}")
            outcome = asyncio.ensure_future(future.result())
            try:
                while not (await asyncio.wait([outcome], timeout=_PATIENCE / 6))[0]:
                    await self._threads()
            finally:
                outcome.cancel()
            returned: Returned | None = None if outcome.cancelled() else outcome.result()
        except (KilledWorker, concurrent.futures.CancelledError, OSError):
            await self._threads()
            return None
        return returned

    async def _deliver(self, world: World) -> list[Any]:
        """The world's parts, each sent once for as long as some worker holds it."""
        parts = {"candidates": world.candidates, "snapshot": world.snapshot, "rest": world}
        rest = {each.name: getattr(world, each.name) for each in fields(world) if each.name not in parts}
        async with self._sending:
            for name, part in parts.items():
                sent, future = self._parcels.get(name, (None, None))
                if sent is not part or future.status != "finished":
                    parcel = Parcel(partial(type(world), **rest) if part is world else part)
                    self._parcels[name] = part, await self._client.scatter(parcel, broadcast=True, hash=False)
        return [self._parcels[name][1] for name in parts]

    async def _threads(self) -> int:
        """How many the workers have, once there is a worker."""
        try:
            async with asyncio.timeout(_PATIENCE):
                while self._client.status == "running":
                    if threads := sum((await self._client.nthreads()).values()):
                        return int(threads)
                    await asyncio.sleep(0.2)
        except TimeoutError:
            raise RunStopped(f"The Dask cluster has had no worker for {_PATIENCE} seconds. Start one.") from None
        except OSError:
            pass
        raise RunStopped("The Dask scheduler has gone. Resume without --cluster, or with a new one.")

    def _share(self, lanes: int) -> ModelSettings:
        settings = self._gateway.settings
        rates = settings.model_dump(include={"requests_per_minute", "tokens_per_minute"}, exclude_none=True)
        share = {name: rate / lanes for name, rate in rates.items()}
        return settings.model_copy(update=share | {"concurrency": max(1, settings.concurrency // lanes)})

    def _allowance(self, lists: int, lanes: int) -> Spend:
        """Enough for the chunk if the caps have room, and never less than one call needs."""
        settings, ledger = self._gateway.settings, self._gateway.ledger
        call = Usage(settings.context_tokens, settings.answer_tokens)
        cost = max(each.cost(role, call) or 0.0 for each, role in self._paid_roles)
        ample = NOTHING.plus(Spend(call.input_tokens + call.output_tokens, cost), _CALLS_PER_LIST * lists)
        limits = zip(ample, ledger.left, ledger.largest_call, strict=True)
        return Spend(*(max(min(wanted, left / (lanes + 1)), least) for wanted, left, least in limits))
