"""Where the work on a batch of users is done, and the seam that spreads it over processes."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from evorec.agents import AgentPolicy, Audience, Calibration
from evorec.arrays import Numbers
from evorec.data import Case, Negatives, Query, Split, after_clicks
from evorec.models import UsageTag
from evorec.prompts import Prompt
from evorec.recommenders import Display, Recommender, Shuffled
from evorec.simulations._visits import BatchEnvironment
from evorec.simulations._world import Contender, World

T = TypeVar("T")
R = TypeVar("R")

_CACHED_CASES = 2048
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
        self.audience = functools.cache(self._audience)
        self.case = functools.lru_cache(maxsize=_CACHED_CASES)(self._case)
        self.recommender = functools.lru_cache(maxsize=_CACHED_RECOMMENDERS)(self._recommender)

    def _audience(self, *, user_memory: bool = True, item_memory: bool = True) -> Audience:
        """Without its memory, that side is as it was before training."""
        memories = self.world.snapshot.memories
        if not (user_memory and item_memory):
            memories = {at: text for at, text in memories.items() if (item_memory if at[0] == "item" else user_memory)}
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
        return after_clicks(self.world.split, self.world.snapshot.past.clicks)

    @functools.cached_property
    def _policy(self) -> AgentPolicy:
        return self.models.policy(self.world.snapshot.calibration, self.world.tag)

    def _case(self, user: int, negatives: Negatives | None = None) -> Case:
        return self.world.split.case(user, negatives or self.world.negatives, self.world.task.candidates)

    def _recommender(
        self, contender: Contender, display: Display | None = None, *, for_pages: bool = False
    ) -> Recommender:
        """Pages stay off the contender's account, which is to show what a ranking of the candidates costs."""
        if contender.kind == "recommender":
            recommender = self.world.recommenders[contender.text]
        else:
            models, prompt, shaped = self.request(contender)
            if display:  # a probe of the history's length
                shaped = replace(shaped, history_length=display.history_length, strategy=display.strategy)
            tag = self.world.tag._replace(account="" if for_pages else contender.account)
            recommender = models.recommender(prompt, shaped, tag)
        return Shuffled(recommender, self.world.task.shuffles) if self.world.task.shuffles > 1 else recommender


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


async def singly(simulator: Simulator, users: Numbers, work: tuple[Callable[..., Awaitable[R]], object]) -> R:
    return await work[0](simulator, int(users[0]), work[1])
