"""How often evolve reports a gain against a model that only shuffles, independently for each prompt."""

import argparse
import json
from collections import Counter

import evorec
from benchmarks._shared import scratch
from tests.loopback import Asked, shuffler


class Shuffler:
    name = "shuffler"

    def complete(self, request: evorec.ChatRequest) -> evorec.ChatReply:
        return evorec.ChatReply(
            json.dumps(shuffler(Asked(request.schema["title"], request.system + request.sample, request.user)))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="synthetic")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--budget", type=int, default=300)
    parser.add_argument("--test-users", type=int, default=100)
    arguments = parser.parse_args()
    settings = {"data": arguments.data, "budget": arguments.budget, "test_users": arguments.test_users, "baselines": ()}
    verdicts = Counter()
    for seed in range(arguments.seeds):
        with scratch() as folder:
            result = evorec.evolve(
                model=Shuffler(), objectives="accuracy,diversity,fairness", seed=seed, out=folder, **settings
            )
        verdicts[result.verdict] += 1
    print(
        f"{arguments.seeds - verdicts['no_detectable_gain']} of {arguments.seeds} seeds report a gain: {dict(verdicts)}"
    )
