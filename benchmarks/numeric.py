"""A stand-in for a prompt that needs no model: weights on relevance, popularity, variety and noise.

It shows whether a protocol's gain comes from the protocol or from the embedded model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evorec.data import Case, Query, Split
from evorec.evolution import PROTOCOLS, Archive, Feedback, Method, Observation, Search, make_algorithm
from evorec.keyed import keyed_rng
from evorec.metrics import hypervolume
from evorec.models import load_encoder, unit
from evorec.settings import SessionSettings
from evorec.simulations import Outcome, built_in

Weights = tuple[float, ...]

START: Weights = (0.5, 0.0, 0.0, 1.0)
_LOW, _HIGH = np.array([-1, -1, 0, 0.1]), np.array([1, 1, 1, 1])


class Jitter:
    """Blend crossover and Gaussian mutation. It ignores feedback, so only the protocol can help."""

    async def initial(self, draw: str) -> Weights:
        return self._mutated(np.array(START), keyed_rng(draw))

    async def child(self, parents: tuple[Weights, Weights], feedback: Feedback | None, draw: str) -> Weights:
        rng = keyed_rng(draw)
        mix = rng.random(len(START))
        return self._mutated(mix * parents[0] + (1 - mix) * parents[1], rng)

    def _mutated(self, weights: np.ndarray, rng: np.random.Generator) -> Weights:
        return tuple(np.clip(weights + rng.normal(0, 0.2, len(weights)), _LOW, _HIGH).round(4).tolist())


@dataclass
class Features:
    relevance: np.ndarray
    popularity: np.ndarray
    categories: np.ndarray  # one row a candidate, summing to 1

    @classmethod
    def of(cls, query: Query) -> "Features":
        count = len(query.candidates)
        vectors = load_encoder().encode([item.title for item in (*query.candidates, *query.history[-20:])])
        vectors = unit(vectors - vectors[:count].mean(axis=0))
        labels = sorted({label for item in query.candidates for label in item.categories})
        member = np.array([[label in item.categories for label in labels] for item in query.candidates], dtype=float)
        return cls(
            _standard(vectors[:count] @ vectors[count:].mean(axis=0)),
            _standard(np.log1p([item.popularity for item in query.candidates])),
            member / np.maximum(member.sum(axis=1, keepdims=True), 1),
        )

    def rank(self, weights: Weights, user: str) -> tuple[int, ...]:
        """The noise is drawn anew for each pair of genome and user, as a sampled answer would be."""
        noise = keyed_rng(repr(weights), user).normal(size=len(self.relevance))
        scores = weights[0] * self.relevance + weights[1] * self.popularity + weights[3] * noise
        repeats = 2 * weights[2] * (self.categories > 0) @ self.categories.T
        order = []
        for _ in scores:
            order.append(best := int(scores.argmax()))
            scores -= repeats[best]
            scores[best] = -np.inf
        return tuple(order)


def _standard(values: Sequence[float] | np.ndarray) -> np.ndarray:
    return (values - np.mean(values)) / max(np.std(values), 1e-9)


class NumericProblem:
    """RSBench's objectives, as evorec measures them, for weights in place of prompts."""

    def __init__(self, split: Split, objectives: Sequence[str], features: dict[int, tuple[Case, Features]]) -> None:
        known = built_in(split, SessionSettings(), 1)
        self.objectives = objectives
        self._split = split
        self._measures = [known[name] for name in objectives]
        self._features = features

    def user_count(self, group: str) -> int:
        return len(getattr(self._split, group))

    async def evaluate(self, trials: Sequence[tuple[Weights, int]], group: str) -> list[Observation]:
        return [self._observe(weights, int(getattr(self._split, group)[user])) for weights, user in trials]

    def _observe(self, weights: Weights, user: int) -> Observation:
        if user not in self._features:
            case = self._split.case(user, "given")
            self._features[user] = case, Features.of(case.query)
        case, features = self._features[user]
        outcome = Outcome(case.query, features.rank(weights, case.query.user), case.target, 10)
        values = tuple(each.measure(outcome) for each in self._measures)
        signals = (
            each.signal(outcome) if each.signal else value for each, value in zip(self._measures, values, strict=True)
        )
        return Observation(values, tuple(signals))


async def held_out_hypervolume(problem: NumericProblem, method: Method, budget: int, seed: int) -> float:
    algorithm = make_algorithm(method, 10, len(problem.objectives))
    search = Search(algorithm, Jitter(), Archive(problem), START, budget, seed, inherit=method.inherit)
    front = [search.archive[each].genome for each in await PROTOCOLS[method.protocol].run(search)]
    users = range(min(200, problem.user_count("test")))
    scored = [await problem.evaluate([(weights, user) for user in users], "test") for weights in front]
    return hypervolume([np.mean([each.values for each in observations], axis=0) for observations in scored])
