"""The built-in measures as objectives of one outcome, so that the testing kit and small worked lists reach them."""

from types import SimpleNamespace

import numpy as np
from scipy.sparse import csr_array

from evorec import Objective
from evorec.evaluation import Outcomes, built_in, faults
from evorec.keyed import keys_of
from evorec.recommenders import Rankings


def as_batch(outcome):
    items, size = outcome.query.candidates, len(outcome.query.candidates)
    names = sorted({name for item in items for name in item.categories})
    labels = csr_array(np.array([[name in item.categories for name in names] for item in items]).reshape(size, -1))
    counts = np.array([len(item.categories) for item in items])
    queries = SimpleNamespace(
        split=SimpleNamespace(
            category_matrix=labels, category_counts=counts, item_keys=keys_of(item.id for item in items)
        ),
        candidates=np.arange(size)[None],
        popularity=np.array([[item.popularity for item in items]]),
        head=np.array([[item.head for item in items]]),
    )
    gains = np.isin(np.arange(size), outcome.targets)[None] * 1.0
    repeats = np.array([[item in outcome.query.history for item in items]])
    cases = SimpleNamespace(queries=queries, gains=gains, held=np.array([len(outcome.targets)]), repeats=repeats)

    def padded(values, width, padding):
        return np.array([[*values, *[padding] * (width - len(values))]])

    order, first = (padded(each, size, -1) for each in (outcome.ranking, outcome.target_first))
    said, k = outcome.response, outcome.k
    clicks = padded([float(bool(said) and place in said.ratings) for place in range(k)], k, 0.0)
    appeal = padded(said.appeal if said else (), k, 0.0)
    reactions = SimpleNamespace(engagement=clicks, appeal=appeal, liking=appeal)
    rankings = Rankings(order, {0: outcome.faults}, None)
    return Outcomes(cases, rankings, np.array([k]), outcome.prompt, reactions, target_first=Rankings(first, {}, None))


def measures(users=64, most_popular=40):
    """Built at each use, since a mutation tester cannot reach what is built on import."""
    split = SimpleNamespace(user_count=users, popularity=np.array([0, most_popular]), category_names=["a"])
    source = SimpleNamespace(split=split, largest_gain=1.0, kind="retrieved")
    return built_in(source, longest_prompt=100) | faults(source)


def objectives(**data):
    def single(of_batch):
        return of_batch and (lambda outcome: float(of_batch(as_batch(outcome))[0]))

    def claims(name):  # serendipity settles ties in popularity by the items' ids
        return ["order_below_k"] + ["relabelling"] * (name != "serendipity")

    return {
        name: Objective(
            name, single(m.values), m.maximise, m.bounds, m.aim, single(m.signal), m.needs, invariant_to=claims(name)
        )
        for name, m in measures(**data).items()
        if "sessions" not in m.needs
    }
