"""Evolution on any genome whose scores need no users: the algorithms alone."""

import math
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Generic

from evorec.concurrency import gather_map, resolved, run_sync
from evorec.errors import InputError
from evorec.evolution._checked import CheckedAlgorithm, refuse_incomplete
from evorec.evolution._interfaces import Algorithm, Fitness, G, Mating, Variation
from evorec.keyed import keyed_rng
from evorec.text import one_line


@dataclass(frozen=True)
class Solution(Generic[G]):
    """A genome with its objectives' values."""

    genome: G
    values: tuple[float, ...]


def optimise(
    algorithm: Algorithm,
    variation: Variation[G],
    evaluate: Callable[[G], Iterable[float] | Awaitable[Iterable[float]]],
    *,
    generations: int,
    seed: int = 0,
) -> list[Solution[G]]:
    """The front after so many generations. `evaluate` gives a genome's objectives, all to be maximised."""
    algorithm = CheckedAlgorithm(algorithm)
    refuse_incomplete("variation", variation)
    if not callable(evaluate):
        raise InputError("evaluate must be a function that takes one genome.")
    if not isinstance(generations, Integral) or generations < 0:
        raise InputError(f"generations is {generations!r}. Give a whole number from 0 up.")
    solutions: list[Solution[G]] = []
    fitness: dict[int, Fitness] = {}

    async def bred(birth: tuple[Mating | None, str]) -> Solution[G] | None:
        mating, draw = birth
        if mating is None:
            genome = await resolved(variation.initial(draw))
        else:
            genome = await resolved(
                variation.child((solutions[mating[0]].genome, solutions[mating[1]].genome), None, draw)
            )
        return None if genome is None else Solution(genome, _numbers(await resolved(evaluate(genome))))

    def numbered(solution: Solution[G]) -> int:
        values, first = solution.values, (solutions or [solution])[0].values
        if not values or len(values) != len(first) or not all(map(math.isfinite, values)):
            raise InputError(f"evaluate gave {values}. Return the same number of finite values for every genome.")
        fitness[len(solutions)] = Fitness(values)
        solutions.append(solution)
        return len(solutions) - 1

    async def breed(matings: Sequence[Mating | None], batch: str) -> None:
        born = await gather_map(bred, [(mating, f"{seed}.{batch}.{slot}") for slot, mating in enumerate(matings)])
        children = [None if solution is None else numbered(solution) for solution in born]
        if not solutions:
            raise InputError("The variation's initial method gave no genome. Return one for at least some draws.")
        algorithm.tell(children, fitness)

    async def evolve() -> None:
        await breed([None] * algorithm.size, "0")
        for generation in range(1, generations + 1):
            asked = 0
            while asked < algorithm.size:
                matings = algorithm.ask(keyed_rng(seed, "mating", generation, asked))
                await breed(matings, f"{generation}.{asked}")
                asked += len(matings)

    run_sync(evolve())
    return [solutions[each] for each in algorithm.result()]


def _numbers(values: Iterable[float]) -> tuple[float, ...]:
    with suppress(TypeError, ValueError):
        if not isinstance(values, str | Mapping):
            return tuple(map(float, values))
    raise InputError(f"evaluate gave {one_line(repr(values), 60)}. Return a tuple with a number for each objective.")
