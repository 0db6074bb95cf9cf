"""What an evolve run may recommend: its limits as floors for the search, its choice, and the test users' veto."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evorec.decisions._limits import parse_limits
from evorec.decisions._wording import keep_seed, missed_by, real_veto, veto
from evorec.evaluation import Measure
from evorec.evolution import SEED, Archive, Fitness, Floor, contenders, costly_gains, without_twins
from evorec.metrics import LARGEST_MARGIN, knee, margin_of
from evorec.prompts import Prompt
from evorec.results import FrontPrompt, RealCheck, Recommendation, ScoredPrompt
from evorec.settings import ChoiceSettings, EvolveSettings
from evorec.text import listed

LOGGED = "ndcg"  # of the whole list, and so steadier than a hit
# A long tail is cheap to raise, and would otherwise decide every choice. Set on other seeds than the benchmarks'.
_FIRST_WEIGHT = 3


def ceilings(settings: ChoiceSettings) -> dict[str, float]:
    """The faults that the user has bounded, each with the most that it may average."""
    bounded = {"position_bias": settings.max_position_bias, "unusable": settings.max_unusable}
    return {fault: most for fault, most in bounded.items() if most is not None}


class Shortlist(NamedTuple):
    """Fixed before any test user is scored."""

    front: dict[int, Fitness]
    chosen: int
    knee: int


class Criteria:
    """A safe recommendation keeps every searched objective and logged NDCG. A limit on one replaces its guard."""

    def __init__(self, evolve: EvolveSettings, scored: Sequence[Measure], searched: Sequence[str]) -> None:
        self.settings = settings = evolve.choice
        self._steers = evolve.protocol == "robust" if settings.steer is None else settings.steer
        self._searched, self._size = searched, evolve.search.population
        self._measures = {objective.name: objective for objective in scored}
        self._minimised = [each.name for each in scored if not each.maximise]
        self._limits = parse_limits(settings.require, self._measures)
        limited = {limit.measure for limit in self._limits if limit.at_least == self._measures[limit.measure].maximise}
        # A limit on accuracy is the user's own terms for the log.
        limited |= {LOGGED} if limited & {"accuracy", "hr"} and LOGGED not in searched else set()
        wanted = dict.fromkeys([*searched, LOGGED]) if settings.recommend == "safe" else ()
        self._guarded = [name for name in wanted if name not in limited and name in self._measures]
        self._keeps_hits = LOGGED in self._guarded and "accuracy" not in self._guarded

        self.watched: list[tuple[Measure, bool]] = []
        self._ceilings = [self._floor(fault, most, at_least=False) for fault, most in ceilings(settings).items()]
        self._required = [
            self._floor(limit.measure, limit.number, at_least=limit.at_least, from_seed=limit.from_seed)
            for limit in self._limits
        ]
        self._guards = [floor for name in self._guarded for floor in self._guard(name)]

    @property
    def search_floors(self) -> list[Floor]:
        return [*self._ceilings, *self._required, *self._guards] if self._steers else self._ceilings

    def choose(self, archive: Archive[Prompt], front: Mapping[int, Fitness]) -> Shortlist:
        floors, by_knee = [*self._ceilings, *self._required, *self._guards], self.settings.recommend == "knee"
        rivals = contenders(archive, list(front), floors, on_balance=not by_knee)
        if not rivals and self.search_floors:
            # Nothing could be recommended, so the test users are better spent on showing the price of a gain.
            size = self._size
            costly, pooled = costly_gains(archive, size // 2), archive.fitness() | dict(front)
            front = {
                each: pooled[each] for each in without_twins(archive, [*costly, *list(front)[: size - len(costly)]])
            }
        ids = sorted(front, key=lambda each: front[each].values, reverse=True)
        points = [front[each].values for each in ids]
        if not rivals:
            chosen = SEED
        elif by_knee:
            chosen = ids[knee(points, [each in rivals for each in ids])]
        else:
            chosen = rivals[0]
        middle = chosen if rivals and by_knee else ids[knee(points)]
        return Shortlist({each: front[each] for each in ids}, chosen, middle)

    def confirm(
        self,
        chosen: int,
        front: Sequence[FrontPrompt],
        seed: ScoredPrompt,
        margins: Mapping[str, float],
        real: RealCheck | None,
        blind: Collection[str],
    ) -> Recommendation:
        """The chosen prompt, unless the test users veto it. They never put another in its place.

        On the `blind` objectives the agents could not tell the seed from a shuffle.
        """
        meeting = [f"meets {listed([limit.text for limit in self._limits])}"] if self._limits else []
        if chosen == SEED:
            terms = " and ".join([*([f"keeps {listed(self._guarded)}"] if self._guarded else []), *meeting])
            return keep_seed(seed, self._limits, f"the search found no better prompt{terms and f' that {terms}'}")
        prompt = next(each for each in front if each.id == chosen)
        missed, by_seed = (missed_by(each, seed, self._limits) for each in (prompt, seed))
        if by_seed and not missed:  # the seed is no alternative, whatever the prompt loses
            reason = f"the search's choice, because it {meeting[0]} and the seed misses {by_seed}"
            return Recommendation(id=chosen, prompt=prompt.prompt, reason=reason)
        guards = {name: margins[name] for name in self._guarded} | ({"accuracy": math.inf} if self._keeps_hits else {})
        guards |= {name: 0 for name in self._searched[:1] if name in guards and prompt.standing(name) == "dips"}
        objection = f"missed {missed}" if missed else veto(prompt, self._searched, guards, blind, self._minimised)
        if real and self.settings.recommend == "safe":
            objection = objection or real_veto(real, margin_of(self.settings.margin, (0, 1), real.seed.mean))
        if objection:
            return keep_seed(seed, self._limits, f"on test users the search's choice, prompt {chosen}, {objection}")
        rule = "the knee of the front" if self.settings.recommend == "knee" else "the search's choice"
        reason = " that ".join([rule, *meeting]) + ", and the test users confirmed its gain"
        return Recommendation(id=chosen, prompt=prompt.prompt, reason=reason)

    def _guard(self, name: str) -> list[Floor]:
        """Two floors, because the margin is the smaller of a share of the range and a share of the seed's mean."""
        measure = self._measures[name]
        floor = self._floor(name, 0, at_least=measure.maximise, from_seed=True)
        weight = _FIRST_WEIGHT if name == self._searched[0] else 1
        floor = replace(floor, advisory=True, counts=name not in self._searched, weight=weight)
        sign = 1 if measure.maximise else -1
        share = 1 - sign * LARGEST_MARGIN
        return [
            replace(floor, level=-self.settings.margin),
            replace(floor, level=(1 - share) * measure.scaled(0.0), share=share),
        ]

    def _floor(self, name: str, number: float, *, at_least: bool = True, from_seed: bool = False) -> Floor:
        """A measure is watched turned so that more is allowed. A smooth signal is no guide to a fixed level."""
        measure = replace(self._measures[name], maximise=at_least)
        if (measure, from_seed) not in self.watched:
            self.watched.append((measure, from_seed))
        level = measure.scaled(number) - (measure.scaled(0.0) if from_seed else 0)
        return Floor(self.watched.index((measure, from_seed)), level, share=float(from_seed))
