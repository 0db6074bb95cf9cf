"""Which models play which roles, and how they are called."""

import re
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from evorec.settings._base import PYTHON_ONLY, Settings

Role = Literal["agent", "recommender", "operator"]

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"


class ModelSettings(Settings):
    """Models and spending"""

    model: str = Field("embedded", description="embedded, openai:NAME, anthropic:NAME or local:HUB_ID_OR_FOLDER")
    agent_model: str | None = Field(None, description="model for the user and item agents")
    recommender_model: str | None = Field(None, description="model that follows the prompt")
    operator_model: str | None = Field(None, description="model that writes new prompts")
    policy: str | None = Field(None, description="your own agent policy", json_schema_extra=PYTHON_ONLY)
    variation: str | None = Field(None, description="your own variation operator", json_schema_extra=PYTHON_ONLY)
    base_url: str | None = Field(None, description="address of a compatible server")
    encoder: str = Field(DEFAULT_ENCODER, description="hub id or folder of the embedded model's encoder")
    item_encoder: str | None = Field(
        None, description="another encoder for item text: openai:NAME, or local:HUB_ID_OR_FOLDER under PyTorch"
    )
    item_encoder_base_url: str | None = Field(None, description="address of a compatible embeddings server")
    item_encoder_key_variable: str | None = Field(
        None, pattern=r"^[A-Z][A-Z0-9_]*$", description="environment variable that holds that server's key"
    )
    temperature: float = Field(0.0, ge=0, le=2, description="of the recommender and agents, where a model takes one")
    context_tokens: int = Field(8192, ge=512, description="most tokens in a request and its answer")
    answer_tokens: int = Field(1024, ge=16, le=20000, description="most tokens in an answer, reasoning included")
    max_cost: float | None = Field(None, gt=0, description="cap in US dollars over all roles")
    max_tokens: int | None = Field(None, gt=0, description="cap on tokens over all roles")
    price: tuple[str, ...] = Field((), description="MODEL=INPUT/OUTPUT, in dollars per million tokens")
    concurrency: int = Field(16, ge=1, le=1000, description="most calls in flight")
    requests_per_minute: float | None = Field(None, gt=0, description="most calls a minute")
    tokens_per_minute: float | None = Field(None, gt=0, description="most tokens a minute")
    timeout: float = Field(60, gt=0, description="seconds to wait for an answer")
    retries: int = Field(10, ge=0, le=100, description="further attempts at a failed call before the run pauses")
    stop_unusable: float = Field(0.5, gt=0, le=1, description="stop when more than this share of answers is unusable")

    @field_validator("model", "agent_model", "recommender_model", "operator_model")
    @classmethod
    def _names_a_provider(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"embedded|(openai|anthropic|local|python):\S.*", name):
            raise ValueError(
                f"unknown model {name!r}; use embedded, openai:NAME, anthropic:NAME or local:HUB_ID_OR_FOLDER"
            )
        return name

    @field_validator("item_encoder")
    @classmethod
    def _names_an_encoder(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"(openai|local):\S.*", name):
            raise ValueError(f"unknown encoder {name!r}; use openai:NAME or local:HUB_ID_OR_FOLDER")
        return name

    @field_validator("base_url", "item_encoder_base_url")
    @classmethod
    def _holds_no_secret(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("must be an address such as http://localhost:8000/v1")
            if parts.username or parts.password or parts.query:
                raise ValueError("is stored with the run, so it may hold no credentials; use the API key variable")
        return url

    def model_for(self, role: Role) -> str:
        """The model's name, or "own" where the user's policy or operator plays the role."""
        if (role == "agent" and self.policy) or (role == "operator" and self.variation):
            return "own"
        return getattr(self, f"{role}_model") or self.model

    def is_free(self, role: Role) -> bool:
        """Whether the role makes no call that we pay for, so that it needs no journal."""
        return self.model_for(role) in ("embedded", "own")
