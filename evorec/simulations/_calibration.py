"""Fitting the agents' chances to real responses that their memories do not hold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorec.agents import (
    TWIN_EVIDENCE,
    CalibratedPolicy,
    ItemAgent,
    ResponseCurve,
    ResponseStatistics,
    UserAgent,
    companion_notes,
    item_notes,
    user_notes,
    with_notes,
)
from evorec.concurrency import gather_map
from evorec.data import Responses, name
from evorec.keyed import stable_hash
from evorec.progress import Progress

HELD_BACK_SHARE = 0.2  # of each user's responses, the latest
_FEWEST_RESPONSES = 30


class HeldBack(NamedTuple):
    """Statistics of the earlier responses, and the later ones for them to be tried on."""

    statistics: ResponseStatistics
    later: Responses

    @classmethod
    def of(cls, responses: Responses) -> "HeldBack":
        latest = responses.latest(HELD_BACK_SHARE)
        return cls(ResponseStatistics.of(responses.where(~latest)), responses.where(latest))


async def fit_curve(
    responses: Responses, policy: CalibratedPolicy, judged: tuple[int, int], progress: Progress
) -> ResponseCurve | None:
    """Agents with the track record of the earlier responses judge the later ones. None if those are too few."""
    (statistics, later), (user_count, page_size) = HeldBack.of(responses), judged
    users = sorted((responses.user_ids[user] for user in np.unique(later.users)), key=stable_hash)[:user_count]
    pages = {user: np.r_[later.rows_of(user)][:page_size] for user in users}
    if sum(map(len, pages.values())) < _FEWEST_RESPONSES:
        return None
    rows = np.concatenate(list(pages.values()))
    shown = {responses.catalogue[item] for item in later.items[rows].tolist()}
    memories = {item: with_notes(name(item), written) for item, written in item_notes(statistics, shown)}
    if policy.notes_companions:
        likes = statistics.responses.where(statistics.responses.liked)
        histories = np.split(likes.items, np.flatnonzero(np.diff(likes.users)) + 1)
        for item, written in companion_notes(responses.catalogue, histories, shown):
            memories[item] = with_notes(memories[item], written)
    like_rate = float(statistics.responses.liked.mean())

    async def weigh(user_id: str) -> NDArray[np.float64]:
        user = UserAgent(user_id, with_notes("", user_notes(statistics, user_id)))
        items = (responses.catalogue[item] for item in later.items[pages[user_id]].tolist())
        agents = [ItemAgent(item, memories.get(item) or name(item)) for item in items]
        weighed = policy.evidence(user, agents, await policy.judgements(user, agents), like_rate)
        progress.advance()
        return weighed

    progress.start("Calibrating agents", len(users))
    evidence = np.vstack(await gather_map(weigh, users))
    return ResponseCurve.fit(evidence, later.liked[rows], later.stars[rows], like_rate, TWIN_EVIDENCE)
