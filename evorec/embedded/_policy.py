"""The embedded agents: they act on their notes through the sentence encoder."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.agents import (
    AVOIDS,
    CHOSEN_BY,
    DRAWN_TO,
    FANS_LIKE,
    LIKES,
    REVIEW_LENGTH,
    WROTE,
    Calibration,
    ChoiceFeedback,
    ItemAgent,
    Reflection,
    ScoringPolicy,
    UserAgent,
    notes,
    with_notes,
)
from evorec.models import Encoder, Vectors, unit
from evorec.text import one_line

# The weight of a kind's latest note, and the factor for each older one. A line with no label weighs 1.
# Set on second-to-last interactions of ml-latest-small.
_WEIGHTS = {LIKES: (1.0, 0.83), DRAWN_TO: (0.05, 0.95), AVOIDS: (-0.05, 1.0), WROTE: (0.1, 1.0), FANS_LIKE: (0.2, 1.0)}
_TIMES_CHOSEN = re.compile(rf"{CHOSEN_BY}(\d{{1,12}})")
_FAME = 0.05  # per unit of log(times chosen), beside a cosine
_RECALLED_WEIGHT = 0.15
_OWNED_WEIGHT = 0.5
_PASSED_ON = 3  # notes that each side takes from the other in one reflection


class _Parsed(NamedTuple):
    texts: tuple[str, ...]
    weights: Vectors
    times_chosen: int


class EmbeddedPolicy(ScoringPolicy):
    """A memory's vector is the weighted sum of its notes' vectors, and affinity is their cosine."""

    def __init__(self, encoder: Encoder, calibration: Calibration) -> None:
        super().__init__(calibration)
        self._encoder = encoder
        self._notes: dict[str, Vectors] = {}
        self._memory_vector = functools.lru_cache(maxsize=16384)(self._sum_of_notes)

    async def preview(self, memories: Iterable[str]) -> None:
        if fresh := set().union(*(_parse(memory).texts for memory in memories)).difference(self._notes):
            await self._encoder.ready(fresh)
            self._notes.update((text, unit(self._encoder.vector(text) - self._centre)) for text in fresh)

    async def scores(self, user: UserAgent, items: Sequence[ItemAgent]) -> NDArray[np.float64]:
        offered = [item.memory for item in items]
        recalled = [entry.replace("; ", "\n") for entry in user.recalled]
        await self.preview([user.memory, *offered, *recalled, *user.owned])
        taste = self._memory_vector(user.memory)
        for weight, memories in ((_RECALLED_WEIGHT, recalled), (_OWNED_WEIGHT, user.owned)):
            if memories:
                taste = unit(taste + np.float32(weight) * unit(np.sum([*map(self._memory_vector, memories)], axis=0)))
        return np.array(
            [
                float(self._memory_vector(item) @ taste) + _FAME * math.log1p(_parse(item).times_chosen)
                for item in offered
            ]
        )

    def explain(self, user: UserAgent, item: ItemAgent) -> str:
        nearest = self._nearest(notes(user.memory, LIKES), self._memory_vector(item.memory), 1)
        return f"{item.name} reminds me of {nearest[0]}." if nearest else super().explain(user, item)

    async def reflect(self, user: UserAgent, feedback: ChoiceFeedback, occasion: str) -> Reflection:
        """The item learns what its fan likes, and the fan what the item's other fans like."""
        await self.preview([user.memory, feedback.taken.memory])
        name, passed = feedback.taken.name, feedback.passed.name
        liked = notes(user.memory, LIKES)
        avoided = [] if feedback.correct or passed in liked else [passed]
        outdated = [DRAWN_TO + note for note in avoided]
        if feedback.repeated:
            return Reflection(with_notes(user.memory, {AVOIDS: avoided}, outdated), feedback.taken.memory)

        decided = {name, *liked, *avoided, *notes(user.memory, AVOIDS)}
        offered = [note for note in dict.fromkeys(notes(feedback.taken.memory, FANS_LIKE)) if note not in decided]
        user_memory = with_notes(
            user.memory,
            {
                LIKES: [name],
                WROTE: [one_line(feedback.review, REVIEW_LENGTH)] if feedback.review.strip() else [],
                DRAWN_TO: self._nearest(offered, self._memory_vector(user.memory), _PASSED_ON),
                AVOIDS: avoided,
            },
            dropped=[AVOIDS + name, DRAWN_TO + name, *outdated],
        )
        rest = [line for line in feedback.taken.memory.splitlines()[1:] if not line.startswith(CHOSEN_BY)]
        counted = "\n".join([name, f"{CHOSEN_BY}{_parse(feedback.taken.memory).times_chosen + 1}", *rest])
        return Reflection(user_memory, with_notes(counted, {FANS_LIKE: [n for n in liked if n != name][:_PASSED_ON]}))

    @functools.cached_property
    def _centre(self) -> Vectors:
        """What all of the catalogue's names share, which tells none of them apart."""
        centre: Vectors = self._encoder.encode(self._calibration["typical_items"]).mean(axis=0)
        return centre

    def _sum_of_notes(self, memory: str) -> Vectors:
        texts, weights, _ = _parse(memory)
        return unit(weights @ np.array([self._notes[text] for text in texts])) if texts else 0 * self._centre

    def _nearest(self, texts: Sequence[str], vector: Vectors, count: int) -> list[str]:
        closeness = np.array([self._notes[text] for text in texts]).reshape(len(texts), len(vector)) @ vector
        return [texts[at] for at in np.argsort(-closeness, kind="stable")[:count]]


@functools.lru_cache(maxsize=16384)
def _parse(memory: str) -> _Parsed:
    texts, weights, times_chosen = [], [], 0
    next_weight = {label: weight for label, (weight, _) in _WEIGHTS.items()}
    for line in memory.splitlines():
        head, colon, text = line.partition(": ")
        if (label := head + colon) in _WEIGHTS:
            texts.append(text)
            weights.append(next_weight[label])
            next_weight[label] *= _WEIGHTS[label][1]
        elif count := _TIMES_CHOSEN.fullmatch(line):
            times_chosen = int(count[1])
        elif line.strip():
            texts.append(line)
            weights.append(1.0)
    return _Parsed(tuple(texts), np.array(weights, dtype=np.float32), times_chosen)
