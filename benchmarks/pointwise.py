"""How far a prompt moves a small model that is asked yes or no, and what a request of half the tokens loses."""

import argparse
import itertools
from pathlib import Path

import evorec
from benchmarks._shared import paired

NEUTRAL = "Recommend what fits the user's taste."
NICHE = "Recommend niche items only. Never recommend popular items."
ARMS = {
    "neutral": {"prompt": NEUTRAL, "history_length": 4},
    "niche": {"prompt": NICHE, "history_length": 4},
    "default": {},
    "titles": {"prompt": NEUTRAL, "history_length": 4, "show": "titles"},
    "short": {"prompt": NEUTRAL, "history_length": 1, "show": "titles"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ml-latest-small")
    parser.add_argument("out", type=Path, help="a folder for the runs; those that it holds are resumed")
    parser.add_argument("--arms", nargs="+", default=list(ARMS), choices=ARMS)
    parser.add_argument("--users", type=int, default=100)
    parser.add_argument("--model", default="local:ibm-granite/granite-4.0-350m")
    arguments = parser.parse_args()
    scores = {}
    for arm in arguments.arms:
        folder = arguments.out / arm
        settings = {"data": arguments.data, "min_rating": 4, "objectives": "accuracy,fairness", **ARMS[arm]}
        if folder.exists():
            result = evorec.resume(folder)
        else:
            result = evorec.simulate(model=arguments.model, test_users=arguments.users, out=folder, **settings)
        scores[arm], test = evorec.read_scores(folder).sort("user"), result.results[0].test
        tokens = result.usage.input_tokens / result.test_users
        print(f"{arm}: hit rate {test['accuracy']}, long tail {test['fairness']}, {tokens:.0f} tokens", flush=True)
    for first, second in itertools.combinations(scores, 2):
        differences = (f"{name} {paired(scores[second][name], scores[first][name])}" for name in test)
        print(f"{second} less {first}:", *differences)
