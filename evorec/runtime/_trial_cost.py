"""What scoring one user takes."""

from dataclasses import dataclass

from evorec.runtime._forecast import Calls, agent_calls, rankings
from evorec.simulations import Need, World, needs_of

_CLICKS_SHOWN = 12
_ITEMS_IN_EXAMPLES = 12
_PAGES_RANKED = 0.7  # of the most that a visit allows, by a usual user
_PAGES_ANSWERED = 0.9  # the review at the end included
_PAGE_ANSWER_TOKENS = 60


@dataclass(frozen=True)
class TrialCost:
    """The calls behind one recommender's score on one user. Sessions count at their full length."""

    world: World
    candidates: int
    longest_prompt: int
    with_examples: bool = False

    def needs(self, need: Need) -> bool:
        return need in needs_of(self.world.objectives)

    @property
    def rankings(self) -> int:
        return self._lists + self._pages * self.world.task.shuffles

    def calls(self, prompt_trials: int, baseline_trials: int = 0) -> list[Calls]:
        calls = [rankings(prompt_trials * self._lists, self._history, self.candidates, self.longest_prompt)]
        if self.needs("response"):
            calls.append(agent_calls(prompt_trials + baseline_trials, self.world.task.top_k))
        if self.needs("sessions"):
            visits = self.world.sessions.visits
            calls += self.visit_calls(prompt_trials * visits, baseline_trials * visits)
        return calls

    def visit_calls(self, prompt_visits: int, baseline_visits: int) -> list[Calls]:
        sessions, visits = self.world.sessions, prompt_visits + baseline_visits
        most, history = prompt_visits * sessions.pages * self.world.task.shuffles, self._history + _CLICKS_SHOWN
        ranked = rankings(most, history, sessions.pool, self.longest_prompt, _PAGES_RANKED * most)
        pages = visits * sessions.pages
        return [
            ranked._replace(answer_tokens=_PAGE_ANSWER_TOKENS),
            agent_calls(pages + visits, sessions.page_size + 1, _PAGES_ANSWERED * pages),
        ]

    @property
    def _history(self) -> int:
        return self.world.task.history_length + 1 + _ITEMS_IN_EXAMPLES * self.with_examples

    @property
    def _lists(self) -> int:
        return self.world.task.shuffles * (2 if self.needs("target_first") else 1)

    @property
    def _pages(self) -> int:
        return self.world.sessions.pages * self.world.sessions.visits if self.needs("sessions") else 0
