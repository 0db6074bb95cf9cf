"""The batched core: each user's visits are their own, and its measures are what their definitions say."""

import asyncio
import dataclasses
import itertools
import math
import pickle
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorec
from evorec.embedded import EmbeddedRecommender
from evorec.errors import Unanswered
from evorec.models import load_encoder
from evorec.settings import RoundSettings
from evorec.simulations import run_visits, visit_measures
from tests.runs import DATA

PROMPT = "Match the user's taste. Favour the user's latest interests. Prefer a diverse list. Trust the retriever."
ASSUMED = RoundSettings(churn=0.5, contentment=0.9, boredom=0.8)


@pytest.fixture(scope="module")
def batch():
    with evorec.Environment(train_steps=2, pages=3, visits=2, **DATA) as opened:
        yield opened._batch


def visit(batch, users, recommender=None):
    recommender = recommender or EmbeddedRecommender(PROMPT, load_encoder(), load_encoder(), "cards", 20)
    return asyncio.run(run_visits(batch, recommender, np.array(users)))


@pytest.fixture(scope="module")
def together(batch):
    return visit(batch, range(batch.audience.split.user_count))


@settings(max_examples=15)
@given(users=st.lists(st.integers(0, 39), min_size=1, max_size=6))
def test_a_users_visits_do_not_depend_on_who_shares_the_batch(batch, together, users):
    apart = visit(batch, users)
    for ours, theirs in zip(apart, together, strict=True):
        assert [*map(ours.session, range(len(users)))] == [*map(theirs.session, users)]
    for name, values in visit_measures(apart, ASSUMED).items():
        assert values.tolist() == visit_measures(together, ASSUMED)[name][users].tolist(), name


def test_the_measures_are_those_of_the_sessions(together):
    def entropy(page):
        labels = [label for item in page.items for label in item.categories]
        return -fmean(math.log(labels.count(each) / len(labels)) for each in labels)

    def staying(session, before):
        pairs = itertools.combinations([set(item.categories) for item in (*before, *session.shown)], 2)
        felt = session.satisfaction * (1 - 0.8 * fmean(len(a & b) / len(a | b) for a, b in pairs))
        return 1 - 0.5 * max(0, 1 - felt / 0.9)

    measures = visit_measures(together, ASSUMED)
    assert measures["click_rate"].any()
    for row in range(len(together[0])):
        first, second = both = [each.session(row) for each in together]
        assert {name: values[row] for name, values in measures.items()} == pytest.approx(
            {
                "click_rate": fmean(len(each.clicks) / len(each.shown) for each in both),
                "satisfaction": fmean(each.satisfaction for each in both),
                "pages_seen": fmean(len(each.pages) for each in both),
                "tail_exposure": fmean(fmean(not item.head for item in each.shown) for each in both),
                "genre_entropy": fmean(map(entropy, first.pages + second.pages)),
                "retention": staying(first, []) * staying(second, first.shown),
            }
        )
        assert not set(first.clicks) & set(second.shown)


class Plain:
    def __init__(self, failing=None):
        self.failing = failing

    def rank(self, query):
        if query.user == self.failing:
            raise Unanswered("No answer.")
        return range(len(query.candidates))


@pytest.mark.parametrize("fails", ["rank", "browse", "end_session"])
def test_an_unanswered_user_is_marked_and_never_scored_and_nobody_else_notices(batch, fails):
    class Even(evorec.AgentPolicy):
        def appeal(self, user, items):
            return [0.5] * len(items)

    def failing(self, user, *arguments):
        if user.id == unlucky:
            raise Unanswered("No answer.")
        return getattr(Even, fails)(self, user, *arguments)

    def measures(policy, recommender):
        played = dataclasses.replace(batch, audience=dataclasses.replace(batch.audience, policy=policy))
        return np.array(list(visit_measures(visit(played, range(3), recommender), ASSUMED).values()))

    unlucky, expected = batch.audience.split.user_id(1), measures(Even(), Plain())
    expected[:, 1] = np.nan
    found = measures(type("Failing", (Even,), {fails: failing})(), Plain(unlucky if fails == "rank" else None))
    np.testing.assert_array_equal(found, expected)


def test_a_step_writes_its_words_only_when_they_are_read_and_is_plain_data():
    with evorec.Environment(train_steps=0, pages=1, **DATA) as env:
        env.reset(env.users[0])
        step = env.step(range(4))
    assert not {"reason", "session"} & vars(step).keys()
    assert pickle.loads(pickle.dumps(step)) == step == dataclasses.replace(step)
    assert step.reason == step.session.pages[0].response.reason != ""
