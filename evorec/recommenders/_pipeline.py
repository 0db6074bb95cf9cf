"""A user's whole pipeline, of which evorec sees only the prompt that goes in and the ranking that comes out."""

import inspect
import json
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol, cast

from evorec.concurrency import resolved
from evorec.data import Query
from evorec.models import ChatReply, ChatRequest, ModelClient, Ranking, Usage, clean_ranking
from evorec.recommenders._protocol import as_ranking


@dataclass(frozen=True)
class Ranked:
    """A pipeline's ranking with the tokens that it took, so that they count against the caps."""

    positions: Iterable[int]
    usage: Usage


class Pipeline(Protocol):
    """A system that ranks under a prompt. Raise ConnectionError or TimeoutError to have a call tried again."""

    def rank(self, query: Query, prompt: str, /) -> Iterable[int] | Ranked | Awaitable[Iterable[int] | Ranked]:
        """Positions in `query.candidates`, counted from 0, best first."""


def accepts(recommender: object, arguments: int) -> bool:
    """Whether its `rank` can be called with so many."""
    try:
        inspect.signature(recommender.rank).bind(*[None] * arguments)  # type: ignore[attr-defined]
    except TypeError:
        return False
    except ValueError:  # compiled code need not say
        pass
    return True


@dataclass
class PipelineModel:
    """A pipeline in a model's place, so that its rankings are journalled, retried and limited as answers are."""

    name: str
    pipeline: Pipeline
    query: Query = Query("", (), ())  # noqa: RUF009

    async def complete(self, request: ChatRequest) -> ChatReply:
        answer = await resolved(self.pipeline.rank(self.query, request.system))
        ranked = answer if isinstance(answer, Ranked) else Ranked(cast(Iterable[int], answer), Usage(0, 0))
        order = as_ranking(ranked.positions, self.query, f"{type(self.pipeline).__name__}.rank returned").order
        return ChatReply(json.dumps(order), usage=ranked.usage)


@dataclass(frozen=True)
class PipelineRecommender:
    prompt: str
    model: PipelineModel
    client: ModelClient

    async def rank(self, query: Query) -> Ranking:
        def read(text: str, finish: str) -> tuple[tuple[int, ...], tuple[str, ...]]:
            ranking = clean_ranking(json.loads(text) if finish == "stop" else (), len(query.candidates), query.top)
            return ranking.order, ranking.faults

        gateway = self.client.gateway
        asked = [[item.id for item in items] for items in (query.history, query.clicks, query.candidates)]
        request = ChatRequest(
            self.prompt, json.dumps([*asked, query.top, *query.remarks]), None, gateway.settings.answer_tokens
        )
        client = replace(self.client, model=PipelineModel(self.model.name, self.model.pipeline, query))
        return Ranking(*await client.send(query.user, request, read))
