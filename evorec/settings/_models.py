"""Which models play which roles, and how they are called."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from evorec.errors import InputError
from evorec.settings._base import PYTHON_ONLY, Settings
from evorec.settings._endpoints import NO_KEY, Endpoint, ModelSpec, is_address, key_variable_for
from evorec.settings._parsing import flag
from evorec.settings._request_options import RequestOptions

Role = Literal["agent", "recommender", "operator"]
Answering = Literal["list", "pointwise", "likelihood"]

ROLES: tuple[Role, ...] = get_args(Role)
_OF_AN_ENDPOINT = ("base_url", "key_variable", "request_options")
ENDPOINT_SETTINGS = (*_OF_AN_ENDPOINT, *(f"{role}_{name}" for role in ROLES for name in _OF_AN_ENDPOINT))
DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"

_ANSWERERS = {
    "list": ("openai", "anthropic", "local", "python"),
    "pointwise": ("openai", "local", "python"),
    "likelihood": ("local",),
}
_MODELS = "embedded, openai:NAME, anthropic:NAME or local:HUB_ID_OR_FOLDER"
_UNKNOWN_MODEL = "unknown model {!r}; use " + _MODELS
_ENCODERS = "openai:NAME or local:HUB_ID_OR_FOLDER"
_NO_SECRET = "takes a variable's name in capitals, such as DEEPSEEK_API_KEY, and never the key itself"


def _matching(pattern: str, refusal: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(refusal.format(text))
        return text

    return AfterValidator(check)


def _plain_address(url: str) -> str:
    if not is_address(url := url.strip()):
        raise ValueError("must be an address such as http://localhost:8000/v1")
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise ValueError("is stored with the run, so it may hold no credentials; use the API key variable")
    return url


def _known_options(options: tuple[str, ...]) -> tuple[str, ...]:
    RequestOptions.read(options)
    return options


Model = Annotated[str, _matching(r"embedded|(openai|anthropic|local|python):\S.*", _UNKNOWN_MODEL)]
Encoder = Annotated[str, _matching(r"(openai|local):\S.*", "unknown encoder {!r}; use " + _ENCODERS)]
Variable = Annotated[str, _matching(NO_KEY + "|[A-Z_][A-Z0-9_]{0,63}", _NO_SECRET)]
Address = Annotated[str, AfterValidator(_plain_address)]
Options = Annotated[tuple[str, ...], AfterValidator(_known_options)]


class ModelSettings(Settings):
    """Models and spending"""

    model: Model = Field("embedded", description=_MODELS)
    agent_model: Model | None = Field(None, description="model for the user and item agents")
    recommender_model: Model | None = Field(None, description="model that follows the prompt")
    operator_model: Model | None = Field(None, description="model that writes new prompts")
    rank_by: Answering | None = Field(
        None, description="pointwise asks yes or no of each candidate (default: that for local:, otherwise list)"
    )
    judge_by: Answering | None = Field(None, description="the same, for the agents")
    policy: str | None = Field(None, description="your own agent policy", json_schema_extra=PYTHON_ONLY)
    variation: str | None = Field(None, description="your own variation operator", json_schema_extra=PYTHON_ONLY)
    base_url: Address | None = Field(None, description="address of a compatible server")
    agent_base_url: Address | None = Field(None, description="the agents' own server")
    recommender_base_url: Address | None = Field(None, description="the recommender's own server")
    operator_base_url: Address | None = Field(None, description="the operator's own server")
    key_variable: Variable | None = Field(None, description="name of the variable that holds the API key, or none")
    agent_key_variable: Variable | None = Field(None, description="the same, for the agents")
    recommender_key_variable: Variable | None = Field(None, description="the same, for the recommender")
    operator_key_variable: Variable | None = Field(None, description="the same, for the operator")
    request_options: Options = Field(
        (),
        description="json=schema|object|prompt, reasoning_effort=WORD, service_tier=WORD, temperature=send|omit, "
        "token_limit=max_tokens|max_completion_tokens, cache=mark|omit, finish_reason=WORD or body.FIELD=JSON",
    )
    agent_request_options: Options = Field((), description="the same, for the agents")
    recommender_request_options: Options = Field((), description="the same, for the recommender")
    operator_request_options: Options = Field((), description="the same, for the operator")
    encoder: str = Field(DEFAULT_ENCODER, description="hub id or folder of the embedded model's encoder")
    item_encoder: Encoder | None = Field(
        None, description="another encoder for item text: openai:NAME, or local:HUB_ID_OR_FOLDER under PyTorch"
    )
    item_encoder_base_url: Address | None = Field(None, description="address of a compatible embeddings server")
    item_encoder_key_variable: Variable | None = Field(None, description="the variable that holds that server's key")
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
    skip_failing: bool | None = Field(
        None, description="go on without a request that keeps failing, and leave its user out"
    )
    allow_model_change: bool = Field(False, description="go on when another model answers behind the same name")

    @property
    def compared(self) -> tuple[str, ...]:
        """Further models that take the recommender's role in turn, in a command that compares them."""
        return getattr(self, "compare_model", ())

    def model_for(self, role: Role) -> str:
        """The model's name, or "own" where the user's policy or operator plays the role."""
        if (role == "agent" and self.policy) or (role == "operator" and self.variation):
            return "own"
        return getattr(self, f"{role}_model") or self.model

    def spec(self, role: Role) -> ModelSpec:
        model = self._model(role)
        return replace(model, endpoint=self.endpoint(role)) if model.is_served else model

    @property
    def item_encoder_spec(self) -> ModelSpec:
        """What reads item text for the embedded model."""
        model, address = ModelSpec.parse(self.item_encoder or "embedded"), self.item_encoder_base_url
        if not model.is_served:
            return model
        variable = key_variable_for(model.kind, address, self.item_encoder_key_variable)
        return replace(model, endpoint=Endpoint(model.kind, model.name, address, variable, roles=("item_encoder",)))

    def with_recommender(self, model: str) -> Self:
        return self.model_copy(update={"recommender_model": model})

    def answering(self, role: Role) -> Answering | None:
        """How the role is asked about items; None where that depends on what kind of local model plays it."""
        name = {"recommender": "rank_by", "agent": "judge_by"}.get(role)
        chosen: Answering | None = getattr(self, name) if name else None
        model = self._model(role)
        if chosen and model.kind not in _ANSWERERS[chosen]:
            able = " or ".join(f"{each}:" for each in _ANSWERERS[chosen] if each != "python")
            raise InputError(
                f"{flag(str(name))} {chosen} needs a model that begins with {able}, and the {role}'s is {model}. "
                f"Leave it out, or set --{role}-model."
            )
        return chosen or (None if model.kind == "local" else "list")

    def is_free(self, role: Role) -> bool:
        return self._model(role).is_free

    def endpoint(self, role: Role) -> Endpoint:
        """For a role that is played over HTTP."""
        endpoints = {each: self._endpoint(each) for each in self._served_roles()}
        sharing = tuple(each for each, endpoint in endpoints.items() if endpoint == endpoints[role])
        apart = len(sharing) < len(endpoints) or any(getattr(self, n) for n in ENDPOINT_SETTINGS if n.startswith(role))
        return replace(endpoints[role], roles=sharing if apart else ())

    def alone(self, role: Role) -> dict[str, Any]:
        """The shared settings under which the role is called as it is here, once the other roles are gone."""
        return {
            "base_url": self._server(role)[1],
            "key_variable": self._named_variable(role) if self._model(role).is_served else None,
            "request_options": self._options(role),
        }

    def _model(self, role: Role) -> ModelSpec:
        return ModelSpec.parse(self.model_for(role))

    def _served_roles(self) -> list[Role]:
        return [role for role in ROLES if self._model(role).is_served]

    def _server(self, role: Role) -> tuple[str, str | None]:
        return self._model(role).kind, getattr(self, f"{role}_base_url") or self.base_url

    def _options(self, role: Role) -> tuple[str, ...]:
        return (*self.request_options, *getattr(self, f"{role}_request_options"))

    def _endpoint(self, role: Role) -> Endpoint:
        protocol, address = self._server(role)
        variable = key_variable_for(protocol, address, self._named_variable(role))
        options = RequestOptions.read(self._options(role))
        return Endpoint(protocol, self._model(role).name, address, variable, options)

    def _named_variable(self, role: Role) -> str | None:
        """The shared variable is for the shared address, or for the only server if there is no such address."""
        own: str | None = getattr(self, f"{role}_key_variable")
        if own or not self.key_variable:
            return own
        servers = {self._server(each) for each in self._served_roles() if not getattr(self, f"{each}_key_variable")}
        takers = {server for server in servers if server[1] == self.base_url}
        if self.key_variable == NO_KEY or not self.base_url:
            takers = takers or servers
        if len(takers) > 1 and self.key_variable != NO_KEY:
            raise InputError(
                "--key-variable would send one key to different servers. Name each role's own variable, as with "
                f"--{role}-key-variable."
            )
        return self.key_variable if self._server(role) in takers else None


class ComparedModelSettings(ModelSettings):
    """Models and spending"""

    compare_model: tuple[Model, ...] = Field((), description="further models to prompt", json_schema_extra=PYTHON_ONLY)
