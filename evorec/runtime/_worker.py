"""What runs on a Dask worker. It touches no disk of the client's, and reads API keys from its own environment."""

import asyncio
import pickle
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evorec.models import CapReached, Experience, Gateway, Spend
from evorec.runs import Attempt, Call, Journal
from evorec.runtime._local_executor import Batch, LocalExecutor
from evorec.runtime._model_factory import ModelFactory
from evorec.runtime._plugins import Plugins
from evorec.settings import ModelSettings
from evorec.simulations import Job, World


class Parcel:
    """Something large, which a worker unpacks once however many chunks use it."""

    def __init__(self, content: object) -> None:
        import cloudpickle

        self.packed, self.name = cloudpickle.dumps(content), uuid.uuid4().hex

    @cached_property
    def content(self) -> Any:
        return pickle.loads(self.packed)

    def __getstate__(self) -> dict[str, Any]:
        return {"packed": self.packed, "name": self.name}


@dataclass(frozen=True)
class Chunk:
    """`known` holds the journal's answers about these users. `cap` is None for work that makes no calls."""

    job: Job[Any, Any]
    batches: Sequence[Batch]
    settings: ModelSettings
    seed: int
    plugins: Plugins
    known: Sequence[Call] = ()
    cap: Spend | None = None
    experience: Experience | None = None
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Returned:
    """What was paid for comes back even if the chunk ended in an `error` or ran out of allowance."""

    results: dict[int, Any]
    calls: list[Call]
    attempts: list[Attempt]
    largest_call: Spend
    skipped: Mapping[str, tuple[str, str]]
    error: Exception | None


_last = threading.local()


def work_on(candidates: Parcel, snapshot: Parcel, rest: Parcel, chunk: Chunk) -> Returned | None:
    """None if this is Dask's second try at a paid chunk: the first may have spent its allowance."""
    if chunk.cap is not None:
        from distributed import Event

        begun = Event(chunk.name)
        if begun.is_set():
            return None
        begun.set()

    # Free work keeps its simulator, and so its caches, from one chunk to the next.
    if chunk.cap is not None or getattr(_last, "name", None) != rest.name:
        gateway = Gateway(chunk.settings, Journal(), chunk.cap, chunk.experience)
        gateway.journal.write(chunk.known)
        _last.name, _last.factory = rest.name, ModelFactory(gateway, chunk.seed, chunk.plugins)
        _last.world = rest.content(candidates.content, snapshot=snapshot.content)
        _last.executor = LocalExecutor(_last.factory, chunk.settings.concurrency)
    return asyncio.run(_work(chunk, _last.world, _last.factory, _last.executor))


async def _work(chunk: Chunk, world: World, factory: ModelFactory, executor: LocalExecutor) -> Returned:
    results, error = dict[int, Any](), None
    try:
        await executor.work(world, chunk.job, chunk.batches, lambda unit, _, result: results.update({unit: result}))
    except CapReached:
        pass  # only the chunk's allowance; the client knows whether there is more
    except Exception as failure:
        error = failure
    finally:
        await factory.close()
    gateway, journal = factory.gateway, factory.gateway.journal
    calls = [journal.with_request(call) for call in journal.calls()[len(chunk.known) :]]
    return Returned(results, calls, journal.attempts(), gateway.ledger.largest_call, gateway.experience.skipped, error)
