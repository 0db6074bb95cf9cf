"""Vectors from an OpenAI-compatible embeddings endpoint. Its calls are journalled, retried and capped like any."""

import asyncio
import base64
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

from evorec.concurrency import gather_map
from evorec.models._chat import ChatRequest, Usage
from evorec.models._encoder import Encoder, unit
from evorec.models._failures import Transient
from evorec.models._gateway import Gateway
from evorec.models._providers import Completion, Provider
from evorec.models._seat import Seat, UsageTag
from evorec.models._vector_cache import Vectors
from evorec.settings import Endpoint, usual_key_variable

_TEXTS_PER_CALL = 128
_MOST_CHARACTERS = 400  # of one text, which keeps a call within every known endpoint's limits
_STORED = np.dtype("<f2")  # half precision is plenty for a cosine, and halves the journal


class _Embedding(BaseModel):
    index: int
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None


class _Reply(BaseModel):
    data: list[_Embedding]
    usage: _Usage | None = None


class EmbeddingsModel(Provider):
    """Answers a request's `continuations` with their unit vectors, in base 64."""

    client_class = "AsyncOpenAI"
    path = "/embeddings"
    key_header = ("authorization", "Bearer ")

    def __init__(self, model: str, base_url: str | None, key_variable: str | None, connections: int) -> None:
        # OpenAI's own key goes to no other server unless it is named.
        key_variable = key_variable or (None if base_url else usual_key_variable("openai"))
        super().__init__(Endpoint("openai", model, base_url, key_variable, roles=("item_encoder",)), connections)
        self.identity = f"{self.name} {self.endpoint.base_url} {_MOST_CHARACTERS} {_STORED}"

    def _mend(self, status: int, said: str) -> str:
        return "Check the model's name in --item-encoder, and --item-encoder-base-url."

    def _body(self, request: ChatRequest, system: str) -> dict[str, Any]:
        return {"model": self.endpoint.model, "input": list(request.continuations), "encoding_format": "float"}

    def _read(self, reply: object, request: ChatRequest) -> Completion:
        reply = _Reply.model_validate(reply)
        rows = sorted(reply.data, key=lambda row: row.index)
        whole = [row.index for row in rows] == list(range(len(request.continuations)))
        if not whole or len({len(row.embedding) for row in rows}) > 1:
            raise Transient("the reply did not hold one vector for each text")
        vectors = unit(np.array([row.embedding for row in rows], np.float32)).astype(_STORED)
        tokens = reply.usage.prompt_tokens if reply.usage else None
        return Completion(base64.b64encode(vectors.tobytes()).decode(), "stop", Usage(tokens, 0) if tokens else None)


class EndpointEncoder(Encoder):
    def __init__(self, model: EmbeddingsModel, gateway: Gateway) -> None:
        super().__init__(model.identity)
        self._gateway = gateway
        self._seat = Seat(model, "encoder", UsageTag("embed"))
        self._fetching = asyncio.Lock()

    async def ready(self, texts: Iterable[str]) -> None:
        if not (fresh := [text for text in texts if text not in self._vectors]):
            return
        self._wanted += fresh
        await asyncio.sleep(0)
        async with self._fetching:
            wanted, self._wanted = [*self._wanted, *fresh], []
            missing = sorted(self._missing(wanted))
            starts = range(0, len(missing), _TEXTS_PER_CALL)
            await gather_map(self._fetch, [missing[start : start + _TEXTS_PER_CALL] for start in starts])

    async def _fetch(self, texts: Sequence[str]) -> None:
        sent = tuple(text.strip()[:_MOST_CHARACTERS] or "-" for text in texts)  # an empty text is refused
        request = ChatRequest("", "", None, max_tokens=0, continuations=sent)
        stored, _ = await self._gateway.call(self._seat, "", request, lambda text, _: (base64.b64decode(text), ()))
        vectors = np.frombuffer(stored, _STORED).reshape(len(texts), -1).astype(np.float32)
        self._keep(dict(zip(texts, vectors, strict=True)))

    def _embed(self, texts: Sequence[str]) -> Iterable[tuple[str, Vectors]]:
        raise LookupError(f"{texts[0]!r} was asked for before it was ready.")
