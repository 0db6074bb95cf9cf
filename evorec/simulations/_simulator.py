"""Where the work on a batch of users is done, and the seam that spreads it over processes."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from evorec.agents import AgentPolicy, Audience, Calibration, RankingStrategy
from evorec.arrays import Numbers
from evorec.data import Cases, Queries, Query, Split, after_clicks
from evorec.models import UsageTag
from evorec.prompts import Prompt
from evorec.recommenders import AnyRecommender, BatchRecommender, Display, Recommender, Shuffled, fit_baseline
from evorec.simulations._visits import BatchEnvironment
from evorec.simulations._world import Contender, World

T = TypeVar("T")
R = TypeVar("R")

_STRATEGIES: dict[str, RankingStrategy] = {"agents_retrieval": "retrieval", "agents_history": "history"}
_CACHED_BATCHES = 16
_CACHED_RECOMMENDERS = 512


class Models(Protocol):
    """The models in their roles. Which kind plays which is decided once, by the runtime."""

    def for_model(self, model: str) -> "Models": ...

    def policy(self, calibration: Calibration, tag: UsageTag) -> AgentPolicy: ...

    def recommender(self, prompt: Prompt, display: Display, tag: UsageTag) -> Recommender: ...

    async def serving(
        self, prompt: Prompt, display: Display, query: Query, shuffles: int, tag: UsageTag | None
    ) -> tuple[int, float]: ...


class Simulator:
    """A world with its models. No evaluation writes to it, so none can sway another."""

    def __init__(self, world: World, models: Models) -> None:
        self.world = world
        self.models = models
        self.display = Display.of(world.task, world.split.dataset.user_attributes.names)
        self._audiences = functools.cache(self._audience)
        self.recommender = functools.lru_cache(maxsize=_CACHED_RECOMMENDERS)(self._recommender)
        self._cases = functools.lru_cache(_CACHED_BATCHES)(lambda key: world.candidates.cases(np.frombuffer(key, int)))

    def cases(self, users: Numbers) -> Cases:
        """Retrieved once for all who rank the same batch."""
        return self._cases(users.astype(int).tobytes())

    def audience(self, variant: str = "agents") -> Audience:
        return self._audiences(variant)

    def _audience(self, variant: str) -> Audience:
        memories = self.world.snapshot.memories
        if variant in ("no_memory", "no_item_memory"):  # as before training
            memories = {at: text for at, text in memories.items() if variant != "no_memory" and at[0] != "item"}
        return Audience(self._present, memories, self._policy)

    @functools.cached_property
    def environment(self) -> BatchEnvironment:
        world = self.world
        return BatchEnvironment(
            self.audience(), world.candidates.refitted(self._present), world.sessions, world.snapshot.past
        )

    def request(self, contender: Contender) -> tuple[Models, Prompt, Display]:
        """The models that follow a prompt, the prompt, and how it shows a query."""
        prompt = contender.prompt
        models = self.models.for_model(contender.model or prompt.model or "")
        return models, prompt, self.display.under(prompt, self.world.split)

    @functools.cached_property
    def _present(self) -> Split:
        past = self.world.snapshot.past
        return after_clicks(self.world.split, past.clicks, len(past.rounds))

    @functools.cached_property
    def _policy(self) -> AgentPolicy:
        return self.models.policy(self.world.snapshot.calibration, self.world.tag)

    def _recommender(self, contender: Contender, *, for_pages: bool = False) -> AnyRecommender:
        """Pages stay off the contender's account, which is to show what a ranking of the candidates costs."""
        if contender.kind == "agents":
            return _ByAgents(self.audience(contender.text), _STRATEGIES.get(contender.text, "basic"))
        if contender.kind == "prompt":
            models, prompt, display = self.request(contender)
            tag = self.world.tag._replace(account="" if for_pages else contender.account, prompt=contender.text)
            recommender = models.recommender(prompt, display, tag)
        elif contender.kind == "lists":
            return fit_baseline("retriever", self.world.split)
        elif isinstance(named := self.world.recommenders[contender.text], BatchRecommender):
            return named  # a baseline, which either ignores the order given or is the control for it
        else:
            recommender = named
        return Shuffled(recommender, self.world.task.shuffles) if self.world.task.shuffles > 1 else recommender


class _ByAgents(NamedTuple):
    audience: Audience
    strategy: RankingStrategy

    async def rank_batch(self, queries: Queries) -> Numbers:
        return await self.audience.rank(queries, self.strategy)


Job = Callable[[Simulator, Numbers, T], Awaitable[R]]  # (simulator, a batch of users, argument)
Done = Callable[[int, Numbers, R], None]  # (the unit's index, a batch of its users, the job's result)


class Executor(Protocol):
    async def run(
        self, world: World, job: Job[T, R], units: Sequence[tuple[Numbers, T]], done: Done[R], *, heavy: bool = False
    ) -> None:
        """Cuts each unit's users into batches, does the job for each, and hands `done` the results as they come.

        The job is a module-level function, and its model calls name a user as their subject.
        `heavy` jobs take seconds for each user and make no calls; they are done singly.
        """
