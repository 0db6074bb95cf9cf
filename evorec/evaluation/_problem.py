"""Prompts as the genomes of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from evorec.arrays import Numbers
from evorec.evaluation._evaluator import Evaluator
from evorec.evaluation._few_lists import PANEL, FewLists
from evorec.evaluation._measure import Measure
from evorec.evaluation._trial import MeasuredWorld, Trial
from evorec.evolution import Group, Observation
from evorec.prompts import Prompt
from evorec.runs import measure_column
from evorec.simulations import Contender

_MOST_CHECKED = 20_000  # users of a group, for whether their list holds a like
_BATCH = 1000


class PromptProblem:
    """The search's floors apply to the `watched` measures, each with whether its smooth signal will do.

    If all measures are logged, a list without a held-out like scores 0 whatever the prompt. The search then meets
    only the other users, and their scores are scaled by their share.
    """

    def __init__(
        self,
        evaluators: Mapping[Group, Evaluator],
        searched: Sequence[Measure],
        watched: Sequence[tuple[Measure, bool]] = (),
        words: tuple[str, ...] = (),
    ) -> None:
        self.searched, self._watched, self._words = searched, watched, words
        self.world = next(iter(evaluators.values())).world
        self._evaluators = {
            group: replace(each, details=("signals", "note", "miss")) for group, each in evaluators.items()
        }
        self.users: dict[Group, Numbers] = {"search": self.world.split.search, "selection": self.world.split.selection}
        self.share, self._few_lists = 1.0, FewLists(self.world)
        self.fewest_users = PANEL if any(each.overall for each in self.world.measures) else 1
        self._values: dict[tuple[Prompt, Group], list[dict[str, float]]] = {}
        if all(each.logged for each in self.world.measures):
            checked = {group: users[:_MOST_CHECKED] for group, users in self.users.items()}
            informative = {group: _with_likes(self.world, users) for group, users in checked.items()}
            if len(informative["search"]):
                self.users = informative
                self.share = sum(map(len, informative.values())) / sum(map(len, checked.values()))

    @property
    def objectives(self) -> list[str]:
        return [each.name for each in self.searched]

    def user_count(self, group: Group) -> int:
        return len(self.users[group])

    async def evaluate(self, trials: Sequence[tuple[Prompt, int]], group: Group) -> list[Observation | None]:
        met: dict[Prompt, list[int]] = {}
        for prompt, user in trials:
            met.setdefault(prompt, []).append(user)
        words = self._words if group == "search" else ()  # only search users' words reach the operator
        units = [
            (self.users[group][users], Trial(Contender("prompt", prompt), group, words=words))
            for prompt, users in met.items()
        ]
        found: dict[tuple[Prompt, int], Observation | None] = {}
        scored = await self._evaluators[group].scores(units)
        for (prompt, users), (numbers, _), scores in zip(met.items(), units, scored, strict=True):
            overall = self._few_lists.added(prompt, numbers, scores)
            for user, row, figures in zip(users, scores.iter_rows(named=True), overall, strict=True):
                values: dict[str, Any] = {
                    m.name: figures.get(m.name, row.get(measure_column(m.name))) for m in self.world.measures
                }
                if None not in values.values():
                    self._values.setdefault((prompt, group), []).append(values)
                    found[prompt, user] = self._observation(values, row)
        return [found.get(trial) for trial in trials]

    def means(self, prompt: Prompt) -> dict[str, float]:
        """Of every measure, over the search users whom it has met or, failing those, the selection users."""
        rows = self._values.get((prompt, "search")) or self._values[prompt, "selection"]
        return {
            m.name: float(np.clip(self.share * fmean(row[m.name] for row in rows), *m.bounds))
            for m in self.world.measures
        }

    def _observation(self, values: Mapping[str, float], row: Mapping[str, Any]) -> Observation:
        def scaled(measure: Measure, smooth: bool) -> float:
            return measure.scaled(
                self.share * float((row["signals"] if smooth and measure.signal else values)[measure.name])
            )

        return Observation(
            tuple(scaled(each, False) for each in self.searched),
            tuple(scaled(each, True) for each in self.searched),
            tuple(scaled(*each) for each in self._watched),
            row["note"] or "",
            row["miss"] or "",
        )


def _with_likes(world: MeasuredWorld, users: Numbers) -> Numbers:
    batches = (users[start : start + _BATCH] for start in range(0, len(users), _BATCH))
    return np.concatenate([users[:0], *(each[world.candidates.cases(each).has_like] for each in batches)])
