"""export.json. Every later release must open it: add fields only with a default, and rename none."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from evorec.metrics import Estimate

EXPORT_NAME = "export.json"
VERSION = 2
PLAIN_VERSION = 1  # of an export that uses nothing which the first release would ignore


class Header(BaseModel):
    """What all versions share."""

    format: Literal["evorec-export"]
    version: int = Field(ge=1)


class RankerSettings(BaseModel):
    """All that decides a ranking, besides the prompt. Each has the name of its flag."""

    base_url: str | None
    encoder: str
    temperature: float
    context_tokens: int
    answer_tokens: int
    seed: int
    show: Literal["cards", "titles"]
    history_length: int = Field(ge=0)
    strategy: Literal["plain", "recency", "in_context"]
    shuffles: int = Field(ge=1)
    item_format: str | None = None
    answer: Literal["ids", "numbers", "titles"] | None = None
    answer_schema: str | None = None
    user_columns: list[str] = []  # those that a template may name
    item_encoder: str | None = None
    item_encoder_base_url: str | None = None
    item_encoder_key_variable: str | None = None
    key_variable: str | None = None
    request_options: list[str] = []
    request_version: int = 1
    explain: bool = True
    examples: list[str] = []  # each holds a real user's items
    rank_by: Literal["list", "pointwise", "likelihood"] | None = None


class ExportedRequest(BaseModel):
    """A whole request, for made-up items. `continuations` are what a local model scores.

    `text` is a user's own template, without its <evolve> tags.
    """

    note: str
    system: str
    example_request: str
    continuations: list[str]
    text: str | None = None


class Evidence(BaseModel):
    """Why the prompt was chosen. `difference` is paired against the seed, and null for the seed itself."""

    reason: str
    verdict: str
    summary: str
    test: dict[str, Estimate]
    difference: dict[str, Estimate] | None
    seed_prompt: str
    seed_test: dict[str, Estimate]
    audit: dict[str, Estimate | None] | None
    objectives: list[str]
    minimised: list[str]
    test_users: int
    top_k: int
    run: str
    data: str
    data_fingerprint: str
    warnings: list[str]
    used_to_choose: bool | None = None  # whether these test scores also picked the prompt; null if not recorded


class ExportFile(Header):
    prompt_id: int
    prompt: str
    model: str
    settings: RankerSettings
    template: ExportedRequest
    answer_schema: dict[str, Any] | None
    evidence: Evidence
