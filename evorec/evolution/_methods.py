"""The built-in algorithms and protocols, by name."""

from typing import NamedTuple

from evorec.evolution import _paper, _robust
from evorec.evolution._checked import CheckedAlgorithm
from evorec.evolution._ibea import IBEA
from evorec.evolution._interfaces import Algorithm
from evorec.evolution._moead import MOEAD
from evorec.evolution._nsga2 import NSGA2
from evorec.settings import AlgorithmName, ProtocolName

PROTOCOLS = {"robust": _robust, "paper": _paper}


class Method(NamedTuple):
    """How to search. The last three are what RSBench's ablations and ours take away."""

    algorithm: AlgorithmName | Algorithm
    protocol: ProtocolName
    neighbours: int = 3
    feedback: bool = False
    example: bool = True
    inherit: bool = True


def make_algorithm(method: Method, size: int, objectives: int) -> Algorithm:
    if not isinstance(method.algorithm, str):
        return CheckedAlgorithm(method.algorithm)
    if method.algorithm == "moead":
        return MOEAD(size, objectives, method.neighbours, one_at_a_time=method.protocol == "paper")
    return NSGA2(size) if method.algorithm == "nsga2" else IBEA(size)
