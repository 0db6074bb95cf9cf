"""Asking any operator for several texts."""

from collections.abc import Sequence

from evorec.concurrency import resolved
from evorec.evolution import BroodVariation, Feedback, Variation


async def written(
    operator: Variation[str], parents: tuple[str, str] | None, feedback: Feedback | None, draw: str, count: int
) -> Sequence[str | None]:
    """In one call, if the operator can. With no parents, they are first variants."""
    if count > 1 and isinstance(operator, BroodVariation):
        return await operator.brood(parents, feedback, draw, count)
    draws = [draw, *(f"{draw}.{n}" for n in range(1, count))]
    return [
        await resolved(operator.child(parents, feedback, each) if parents else operator.initial(each)) for each in draws
    ]


class Brooding:
    """For an operator whose lone child is a brood of one."""

    async def initial(self, draw: str) -> str | None:
        return next(iter(await self.brood(None, None, draw, 1)), None)

    async def child(self, parents: tuple[str, str], feedback: Feedback | None, draw: str) -> str | None:
        return next(iter(await self.brood(parents, feedback, draw, 1)), None)

    async def brood(
        self, parents: tuple[str, str] | None, feedback: Feedback | None, draw: str, count: int
    ) -> list[str]:
        raise NotImplementedError
