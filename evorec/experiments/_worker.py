"""What runs on a Dask worker. It touches no disk of the client's, and reads API keys from its own environment."""

import asyncio
import pickle
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evorec.experiments._cast import ModelCast
from evorec.models._chat import ChatModel
from evorec.models._gateway import Gateway
from evorec.models._ledger import CapReached, Spend
from evorec.models._settings import ModelSettings
from evorec.runs._journal import Attempt, Call, Journal
from evorec.simulations._stage import Job, LocalExecutor, World


@dataclass(eq=False)
class Parcel:
    """Something large, which a worker unpacks once however many chunks use it."""

    packed: bytes
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, content: object) -> "Parcel":
        import cloudpickle

        return cls(cloudpickle.dumps(content))

    @cached_property
    def content(self) -> Any:
        return pickle.loads(self.packed)

    def __getstate__(self) -> dict[str, Any]:
        return {"packed": self.packed, "name": self.name}


@dataclass(frozen=True)
class Chunk:
    """`known` holds the journal's answers about these users. `cap` is None for work that makes no calls."""

    job: Job[Any, Any]
    units: Mapping[int, tuple[int, Any]]
    settings: ModelSettings
    seed: int
    own_models: Mapping[str, ChatModel]
    phase: str
    scope: str
    known: Sequence[Call] = ()
    cap: Spend | None = None
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Returned:
    """What was paid for comes back even if the chunk ended in an `error` or ran out of allowance."""

    results: dict[int, Any]
    calls: list[Call]
    attempts: list[Attempt]
    largest_call: Spend
    error: Exception | None


_last = threading.local()


def work_on(split: Parcel, snapshot: Parcel, rest: Parcel, chunk: Chunk) -> Returned | None:
    """None if this is Dask's second try at a paid chunk: the first may have spent its allowance."""
    if chunk.cap is not None:
        from distributed import Event

        begun = Event(chunk.name)
        if begun.is_set():
            return None
        begun.set()

    # Free work keeps its stage, and so its caches, from one chunk to the next.
    if chunk.cap is not None or getattr(_last, "name", None) != rest.name:
        gateway = Gateway(chunk.settings, Journal(), chunk.cap)
        gateway.phase, gateway.scope = chunk.phase, chunk.scope
        gateway.journal.write(chunk.known)
        task, objectives, recommenders, embeddings = rest.content
        _last.name, _last.cast = rest.name, ModelCast(gateway, chunk.seed, chunk.own_models)
        _last.world = World(split.content, task, snapshot.content, objectives, recommenders, embeddings)
        _last.executor = LocalExecutor(_last.cast, chunk.settings.concurrency)
    return asyncio.run(_work(chunk, _last.world, _last.cast, _last.executor))


async def _work(chunk: Chunk, world: World, cast: ModelCast, executor: LocalExecutor) -> Returned:
    indices, results, error = list(chunk.units), {}, None

    def done(finished: dict[int, Any]) -> None:
        results.update({indices[place]: result for place, result in finished.items()})

    try:
        await executor.run(world, chunk.job, list(chunk.units.values()), done)
    except CapReached:
        pass  # only the chunk's allowance; the client knows whether there is more
    except Exception as failure:
        error = failure
    finally:
        await cast.close()
    journal, ledger = cast.gateway.journal, cast.gateway.ledger
    return Returned(results, journal.calls()[len(chunk.known) :], journal.attempts(), ledger.largest_call, error)
