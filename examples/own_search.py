"""Search with your own selection and variation, from two seeds, and watch each generation."""

import random
from collections.abc import Mapping, Sequence

import numpy as np

import evorec
from evorec.evolution import Feedback, Fitness

IDEAS = ["Prefer popular items.", "Prefer niche items.", "Prefer a diverse list.", "Prefer new releases."]


class BestSum:
    """Keeps the individuals whose objectives add up to most."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.population: list[int] = []

    def ask(self, rng: np.random.Generator) -> list[tuple[int, int]]:
        return [tuple(rng.choice(self.population, 2)) for _ in range(self.size)]

    def tell(self, children: Sequence[int | None], fitness: Mapping[int, Fitness]) -> None:
        known = {*self.population, *children} - {None}
        ranked = sorted(known, key=lambda each: (fitness[each].violation, -sum(fitness[each].values), each))
        self.population = ranked[: self.size]

    def result(self) -> list[int]:
        return self.population[:1]


class AddAnIdea:
    """`draw` names the attempt. Seeding by it makes the run repeatable."""

    def initial(self, draw: str) -> str:
        return " ".join(random.Random(draw).sample(IDEAS, 2))

    def child(self, parents: tuple[str, str], feedback: Feedback | None, draw: str) -> str:
        return f"{parents[0]} {random.Random(draw).choice(IDEAS)}"


def show(generation: evorec.Generation) -> None:
    print(f"Generation {generation.number}: hypervolume {generation.hypervolume:.3f}")


search = {"algorithm": BestSum(4), "variation": AddAnIdea(), "on_generation": show, "budget": 400}
seeds = ["Match the user's taste.", "Follow the user's latest choices."]
print(evorec.evolve(data="synthetic:100", objectives="accuracy,ild", prompt=seeds, **search).summary)
