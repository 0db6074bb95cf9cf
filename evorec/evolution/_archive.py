"""Every genome of a search, and everything observed of it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple

import numpy as np

from evorec.errors import RunStopped
from evorec.evolution._interfaces import Change, Edits, Fitness, Floor, G, Group, Observation, Problem
from evorec.evolution._pooling import Changes, Pooled
from evorec.evolution._selection import Points

SEED = 0  # the first individual of every archive
User = tuple[Group, int]

_ROUNDING = 1e-9
_MOST_POOLED = 500  # individuals, those scored last; a fit takes the cube of their number


@dataclass
class Individual(Generic[G]):
    id: int
    genome: G
    generation: int
    origin: str
    parents: tuple[int, ...]
    changes: Changes
    observations: dict[User, Observation] = field(default_factory=dict)
    tried: set[User] = field(default_factory=set)  # also those who gave no result

    def seen(self, group: Group) -> list[Observation]:
        return [observation for (its_group, _), observation in self.observations.items() if its_group == group]

    def mean(self) -> tuple[float, ...]:
        """The plain mean of the true objectives on search users or, if it has met none, on selection users."""
        return tuple(np.mean([each.values for each in self.seen("search") or self.seen("selection")], axis=0).tolist())


class Estimates(NamedTuple):
    """One row for each genome. The columns are the objectives' signals, and then the watched measures."""

    means: Points
    errors: Points  # of the differences from the seed, or from another base


class Archive(Generic[G]):
    """`spent` counts trials, and no pair of genome and user is ever tried twice.

    `preferred` is the individual that the search has settled on to replace the seed, if it has.
    """

    def __init__(self, problem: Problem[G], edits: Edits[G], floors: Sequence[Floor] = ()) -> None:
        self.problem, self.edits, self.floors = problem, edits, floors
        self.objective_count = len(problem.objectives)
        self.individuals: list[Individual[G]] = []
        self.ids: dict[G, int] = {}
        self.spent = 0
        self.preferred: int | None = None
        self._last_scored: dict[int, int] = {}

    def __getitem__(self, individual: int) -> Individual[G]:
        return self.individuals[individual]

    @property
    def follows_seed(self) -> bool:
        """Whether floors are relative to the seed, so that the search is for one genome to replace it."""
        return any(floor.share for floor in self.floors)

    @property
    def scored(self) -> list[int]:
        return sorted(self._last_scored)

    def changes(self, genome: G) -> Changes:
        return frozenset(self.edits.changes(genome))

    def add(self, genome: G, generation: int, origin: str, parents: tuple[int, ...] = ()) -> int:
        number = self.ids[genome] = len(self.individuals)
        self.individuals.append(Individual(number, genome, generation, origin, parents, self.changes(genome)))
        self.__dict__.pop("estimates", None)
        return number

    def variant(self, individual: int, undone: Collection[Change]) -> int:
        """The individual without these changes and its repeats, or itself if that is no fit genome."""
        genome = self.edits.undone(self[individual].genome, undone)
        if genome is None:
            return individual
        known = self.ids.get(genome)
        return self.add(genome, self[individual].generation, "trimmed", (individual,)) if known is None else known

    async def observe(self, pairs: Iterable[tuple[int, User]]) -> None:
        """Scores individuals on users, a group's all at once."""
        fresh = [(self[each], user) for each, user in dict.fromkeys(pairs) if user not in self[each].tried]
        for group in dict.fromkeys(group for _, (group, _) in fresh):
            due = [(each, user) for each, user in fresh if user[0] == group]
            results = await self.problem.evaluate([(each.genome, user[1]) for each, user in due], group)
            self.spent += len(due)
            for (individual, user), observation in zip(due, results, strict=True):
                individual.tried.add(user)
                if observation is not None:
                    individual.observations[user], self._last_scored[individual.id] = observation, self.spent
            for stale in ("pooled", "estimates", "credited"):
                self.__dict__.pop(stale, None)
        if not self._last_scored:
            raise RunStopped("No request of the search was answered, so there is nothing to compare. Check the server.")

    @cached_property
    def pooled(self) -> Pooled:
        latest = [self[each] for each in sorted(self._last_scored, key=self._last_scored.__getitem__)[-_MOST_POOLED:]]
        users: dict[User, int] = {}
        return Pooled(
            np.array([seen.signals + seen.watched for each in latest for seen in each.observations.values()]),
            np.repeat(np.arange(len(latest)), [len(each.observations) for each in latest]),
            np.array([users.setdefault(user, len(users)) for each in latest for user in each.observations]),
            [each.changes for each in latest],
        )

    def predict(self, genomes: Sequence[Changes], base: Changes = frozenset(), *, forgiving: bool = False) -> Estimates:
        means, errors = self.pooled.predict(genomes, base, forgiving=forgiving)
        return Estimates(means.clip(0, 1), errors)

    @cached_property
    def estimates(self) -> Estimates:
        """By id, and comparable whichever users each has met."""
        return self.predict([each.changes for each in self.individuals])

    @cached_property
    def credited(self) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """For each objective, the sentences that seem to raise it and to lower it, the clearest first."""
        changes = sorted({c for each in self.scored for c in self[each].changes if c.region is not None})
        means, errors = self.predict([frozenset([each]) for each in changes])
        signs = np.array([-1 if each.removed else 1 for each in changes])[:, None]
        effects = signs * (means - self.estimates.means[SEED])

        def clearest(margins: Points) -> tuple[str, ...]:
            return tuple(changes[at].text for at in np.argsort(-margins, kind="stable") if margins[at] > _ROUNDING)

        pairs = zip(effects.T[: self.objective_count], errors.T, strict=False)
        return [(clearest(effect - error), clearest(-effect - error)) for effect, error in pairs]

    def fitness(self) -> dict[int, Fitness]:
        """Of each scored individual."""
        means, errors = (each[:, : self.objective_count].tolist() for each in self.estimates)
        violations = self.violations().tolist()
        return {each: Fitness(tuple(means[each]), violations[each], tuple(errors[each])) for each in self.scored}

    def violations(self) -> Points:
        """How far each individual falls short of the search's floors, in all."""
        shortfalls = (-self.room(self.binding(self.floors)).means).clip(min=0)
        return np.asarray(shortfalls.sum(axis=1))

    def binding(self, floors: Sequence[Floor]) -> Sequence[Floor]:
        """Advisory floors lapse if the seed is below another."""
        required = [floor for floor in floors if not floor.advisory]
        return floors if (self.room(required).means[SEED] >= 0).all() else required

    def room(self, floors: Sequence[Floor], predicted: Estimates | None = None) -> Estimates:
        """How far each individual, or each of the `predicted`, is above each floor."""
        columns = [self.objective_count + floor.measure for floor in floors]
        means, errors = (each[:, columns] for each in predicted or self.estimates)
        # A fixed floor is held against the plain mean, which unlike a shrunken one can reach a bound such as
        # "no unusable answers".
        for at, floor in enumerate(floors):
            for each in () if floor.share or predicted else self.scored:
                sample = np.array([seen.watched[floor.measure] for seen in self[each].observations.values()])
                means[each, at], errors[each, at] = sample.mean(), sample.std() / len(sample) ** 0.5
        seed = self.estimates.means[SEED, columns]
        levels = [floor.level + floor.share * own - _ROUNDING for floor, own in zip(floors, seed, strict=True)]
        return Estimates(means - levels, errors)
