"""A local model ranks by likelihood, which works even where it is too small to write a ranking."""

import re

from evorec.data import Query, card, name
from evorec.keyed import stable_hash
from evorec.models import ModelClient
from evorec.recommenders._display import Display

_LIST_MARKER = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s*")
_TOKENS_PER_TITLE = 20


class PlainTextRecommender:
    """What an audit asks of a model that is too small to write JSON."""

    def __init__(self, prompt: str, client: ModelClient, display: Display) -> None:
        self._prompt = prompt
        self._client = client
        self._display = display

    async def name_titles(self, query: Query) -> list[str] | None:
        """The titles that the model writes when it is asked to, unrepaired."""
        count = query.top or len(query.candidates)

        def write(detail: float) -> str:
            listed = (f"{n}. {card(item, self._display.show, detail)}" for n, item in enumerate(query.candidates, 1))
            task = f"Write the titles of the best {count} candidates, one a line, and nothing else."
            return self._about(query, detail, "\n".join(["Candidates:", *listed, task]))

        text, whole = await self._client.write(
            self._prompt, write, max_tokens=_TOKENS_PER_TITLE * count, subject=query.user
        )
        lines = text.splitlines() if whole else text.splitlines()[:-1]
        return [title for line in lines if (title := _LIST_MARKER.sub("", line).strip()) and title[-1] != ":"] or None

    async def write_profile(self, query: Query) -> str:
        task = "Describe this user's tastes in one sentence."
        text, _ = await self._client.write(
            "", lambda detail: self._about(query, detail, task), max_tokens=60, subject=query.user
        )
        return text

    def _about(self, query: Query, detail: float, task: str) -> str:
        return "\n".join([*self._display.user_lines(query, detail), task])


class LikelihoodRecommender(PlainTextRecommender):
    """Each candidate is scored on its own, so their order cannot matter."""

    async def rank(self, query: Query, profile: str = "") -> list[int]:
        items = query.candidates
        # In a fixed order, so that not even rounding depends on the order given.
        places = sorted(range(len(items)), key=lambda place: stable_hash(items[place].id))

        def open_list(detail: float) -> str:
            lines = self._display.user_lines(query, detail, profile)
            heading = [] if lines[-1].startswith("- ") else ["The user chose next:"]
            return "\n".join([*lines, *heading, "-"])

        scores = await self._client.likelihoods(
            self._prompt, open_list, [name(items[place], self._display.show) for place in places], subject=query.user
        )
        return [place for _, place in sorted(zip(scores, places, strict=True), key=lambda pair: -pair[0])]
