"""How far a prompt moves a small model that is asked yes or no, and what a request of half the tokens loses."""

import argparse
import time
from pathlib import Path

import evorec

NEUTRAL = "Recommend what fits the user's taste."
NICHE = "Recommend niche items only. Never recommend popular items."
ARMS = {
    "neutral": {"prompt": NEUTRAL, "history_length": 4},
    "niche": {"prompt": NICHE, "history_length": 4},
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
    for arm in arguments.arms:
        began, folder = time.process_time(), arguments.out / arm
        settings = {"data": arguments.data, "min_rating": 4, "objectives": "accuracy,fairness", **ARMS[arm]}
        if folder.exists():
            result = evorec.resume(folder)
        else:
            result = evorec.simulate(model=arguments.model, test_users=arguments.users, out=folder, **settings)
        print(arm, result.test_users, result.results[0].test, result.usage, time.process_time() - began)
