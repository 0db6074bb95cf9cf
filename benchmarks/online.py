"""Replays online tests on Jester, where every user's rating of every joke is known.

It takes a folder with ratings.csv, items.csv and held-out/responses.csv. Each test draws its users from those 700.
A user looks at a place as often as NDCG weighs it, and then clicks if they rated its joke 5 or more.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

import evorec
from benchmarks._shared import scratch
from evorec.arrays import Values
from evorec.commands._online import RunAgents
from evorec.metrics import Difference, between_users, is_skewed, users_to_decide, wilson_estimate, within_users
from evorec.recommenders import candidate_source
from evorec.runs import read_run
from evorec.serving import team_draft
from evorec.settings import RankingSettings

LIKE, TOP, DAYS, DRAFTS = 5, 10, 30, 32
LOOKED_AT = 1 / np.log2(np.arange(TOP) + 2)
Look = Callable[[int], Difference]  # a test, as it stands after so many users


class Replay:
    def __init__(self, data: Path, run: Path, tests: int) -> None:
        self.tests, self.rng = tests, np.random.default_rng(0)
        evorec.evolve(data=data, min_rating=LIKE, objectives="liking", out=run)
        self.plan = evorec.export(run).plan
        rankers = [evorec.load_export(evorec.export(run, prompt_id=0, to=run / "seed").export), evorec.load_export(run)]
        split = evorec.load_data(data=data, min_rating=LIKE)
        ratings = pl.concat(pl.read_csv(data / name) for name in ("ratings.csv", "held-out/responses.csv"))
        likes = set(ratings.filter(pl.col("rating") >= LIKE).select("user", "item").iter_rows())
        cases, tops, drafts = candidate_source(split, RankingSettings()).cases(np.arange(split.user_count)), [], []
        for query in (cases.case(row).query for row in range(split.user_count)):
            seed, new = ([item.id for item in each.rank(query.history, query.candidates)] for each in rankers)
            tops.append([[(query.user, item) in likes for item in each[:TOP]] for each in (seed, new)])
            for other in (seed, new):
                for draft in range(DRAFTS):
                    arms = [*team_draft({"seed": seed, "new": other}, query.user, draft).items()][:TOP]
                    drafts.append([((query.user, item) in likes) * (1 if arm == "new" else -1) for item, arm in arms])
        self.liked = np.array(tops)  # by user, arm and place
        self.credit = np.reshape(drafts, (len(tops), 2, DRAFTS, TOP))  # by user, whether the prompts differ, and so on
        ids = [split.user_id(user) for user in range(split.user_count)]
        with read_run(run) as stored:
            self.agents = RunAgents(stored, run).predictions(pl.Series(ids))
        self.past_likes = self.agents[:, :2]

    def looks(self, users: int) -> np.ndarray:
        return self.rng.random((users, TOP)) < LOOKED_AT

    def split_test(
        self,
        count: int,
        differ: int,
        predictions: Values | None = None,
        worth: Callable[[int], Values] | None = None,
        share: float = 0.5,
    ) -> Look:
        users, is_new = self.rng.integers(len(self.liked), size=count), self.rng.random(count) < share
        clicks = (self.liked[users, is_new * differ] * self.looks(count)).sum(axis=1) * (worth(count) if worth else 1.0)
        known = None if predictions is None else predictions[users]
        return lambda n: between_users(clicks[:n], is_new[:n], None if known is None else known[:n])

    def interleaved(self, count: int, differ: int) -> Look:
        credit = self.credit[
            self.rng.integers(len(self.liked), size=count), differ, self.rng.integers(DRAFTS, size=count)
        ]
        differences = (credit * self.looks(count)).sum(axis=1).astype(float)
        return lambda n: within_users(differences[:n])

    def returning(self, count: int) -> Look:
        """The same users come every day, and nothing of one day predicts the next: the worst case."""
        totals, is_new = self.rng.poisson(1.0, (DAYS, count)).cumsum(axis=0), self.rng.random(count) < 0.5
        return lambda n: between_users(totals[n * DAYS // count - 1].astype(float), is_new)

    def decided_at(self, make: Callable[[], Look], users: int, days: int = DAYS, sign: int = 0) -> np.ndarray:
        """For each test, its users on the first day that decides it, rightly if there is a `sign`."""
        found = np.full(self.tests, np.inf)
        for test in range(self.tests):
            look = make()
            for count in (users * day // days for day in range(1, days + 1)):
                if (estimate := look(count).estimate).low > 0 or estimate.high < 0:
                    found[test] = count if sign * estimate.mean >= 0 else np.inf
                    break
        return found


def share(marks: Sequence[bool]) -> str:
    estimate = wilson_estimate(float(np.mean(marks)), len(marks))
    return f"{estimate.mean:.1%} [{estimate.low:.1%}, {estimate.high:.1%}]"


def false_decisions(replay: Replay, users: int = 3000) -> None:
    rng, agents = np.random.default_rng(1), replay.agents
    replay.rng = rng

    def money(count: int) -> Values:
        return (rng.random(count) < 0.05) * (1 + rng.pareto(1.2, count))

    tests = {
        "A/B": lambda: replay.split_test(users, 0),
        "with agents": lambda: replay.split_test(users, 0, agents),
        "with scrambled agents": lambda: replay.split_test(users, 0, rng.permutation(agents)),
        "interleaved": lambda: replay.interleaved(users, 0),
        "rare clicks": lambda: replay.split_test(users, 0, agents, lambda count: 1.0 * (rng.random(count) < 0.01)),
        "heavy-tailed money": lambda: replay.split_test(users, 0, agents, money),
        "the same, a tenth in the new arm": lambda: replay.split_test(users, 0, agents, money, 0.1),
        "the same users every day": lambda: replay.returning(users),
    }
    print(f"Decided with no true difference, in {DAYS} looks at up to {users:,} users:")
    for name, make in tests.items():
        print(f"  {name}: {share(np.isfinite(replay.decided_at(make, users)))}", flush=True)
    days = range(users // DAYS, users + 1, users // DAYS)
    plain = (map(tests["A/B"](), days) for _ in range(replay.tests))
    print(f"  a plain z-test: {share([any(abs(day.mean) > 1.96 * day.error for day in each) for each in plain])}")
    counts = rng.binomial(users // DAYS, 0.5, (replay.tests, DAYS)).cumsum(axis=1)
    skewed = [any(is_skewed(new, n - new, 0.5) for new, n in zip(each, days, strict=True)) for each in counts]
    print(f"  called skewed: {share(skewed)}")


def users_needed(replay: Replay) -> None:
    plan, clicks = replay.plan, replay.liked @ LOOKED_AT / LOOKED_AT.sum()
    gain = float((clicks[:, 1] - clicks[:, 0]).mean())
    print(f"Forecast: {plan.seed:.3f}, and a gain of {plan.forecast}. Real: {clicks[:, 0].mean():.3f} and {gain:.3f}.")
    most, scrambled = plan.ab_users, replay.rng.permutation
    tests = {
        "A/B": lambda count: replay.split_test(count, 1),
        "with the number of past likes": lambda count: replay.split_test(count, 1, replay.past_likes),
        "with agents": lambda count: replay.split_test(count, 1, replay.agents),
        "with scrambled agents": lambda count: replay.split_test(count, 1, scrambled(replay.agents)),
        "interleaved": lambda count: replay.interleaved(count, 1),
    }
    for name, planned in (
        ("A/B", plan.ab_users),
        ("interleaved", plan.interleaved_users),
    ):
        found = replay.decided_at(lambda: tests[name](planned), planned, 14, 1)  # noqa: B023
        print(f"  {name}, the planned {planned:,} users in 14 days, decided for the new: {share(np.isfinite(found))}")
    pilot = tests["A/B"](100_000)(100_000)
    exact = users_to_decide(gain * LOOKED_AT.sum(), pilot.error**2 * pilot.users)
    found = replay.decided_at(lambda: tests["A/B"](exact), exact, 14, 1)
    print(f"  A/B, the {exact:,} users that the real gain and variance call for: {share(np.isfinite(found))}")
    print("Users that decide four in five:")
    needed = {}
    for name, make in tests.items():
        found = replay.decided_at(lambda: make(most), most, 100, 1)  # noqa: B023
        resampled = np.quantile(replay.rng.choice(found, (2000, len(found))), 0.8, axis=1, method="higher")
        low, needed[name], high = np.quantile(resampled, (0.025, 0.5, 0.975), method="higher")
        print(f"  {name}: {needed[name]:,.0f} [{low:,.0f}, {high:,.0f}], saving {1 - needed[name] / needed['A/B']:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tests", type=int, default=1000)
    arguments = parser.parse_args()
    with scratch() as folder:
        replay = Replay(arguments.folder, folder / "run", arguments.tests)
    users_needed(replay)
    false_decisions(replay)
