"""Where one user's work is done, and the seam through which it is spread over processes."""

import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeVar

from evorec._concurrent import gather_map
from evorec.agents._audience import Audience
from evorec.agents._mind import Calibration, Mind
from evorec.data._records import Case, Negatives
from evorec.data._split import Split
from evorec.memory._snapshot import Snapshot
from evorec.models._encoder import Vectors
from evorec.recommenders._chat import Display
from evorec.recommenders._protocol import Recommender
from evorec.recommenders._shuffled import Shuffled
from evorec.simulations._settings import TaskSettings

if TYPE_CHECKING:
    from evorec.simulations._objectives import Objective

T = TypeVar("T")
R = TypeVar("R")

_RESULTS_PER_WRITE = 500


class Contender(NamedTuple):
    """A prompt by its text, or a baseline or the user's own recommender by its name."""

    kind: Literal["prompt", "recommender"]
    text: str


class Cast(Protocol):
    """The models in their roles. Which kind plays which is decided once, in the wiring."""

    def mind(self, calibration: Calibration) -> Mind: ...

    def recommender(self, prompt: str, display: Display) -> Recommender: ...


@dataclass(frozen=True, eq=False)
class World:
    """All that work on a user needs besides the models. It never changes, and it can be pickled."""

    split: Split
    task: TaskSettings
    snapshot: Snapshot = field(default_factory=Snapshot)
    objectives: Sequence["Objective"] = ()
    recommenders: Mapping[str, Recommender] = field(default_factory=dict)
    embeddings: Mapping[str, Vectors] = field(default_factory=dict)  # of texts that every worker would need

    @property
    def negatives(self) -> Negatives:
        """Given candidates are the default only where there are enough for the top k to be a choice."""
        given = self.split.dataset.given_candidates
        usable = len(given) == self.split.user_count and len(given[0].items) > self.task.top_k
        return self.task.negatives or ("given" if usable else "uniform")


class Stage:
    """A world and a cast. No evaluation writes to it, so none can sway another."""

    def __init__(self, world: World, cast: Cast) -> None:
        self.world = world
        self.cast = cast
        self.audience = Audience(world.split, world.snapshot.memories)
        self.display = Display(world.task.show, world.task.history_length, world.task.strategy)
        self.case = functools.lru_cache(maxsize=2048)(self._case)
        self.recommender = functools.lru_cache(maxsize=512)(self._recommender)

    @functools.cached_property
    def mind(self) -> Mind:
        return self.cast.mind(self.world.snapshot.calibration)

    def _case(self, user: int, negatives: Negatives | None = None) -> Case:
        return self.world.split.case(user, negatives or self.world.negatives, self.world.task.candidates)

    def _recommender(self, contender: Contender, display: Display | None = None) -> Recommender:
        if contender.kind == "recommender":
            recommender = self.world.recommenders[contender.text]
        else:
            recommender = self.cast.recommender(contender.text, display or self.display)
        return Shuffled(recommender, self.world.task.shuffles) if self.world.task.shuffles > 1 else recommender


Job = Callable[[Stage, int, T], Awaitable[R]]  # (stage, user, argument)
Done = Callable[[dict[int, R]], None]


class Executor(Protocol):
    async def run(
        self, world: World, job: Job[T, R], units: Sequence[tuple[int, T]], done: Done[R], *, heavy: bool = False
    ) -> None:
        """Does the job for each (user, argument), and hands `done` the results by index as they come.

        The job is a module-level function, and its model calls name the user as their subject.
        `heavy` units take seconds each and make no calls; they are done and handed over singly.
        """


class LocalExecutor:
    """Everything in this process, with enough units under way to fill `concurrency` calls."""

    def __init__(self, cast: Cast, concurrency: int) -> None:
        self._width = max(256, 4 * concurrency)
        self._stage = functools.lru_cache(maxsize=2)(lambda world: Stage(world, cast))

    async def run(
        self, world: World, job: Job[T, R], units: Sequence[tuple[int, T]], done: Done[R], *, heavy: bool = False
    ) -> None:
        stage = self._stage(world)
        waiting: dict[int, R] = {}
        batch = 1 if heavy else min(_RESULTS_PER_WRITE, len(units) // 20 + 1)

        async def do(index: int) -> None:
            nonlocal waiting
            result = await job(stage, *units[index])
            waiting[index] = result
            if len(waiting) >= batch:
                finished, waiting = waiting, {}
                done(finished)

        await gather_map(do, range(len(units)), 1 if heavy else self._width)
        done(waiting)


async def collect(
    executor: Executor, world: World, job: Job[T, R], units: Sequence[tuple[int, T]], advance: Callable[[int], None]
) -> list[R]:
    """The job's results in the order of the units."""
    results: dict[int, R] = {}

    def done(finished: dict[int, R]) -> None:
        results.update(finished)
        advance(len(finished))

    await executor.run(world, job, units, done)
    return [results[index] for index in range(len(units))]
