"""A search in which a small language model writes the prompts and follows them, beside a fair control.

The control has the same operator, aims, budget and scoring, but writes every child from the seed prompt.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

import evorec
from evorec.evaluation import built_in
from evorec.evolution import Feedback
from evorec.metrics import hypervolume, mean_estimate, signed
from evorec.models import Gateway, UsageTag
from evorec.recommenders import candidate_source
from evorec.runs import Journal
from evorec.runtime import ModelFactory, Plugins
from evorec.settings import ModelSettings, RankingSettings

SEED_PROMPT = "Recommend what fits the user's taste."
OBJECTIVES = ("accuracy", "fairness")
SIZE = {"population": 3, "budget": 60, "candidates": 6, "top_k": 2, "history_length": 2, "test_users": 20}
TEST = {"negatives": "uniform", "hold_out": "item", "min_rating": 4, "recommend": "knee", "baselines": ()}


class FromTheSeed:
    def __init__(self, model: str, aims: dict[str, str]) -> None:
        factory = ModelFactory(Gateway(ModelSettings(model=model), Journal()), 0, Plugins())
        self._operator = factory.variation(SEED_PROMPT, aims, 1200, UsageTag())
        self.initial = self._operator.initial

    def child(self, parents: tuple[str, str], feedback: Feedback, draw: str) -> Any:
        return self._operator.child((SEED_PROMPT, SEED_PROMPT), Feedback({}, feedback.push), draw)


def volumes(result: evorec.EvolveResult) -> np.ndarray:
    """The front's hypervolume on the test users, and then on each of the same resamples of them."""
    rows = evorec.read_scores(result.out).filter(group="test").sort("user")
    scores = np.array([rows.filter(prompt_id=each.id).select(OBJECTIVES).to_numpy() for each in result.front])
    users = scores.shape[1]
    samples = [np.arange(users), *np.random.default_rng(0).integers(users, size=(2000, users))]
    return np.array([hypervolume(scores[:, sample].mean(axis=1)) for sample in samples])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ml-latest-small")
    parser.add_argument("out", type=Path, help="a folder for the runs; those that it holds are resumed")
    parser.add_argument("--model", default="local:ibm-granite/granite-4.0-350m")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    known = built_in(candidate_source(evorec.load_data(data="synthetic:60"), RankingSettings(negatives="uniform")))
    control = FromTheSeed(arguments.model, {name: known[name].aim for name in OBJECTIVES})
    settings = {"data": arguments.data, "model": arguments.model, "prompt": SEED_PROMPT, "objectives": OBJECTIVES}
    leads = []
    for seed in arguments.seeds:
        found = []
        for name, own in (("search", {}), ("control", {"variation": control})):
            began, out = time.process_time(), arguments.out / f"{name}-{seed}"
            if out.exists():
                result = evorec.resume(out, **own)
            else:
                result = evorec.evolve(out=out, seed=seed, **settings, **SIZE, **TEST, **own)
            found.append(volumes(result))
            print(f"seed {seed}, {name}: hypervolume {found[-1][0]:.3f}, {time.process_time() - began:.0f} s of CPU")
            for each in (result.seed, *result.front):
                print("", *(f"{name} {each.test[name]}" for name in OBJECTIVES), each.prompt, sep=" | ")
        leads.append(found[0] - found[1])
        low, high = np.quantile(leads[-1][1:], [0.025, 0.975])
        print(f"seed {seed}: the search leads by {leads[-1][0]:+.3f} [{low:+.3f}, {high:+.3f}] over users", flush=True)
    print(f"Over seeds: {signed(mean_estimate([each[0] for each in leads]))}")
