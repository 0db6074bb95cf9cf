"""Steps that put held-out responses to the agents and to recommenders, within what a run may spend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evorec.agents import Audience, Visit
from evorec.arrays import Numbers, Values
from evorec.commands._scoring import Scoring
from evorec.concurrency import resolved
from evorec.data import Responses
from evorec.evaluation import (
    JUDGED_PAGE,
    REAL,
    ByForecast,
    KnownResponses,
    Measure,
    MeasuredWorld,
    ResponseScores,
    Trial,
    built_in,
    judge_pages,
    losses_to_controls,
    response_scores,
)
from evorec.keyed import stable_hash
from evorec.memory import Snapshot
from evorec.runtime import Calls, RunContext, agent_calls
from evorec.simulations import Contender, Forecasts, control_forecasts

_FREE_USERS = 2000  # at least; asking free agents costs so little that a sample would only add noise
_FREE_RESPONSES = 200  # of one user
_PAID_RESPONSES = 20
_SHORTEST_LIST = 4  # of candidates, so that a top two can be chosen


@dataclass(frozen=True)
class ResponseCheck:
    """Item by item: the agents and the controls on the same responses. `users` are taken in their order."""

    world: MeasuredWorld
    held_out: Responses
    users: Numbers
    free: bool

    def calls(self) -> list[Calls]:
        return [agent_calls(self._known.pages, JUDGED_PAGE)]

    async def run(self, context: RunContext, snapshot: Snapshot) -> dict[str, ResponseScores] | None:
        """None if these users have no responses."""
        known = self._known
        world = replace(self.world.during("fidelity"), snapshot=snapshot, lists={"": known.lists})
        chances, stars = np.full((2, len(self.held_out) + 1), np.nan)  # the last takes the padding
        for users, said in await context.collect("Predicting real responses", world, judge_pages, known.users, None):
            rows = known.rows[known.lists.rows(users)]
            chances[rows], stars[rows] = said
        if self.free and len(self.users) == world.split.user_count:
            audience = Audience(world.split, snapshot.memories, context.factory.policy(snapshot.calibration, world.tag))
            await self._ask_the_rest(audience, chances)
        if not (asked := np.isfinite(chances[:-1])).any():
            return None
        judges = {"agents": Forecasts(chances[:-1], stars[:-1]), **self.controls}
        return response_scores(
            self.held_out.where(asked),
            {name: each._replace(scores=each.scores[asked], stars=each.stars[asked]) for name, each in judges.items()},
        )

    async def _ask_the_rest(self, audience: Audience, chances: Values) -> None:
        """Users with too few likes for the split are just the ones who are hard to please."""
        held_out = self.held_out
        others = [user for user in held_out.user_ids if user not in audience.split.user_numbers]
        share = max(_FREE_USERS, len(self._known.users)) / audience.split.user_count
        for user in audience.users(sorted(others, key=stable_hash)[: math.ceil(share * len(others))]):
            if len(rows := np.r_[held_out.rows_of(user.id)][:_FREE_RESPONSES]):
                page = [audience.item(held_out.catalogue[item]) for item in held_out.items[rows].tolist()]
                response = await resolved(audience.policy.browse(user, page, Visit()))
                chances[rows] = response.liking or response.appeal

    def rankings(self, contenders: Sequence[Contender], group: str, *, judged: bool) -> Scoring:
        """List by list: the real engagement of rankings of items whose responses are known.

        If they are `judged`, the agents' liking and the controls' stand beside it, and the controls rank too.
        """
        world, task = self.world.during("fidelity" if judged else "test"), self.world.task
        limits = {"count": task.test_users, "fewest": _SHORTEST_LIST, "most": task.candidates, "top": task.top_k}
        known = KnownResponses.of(world.split, self.held_out, self.users, **limits)
        world = replace(world, measures=[REAL], lists={"": known.lists})
        if judged:
            controls = {name: ByForecast(known.lists, each.scores[known.rows]) for name, each in self.controls.items()}
            judges = [Measure(name, controls[name].judged) for name, each in self.controls.items() if each.calibrated]
            measures = [REAL, built_in(world.candidates)["liking"], *judges]
            world = replace(world, measures=measures, recommenders=controls)
            contenders = list(dict.fromkeys([*contenders, *(Contender("recommender", name) for name in controls)]))
        trials = [Trial(each, group) for each in contenders]
        return Scoring("Ranking items with known responses", world, trials, known.users)

    @cached_property
    def controls(self) -> dict[str, Forecasts]:
        return control_forecasts(self.world.split, self.held_out)

    @cached_property
    def _known(self) -> KnownResponses:
        count, most = self.world.task.test_users, _FREE_RESPONSES if self.free else _PAID_RESPONSES
        count = max(count, _FREE_USERS) if self.free else count
        return KnownResponses.of(self.world.split, self.held_out, self.users, count=count, fewest=1, most=most, top=1)


def lost_to_controls(scores: Mapping[str, ResponseScores] | None) -> list[str]:
    """A warning, if there is cause for one."""
    if not scores or not (winners := " and ".join(losses_to_controls(scores))):
        return []
    return [f"The agents predict real responses significantly worse than {winners}, so do not trust engagement."]
