"""Items embedded once for a whole sweep. Each worker would otherwise embed them all for itself."""

from dataclasses import replace

from evorec.data import name
from evorec.models import Vectors, load_encoder
from evorec.simulations import Executor, Simulator, World

_NAMES_PER_UNIT = 500


async def with_embeddings(executor: Executor, world: World, encoder: str) -> World:
    """The world, with a vector for each item as the embedded recommender sees it."""
    names = {name(world.split.item(number), world.task.show) for number in range(world.split.item_count)}
    # Names of like length fill the encoder's batches.
    ordered = sorted(names, key=lambda text: (len(text), text))
    starts = range(0, len(ordered), _NAMES_PER_UNIT)
    units = [(start, (encoder, ordered[start : start + _NAMES_PER_UNIT])) for start in starts]
    embeddings: dict[str, Vectors] = {}

    def done(finished: dict[int, dict[str, Vectors]]) -> None:
        for part in finished.values():
            embeddings.update(part)

    await executor.run(world, _embed, units, done, heavy=True)
    return replace(world, embeddings=embeddings)


async def _embed(_simulator: Simulator, _start: int, work: tuple[str, list[str]]) -> dict[str, Vectors]:
    encoder, names = work
    return dict(zip(names, load_encoder(encoder).encode(names), strict=True))
