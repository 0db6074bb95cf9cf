"""How the embedded recommender reads a prompt: as weights on criteria."""

import functools
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from evorec.embedded._grammar import GIVEN_ORDER, REMARKS, REVERSED_ORDER, affirmed, clauses, subject
from evorec.models import Encoder
from evorec.text import sentences, words

_PREFERENCE = re.compile(r"\b(prefer|favou?r|recommend|show|promote|boost|prioriti[sz]e|choose|pick|more|first)\b")
_SHARPNESS = 2  # of the kernel between a clause and an exemplar
_SHARED_WORDS = 0.3  # weight of wording beside meaning
_RIDGE = 0.2
_LEAST_CONFIDENCE = 0.25


@dataclass(frozen=True)
class Reading:
    """`topics` are the clauses that state a preference, in case one names a category."""

    weights: dict[str, float]
    topics: tuple[tuple[str, float], ...]


class InstructionReader:
    """Kernel ridge regression from a clause to the criteria of the exemplars."""

    def __init__(self, encoder: Encoder) -> None:
        table = tomllib.loads(files(__package__).joinpath("_exemplars.toml").read_text(encoding="utf-8"))
        self._meanings = [(criterion, sign) for criterion in table for sign in (1, -1)]
        exemplars, meanings = [], []
        for criterion, poles in table.items():
            for pole, texts in poles.items():
                for plain, sign in (affirmed(text.lower()) for text in texts):
                    exemplars.append(subject(plain))
                    meanings.append(self._meanings.index((criterion, sign if pole == "+" else -sign)))
        self._encoder = encoder
        self._vectors = encoder.encode(exemplars).astype(float)
        self._stems = {stem: n for n, stem in enumerate(sorted({*_stems(" ".join(exemplars))}))}
        self._wording = self._bag_of_stems(exemplars)
        labels = np.eye(len(self._meanings))[meanings]
        self._coefficients = np.linalg.solve(self._kernel(exemplars) + _RIDGE * np.eye(len(labels)), labels)
        self._meaning = functools.lru_cache(maxsize=20000)(self._classify)

    def read(self, prompt: str) -> Reading:
        # Squares add up, so that saying a thing twice counts for less than double.
        squares: dict[str, float] = defaultdict(float)
        topics = []
        for sentence in sentences(prompt):
            found: dict[str, float] = {}
            for clause, weight in clauses(sentence):
                criterion, sign = self._meaning(subject(clause))
                if criterion != "nothing":
                    found.setdefault(criterion, weight * sign)
                elif weight < 0 or _PREFERENCE.search(clause):
                    topics.append((clause, weight))
            for criterion, weight in found.items():
                squares[criterion] += weight * abs(weight)
        weights = {name: math.copysign(math.sqrt(abs(square)), square) for name, square in squares.items()}
        # To disregard an order is not to reverse it.
        weights |= {name: max(0.0, weights[name]) for name in (GIVEN_ORDER, REVERSED_ORDER) if name in weights}
        return Reading(weights, tuple(topics))

    def _classify(self, text: str) -> tuple[str, int]:
        """The criterion first, then its direction: opposites lie close together and would split the vote."""
        if order := next((name for name in (GIVEN_ORDER, REVERSED_ORDER, REMARKS) if name in text), None):
            return order, 1
        scores = dict(zip(self._meanings, (self._kernel([text]) @ self._coefficients)[0], strict=True))
        support: dict[str, float] = defaultdict(float)
        for (criterion, _), score in scores.items():
            support[criterion] += score
        best = max(support, key=support.__getitem__)
        if not text or support[best] < _LEAST_CONFIDENCE:
            return "nothing", 1
        return max((meaning for meaning in scores if meaning[0] == best), key=scores.__getitem__)

    def _kernel(self, texts: Sequence[str]) -> NDArray[np.float64]:
        meaning = np.exp(_SHARPNESS * (self._encoder.encode(texts) @ self._vectors.T - 1))
        similarity: NDArray[np.float64] = meaning + _SHARED_WORDS * self._bag_of_stems(texts) @ self._wording.T
        return similarity

    def _bag_of_stems(self, texts: Sequence[str]) -> NDArray[np.float64]:
        bags = np.zeros((len(texts), len(self._stems)))
        for bag, text in zip(bags, texts, strict=True):
            stems = set(_stems(text))
            bag[[self._stems[stem] for stem in stems if stem in self._stems]] = max(1, len(stems)) ** -0.5
        return bags


def _stems(text: str) -> list[str]:
    return [word[:6].removesuffix("s") for word in words(text)]


load_reader = functools.cache(InstructionReader)
