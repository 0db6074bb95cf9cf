"""The embedded agents: they act on their notes through the sentence encoder."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from evorec.agents import (
    AVOIDS,
    CACHED_MEMORIES,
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
from evorec.embedded._item_table import with_rows
from evorec.embedded._parsed_memory import ParsedMemory, parse_memory
from evorec.models import Encoder, Vectors, unit
from evorec.text import one_line

# Beside a cosine. Set on second-to-last interactions of ml-latest-small.
_FAME = 0.05  # per unit of log(times chosen)
_COMPANY = 1.2  # for the root of how much of the user's likes the item is chosen with
_DISLIKED = 1.0
_LEAST_LENGTH = 1e-6
_RECALLED_WEIGHT = 0.15
_OWNED_WEIGHT = 0.5
_PASSED_ON = 3  # notes that each side takes from the other in one reflection


class EmbeddedPolicy(ScoringPolicy):
    """A memory's vector is the weighted sum of its notes' vectors. Notes that name the same item also match by name."""

    notes_companions = True

    def __init__(self, encoder: Encoder, calibration: Calibration) -> None:
        super().__init__(calibration)
        self._encoder = encoder
        self._rows: dict[str, int] = {}  # of each note's text in `_vectors`
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._previewed: set[int] = set()  # hashes of memories
        self._choosing = functools.lru_cache(CACHED_MEMORIES)(lambda memory: self._sum(memory, liking=False))
        self._liking = functools.lru_cache(CACHED_MEMORIES)(lambda memory: self._sum(memory, liking=True))

    async def preview(self, memories: Iterable[str]) -> None:
        if not (unmet := [memory for memory in memories if hash(memory) not in self._previewed]):
            return
        if fresh := {text for memory in unmet for text in parse_memory(memory).texts if text not in self._rows}:
            await self._encoder.ready([*fresh, *([] if self._rows else self._calibration["typical_items"])])
            if texts := [text for text in fresh if text not in self._rows]:
                self._vectors = with_rows(
                    self._vectors, len(self._rows), unit(self._encoder.encode(texts) - self._centre)
                )
                self._rows.update(zip(texts, itertools.count(len(self._rows))))
        if len(self._previewed) > CACHED_MEMORIES * 4:
            self._previewed.clear()
        self._previewed.update(map(hash, unmet))

    async def scores(self, user: UserAgent, items: Sequence[ItemAgent]) -> NDArray[np.float64]:
        recalled = [entry.replace("; ", "\n") for entry in user.recalled]
        await self.preview([user.memory, *(item.memory for item in items), *recalled, *user.owned])
        taste, own = self._choosing(user.memory), parse_memory(user.memory)
        for weight, memories in ((_RECALLED_WEIGHT, recalled), (_OWNED_WEIGHT, user.owned)):
            if memories:
                taste = unit(taste + np.float32(weight) * unit(np.sum([*map(self._choosing, memories)], axis=0)))
        parsed = [parse_memory(item.memory) for item in items]
        affinities = _cosines([self._choosing(item.memory) for item in items], taste)
        return np.array(
            [
                affinity
                + _FAME * math.log1p(its.times_chosen)
                + _COMPANY * _company(own, its)
                - (_DISLIKED if item.name in own.disliked else 0)
                for affinity, its, item in zip(affinities, parsed, items, strict=True)
            ]
        )

    async def judgements(self, user: UserAgent, items: Sequence[ItemAgent]) -> NDArray[np.float64]:
        """How far each item is like the user's pleasant surprises, is like their likes, and is chosen with them."""
        await self.preview([user.memory, *(item.memory for item in items)])
        own, described = parse_memory(user.memory), [self._liking(item.memory) for item in items]
        company = [_company(own, parse_memory(item.memory)) for item in items]
        return np.array(
            [_cosines(described, self._liking(user.memory)), _cosines(described, self._choosing(user.memory)), company]
        ).T

    def explain(self, user: UserAgent, item: ItemAgent) -> str:
        nearest = self._nearest(list(parse_memory(user.memory).named), self._choosing(item.memory), 1)
        return f"{item.name} reminds me of {nearest[0]}." if nearest else super().explain(user, item)

    async def reflect(self, user: UserAgent, feedback: ChoiceFeedback, occasion: str) -> Reflection:
        """The item learns what its fan likes, and the fan what the item's other fans like."""
        await self.preview([user.memory, feedback.taken.memory])
        name, passed = feedback.taken.name, feedback.passed.name
        liked = list(parse_memory(user.memory).named)
        avoided = [] if feedback.correct or passed in liked else [passed]
        outdated = [DRAWN_TO + note for note in avoided]
        if feedback.repeated:
            return Reflection(with_notes(user.memory, {AVOIDS: avoided}, outdated), feedback.taken.memory)

        decided = {name, *liked, *avoided, *notes(user.memory, AVOIDS), *parse_memory(user.memory).disliked}
        offered = [note for note in dict.fromkeys(notes(feedback.taken.memory, FANS_LIKE)) if note not in decided]
        user_memory = with_notes(
            user.memory,
            {
                LIKES: [name],
                WROTE: [one_line(feedback.review, REVIEW_LENGTH)] if feedback.review.strip() else [],
                DRAWN_TO: self._nearest(offered, self._choosing(user.memory), _PASSED_ON),
                AVOIDS: avoided,
            },
            dropped=[AVOIDS + name, DRAWN_TO + name, *outdated],
        )
        rest = [line for line in feedback.taken.memory.splitlines()[1:] if not line.startswith(CHOSEN_BY)]
        # An agent's own click is no evidence of an item's worth: counted, it would make every item more appealing.
        times = parse_memory(feedback.taken.memory).times_chosen + (not feedback.simulated)
        counted = "\n".join([name, f"{CHOSEN_BY}{times}", *rest])
        return Reflection(user_memory, with_notes(counted, {FANS_LIKE: [n for n in liked if n != name][:_PASSED_ON]}))

    @functools.cached_property
    def _centre(self) -> Vectors:
        """What all of the catalogue's names share, which tells none of them apart."""
        centre: Vectors = self._encoder.encode(self._calibration["typical_items"]).mean(axis=0)
        return centre

    def _sum(self, memory: str, *, liking: bool) -> Vectors:
        parsed = parse_memory(memory)
        if not parsed.texts:
            return 0 * self._centre
        weights = parsed.for_liking if liking else parsed.for_choosing
        total: Vectors = np.array(weights, np.float32) @ self._of_notes(parsed.texts)
        return total / max(math.sqrt(total @ total), _LEAST_LENGTH)

    def _of_notes(self, texts: Iterable[str]) -> Vectors:
        return self._vectors.take(list(map(self._rows.__getitem__, texts)), axis=0)

    def _nearest(self, texts: Sequence[str], vector: Vectors, count: int) -> list[str]:
        order = (-(self._of_notes(texts) @ vector)).argsort(kind="stable")[:count].tolist() if texts else []
        return [texts[at] for at in order]


def _cosines(vectors: Sequence[Vectors], other: Vectors) -> list[float]:
    """One by one, so that not even rounding depends on what else is on the page."""
    return [float(vector.dot(other)) for vector in vectors]


def _company(user: ParsedMemory, item: ParsedMemory) -> float:
    """The root of how much the item is chosen with the user's likes, the latest weighing most."""
    if not (shared := user.named.keys() & item.named.keys()):
        return 0.0
    return math.sqrt(math.fsum([user.named[each] * item.named[each] for each in shared]) / user.named_total)
