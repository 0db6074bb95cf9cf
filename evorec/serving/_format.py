"""export.json. A change to it needs a new version, and a migration from the last."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from evorec.data import Item, Query
from evorec.metrics import Estimate
from evorec.prompts import Prompt, Request
from evorec.recommenders import Display
from evorec.results import OnlinePlan

VERSION = 3
TEMPLATE_NAME = "evolved-template.txt"
# Exports hold the request for this query, as an example and to notice a change. Never edit it.
_EXAMPLE = Query(
    "",
    history=(
        Item("1", "A title chosen earlier", ("Category A",), 120, True),
        Item("2", "The title chosen last", ("Category A", "Category B"), 8),
    ),
    candidates=(
        Item("3", "A popular candidate", ("Category B",), 450, True),
        Item("4", "A little-known candidate", ("Category C",), 4),
    ),
)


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
    answer_key: str | None = None
    answer_schema: str | None = None
    user_columns: list[str] = []  # those that a template may name
    item_encoder: str | None = None
    item_encoder_base_url: str | None = None
    item_encoder_key_variable: str | None = None
    key_variable: str | None = None
    request_options: list[str] = []
    explain: bool = True
    examples: list[str] = []  # each holds a real user's items
    rank_by: Literal["list", "pointwise", "likelihood"] | None = None


class Example(BaseModel):
    """A whole request, for made-up items. `continuations` are what a local model scores.

    `text` is a user's own template, without its <evolve> tags.
    """

    note: str
    system: str
    example_request: str
    continuations: list[str]
    text: str | None = None

    @classmethod
    def of(cls, request: Request, prompt: str, settings: RankerSettings, note: str, text: str | None) -> "Example":
        display = Display.of(settings, settings.user_columns)
        system, user = display.messages(request, prompt, _EXAMPLE)
        continuations = [] if request.method == "list" else display.candidates(request, _EXAMPLE)
        return cls(note=note, system=system, example_request=user, continuations=continuations, text=text)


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


class Arm(BaseModel):
    """A prompt as it is sent. `model_options` are those that evorec chose for this model, and apply to no other."""

    prompt_id: int
    prompt: str
    model: str
    model_options: list[str]
    settings: RankerSettings
    request: Request
    template: Example
    answer_schema: dict[str, Any] | None

    @property
    def typed_prompt(self) -> Prompt:
        return Prompt(self.prompt, is_template=self.template.text is not None)

    @property
    def is_as_scored(self) -> bool:
        stored, prompt = self.template, self.typed_prompt
        now = Example.of(self.request, self.prompt, self.settings, stored.note, stored.text)
        is_same = (now.system, now.example_request) == (stored.system, stored.example_request)
        is_same &= not prompt.is_template or prompt.template.unmarked == stored.text
        return is_same and self.request.answer_schema == self.answer_schema


class ExportFile(Arm, Header):
    """`seed` and `plan` are for an online test, and null if the prompt is the seed itself."""

    evorec: str  # the release that wrote it
    evidence: Evidence
    seed: Arm | None = None
    plan: OnlinePlan | None = None
