"""Agents played by a small model: it writes their memories, and chooses by the odds of Yes or by likelihood."""

from collections.abc import Sequence

import numpy as np

from evorec.agents._choice_model import Calibration, ChoiceModel
from evorec.agents._policy import AgentPolicy, best_first
from evorec.agents._records import ChoiceFeedback, ItemAgent, Meetings, Reflection, UserAgent
from evorec.agents._telling import describe, known_of, prose, questioned, rewritten
from evorec.arrays import Values
from evorec.models import ModelClient
from evorec.text import one_line

_MEMORY_TOKENS = 48
_ITEM_LENGTH = 160
_SENTENCE_LENGTH = 160
_REVIEW_LENGTH = 200
_TRUST = 0.5  # in log odds of a pick, for each unit of the log odds of Yes
_QUESTION = "You are this person. Would you like the following item? Answer Yes or No."


class LocalPolicy(AgentPolicy):
    """It reflects in single sentences. Unless `pointwise`, it judges by likelihood."""

    def __init__(self, client: ModelClient, calibration: Calibration, *, pointwise: bool) -> None:
        self._choice_model = ChoiceModel(calibration, self._judge, [_TRUST] if pointwise else [])
        self._client = client
        self._scores = self._odds if pointwise else self._likelihoods

    async def rank(self, user: UserAgent, candidates: Sequence[ItemAgent]) -> list[int]:
        return best_first(await self._scores(user, candidates), candidates)

    async def reflect(self, user: UserAgent, feedback: ChoiceFeedback, occasion: str) -> Reflection:
        """A small model cannot be trusted to keep what still holds, so its sentence goes before the old memory."""
        taken, passed = feedback.taken.name, feedback.passed.name
        review = f" Your review: {one_line(feedback.review, _REVIEW_LENGTH)}" if feedback.review else ""
        event = f"You chose {taken} over {passed}.{review}"
        tastes = await self._sentence(
            user, event, 'Say in one short sentence what you like. Begin with "I like".', occasion
        )
        fans = await self._sentence(
            user, event, f"Say in one short sentence what people who choose {taken} like.", occasion
        )
        return rewritten(user, feedback.taken, f"Chose {taken}. {tastes} {prose(user.memory)}", fans)

    async def reflect_on_rejection(self, user: UserAgent, item: ItemAgent, occasion: str) -> Reflection:
        event = f"You did not like {item.name}."
        tastes = await self._sentence(
            user, event, 'Say in one short sentence what you dislike. Begin with "I dislike".', occasion
        )
        critics = await self._sentence(
            user, event, f"Say in one short sentence whom {item.name} disappoints.", occasion
        )
        before = prose(item.memory).partition("\n")[2]
        return rewritten(user, item, f"Rejected {item.name}. {tastes} {prose(user.memory)}", f"{critics} {before}")

    async def answer(self, user: UserAgent, question: str) -> str:
        text, _ = await self._client.write(
            "", lambda detail: questioned(user, question, detail), max_tokens=2 * _MEMORY_TOKENS, subject=user.id
        )
        return one_line(text)

    async def _sentence(self, user: UserAgent, event: str, task: str, occasion: str) -> str:
        text, _ = await self._client.write(
            "",
            lambda detail: f"{describe(user, detail)}\n{event}\n{task}",
            max_tokens=_MEMORY_TOKENS,
            subject=user.id,
            sample=occasion,
        )
        return one_line(text, _SENTENCE_LENGTH)

    async def _judge(self, meetings: Meetings) -> Values:
        return (await self._scores(meetings.users[0], meetings.items))[:, None]

    async def _odds(self, user: UserAgent, items: Sequence[ItemAgent]) -> Values:
        """An item that gets neither Yes nor No scores as the worst of its page."""
        odds, _ = await self._client.odds(
            lambda detail: f"{describe(user, detail)}\n\n{_QUESTION}",
            [f"Item: {_text(item)}{known_of(user, item)}" for item in items],
            subject=user.id,
        )
        worst = min((each for each in odds if each is not None), default=0.0)
        return np.array([worst if each is None else each for each in odds])

    async def _likelihoods(self, user: UserAgent, items: Sequence[ItemAgent]) -> Values:
        texts = [_text(item) for item in items]
        fixed = sorted(set(texts))  # so that not even rounding depends on the order given
        scores = await self._client.likelihoods(
            "", lambda detail: f"{describe(user, detail)}\nYou chose next:\n-", fixed, subject=user.id
        )
        # By the token, roughly: an item with a longer memory must not win or lose by its length.
        by_text = {text: score / len(text.split()) ** 0.5 for text, score in zip(fixed, scores, strict=True)}
        return np.array([by_text[text] for text in texts])


def _text(item: ItemAgent) -> str:
    return one_line(prose(item.memory).replace("\n", ". "), _ITEM_LENGTH)
