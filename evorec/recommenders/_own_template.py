"""A language model that is sent the user's own request, with nothing added."""

import functools
import json

from evorec.data import Query, plain_name
from evorec.models import UNUSABLE, Faults, ModelClient, Ranking
from evorec.prompts import STRAY, ItemFormat, ListReader, parse_template
from evorec.recommenders._chat import TemplatedRecommender
from evorec.recommenders._display import Display
from evorec.text import one_line


class OwnTemplateRecommender(TemplatedRecommender):
    def __init__(self, source: str, client: ModelClient, display: Display) -> None:
        super().__init__(parse_template(source), client, display)
        self._format = ItemFormat.of(display.item_format, display.answer)
        self._schema = json.loads(display.answer_schema) if display.answer_schema else None
        columns = {plain_name(name): name for name in display.user_columns}
        named = ((name, columns.get(plain_name(name))) for name in self._template.placeholders)
        self._user_columns = {name: column for name, column in named if column}

    async def rank(self, query: Query) -> Ranking:
        def read(text: str) -> tuple[tuple[int, ...], Faults]:
            ranking = ListReader(query.candidates, self._format).ranking(text, query.top)
            return ranking.order, ranking.faults

        order, faults = await self._ask(query, functools.partial(self._values, query), self._schema, read)
        return Ranking(order or (), faults)

    async def name_titles(self, query: Query) -> list[str] | None:
        """The same answer, unrepaired. An id or number stands for its title if it is a candidate's."""

        def read(text: str) -> tuple[list[str] | None, Faults]:
            entries, faults = ListReader(query.candidates, self._format).entries(text)
            titles = [written if at == STRAY else query.candidates[at].title for written, at in entries]
            return None if UNUSABLE in faults else titles, faults

        return (await self._ask(query, functools.partial(self._values, query), self._schema, read))[0]

    def _values(self, query: Query, detail: float) -> dict[str, str]:
        """Only the history gives way to a short context."""
        user = {name: one_line(query.user_attributes.get(column, "")) for name, column in self._user_columns.items()}
        return user | {
            "history": "\n".join(self._format.lines([*self._display.history(query, detail), *query.clicks])),
            "candidates": "\n".join(self._format.candidates(query.candidates)),
        }
