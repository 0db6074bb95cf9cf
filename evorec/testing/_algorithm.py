"""The contract of a selection algorithm."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from hypothesis import strategies as st

from evorec.errors import InputError
from evorec.evolution import Algorithm, Fitness, refuse_incomplete
from evorec.keyed import keyed_rng
from evorec.metrics import dominates
from evorec.testing._falsify import Breach, calling, falsify, require
from evorec.testing._strategies import fitnesses, up_to

_GENERATIONS = 3
_REVISIONS = 2


@dataclass(frozen=True)
class Round:
    """One call of `tell`. Newcomers are numbered as they come, and a mating beyond `children` has no child.

    `revised` gives new estimates for individuals told earlier.
    """

    children: tuple[Fitness | None, ...] = ()
    revised: tuple[tuple[int, Fitness], ...] = ()


def check_algorithm(
    algorithm: Algorithm, *, objectives: int = 2, constraints: bool = True, examples: int = 100, seed: int = 0
) -> None:
    """Raises `CheckFailed` unless the algorithm selects soundly and deterministically. Give it one not yet told.

    Its population stays within `size`, parents are individuals that it was told of, and the result is distinct and
    non-dominated by the latest estimates, and holds a newcomer that beats all others. With `constraints`, a smaller
    violation beats any values. Only copies are run.
    """
    __tracebackhide__ = True
    refuse_incomplete("algorithm", algorithm)
    if len(algorithm.population):
        raise InputError("This algorithm has a population already. Give check_algorithm a new one.")

    def check(rounds: list[Round]) -> None:
        first, second = (_Play(algorithm).through(rounds) for _ in range(2))
        for one, other in zip(first, second, strict=False):
            require(one == other, f"it is not deterministic: one run had {one}, and another {other}.")

    strategy = _rounds(algorithm.size, fitnesses(objectives, constraints))
    falsify(f"The algorithm {type(algorithm).__name__}", strategy, check, examples, seed)


@st.composite
def _rounds(draw: st.DrawFn, size: int, fitness: st.SearchStrategy[Fitness]) -> list[Round]:
    # The first population can be short, where an operator's attempts gave nothing usable.
    first = tuple(draw(fitness) for _ in range(draw(up_to(size, 1))))
    rounds = [Round(first)]
    for _ in range(draw(up_to(_GENERATIONS))):
        children = tuple(draw(fitness) if draw(up_to(2)) else None for _ in range(draw(up_to(size))))
        revised = draw(st.lists(st.tuples(st.integers(0, len(first) - 1), fitness), max_size=_REVISIONS))
        rounds.append(Round(children, tuple(revised)))
    return rounds


class _Play:
    """Drives a copy of the algorithm as a search would, and keeps a log of the calls."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = copy.deepcopy(algorithm)
        self._fitness: dict[int, Fitness] = {}
        self._log: list[str] = []

    def through(self, rounds: Sequence[Round]) -> list[str]:
        try:
            for number, each in enumerate(rounds):
                count = self._ask(number) if number else len(each.children)
                self._fitness.update(each.revised)
                self._judge(self._tell([*each.children, *[None] * count][:count]))
        except Breach as breach:
            breach.add_note("\n    ".join(["\nCalls:", *self._log]))
            raise
        return self._log

    def _ask(self, number: int) -> int:
        with calling("ask"):
            matings = [tuple(mating) for mating in self._algorithm.ask(keyed_rng("mating", number))]
            self._log.append(f"ask() -> {matings}")
            require(matings, "ask gave no mating, so a search would never end.")
            for mating in matings:
                require(len(mating) == 2 and self._known(mating), f"ask gave {mating}, not two known individuals.")
        return len(matings)

    def _tell(self, born: Sequence[Fitness | None]) -> list[int]:
        children: list[int | None] = []
        for fitness in born:
            children.append(None if fitness is None else len(self._fitness))
            if fitness is not None:
                self._fitness[len(self._fitness)] = fitness
        self._log.append(f"tell({children})")
        given = dict(self._fitness)
        with calling("tell"):
            self._algorithm.tell(list(children), given)
        require(given == self._fitness, "tell changed the fitnesses that it was given.")
        return [child for child in children if child is not None]

    def _judge(self, newcomers: Sequence[int]) -> None:
        with calling("result"):
            population, result = list(self._algorithm.population), list(self._algorithm.result())
            self._log.append(f"population {population}, result() -> {result}")
            require(self._known(population + result), "it holds an individual that it was never told of.")
        size = self._algorithm.size
        require(0 < len(population) <= size, f"its population has {len(population)} members, not 1 to {size}.")
        require(result, "its result is empty.")
        require(len(set(result)) == len(result), "its result repeats an individual.")
        for other, kept in itertools.product(dict.fromkeys(population + result), result):
            if self._beats(other, kept):
                raise Breach(f"its result holds {self._named(kept)}, which is dominated by {self._named(other)}.")
        for child in newcomers:
            if child not in result and all(self._beats(child, other) for other in self._fitness if other != child):
                raise Breach(f"its result lacks {self._named(child)}, which dominates every other.")

    def _known(self, individuals: Sequence[int]) -> bool:
        return all(individual in self._fitness for individual in individuals)

    def _beats(self, first: int, second: int) -> bool:
        """Deb's rule: the smaller violation wins, and dominance decides between equals."""
        ours, theirs = self._fitness[first], self._fitness[second]
        if ours.violation != theirs.violation:
            return ours.violation < theirs.violation
        return dominates(ours.values, theirs.values)

    def _named(self, individual: int) -> str:
        fitness = self._fitness[individual]
        return f"{individual} at {fitness.values}" + (
            f" with violation {fitness.violation}" if fitness.violation else ""
        )
