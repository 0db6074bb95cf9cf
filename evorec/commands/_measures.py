"""Measures by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evorec.commands._round_study import assumed
from evorec.commands._serving_cost import SERVING_MEASURES, serving_measure
from evorec.errors import InputError
from evorec.evaluation import (
    AudienceObjective,
    Measure,
    built_in,
    faults,
    goal,
    is_goal,
    over_all_lists,
    own_over_all_lists,
)
from evorec.runtime import PREFIX, Experiment, plugged
from evorec.settings import EvolveSettings, SimulateSettings, suggestion
from evorec.text import one_line

_NEED_CATEGORIES = ("ild", "diversity", "genre_entropy")
_NEED_POPULARITY = ("fairness", "aplt", "arp", "self_information", "tail_exposure")


@dataclass(frozen=True)
class MeasureCatalogue:
    experiment: Experiment[EvolveSettings] | Experiment[SimulateSettings]
    longest_prompt: int

    def chosen(self, default: Sequence[str]) -> list[Measure]:
        """Those that --objectives names, or else those of the default that the data allows."""
        experiment, settings = self.experiment, self.experiment.settings
        found = [*map(self.named, settings.objectives or self._allowed(settings.default_objectives or default))]
        names = [each.name for each in found]
        for twice in (name for name in names if names.count(name) > 1):
            raise InputError(f"--objectives names {twice} twice. Name it once.")
        if not settings.objectives:
            experiment.settings = settings.changed(default_objectives=names)
        return found

    def besides(self, measures: Sequence[Measure], names: Sequence[str]) -> list[Measure]:
        """With these too, and with what users really did, on which a prompt can always lose."""
        logged = ["accuracy", "ndcg", *(["repeat_hits", "new_hits"] if self.experiment.split.has_repeats else [])]
        logged = self._allowed(logged)
        found = {each.name: each for each in measures}
        return [*({each.name: each for each in (*measures, *map(self.named, [*logged, *names]))} | found).values()]

    def named(self, name: str) -> Measure:
        experiment, key = self.experiment, name.lower().replace("-", "_")
        if name.startswith(PREFIX):
            own = plugged(experiment.plugins.objectives, name)
            if own.name in self._known:
                raise InputError(f"{own.name} is a built-in objective. Give yours another name.")
            return own_over_all_lists(own) if isinstance(own, AudienceObjective) else Measure.of(own)
        if is_goal(name):
            experiment.reads_attributes = True
            return goal(name, experiment.candidates)
        if key in SERVING_MEASURES:
            return serving_measure(key, experiment, self.longest_prompt)
        if key == "heeding" and not experiment.settings.sessions.remarks:
            raise InputError("heeding measures what comes of users' remarks. Add --remarks.")
        if self._lacks_log(key):
            raise InputError(f"{key} needs a log, and these users are personas. Leave it out, or pass one with --data.")
        if not self._allowed([key]):
            raise InputError(
                f"{key} needs categories, and this data has none. Name their column with --columns categories=NAME, "
                "or leave it out of --objectives."
            )
        if key not in self._known:
            close = suggestion(name, [*self._known, *SERVING_MEASURES])
            raise InputError(f"There is no objective called {one_line(name, 40)!r}. {close}")
        return self._known[key]

    def _allowed(self, names: Sequence[str]) -> list[str]:
        lacking = () if self.experiment.split.dataset.has_categories else _NEED_CATEGORIES
        return [name for name in names if name not in lacking and not self._lacks_log(name)]

    def _lacks_log(self, name: str) -> bool:
        is_logged = name in _NEED_POPULARITY or (name in self._known and self._known[name].logged)
        return is_logged and self.experiment.split.dataset.is_rehearsal

    @cached_property
    def _known(self) -> dict[str, Measure]:
        settings, candidates = self.experiment.settings, self.experiment.candidates
        by_user = built_in(candidates, settings.sessions, assumed(settings), self.longest_prompt)
        return by_user | faults(candidates) | over_all_lists()
