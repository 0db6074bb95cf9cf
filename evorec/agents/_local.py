"""Agents played by a local model: it writes their memories, and chooses by likelihood."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from evorec._text import one_line
from evorec.agents._chat import describe, rewritten
from evorec.agents._mind import Calibration, Lesson, Persona, Reflection
from evorec.agents._notes import item_name
from evorec.agents._scoring import ScoringMind
from evorec.models._caller import Caller

_MEMORY_TOKENS = 48
_ITEM_LENGTH = 160


class LikelihoodMind(ScoringMind):
    def __init__(self, caller: Caller, calibration: Calibration, seed: int) -> None:
        super().__init__(calibration, seed)
        self._caller = caller

    async def preview(self, memories: Iterable[str]) -> None:
        """Each request stands alone."""

    async def scores(self, user: Persona, items: Sequence[str]) -> NDArray[np.float64]:
        texts = [one_line(item.replace("\n", ". "), _ITEM_LENGTH) for item in items]
        fixed = sorted(set(texts))  # so that not even rounding depends on the order given
        scores = await self._caller.likelihoods(
            "", lambda detail: f"{describe(user, detail)}\nYou chose next:\n-", fixed, subject=user.id
        )
        # By the token, roughly: an item with a longer memory must not win or lose by its length.
        by_text = {text: score / len(text.split()) ** 0.5 for text, score in zip(fixed, scores, strict=True)}
        return np.array([by_text[text] for text in texts])

    async def reflect(self, user: Persona, lesson: Lesson, occasion: str) -> Reflection:
        """A small model cannot be trusted to keep what still holds, so its sentence goes before the old memory."""
        taken, passed = item_name(lesson.taken), item_name(lesson.passed)
        review = f" Your review: {one_line(lesson.review, 200)}" if lesson.review else ""

        async def sentence(task: str) -> str:
            text, _ = await self._caller.write(
                "",
                lambda detail: f"{describe(user, detail)}\nYou chose {taken} over {passed}.{review}\n{task}",
                max_tokens=_MEMORY_TOKENS,
                subject=user.id,
                sample=occasion,
            )
            return one_line(text, 160)

        tastes = await sentence('Say in one short sentence what you like. Begin with "I like".')
        fans = await sentence(f"Say in one short sentence what people who choose {taken} like.")
        return rewritten(user, lesson, f"Chose {taken}. {tastes} {user.memory}", fans)
