"""The one place that decides which kind of model plays each role."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from types import SimpleNamespace
from typing import cast

from evorec.agents import AgentPolicy, Calibration, ChatPolicy, LocalPolicy
from evorec.data import Query
from evorec.embedded import EmbeddedPolicy, EmbeddedRecommender, EmbeddedVariation, load_reader
from evorec.evolution import Variation
from evorec.models import (
    AnthropicModel,
    ChatModel,
    Gateway,
    LocalModel,
    Meter,
    ModelClient,
    OpenAIModel,
    Provider,
    Usage,
    UsageTag,
    load_encoder,
)
from evorec.prompts import ChatVariation, LocalVariation, Prompt
from evorec.recommenders import (
    Display,
    Pipeline,
    PipelineModel,
    PipelineRecommender,
    Recommender,
    Shuffled,
    prompted,
    ranked,
)
from evorec.runtime._fit_for_model import judged_by
from evorec.runtime._item_encoder import ItemEncoderSource
from evorec.runtime._plugins import Plugins, plugged
from evorec.settings import ROLES, Answering, Endpoint, ModelSettings, ModelSpec, Role
from evorec.text import one_line

_PROVIDERS: dict[str, Callable[[Endpoint, int], Provider]] = {"openai": OpenAIModel, "anthropic": AnthropicModel}
_NOBODY = cast(ChatModel, SimpleNamespace(name="embedded"))  # a meter sends nothing


def answering(settings: ModelSettings, role: Role) -> Answering:
    """A local model that has no chat template cannot be asked a question, and continues a list instead."""
    if known := settings.answering(role):
        return known
    return "pointwise" if LocalModel(settings.spec(role).name).is_instruction_tuned() else "likelihood"


class ModelFactory:
    def __init__(self, gateway: Gateway, seed: int, plugins: Plugins) -> None:
        self.gateway = gateway
        self.plugins = plugins
        self.seed = seed
        self.items = ItemEncoderSource(gateway)
        self._settings = gateway.settings
        self._specs = {role: self._settings.spec(role) for role in ROLES}
        self._variants = {self._settings.model_for("recommender"): self}
        self._models: dict[tuple[ModelSpec, bool], ChatModel] = {}  # also by whether it is a pipeline
        self._embedded: tuple[Calibration, EmbeddedPolicy] | None = None

    def for_model(self, model: str) -> "ModelFactory":
        """With another recommender, sharing all else. With none named, this one."""
        if model and model not in self._variants:
            self._variants[model] = variant = copy(self)
            variant._settings = self._settings.with_recommender(model)
            variant._specs = {role: variant._settings.spec(role) for role in ROLES}
        return self._variants.get(model, self)

    @property
    def variants(self) -> list["ModelFactory"]:
        return list(dict.fromkeys([self, *map(self.for_model, self._settings.compared)]))

    @property
    def paid_roles(self) -> list[tuple["ModelFactory", Role]]:
        """Those that make calls in the work on a user."""
        roles: tuple[Role, ...] = ("agent", "recommender")
        return [(each, role) for each in self.variants for role in roles if not each.is_free(role)]

    def is_free(self, role: Role) -> bool:
        return self._specs[role].is_free

    def asks_per_item(self, role: Role) -> bool:
        """A server that is asked pointwise takes one item in each call."""
        return self._settings.answering(role) == "pointwise" and self._specs[role].kind != "local"

    def is_pipeline(self, role: Role = "recommender") -> bool:
        name = str(self._specs[role])
        return role == "recommender" and name in self.plugins.recommenders and name not in self.plugins.models

    def policy(self, calibration: Calibration, tag: UsageTag) -> AgentPolicy:
        match self._specs["agent"].kind:
            case "own":
                return plugged(self.plugins.policies, str(self._settings.policy))
            case "embedded":
                # Kept from round to round, with all the notes that it has read.
                if self._embedded is None or self._embedded[0] is not calibration:
                    self._embedded = calibration, EmbeddedPolicy(self.items.encoder, calibration)
                return self._embedded[1]
            case _:
                client, judging = self._client("agent", tag), self.judging(calibration)
                if judging == "list":
                    return ChatPolicy(client, calibration)
                return LocalPolicy(client, calibration, pointwise=judging == "pointwise")

    def recommender(self, prompt: Prompt, display: Display, tag: UsageTag) -> Recommender:
        if self.is_pipeline():
            client = self._client("recommender", tag)
            return PipelineRecommender(prompt.text, cast(PipelineModel, client.model), client)
        if self._specs["recommender"].kind == "embedded":
            hears = not prompt.is_template or "remarks" in display.request(prompt, "list").fields
            encoders = load_encoder(self._settings.encoder), self.items.encoder
            return EmbeddedRecommender(prompt.instructions, *encoders, display.show, display.history_length, hears)
        return self._asking(prompt, self._client("recommender", tag), display)

    async def serving(
        self, prompt: Prompt, display: Display, query: Query, shuffles: int, tag: UsageTag | None
    ) -> tuple[int, float]:
        """The tokens and dollars of a ranking that was made under this tag, or with None the most it could take.

        The embedded model sends nothing, and gets the size of a chat model's requests. No cache lowers the price.
        """
        meter = Meter(self.gateway, None if tag is None else query.top or len(query.candidates))
        model = _NOBODY if self._specs["recommender"].kind == "embedded" else self._model("recommender")
        asking = self._asking(prompt, ModelClient(meter, model, "recommender", tag or UsageTag(), self.seed), display)
        await ranked(Shuffled(asking, shuffles) if shuffles > 1 else asking, query)
        usages = [replace(each, tier=self.tier("recommender")) for each in meter.usages]
        tokens = sum(each.input_tokens + each.output_tokens for each in usages)
        return tokens, sum(self.cost("recommender", each) or 0.0 for each in usages)

    def _asking(self, prompt: Prompt, client: ModelClient, display: Display) -> Recommender:
        return prompted(prompt, answering(self._settings, "recommender"), client, display)

    def variation(
        self, example: str | None, aims: Mapping[str, str], longest: int, tag: UsageTag, context: str = ""
    ) -> Variation[str]:
        match self._specs["operator"].kind:
            case "own":
                return plugged(self.plugins.variations, str(self._settings.variation))
            case "embedded":
                return EmbeddedVariation(load_encoder(self._settings.encoder), example, aims)
            case "local":
                return LocalVariation(self._client("operator", tag), example, aims)
            case _:
                return ChatVariation(self._client("operator", tag), example, aims, longest, context)

    def judging(self, calibration: Calibration) -> Answering:
        """Trained agents of a local model go on as they were calibrated, unless told otherwise."""
        if self._specs["agent"].kind == "local" and not self._settings.judge_by and (trained := judged_by(calibration)):
            return trained
        return answering(self._settings, "agent")

    def agent_model(self) -> str:
        """A name for whatever plays the agents, which is the same on every machine."""
        spec = self._specs["agent"]
        if spec.kind == "own":
            return str(self._settings.policy)
        return f"embedded:{self.items.name}" if spec.kind == "embedded" else spec.portable_name

    def check(self, roles: Iterable[Role]) -> None:
        """Refuses a role that could not be played: a missing key, extra, encoder or model."""
        for role in roles:
            self._settings.answering(role)
            if self._specs[role].kind == "embedded":
                load_encoder(self._settings.encoder)
            elif self._specs[role].kind == "own":
                own, name = self.plugins.policies | self.plugins.variations, self._settings.policy
                plugged(own, str(name if role == "agent" else self._settings.variation))
            elif isinstance(model := self._model(role), Provider | LocalModel):
                model.check()

    def warnings(self, prompts: Iterable[Prompt]) -> Iterator[str]:
        """Names the prompts in which an embedded recommender finds nothing to follow."""
        for prompt in prompts if self._specs["recommender"].kind == "embedded" else ():
            reading = load_reader(load_encoder(self._settings.encoder)).read(prompt.instructions)
            if not reading.weights and not reading.topics:
                yield (
                    f"The embedded model finds no instruction in {one_line(prompt.instructions, 60)!r}. "
                    "It reads English sentences on fit, recency, popularity, variety, years and categories."
                )

    def check_prices(self, roles: Iterable[Role]) -> None:
        for role in roles:
            if not (self.is_free(role) or self.is_pipeline(role)):
                self.gateway.check_price(self._model(role))

    def unpriced(self, role: Role) -> str | None:
        """The role's model, if it has no known price."""
        return self._model(role).name if self.cost(role, Usage(1, 1)) is None else None

    def cost(self, role: Role, usage: Usage) -> float | None:
        return 0.0 if self.is_free(role) else self.gateway.prices.cost(self._model(role), usage)

    def tier(self, role: Role) -> str:
        """The service tier that the role asks for, if any."""
        endpoint = self._specs[role].endpoint
        return (endpoint and endpoint.options.service_tier) or ""

    async def close(self) -> None:
        await self.items.close()
        for model in self._models.values():
            if isinstance(model, Provider):
                await model.close()

    def _client(self, role: Role, tag: UsageTag) -> ModelClient:
        return ModelClient(self.gateway, self._model(role), role, tag, self.seed)

    def _model(self, role: Role) -> ChatModel:
        if (key := (self._specs[role], self.is_pipeline(role))) not in self._models:
            self._models[key] = self._new_model(role)
        return self._models[key]

    def _new_model(self, role: Role) -> ChatModel:
        spec = self._specs[role]
        if self.is_pipeline(role):
            return PipelineModel(str(spec), cast(Pipeline, self.plugins.recommenders[str(spec)]))
        if spec.endpoint is None:
            return LocalModel(spec.name) if spec.kind == "local" else plugged(self.plugins.models, str(spec))
        return _PROVIDERS[spec.kind](spec.endpoint, self._settings.concurrency)
