"""An audience that meets a batch of users at once."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

import evorec
from evorec.agents import Audience, Turn
from evorec.errors import Unanswered
from tests.runs import DATA

SPLIT = evorec.load_data(**DATA)
USERS, LISTS = np.arange(3), np.array([[4, 5, 6], [7, 8, -1], [-1, -1, -1]], np.int32)


class Keen(evorec.AgentPolicy):
    def appeal(self, user, items):
        if user.memory == "silent":
            raise Unanswered("No answer.")
        return [float(SPLIT.item_numbers[each.item.id] % 2) for each in items]


def test_a_plug_in_meets_a_batch_one_user_at_a_time():
    audience = Audience(SPLIT, {}, Keen())
    reactions = asyncio.run(audience.respond(USERS, LISTS))
    assert reactions.engagement.tolist() == reactions.liking.tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert reactions.response(0).ratings == {1: 5}
    assert reactions.leaves[2]
    turn = Turn(0, np.zeros(3, int), np.array([1, 1, 0]), LISTS, reactions.stars, 3)
    reviews = asyncio.run(audience.review(USERS, turn))
    assert reviews.satisfaction == pytest.approx([1 / 3, 1 / 3, 0])
    assert SPLIT.item(5).title in audience.with_memories(reviews.memories()).user(SPLIT.user_id(0)).memory
    order = asyncio.run(audience.rank(SimpleNamespace(users=USERS, candidates=LISTS)))
    assert order[:, 0].tolist() == [1, 0, -1]


def test_an_unanswered_user_is_marked_and_the_others_go_on():
    audience = Audience(SPLIT, {("short_term", SPLIT.user_id(0)): "silent"}, Keen())
    reactions = asyncio.run(audience.respond(USERS, LISTS))
    assert reactions.unanswered.tolist() == [True, False, False]
    assert reactions.engagement.sum(axis=1).tolist() == [0, 1, 0]
