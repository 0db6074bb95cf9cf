"""A user's algorithm or variation, held to its interface so that a slip is named where it is made."""

import copy
import operator
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

import numpy as np

from evorec.errors import InputError
from evorec.evolution._interfaces import Algorithm, Fitness, Mating

_MEMBERS = {"variation": ("initial", "child"), "algorithm": ("size", "population", "ask", "tell", "result")}


def refuse_incomplete(role: str, value: object) -> None:
    """`role` is "algorithm" or "variation"."""
    if isinstance(value, type):
        raise InputError(f"{role} was given the class {value.__name__}. Give an instance of it.")
    if missing := [name for name in _MEMBERS[role] if not hasattr(value, name)]:
        raise InputError(
            f"{type(value).__name__} cannot be the {role}: it has no {missing[0]}. "
            f"Give an object with {', '.join(_MEMBERS[role])}."
        )
    if role == "algorithm" and not (isinstance(size := getattr(value, "size", None), Integral) and int(size) >= 2):
        raise InputError(f"{type(value).__name__}'s size is {size!r}. Give a whole number from 2 up.")


class CheckedAlgorithm:
    """Works on a copy, so that the user's object is as new when a resume or another search is handed it."""

    def __init__(self, algorithm: Algorithm) -> None:
        refuse_incomplete("algorithm", algorithm)
        self.size = int(algorithm.size)
        self.population: list[int] = []
        self._algorithm = copy.deepcopy(algorithm)
        self._name = type(algorithm).__name__
        self._told: set[int] = set()

    def ask(self, rng: np.random.Generator) -> list[Mating]:
        asked = self._algorithm.ask(rng)
        pairs = [self._known(pair, "ask") for pair in asked] if isinstance(asked, Iterable) else []
        # None would stall a search, and too many would overrun its budget.
        if not 1 <= len(pairs) <= self.size or any(len(pair) != 2 for pair in pairs):
            raise InputError(f"{self._name}.ask must return from 1 to {self.size} pairs of parents.")
        return [(first, second) for first, second in pairs]

    def tell(self, children: Sequence[int | None], fitness: Mapping[int, Fitness]) -> None:
        self._told.update(child for child in children if child is not None)
        self._algorithm.tell(children, fitness)
        self.population = self._known(self._algorithm.population, "population")

    def result(self) -> list[int]:
        return list(dict.fromkeys(self._known(self._algorithm.result(), "result")))

    def _known(self, given: Iterable[int], member: str) -> list[int]:
        try:
            individuals = [operator.index(each) for each in given]
        except TypeError:
            individuals = []
        if not individuals or not self._told.issuperset(individuals):
            raise InputError(f"{self._name}.{member} must name individuals, by the numbers that tell was given.")
        return individuals
