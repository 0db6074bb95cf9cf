"""Python objects given as settings. A run stores their names, and `resume` must be handed them again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from evorec._errors import InputError
from evorec.models._chat import ChatModel
from evorec.recommenders._protocol import Recommender
from evorec.simulations._objectives import Objective

T = TypeVar("T")

PREFIX = "python:"


@dataclass
class Plugins:
    frames: dict[str, object] = field(default_factory=dict)
    models: dict[str, ChatModel] = field(default_factory=dict)
    recommenders: dict[str, Recommender] = field(default_factory=dict)
    objectives: dict[str, Objective] = field(default_factory=dict)

    def take(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The settings with each object kept here and replaced by its name."""
        return {setting: self._named(setting, value) for setting, value in values.items()}

    def _named(self, setting: str, value: Any) -> Any:
        if setting in ("data", "test_data", "items") and hasattr(value, "columns"):
            self.frames[setting] = value
            return f"{PREFIX}frame"
        if isinstance(value, list | tuple):
            return [self._named(setting, each) for each in value]
        if isinstance(value, Objective):
            return _kept(self.objectives, value.name, value)
        if setting.endswith("model") and hasattr(value, "complete"):
            if not isinstance(getattr(value, "name", None), str):
                raise InputError(f"{type(value).__name__} needs a `name`, which keys its calls in the journal.")
            return _kept(self.models, value.name, value)
        if setting in ("recommender", "baselines") and hasattr(value, "rank"):
            return _kept(self.recommenders, str(getattr(value, "name", type(value).__name__)), value)
        return value


def _kept(registry: dict[str, T], name: str, value: T) -> str:
    if registry.setdefault(PREFIX + name, value) is not value:
        raise InputError(f"Two different objects are called {name}. Give each a `name` of its own.")
    return PREFIX + name


def plugged(registry: Mapping[str, T], name: str) -> T:
    if name not in registry:
        raise InputError(
            f"{name} is a Python object. Pass it again, as a keyword argument of the same function or of evorec.resume."
        )
    return registry[name]
