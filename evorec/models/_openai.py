"""OpenAI's chat protocol, as OpenAI and its many imitators speak it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from evorec.errors import InputError
from evorec.models._chat import LEAST_ANSWER_TOKENS, ChatReply, ChatRequest, Usage, known_finish
from evorec.models._failures import Rejected
from evorec.models._known_models import least_effort
from evorec.models._odds import log_odds
from evorec.models._providers import CACHEABLE_CHARACTERS, Completion, Provider, Tokens
from evorec.settings import OMIT

_ALTERNATIVES = 20  # the most that vLLM and OpenAI's older models list
_FEW_ALTERNATIVES = 5  # and OpenAI's newer ones
_MOST_BRACES = 200  # that are tried as the start of an answer
_THOUGHT = AliasChoices(AliasPath("completion_tokens_details", "reasoning_tokens"), "reasoning_tokens")


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class _Alternative(BaseModel):
    token: str
    logprob: float | None = None


class _Usage(BaseModel):
    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    total_tokens: Tokens | None = None
    cached: Tokens | None = Field(None, validation_alias=AliasPath("prompt_tokens_details", "cached_tokens"))
    written: Tokens | None = Field(None, validation_alias=AliasPath("prompt_tokens_details", "cache_write_tokens"))
    thought: Tokens | None = Field(None, validation_alias=_THOUGHT)

    def counted(self, tier: str) -> Usage | None:
        """Gemini and Grok bill thinking, and leave it out of `completion_tokens`."""
        if not self.prompt_tokens or (self.completion_tokens is None and not self.total_tokens):
            return None
        output, thought = self.completion_tokens or 0, self.thought or 0
        output = max(output + thought * (thought > output), (self.total_tokens or 0) - self.prompt_tokens)
        return Usage(self.prompt_tokens, output, self.cached or 0, self.written or 0, tier)


class _Choice(BaseModel):
    finish_reason: str | None = None
    content: str | list[_Part | str] | None = Field(None, validation_alias=AliasPath("message", "content"))
    refusal: str | None = Field(None, validation_alias=AliasPath("message", "refusal"))
    reasoning_content: object = Field(None, validation_alias=AliasPath("message", "reasoning_content"))
    reasoning: object = Field(None, validation_alias=AliasPath("message", "reasoning"))
    likeliest: list[_Alternative] | None = Field(
        None, validation_alias=AliasPath("logprobs", "content", 0, "top_logprobs")
    )


class _Reply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    # Usage that makes no sense is no reason to lose a paid answer.
    usage: _Usage | object = Field(None, union_mode="left_to_right")
    service_tier: object = None


class OpenAIModel(Provider):
    path = "/chat/completions"
    _limits_odds = False  # it lists few alternatives, and refuses an answer of one token

    async def complete(self, request: ChatRequest) -> ChatReply:
        was_limited = self._limits_odds
        try:
            return await super().complete(request)
        except Rejected as failure:
            # Found by trying, since a deployment may have any name.
            if was_limited or not request.yes_or_no or not re.search(r"top_logprobs|max_\w*tokens", failure.cause):
                raise
        self._limits_odds = True
        return await super().complete(request)

    def _body(self, request: ChatRequest, system: str) -> dict[str, Any]:
        options, shared = self.options, list[dict[str, Any]]()
        if options.cache != OMIT and len(system) >= CACHEABLE_CHARACTERS:
            shared = [{"type": "text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}]
        messages = [{"role": "system", "content": shared or system}] if system else []
        body: dict[str, Any] = {
            "model": self.endpoint.model,
            "messages": [*messages, {"role": "user", "content": "\n".join([request.user, *request.continuations])}],
        }
        if request.schema and options.json == "schema":
            name = re.sub(r"[^A-Za-z0-9_-]", "_", str(request.schema.get("title") or "answer"))[:64]
            schema = {"name": name, "schema": request.schema, "strict": _is_closed(request.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema and options.json == "object":
            body["response_format"] = {"type": "json_object"}
        is_limited = request.yes_or_no and (self._limits_odds or least_effort(self.endpoint.model) == "none")
        if request.yes_or_no:
            body |= {"logprobs": True, "top_logprobs": _FEW_ALTERNATIVES if is_limited else _ALTERNATIVES}
        body[str(options.token_limit)] = LEAST_ANSWER_TOKENS if is_limited else request.max_tokens
        if options.reasoning_effort != OMIT:
            body["reasoning_effort"] = options.reasoning_effort
        body |= self._sampling(request.temperature)
        if options.cache != OMIT:
            body["prompt_cache_options"] = {"mode": "explicit"}
        return body

    def _read(self, reply: object, request: ChatRequest) -> Completion:
        read = _Reply.model_validate(reply)
        choice = read.choices[0]
        given = choice.content if isinstance(choice.content, list) else [choice.content or ""]
        parts = [_Part(text=part) if isinstance(part, str) else part for part in given]
        text = "".join(part.text or "" for part in parts if part.type in ("text", "output_text"))
        thinking = choice.reasoning_content or choice.reasoning
        if not text.strip() and isinstance(thinking, str):
            # A server that waits in vain for the end of the thinking files the whole answer under it.
            text = _last_object(thinking) if request.schema else thinking
        tier = read.service_tier if isinstance(read.service_tier, str) and read.service_tier else ""
        usage = read.usage.counted(tier) if isinstance(read.usage, _Usage) else None
        refusal = choice.refusal or "".join(part.refusal or "" for part in parts)
        if request.yes_or_no and not refusal and known_finish(choice.finish_reason or "") in ("stop", "length"):
            return Completion(self._odds(choice, text), "stop", usage)
        return Completion(text, choice.finish_reason, usage, refusal)

    def _odds(self, choice: _Choice, text: str) -> str:
        """Or the token itself, if neither word is among the likeliest."""
        if not choice.likeliest:
            if not text.strip():
                return "(no token)"
            raise InputError(
                f"{self.name} returns no log-probabilities, which pointwise answers need. Use a server that does, "
                "such as llama.cpp or vLLM, or leave out --rank-by and --judge-by."
            )
        odds = log_odds([(each.token, each.logprob) for each in choice.likeliest if each.logprob is not None])
        return f"({text})" if odds is None else json.dumps([odds])


def _is_closed(schema: object) -> bool:
    """Whether OpenAI can enforce it: every object must require all its fields, and allow no other."""
    if isinstance(schema, list):
        return all(map(_is_closed, schema))
    if not isinstance(schema, Mapping):
        return True
    fields = schema.get("properties", {})
    is_object = schema.get("type") == "object" or "properties" in schema
    is_strict = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(fields)
    inner = [*fields.values(), *schema.get("$defs", {}).values(), schema.get("items"), schema.get("anyOf")]
    return (is_strict or not is_object) and all(map(_is_closed, inner))


def _last_object(text: str) -> str:
    """The last whole JSON object, since earlier ones are drafts; all of the text if there is none."""
    decoder, found, end = json.JSONDecoder(), text, 0
    for brace in list(re.finditer(r'\{\s*"', text))[-_MOST_BRACES:]:
        if brace.start() >= end:
            with suppress(ValueError, RecursionError):
                end = decoder.raw_decode(text, brace.start())[1]
                found = text[brace.start() : end]
    return found
