"""NSGA-II, MOEA/D and IBEA on a genome that is no prompt: a number that should be near both 0 and 2."""

import random

from evorec.evolution import IBEA, MOEAD, NSGA2, Feedback, optimise


class Blend:
    def initial(self, draw: str) -> float:
        return random.Random(draw).uniform(-10, 10)

    def child(self, parents: tuple[float, float], feedback: Feedback | None, draw: str) -> float:
        return sum(parents) / 2 + random.Random(draw).gauss(0, 0.5)


def nearness(x: float) -> tuple[float, float]:
    return -(x**2), -((x - 2) ** 2)


for algorithm in (NSGA2(12), MOEAD(12, objectives=2), IBEA(12)):
    front = [each.genome for each in optimise(algorithm, Blend(), nearness, generations=30)]
    print(f"{type(algorithm).__name__}: from {min(front):.2f} to {max(front):.2f}")
