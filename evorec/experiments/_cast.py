"""The one place that decides which kind of model plays each role."""

from collections.abc import Iterable, Iterator, Mapping

from evorec._errors import InputError
from evorec._text import one_line
from evorec.agents._chat import ChatMind
from evorec.agents._embedded import EmbeddedMind
from evorec.agents._local import LikelihoodMind
from evorec.agents._mind import Calibration, Mind
from evorec.evolution._chat_variation import ChatVariation
from evorec.evolution._embedded_variation import EmbeddedVariation
from evorec.evolution._local_variation import LocalVariation
from evorec.evolution._seams import Variation
from evorec.experiments._plugins import PREFIX, plugged
from evorec.models._caller import Caller
from evorec.models._chat import ChatModel, Usage
from evorec.models._encoder import load_encoder
from evorec.models._gateway import Gateway
from evorec.models._local import LocalModel
from evorec.models._providers import PROVIDERS, Provider
from evorec.models._settings import ModelSettings, Role
from evorec.recommenders._chat import ChatRecommender, Display
from evorec.recommenders._embedded import EmbeddedRecommender
from evorec.recommenders._instructions import load_reader
from evorec.recommenders._local import LikelihoodRecommender
from evorec.recommenders._protocol import Recommender

EMBEDDED_NOTE = (
    "The embedded model is a sentence encoder, not a language model: evolve a prompt meant for one on that model."
)


def is_embedded(settings: ModelSettings, role: Role) -> bool:
    """Whether the role costs nothing and repeats exactly, so that it needs no journal."""
    return settings.model_for(role) == "embedded"


class ModelCast:
    def __init__(self, gateway: Gateway, seed: int, own_models: Mapping[str, ChatModel]) -> None:
        self.gateway = gateway
        self.own_models = own_models
        self.seed = seed
        self._settings = gateway.settings
        self._models: dict[str, ChatModel] = {}

    def mind(self, calibration: Calibration) -> Mind:
        match self._kind("agent"):
            case "embedded":
                return EmbeddedMind(load_encoder(self._settings.encoder), calibration, self.seed)
            case "local":
                return LikelihoodMind(self._caller("agent"), calibration, self.seed)
            case _:
                return ChatMind(self._caller("agent"))

    def recommender(self, prompt: str, display: Display) -> Recommender:
        match self._kind("recommender"):
            case "embedded":
                return EmbeddedRecommender(
                    prompt, load_encoder(self._settings.encoder), display.show, display.history_length
                )
            case "local":
                return LikelihoodRecommender(prompt, self._caller("recommender"), display)
            case _:
                return ChatRecommender(prompt, self._caller("recommender"), display)

    def variation(self, example: str | None, aims: Mapping[str, str], longest: int) -> Variation[str]:
        match self._kind("operator"):
            case "embedded":
                return EmbeddedVariation(load_encoder(self._settings.encoder), example, aims)
            case "local":
                return LocalVariation(self._caller("operator"), example, aims)
            case _:
                return ChatVariation(self._caller("operator"), example, aims, longest)

    def check(self, roles: Iterable[Role]) -> None:
        """Refuses a role that could not be played: a missing key, extra, encoder or model."""
        for role in roles:
            if self._kind(role) == "embedded":
                load_encoder(self._settings.encoder)
            elif isinstance(model := self._model(role), Provider | LocalModel):
                model.check()

    def warnings(self, prompts: Iterable[str]) -> Iterator[str]:
        """Names the prompts in which an embedded recommender finds nothing to follow."""
        for prompt in prompts if self._kind("recommender") == "embedded" else ():
            reading = load_reader(load_encoder(self._settings.encoder)).read(prompt)
            if not reading.weights and not reading.topics:
                yield (
                    f"The embedded model finds no instruction in {one_line(prompt, 60)!r}. "
                    "It reads English sentences on fit, recency, popularity, variety, years and categories."
                )

    def check_prices(self, roles: Iterable[Role]) -> None:
        for role in roles:
            if self._settings.max_cost and self.cost(role, Usage(1, 1)) is None:
                name = self._model(role).name
                raise InputError(
                    f"--max-cost cannot be kept, because {name} has no known price. Add --price {name}=INPUT/OUTPUT "
                    "(dollars per million tokens), or use --max-tokens."
                )

    def cost(self, role: Role, usage: Usage) -> float | None:
        return 0.0 if self._kind(role) == "embedded" else self.gateway.prices.cost(self._model(role).name, usage)

    async def close(self) -> None:
        for model in self._models.values():
            if isinstance(model, Provider):
                await model.close()

    def _kind(self, role: Role) -> str:
        return self._settings.model_for(role).partition(":")[0]

    def _caller(self, role: Role) -> Caller:
        return Caller(self.gateway, self._model(role), role, self.seed)

    def _model(self, role: Role) -> ChatModel:
        spec = self._settings.model_for(role)
        if spec not in self._models:
            kind, _, name = spec.partition(":")
            if spec.startswith(PREFIX):
                self._models[spec] = plugged(self.own_models, spec)
            elif kind == "local":
                self._models[spec] = LocalModel(name)
            else:
                self._models[spec] = PROVIDERS[kind](name, self._settings.base_url, self._settings.concurrency)
        return self._models[spec]
