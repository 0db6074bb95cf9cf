"""Choosing objectives, and what scoring one user on them takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from evorec._errors import InputError
from evorec._text import one_line
from evorec.data._split import Split
from evorec.experiments._config import suggestion
from evorec.experiments._forecast import Calls, agent_calls, rankings
from evorec.experiments._plugins import PREFIX, Plugins, plugged
from evorec.simulations._objectives import Objective, built_in
from evorec.simulations._settings import TaskSettings

NEED_CATEGORIES = ("ild", "diversity")


def choose_objectives(
    names: Sequence[str],
    default: Sequence[str],
    split: Split,
    task: TaskSettings,
    longest_prompt: int,
    plugins: Plugins,
) -> list[Objective]:
    """The named objectives, or else those of the default that the data allows."""
    known = built_in(split, task, longest_prompt)
    if not split.dataset.has_categories:
        if wanting := [name for name in map(str.lower, names) if name in NEED_CATEGORIES]:
            raise InputError(
                f"{wanting[0]} needs categories, and this data has none. Name their column with --columns "
                "categories=NAME, or leave it out of --objectives."
            )
        default = [name for name in default if name not in NEED_CATEGORIES]
    chosen: dict[str, Objective] = {}
    for name in names or default:
        if name.startswith(PREFIX):
            objective = plugged(plugins.objectives, name)
            if objective.name in (*known, "unusable", "position_bias"):
                raise InputError(f"{objective.name} is a built-in objective. Give yours another name.")
        elif (key := name.lower().replace("-", "_")) in known:
            objective = known[key]
        else:
            raise InputError(f"There is no objective called {one_line(name, 40)!r}. {suggestion(name, known)}")
        if chosen.setdefault(objective.name, objective) is not objective or names.count(name) > 1:
            raise InputError(f"--objectives names {objective.name} twice. Name it once.")
    return list(chosen.values())


@dataclass(frozen=True)
class TrialCost:
    """The calls behind one recommender's score on one user. Sessions count at their full length."""

    objectives: Sequence[Objective]
    task: TaskSettings
    candidates: int
    longest_prompt: int

    def needs(self, need: str) -> bool:
        return any(objective._needs == need for objective in self.objectives)

    @property
    def rankings(self) -> int:
        return self._lists + self._pages * self.task.shuffles

    def calls(self, prompt_trials: int, baseline_trials: int = 0) -> list[Calls]:
        task, trials = self.task, prompt_trials + baseline_trials
        pages, history = self._pages, task.history_length
        page_rankings = prompt_trials * pages * task.shuffles
        return [
            rankings(prompt_trials * self._lists, history + 1, self.candidates, self.longest_prompt),
            rankings(page_rankings, history + 13, task.pool, self.longest_prompt, 0.7 * page_rankings)._replace(
                answer_tokens=60
            ),
            agent_calls(trials * self.needs("response"), task.top_k),
            agent_calls(trials * (pages + task.visits * bool(pages)), task.page_size + 1, 0.9 * trials * pages),
        ]

    @property
    def _lists(self) -> int:
        return self.task.shuffles * (1 + self.needs("target_first"))

    @property
    def _pages(self) -> int:
        return self.task.pages * self.task.visits * self.needs("sessions")
