"""Putting held-out responses to the agents and to recommenders, within what a run may spend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from evorec.data import Responses
from evorec.keyed import stable_hash
from evorec.memory import Snapshot
from evorec.prompts import Prompt
from evorec.recommenders import Recommender
from evorec.runtime._experiment import RunContext
from evorec.runtime._forecast import Calls, agent_calls
from evorec.simulations import (
    JUDGED_PAGE,
    ByForecast,
    Contender,
    Forecasts,
    RealEngagement,
    ResponseScores,
    Served,
    World,
    control_forecasts,
    judge_page,
    known_lists,
    losses_to_controls,
    real_engagement,
    response_scores,
    serve_known,
)

_FREE_USERS = 2000  # at least; asking free agents costs so little that a sample would only add noise
_FREE_RESPONSES = 200  # of one user
_PAID_RESPONSES = 20


class ResponseCheck:
    """`users` are those of the world's split whose lists are ranked, in the order in which they are taken."""

    def __init__(
        self, world: World, held_out: Responses, users: Sequence[int], *, free: bool, everyone: bool = False
    ) -> None:
        split = world.split
        self.held_out = held_out
        self.lists = known_lists(world, held_out, users)
        ids = [split.user_id(user) for user in users]
        if free and everyone:  # those with too few likes for the split are just the ones who are hard to please
            ids += [user for user in held_out.user_ids if user not in split.user_numbers]
            ids.sort(key=stable_hash)
        most_users = max(world.task.test_users, _FREE_USERS) if free else world.task.test_users
        rows = (np.r_[held_out.rows_of(user)][: _FREE_RESPONSES if free else _PAID_RESPONSES] for user in ids)
        self._pages = [
            page
            for its in islice(filter(len, rows), most_users)
            for page in np.array_split(its, math.ceil(len(its) / JUDGED_PAGE))
        ]
        self.world = world

    def calls(self) -> Calls:
        return agent_calls(len(self._pages), JUDGED_PAGE)

    async def scores(self, context: RunContext, snapshot: Snapshot) -> dict[str, ResponseScores] | None:
        """The agents and the controls on the same responses; None if these users have none."""
        if not self._pages:
            return None
        held_out, numbers = self.held_out, self.world.split.user_numbers
        asks = [
            (
                held_out.user_ids[held_out.users[page[0]]],
                [held_out.catalogue[item] for item in held_out.items[page].tolist()],
            )
            for page in self._pages
        ]
        world = replace(self.world.during("fidelity"), snapshot=snapshot)
        units = [(numbers.get(ask[0], 0), ask) for ask in asks]
        said = await context.collect("Foretelling real responses", world, judge_page, units)
        chances, stars = np.full((2, len(held_out)), np.nan)
        for page, response in zip(self._pages, said, strict=True):
            chances[page] = response.liking or response.appeal
            stars[page[list(response.ratings)]] = list(response.ratings.values())
        asked = np.isfinite(chances)
        judges = {"agents": Forecasts(chances, stars), **self._controls}
        return response_scores(
            held_out.where(asked),
            {name: each._replace(scores=each.scores[asked], stars=each.stars[asked]) for name, each in judges.items()},
        )

    async def engagement(
        self,
        context: RunContext,
        snapshot: Snapshot,
        prompts: Sequence[Prompt],
        recommenders: Mapping[str, Recommender],
    ) -> RealEngagement | None:
        """Of these, and of the controls as recommenders. None if too few users have enough responses for a list."""
        if len(self.lists) < 2:
            return None
        by_forecast = {name: ByForecast.of(self.held_out, self.lists, each) for name, each in self._controls.items()}
        world = replace(self.world, snapshot=snapshot, recommenders={**by_forecast, **recommenders})
        contenders = [
            *(Contender("prompt", each) for each in prompts),
            *(Contender("recommender", name) for name in world.recommenders),
        ]
        served = await self._serve(context, world.during("fidelity"), contenders, simulate=True)
        return real_engagement(self.lists, served, self.held_out, self._controls)

    async def real(self, context: RunContext, prompts: Sequence[Prompt]) -> list[list[float]]:
        """Each prompt's real engagement with each user. No agent is asked."""
        contenders = [Contender("prompt", each) for each in prompts]
        served = await self._serve(context, self.world.during("test"), contenders, simulate=False)
        return [
            [
                known.engagement(each.top, self.held_out.liked)
                for known, each in zip(self.lists, served[str(prompt)], strict=True)
            ]
            for prompt in prompts
        ]

    async def _serve(
        self, context: RunContext, world: World, contenders: Sequence[Contender], *, simulate: bool
    ) -> dict[str, list[Served]]:
        units = [(known.user, (contender, known, simulate)) for known in self.lists for contender in contenders]
        served = await context.collect("Ranking items with known responses", world, serve_known, units)
        return {contender.text: served[place :: len(contenders)] for place, contender in enumerate(contenders)}

    @cached_property
    def _controls(self) -> dict[str, Forecasts]:
        return control_forecasts(self.world.split, self.held_out)


def lost_to_controls(scores: Mapping[str, ResponseScores] | None) -> list[str]:
    """A warning, if there is cause for one."""
    if not scores or not (winners := losses_to_controls(scores)):
        return []
    return [
        f"At foretelling real responses the agents surely lose to {' and '.join(winners)}, so do not trust engagement."
    ]
