"""The built-in algorithms and protocols, by name."""

from typing import Literal, NamedTuple

from evorec.evolution import _paper, _robust
from evorec.evolution._checked import CheckedAlgorithm
from evorec.evolution._ibea import IBEA
from evorec.evolution._interfaces import Algorithm, Variation
from evorec.evolution._moead import MOEAD
from evorec.evolution._nsga2 import NSGA2
from evorec.settings import AlgorithmName, ProtocolName

PROTOCOLS = {"robust": _robust, "paper": _paper}


class Method(NamedTuple):
    """How to search. An `ablation` takes away the operator's example, or breeding itself, which leaves random search.

    A `variation` replaces the run's operator.
    """

    algorithm: AlgorithmName | Algorithm
    protocol: ProtocolName
    neighbours: int = 3
    feedback: bool = False
    ablation: Literal["no_example", "no_variation"] | None = None
    variation: Variation[str] | None = None


def make_algorithm(method: Method, size: int, objectives: int) -> Algorithm:
    if not isinstance(method.algorithm, str):
        return CheckedAlgorithm(method.algorithm)
    if method.algorithm == "moead":
        return MOEAD(size, objectives, method.neighbours, one_at_a_time=method.protocol == "paper")
    return NSGA2(size) if method.algorithm == "nsga2" else IBEA(size)
