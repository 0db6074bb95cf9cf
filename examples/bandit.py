"""A bandit that learns, from clicks alone, which categories each user likes."""

from collections import Counter

import numpy as np

import evorec

rng = np.random.default_rng(0)
clicked: Counter[tuple[str, str]] = Counter()
skipped: Counter[tuple[str, str]] = Counter()


def thompson(query: evorec.Query) -> np.ndarray:
    arms = [(query.user, item.categories[0]) for item in query.candidates]
    draws = {arm: rng.beta(1 + clicked[arm], 1 + skipped[arm]) for arm in dict.fromkeys(arms)}
    return np.argsort([-draws[arm] for arm in arms])


def click_rate(env: evorec.Environment, category: dict[str, str]) -> float:
    """One visit by every user, with all of them stepped together."""
    queries, clicks = env.reset_many(env.users), []
    while queries:
        steps = env.step_many({user: thompson(query) for user, query in queries.items()})
        for user, step in steps.items():
            for item in step.shown:
                (clicked if item in step.clicks else skipped)[user, category[item]] += 1
                clicks.append(item in step.clicks)
        queries = {user: step.query for user, step in steps.items() if step.query}
    return float(np.mean(clicks))


with evorec.Environment(data="synthetic:40", train_steps=3) as env:
    category = {item.id: item.categories[0] for item in env.catalogue}
    # Each round forks the audience as it was, so that only the bandit learns.
    rates = [click_rate(env.fork(), category) for _ in range(12)]

print(f"Click rate: {rates[0]:.2f} at first, {rates[-1]:.2f} after learning")
