"""Anthropic's messages protocol."""

from typing import Any

from pydantic import AliasPath, BaseModel, Field

from evorec.models._chat import ChatRequest, Usage
from evorec.models._providers import CACHEABLE_CHARACTERS, Completion, Provider, Tokens
from evorec.settings import OMIT


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cache_read_input_tokens: Tokens | None = None
    cache_creation_input_tokens: Tokens | None = None

    def counted(self) -> Usage | None:
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        total = (self.input_tokens or 0) + read + written
        return Usage(total, self.output_tokens, read, written) if total and self.output_tokens is not None else None


class _Reply(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    category: str | None = Field(None, validation_alias=AliasPath("stop_details", "category"))
    explanation: str | None = Field(None, validation_alias=AliasPath("stop_details", "explanation"))
    # Usage that makes no sense is no reason to lose a paid answer.
    usage: _Usage | object = Field(None, union_mode="left_to_right")


class AnthropicModel(Provider):
    client_class = "AsyncAnthropic"
    path = "/v1/messages"
    key_header = ("x-api-key", "")

    def _body(self, request: ChatRequest, system: str) -> dict[str, Any]:
        options = self.options
        body: dict[str, Any] = {"model": self.endpoint.model, "max_tokens": request.max_tokens}
        if options.cache != OMIT and len(system) >= CACHEABLE_CHARACTERS:
            body["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        elif system:
            body["system"] = system
        body["messages"] = [{"role": "user", "content": request.user}]
        if request.schema and options.json == "schema":
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        if options.reasoning_effort == "none":
            body["thinking"] = {"type": "disabled"}
        elif options.reasoning_effort != OMIT:
            body.setdefault("output_config", {})["effort"] = options.reasoning_effort
        # This protocol's scale ends at 1, where OpenAI's goes on to 2.
        return body | self._sampling(min(1.0, request.temperature))

    def _read(self, reply: object, request: ChatRequest) -> Completion:
        read = _Reply.model_validate(reply)
        text = "".join(block.text for block in read.content if block.type == "text")
        cause = ": ".join(filter(None, (read.category, read.explanation))) or text
        usage = read.usage.counted() if isinstance(read.usage, _Usage) else None
        return Completion(text, read.stop_reason, usage, cause if read.stop_reason == "refusal" else "")
