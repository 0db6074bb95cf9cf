"""Recording a search as it goes, and ending it in time to score its front within the spending caps."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from evorec.evaluation import Measure
from evorec.evolution import Fitness, Monitor, Search
from evorec.metrics import hypervolume
from evorec.models import UNLIMITED, Spend
from evorec.prompts import Prompt
from evorec.results import Generation
from evorec.runs import GenerationRow, PromptRow
from evorec.runtime import RunContext

T = TypeVar("T")

# Test users repeat no page, and late prompts run longer than early ones.
_SAFETY = 1.25


class BudgetController(Monitor):
    """`test_trials` is what confirming a full front will take.

    What is affordable depends on what has been spent, and a replay spends nothing. So each
    decision is stored, and a resumed run takes the same turns.
    """

    def __init__(
        self,
        context: RunContext,
        search: Search[Prompt],
        test_trials: int,
        rankings_per_trial: int,
        searched: Sequence[Measure],
    ) -> None:
        self._searched = searched
        self.cut_short: str | None = None
        self.generations = 0
        self._context = context
        self._ledger = context.factory.gateway.ledger
        self._search = search
        self._test_trials = test_trials
        self._rankings_per_trial = rankings_per_trial
        self._recorded = 0

    def allows(self, generation: int, trials: int) -> bool:
        run = self._context.run
        if generation <= (run.fact("generations_begun") or 0):
            return True
        if self._decide(f"generation {generation}", lambda: self._affordable() >= trials + self._test_trials):
            run.note({"generations_begun": generation})
            return True
        self._cut()
        return False

    def selection_trials(self, wanted: int) -> int:
        trials = self._decide("selection", lambda: max(0, min(wanted, self._affordable() - self._test_trials)))
        if trials < wanted:
            self._cut()
        return int(trials)

    def test_users(self, wanted: int, contenders: int) -> int:
        """Fewer than wanted only if the first generation already used up too much."""
        users = self._decide("test", lambda: min(wanted, self._affordable() / contenders))
        if users < wanted:
            self._cut()
        return max(2, int(users))

    def credit_places(self, wanted: int, users: int) -> int:
        """Crediting changes gets only what the search and the test have left."""
        if not self.cut_short and self._decide("credit", lambda: self._affordable() < wanted * users):
            self._cut()
        return 0 if self.cut_short else wanted

    def generation_done(self, generation: int, front: Mapping[int, Fitness]) -> None:
        archive, run, self.generations = self._search.archive, self._context.run, generation
        self.record_prompts()
        volume = hypervolume([fitness.values for fitness in front.values()])
        population = tuple(self._search.algorithm.population)
        rankings = archive.spent * self._rankings_per_trial
        run.add_generation(GenerationRow(generation, rankings, population, volume))
        if callback := self._context.factory.plugins.on_generation:
            leaders = {str(archive[each].genome): self._means(each) for each in front}
            callback(Generation(number=generation, rankings=rankings, hypervolume=volume, front=leaders))

    def record_prompts(self, *, is_last: bool = False) -> None:
        individuals = self._search.archive.individuals
        self._context.run.add_prompts(
            PromptRow(each.id, str(each.genome), each.generation, each.origin, each.parents)
            for each in individuals[self._recorded :]
        )
        self._recorded = len(individuals)
        if is_last:  # an earlier, smaller budget may have ended with more trimmed prompts
            self._context.run.keep_prompts(len(individuals))

    def _means(self, individual: int) -> dict[str, float]:
        shares = self._search.archive[individual].mean()
        return {each.name: each.unscaled(share) for each, share in zip(self._searched, shares, strict=True)}

    def _affordable(self) -> float:
        """How many more trials the caps leave room for, at the price of those so far."""
        if self._ledger.cap == UNLIMITED:
            return math.inf
        attempts = self._context.run.journal.attempts()
        spent = Spend.of(each for each in attempts if each.phase in ("search", "selection"))
        left = self._ledger.left.plus(self._ledger.largest_call, -1)
        shares = (room / used for room, used in zip(left, spent, strict=True) if used > 0)
        return min(shares, default=math.inf) * self._search.archive.spent / _SAFETY

    def _decide(self, question: str, answer: Callable[[], T]) -> T:
        if self._ledger.cap == UNLIMITED:
            return answer()
        name = f"decision/{tuple(self._ledger.cap)}/{self._search.budget}/{question}"
        if self._context.run.fact(name) is None:
            self._context.run.note({name: answer()})
        decided: T = self._context.run.fact(name)
        return decided

    def _cut(self) -> None:
        caps = " or ".join(
            name for name, cap in zip(("--max-tokens", "--max-cost"), self._ledger.cap, strict=True) if cap < math.inf
        )
        self.cut_short = f"The run was cut short to score its front within the cap. Raise {caps}, a flag of resume too."
