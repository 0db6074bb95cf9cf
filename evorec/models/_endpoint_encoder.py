"""Vectors from an OpenAI-compatible embeddings endpoint. Its calls are journalled, retried and capped like any."""

import asyncio
import base64
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic import AliasPath, BaseModel, Field, FiniteFloat, NonNegativeInt

from evorec.concurrency import gather_map
from evorec.errors import RunStopped
from evorec.models._chat import ChatRequest, ModelCall, Usage, UsageTag
from evorec.models._encoder import Encoder, unit
from evorec.models._failures import Transient
from evorec.models._gateway import Gateway
from evorec.models._providers import Completion, Provider
from evorec.models._vector_cache import VectorCache, Vectors

_TEXTS_PER_CALL = 32  # the most that Text Embeddings Inference takes
_MOST_CHARACTERS = 400  # of one text, which keeps a call within every known endpoint's limits
_STORED = np.dtype("<f2")  # half precision is plenty for a cosine, and halves the journal
_PROBE = "Which model is this?"  # goes with every call, since its vector tells two models behind one name apart
_FIRST_TEXTS = 3  # that are compared with the cache as well
_SAME_VECTOR = 0.1  # the distance within which a server's rounding stays


class _Embedding(BaseModel):
    index: int | None = None  # Gemini leaves out a 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Reply(BaseModel):
    data: list[_Embedding]
    tokens: NonNegativeInt | None = Field(None, validation_alias=AliasPath("usage", "prompt_tokens"))


class EmbeddingsModel(Provider):
    """Answers a request's `continuations` with their unit vectors, in base 64."""

    path = "/embeddings"

    def _fix(self, status: int, said: str) -> str:
        return "Check the model's name in --item-encoder, and --item-encoder-base-url."

    def _body(self, request: ChatRequest, system: str) -> dict[str, Any]:
        return {"model": self.endpoint.model, "input": list(request.continuations), "encoding_format": "float"}

    def _read(self, reply: object, request: ChatRequest) -> Completion:
        reply = _Reply.model_validate(reply)
        rows = sorted(reply.data, key=lambda row: row.index or 0)
        places = [at if row.index is None else row.index for at, row in enumerate(rows)]
        whole = places == list(range(len(request.continuations)))
        if not whole or len({len(row.embedding) for row in rows}) > 1:
            raise Transient("the reply did not hold one vector for each text")
        vectors = unit(np.array([row.embedding for row in rows], np.float32)).astype(_STORED)
        usage = Usage(reply.tokens, 0) if reply.tokens else None
        return Completion(base64.b64encode(vectors.tobytes()).decode(), "stop", usage)


class EndpointEncoder(Encoder):
    def __init__(self, model: EmbeddingsModel, gateway: Gateway) -> None:
        self._identity = f"{model.name} {model.endpoint.base_url} {_MOST_CHARACTERS} {_STORED}"
        super().__init__(self._identity)
        self._model = model
        self._gateway = gateway
        self._probe: Vectors | None = None
        self._fetching = asyncio.Lock()

    async def ready(self, texts: Iterable[str]) -> None:
        if not (fresh := [text for text in texts if text not in self._vectors]):
            return
        self._wanted += fresh
        await asyncio.sleep(0)
        async with self._fetching:
            wanted, self._wanted = [*self._wanted, *fresh], []
            if self._probe is None:
                await self._choose_cache(sorted(set(wanted))[:_FIRST_TEXTS])
            missing, size = sorted(self._missing(wanted)), _TEXTS_PER_CALL - 1
            await gather_map(self._fetch, [missing[start : start + size] for start in range(0, len(missing), size)])

    async def _choose_cache(self, texts: Sequence[str]) -> None:
        """Each model that has answered to this name has a file: the one whose vectors agree with these."""
        vectors, served = await self._ask(texts), self._gateway.experience.served_models("encoder")
        for number in itertools.count():
            self._cache = VectorCache(f"{self._identity} {served} {number}")
            if all(_is_same(vectors[text], stored) for text, stored in self._cache.read(list(vectors)).items()):
                break
        self._probe = vectors[_PROBE]
        self._keep(vectors | self._cache.read(list(vectors)))

    async def _fetch(self, texts: Sequence[str]) -> None:
        self._keep(await self._ask(texts))

    async def _ask(self, texts: Sequence[str]) -> dict[str, Vectors]:
        texts = [_PROBE, *texts]

        def read(text: str, _: str) -> tuple[dict[str, Vectors], tuple[str, ...]]:
            vectors = np.frombuffer(base64.b64decode(text), _STORED).reshape(len(texts), -1).astype(np.float32)
            if self._probe is not None and not _is_same(vectors[0], self._probe):
                raise RunStopped(
                    f"The model behind {self._model.name} has changed, so its vectors would not compare. Serve the "
                    "earlier one again, or start a new run."
                )
            return dict(zip(texts, vectors, strict=True)), ()

        sent = tuple(text.strip()[:_MOST_CHARACTERS] or "-" for text in texts)  # an empty text is refused
        request = ChatRequest("", "", None, max_tokens=0, continuations=sent)
        return (await self._gateway.call(ModelCall(self._model, "encoder", UsageTag("embed"), "", request), read))[0]

    def _embed(self, texts: Sequence[str]) -> Iterable[tuple[str, Vectors]]:
        raise LookupError(f"{texts[0]!r} was asked for before it was ready.")


def _is_same(one: Vectors, other: Vectors) -> bool:
    return one.shape == other.shape and bool(np.linalg.norm(one - other) < _SAME_VECTOR)
