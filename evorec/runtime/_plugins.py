"""Python objects given as settings. A run stores their names, and `resume` must be handed them again."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from evorec.agents import AgentPolicy
from evorec.errors import InputError
from evorec.evaluation import Objective
from evorec.evolution import Algorithm, Variation, refuse_incomplete
from evorec.models import ChatModel
from evorec.recommenders import Recommender, accepts
from evorec.results import Generation
from evorec.settings import flag

T = TypeVar("T")

PREFIX = "python:"
TABLES = ("data", "test_data", "items", "users", "impressions", "retrieved", "lists", "personas", "launch", "friends")
_RECOMMENDERS = ("recommender", "baselines")
_WRAPPERS = {
    "objectives": "evorec.Objective(name, function)",
    "retriever": "an object with a retrieve method",
    **dict.fromkeys(_RECOMMENDERS, "an object with a rank method"),
}


@dataclass
class Plugins:
    frames: dict[str, object] = field(default_factory=dict)
    models: dict[str, ChatModel] = field(default_factory=dict)
    recommenders: dict[str, Recommender] = field(default_factory=dict)
    objectives: dict[str, Objective] = field(default_factory=dict)
    policies: dict[str, AgentPolicy] = field(default_factory=dict)
    variations: dict[str, Variation[str]] = field(default_factory=dict)
    algorithms: dict[str, Algorithm] = field(default_factory=dict)
    on_generation: Callable[[Generation], object] | None = field(default=None, compare=False)

    def take(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The settings with each object kept here and replaced by its name."""
        named = {setting: self._named(setting, value) for setting, value in values.items()}
        self.on_generation = named.pop("on_generation", None)
        if not (self.on_generation is None or callable(self.on_generation)):
            raise InputError("on_generation must be a function that takes one evorec.Generation.")
        if inspect.iscoroutinefunction(self.on_generation):
            raise InputError("on_generation is called between generations, and is not awaited. Make it a plain def.")
        for algorithm in self.algorithms.values():
            if named.setdefault("population", algorithm.size) != algorithm.size:
                raise InputError(f"The algorithm's size is {algorithm.size}, and population differs. Leave one out.")
        return named

    def for_workers(self) -> "Plugins":
        """Those that play a role in a user's work."""
        pipelines = {name: each for name, each in self.recommenders.items() if accepts(each, 2)}
        return Plugins(models=self.models, policies=self.policies, recommenders=pipelines)

    def table(self, setting: str, stored: object) -> Any:
        """The frame that was given for a setting, or else its stored path."""
        if str(stored).startswith(PREFIX) and setting not in self.frames:
            raise InputError(f"{flag(setting)} was a Python object. Pass it again from Python, as {setting}=.")
        return self.frames.get(setting, stored)

    def is_pipeline(self, name: str) -> bool:
        """Whether it is a recommender that cannot rank without a prompt."""
        return name in self.recommenders and not accepts(self.recommenders[name], 1)

    def _named(self, setting: str, value: Any) -> Any:
        if isinstance(value, type) and setting != "on_generation":
            raise InputError(f"{setting} was given the class {value.__name__}. Give an instance of it.")
        if inspect.isroutine(value) and setting in _WRAPPERS:
            raise InputError(f"{setting} was given a bare function. Give {_WRAPPERS[setting]}.")
        if setting in TABLES and hasattr(value, "columns"):
            self.frames[setting] = value
            return f"{PREFIX}frame"
        if setting == "retriever" and not isinstance(value, str | None):
            if not hasattr(value, "retrieve"):
                raise InputError(f"{type(value).__name__} is no retriever. It needs retrieve(user, history, count).")
            self.frames[setting] = value
            return PREFIX + str(getattr(value, "name", type(value).__name__))
        if isinstance(value, list | tuple):
            return [self._named(setting, each) for each in value]
        if isinstance(value, Objective):
            return _kept(self.objectives, value)
        if setting.endswith("model") and hasattr(value, "complete"):
            if not isinstance(getattr(value, "name", None), str):
                raise InputError(f"{type(value).__name__} needs a `name`, which keys its calls in the journal.")
            return _kept(self.models, value)
        if setting in _RECOMMENDERS and hasattr(value, "rank"):
            return _kept(self.recommenders, value)
        if setting not in ("policy", "variation", "algorithm", "algorithms") or value is None or isinstance(value, str):
            return value
        if setting == "policy":
            if not isinstance(value, AgentPolicy):
                raise InputError(f"{type(value).__name__} is no agent policy. Derive it from evorec.AgentPolicy.")
            return _kept(self.policies, value)
        refuse_incomplete(setting.removesuffix("s"), value)
        return _kept(self.variations, value) if setting == "variation" else _kept(self.algorithms, value)


def _kept(registry: dict[str, T], value: T) -> str:
    name = str(getattr(value, "name", type(value).__name__))
    if registry.setdefault(PREFIX + name, value) is not value:
        raise InputError(f"Two different objects are called {name}. Give each a `name` of its own.")
    return PREFIX + name


def plugged(registry: Mapping[str, T], name: str) -> T:
    if name not in registry:
        raise InputError(
            f"{name} is a Python object. Pass it again, as a keyword argument of the same function or of evorec.resume."
        )
    return registry[name]
