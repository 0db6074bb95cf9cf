"""One recommender before one user, as a row of the run's record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evorec.agents import Audience, Response, Visit
from evorec.concurrency import resolved
from evorec.data import Case, Item, name
from evorec.recommenders import ranked
from evorec.runs import ScoreRow
from evorec.simulations._objective import measured, needs_of
from evorec.simulations._records import Outcome, Session
from evorec.simulations._simulator import Simulator
from evorec.simulations._visits import run_visits
from evorec.simulations._world import Contender

_MISS_ITEMS = 3  # of the history, and of the list
_MISS_DETAIL = 0.4


class Trial(NamedTuple):
    contender: Contender
    group: str
    transcript: bool = False
    memory: bool = False  # whether to keep the agent's memory after its sessions


def moved(case: Case, place: int) -> Case:
    """The same case with the target listed at another place."""
    order = list(range(len(case.query.candidates)))
    order.insert(place, order.pop(case.target))
    query = replace(case.query, candidates=tuple(case.query.candidates[at] for at in order))
    return Case(query, place, tuple(map(order.index, case.other_targets)))


async def respond(audience: Audience, user: str, items: Sequence[Item]) -> Response:
    if not items:
        return Response({}, ())
    page = [*map(audience.item, items)]
    return await resolved(audience.policy.browse(audience.user(user), page, Visit(seed=audience.split.seed)))


async def score(simulator: Simulator, user: int, trial: Trial) -> ScoreRow:
    world, kind = simulator.world, trial.contender.kind
    needs, case, recommender = needs_of(world.objectives), simulator.case(user), simulator.recommender(trial.contender)
    query, ranking = case.query, await ranked(recommender, case.query)
    outcome = Outcome(
        query,
        ranking.order,
        case.target,
        min(world.task.top_k, len(query.candidates)),
        trial.contender.prompt.text if kind == "prompt" else "",
        ranking.faults,
        other_targets=case.other_targets,
    )
    if "response" in needs:
        outcome = replace(outcome, response=await respond(simulator.audience(), query.user, outcome.top))
    if "target_first" in needs:
        outcome = replace(outcome, target_first=(await ranked(recommender, moved(case, 0).query)).order)
    if "request" in needs and kind == "prompt":
        models, prompt, display = simulator.request(trial.contender)
        tokens, cost = await models.serving(prompt, display, query, world.task.shuffles, world.tag)
        outcome = replace(outcome, tokens=tokens, cost=cost)
    if "sessions" in needs:
        pager = simulator.recommender(trial.contender, for_pages=True)
        sessions = [each.session(0) for each in await run_visits(simulator.environment, pager, np.array([user]))]
        outcome = replace(outcome, sessions=tuple(sessions))
    values = {each.name: measured(each, each.measure, outcome) for each in world.objectives}
    signals = {each.name: measured(each, each.signal, outcome) for each in world.objectives if each.signal}
    return ScoreRow(
        *trial.contender.key, trial.group, query.user, values, _detail(outcome, trial) | {"signals": signals}
    )


def _detail(outcome: Outcome, trial: Trial) -> dict[str, Any]:
    """`shown` holds each list as [visit, page, item ids, stars]; the scored list is no part of a visit."""
    top, response = outcome.top, outcome.response
    shown: list[list[object]] = [[None, None, *_ids_and_stars(top, response)]]
    detail: dict[str, Any] = {"ranking": outcome.ranking, "faults": outcome.faults, "shown": shown}
    for visit, session in enumerate(outcome.sessions):
        for number, page in enumerate(session.pages):
            shown.append([visit, number, *_ids_and_stars(page.items, page.response)])
            detail["note"] = page.response.reason
    if response and top:
        detail["note"] = response.reason
    if trial.group == "search" and top and outcome.target not in outcome.ranking[: outcome.k]:
        detail["miss"] = _miss(outcome)
    if trial.memory:
        detail["memory"] = outcome.sessions[-1].memory
    if trial.transcript:
        detail |= {"top": [item.title for item in top], "target": outcome.query.candidates[outcome.target].title}
    if trial.transcript and outcome.sessions:
        detail["visits"] = [_transcript(session) for session in outcome.sessions]
    return detail


def _miss(outcome: Outcome) -> str:
    def listed(items: Sequence[Item]) -> str:
        return "; ".join(name(item, "cards", _MISS_DETAIL) for item in items) or "nothing"

    query = outcome.query
    return (
        f"After {listed(query.history[-_MISS_ITEMS:])}, the list began {listed(outcome.top[:_MISS_ITEMS])}, "
        f"but the user chose {listed([query.candidates[outcome.target]])}."
    )


def _ids_and_stars(items: Sequence[Item], response: Response | None) -> tuple[list[str], list[int] | None]:
    """No stars if no agent was asked, and 0 for an item that it skipped."""
    stars = None if response is None else [int(response.ratings.get(place, 0)) for place in range(len(items))]
    return [item.id for item in items], stars


def _transcript(session: Session) -> dict[str, Any]:
    pages = [
        {
            "items": [
                {"title": item.title, "rating": page.response.ratings.get(at)} for at, item in enumerate(page.items)
            ],
            "reason": page.response.reason,
            "left": page.response.leaves,
        }
        for page in session.pages
    ]
    return {"satisfaction": session.satisfaction, "memory": session.memory, "pages": pages}
