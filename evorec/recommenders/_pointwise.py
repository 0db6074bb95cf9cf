"""A model is asked yes or no about one candidate at a time, which even a small one can answer."""

from evorec.data import Item, Query, Show, name
from evorec.keyed import stable_hash
from evorec.models import UNUSABLE, Ranking
from evorec.recommenders._local import PlainTextRecommender

_QUESTION = "Following the instruction, should this item be recommended to the user? Answer Yes or No."


class PointwiseRecommender(PlainTextRecommender):
    """Ranks by the odds of Yes against No. No candidate sees another, so their order cannot matter."""

    async def rank(self, query: Query, profile: str = "") -> Ranking:
        items = query.candidates
        odds, faults = await self._client.odds(
            lambda detail: self.question(query, detail, profile), self.cases(query), subject=query.user
        )
        answered = {place: each for place, each in enumerate(odds) if each is not None}
        order = sorted(answered, key=lambda place: (-answered[place], stable_hash(items[place].id)))
        return Ranking(tuple(order), tuple(fault for fault in faults if fault != UNUSABLE or not order))

    def question(self, query: Query, detail: float = 1.0, profile: str = "") -> str:
        lines = self._display.user_lines(query, detail, profile)
        return "\n".join([*lines, "", f"Instruction: {self._prompt}", "", _QUESTION])

    def cases(self, query: Query) -> list[str]:
        return [f"Item: {_card(item, self._display.show)}" for item in query.candidates]


def _card(item: Item, show: Show) -> str:
    """One word for popularity: a small model makes nothing of a count, and each token is paid for every candidate."""
    return name(item, show) if show == "titles" else f"{name(item, show)} ({'popular' if item.head else 'niche'})"
