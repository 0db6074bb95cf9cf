"""OpenAI's and Anthropic's protocols, through their SDKs. Each makes one attempt and names its failure."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from types import ModuleType
from typing import Any, ClassVar

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from evorec.errors import InputError
from evorec.models._chat import ChatReply, ChatRequest, Finish, Rejected, Transient, Usage
from evorec.text import one_line

# Providers cache nothing shorter than 512 tokens or so.
CACHEABLE_CHARACTERS = 2400

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|(spend|usage).limits?(_exceeded|_reached)?|billing_", re.IGNORECASE
)
_TOO_LONG = re.compile(r"context.(size|length|window)|prompt is too long", re.IGNORECASE)


class Provider:
    prefix: ClassVar[str]

    def __init__(self, model: str, base_url: str | None, connections: int) -> None:
        self.name = f"{self.prefix}:{model}"
        self._model = model
        self._base_url = base_url or os.environ.get(f"{self.prefix.upper()}_BASE_URL") or None
        self._connections = connections
        self._key_variable = f"{self.prefix.upper()}_API_KEY"
        self._key = os.environ.get(self._key_variable, "").strip()
        self._client: Any = None

    def check(self) -> None:
        """Raises if no call could succeed. A server of the user's own may need no key."""
        if not self._key and not self._base_url:
            raise InputError(
                f"{self.name} needs an API key. Set {self._key_variable}, or pass --base-url for your own server."
            )
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{self._key_variable} holds characters that no key has. Set it again.")

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()
            self._client = None

    def _connect(self, sdk: ModuleType, client_class: Any) -> Any:
        if self._client is None:
            import httpx2

            self.check()
            limits = httpx2.Limits(max_connections=self._connections, max_keepalive_connections=self._connections)
            # Retries and the deadline are the gateway's: the SDK's own would multiply them.
            self._client = client_class(
                api_key=self._key or "none",
                base_url=self._base_url,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=10),
                http_client=sdk.DefaultAioHttpClient(limits=limits),
            )
        return self._client

    @contextmanager
    def _failures(self, sdk: ModuleType) -> Iterator[None]:
        try:
            yield
        except sdk.APIStatusError as error:
            raise self._status_failure(error.status_code, error.response.headers, error.body) from None
        except sdk.APIConnectionError as error:
            unsent = "connect to" in str(error.__cause__)
            raise Transient("no connection" if unsent else "the connection broke", billed=not unsent) from None
        except (ValidationError, json.JSONDecodeError, UnicodeDecodeError):
            raise Transient("the reply was not the API's JSON; check --base-url") from None

    def _status_failure(self, status: int, headers: Mapping[str, str], body: object) -> Exception:
        said = str(body)
        if self._key:
            # Some providers echo the key, whole or with its middle starred out.
            said = re.sub(rf"{re.escape(self._key)}|[\w-]*\*{{3,}}[\w-]*", "[key]", said)
        cause = f"HTTP {status}: {one_line(said, 240)}"
        if status == 402 or (status in (400, 403, 429) and _NO_CREDIT.search(said)):
            return Rejected(f"{self.name} has run out of credit ({cause}). Add credit or raise the limit.")
        if status in (401, 403):
            return Rejected(f"{self.name} refused the API key ({cause}). Correct {self._key_variable}.")
        hint = headers.get("x-should-retry")
        if hint == "true" or (hint != "false" and (status in (408, 409, 429) or status >= 500)):
            throttled = status in (429, 503, 529)
            return Transient(cause, billed=status >= 500, throttled=throttled, wait=_retry_after(headers))
        if status == 404:
            mend = "Check the model's name and --base-url."
        elif _TOO_LONG.search(said):
            mend = "Lower --context-tokens, or give the server a longer context."
        else:
            return Rejected(f"{self.name} rejected a request ({cause}).")
        return Rejected(f"{self.name} rejected a request ({cause}). {mend}", fixed_setting=True)


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0


class _OpenAIMessage(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _OpenAIChoice(BaseModel):
    message: _OpenAIMessage
    finish_reason: str | None = None


class _OpenAICacheUsage(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None


class _OpenAIUsage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _OpenAICacheUsage | None = None

    def counted(self) -> Usage | None:
        if not self.prompt_tokens or self.completion_tokens is None:
            return None
        cache = self.prompt_tokens_details or _OpenAICacheUsage()
        return Usage(
            self.prompt_tokens, self.completion_tokens, cache.cached_tokens or 0, cache.cache_write_tokens or 0
        )


class _OpenAIReply(BaseModel):
    choices: list[_OpenAIChoice] = Field(min_length=1)
    usage: _OpenAIUsage | None = None


class OpenAIModel(Provider):
    prefix = "openai"

    async def complete(self, request: ChatRequest) -> ChatReply:
        import openai

        client = self._connect(openai, openai.AsyncOpenAI)
        # The SDK would parse a relative address anew for every call.
        address = f"{str(client.base_url).rstrip('/')}/chat/completions"
        with self._failures(openai):
            # `post` skips the typed wrapper, which doubles the CPU time of a call and validates nothing.
            raw = await client.post(address, body=self._body(request), cast_to=object)
            reply = _OpenAIReply.model_validate(raw)
        choice = reply.choices[0]
        finish: Finish = "length" if choice.finish_reason == "length" else "stop"
        if choice.message.refusal or choice.finish_reason == "content_filter":
            finish = "refusal"
        text = choice.message.content or choice.message.refusal or ""
        return ChatReply(text, finish, reply.usage.counted() if reply.usage else None)

    def _body(self, request: ChatRequest) -> dict[str, Any]:
        system: dict[str, Any] = {"role": "system", "content": request.system}
        body: dict[str, Any] = {"model": self._model, "messages": [system, {"role": "user", "content": request.user}]}
        if request.schema:
            schema = {"name": request.schema["title"], "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}

        family = re.match(r"gpt-(?!oss)(\d+(?:\.\d+)?)|o\d", self._model)
        version = float(family[1] or 5) if family else 0
        # Ollama ignores the newer name of the limit, and OpenAI's reasoning models refuse the older.
        body["max_completion_tokens" if family else "max_tokens"] = request.max_tokens
        if version < 5:
            body["temperature"] = request.temperature
        elif "luna" in self._model:
            body |= {"reasoning_effort": "none", "temperature": request.temperature}
        else:
            body["reasoning_effort"] = "low"
        if version >= 5.6:
            # By default the whole of every request is written to the cache, at a surcharge.
            body["prompt_cache_options"] = {"mode": "explicit"}
            if len(request.system) >= CACHEABLE_CHARACTERS:
                part = {"type": "text", "text": request.system, "prompt_cache_breakpoint": {"mode": "explicit"}}
                system["content"] = [part]
        return body


class _AnthropicBlock(BaseModel):
    type: str
    text: str = ""


class _AnthropicUsage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None

    def counted(self) -> Usage | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return Usage(self.input_tokens + read + written, self.output_tokens, read, written)


class _AnthropicReply(BaseModel):
    content: list[_AnthropicBlock]
    stop_reason: str | None = None
    usage: _AnthropicUsage | None = None


_ANTHROPIC_FINISH: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": "refusal",
}


class AnthropicModel(Provider):
    prefix = "anthropic"

    async def complete(self, request: ChatRequest) -> ChatReply:
        import anthropic

        client = self._connect(anthropic, anthropic.AsyncAnthropic)
        with self._failures(anthropic):
            raw = await client.post("/v1/messages", body=self._body(request), cast_to=object)
            reply = _AnthropicReply.model_validate(raw)
        text = "".join(block.text for block in reply.content if block.type == "text")
        finish = _ANTHROPIC_FINISH.get(reply.stop_reason, "stop")
        return ChatReply(text, finish, reply.usage.counted() if reply.usage else None)

    def _body(self, request: ChatRequest) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "max_tokens": request.max_tokens,
            "system": request.system,
            "messages": [{"role": "user", "content": request.user}],
        }
        if len(request.system) >= CACHEABLE_CHARACTERS:
            body["system"] = [{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}]
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        # Claude takes no temperature, but other models behind this protocol do.
        if not self._model.startswith("claude"):
            body["temperature"] = request.temperature
        return body


PROVIDERS = {provider.prefix: provider for provider in (OpenAIModel, AnthropicModel)}
