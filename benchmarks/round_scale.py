"""What twenty rounds of 1,000 embedded users cost beside one round. Nobody leaves, so no round is smaller."""

import argparse
import resource
import time

import evorec
from benchmarks._shared import scratch
from evorec.runtime import RoundStudy


def seconds_in_rounds(**settings: object) -> float:
    """Loading and one-off scoring are left out, since they would flatter the ratio."""
    follow, seconds = RoundStudy.follow, []

    async def timed(*arguments: object, **keywords: object) -> None:
        began = time.process_time()
        await follow(*arguments, **keywords)
        seconds.append(time.process_time() - began)

    RoundStudy.follow = timed
    with scratch() as folder:
        evorec.simulate(out=folder, **settings)
    RoundStudy.follow = follow
    return seconds[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="synthetic:3000")
    parser.add_argument("--users", type=int, default=1000)
    arguments = parser.parse_args()
    with scratch() as agents:
        evorec.train(data=arguments.data, out=agents)
        audience = {"data": arguments.data, "agents": agents, "audience": "all", "test_users": arguments.users}
        one, twenty = (seconds_in_rounds(rounds=rounds, worlds=1, churn=0, **audience) for rounds in (1, 20))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"One round: {one:.1f} s of CPU. Twenty: {twenty:.1f} s, {twenty / one:.1f} times as much. Peak: {peak:.2f} GB."
    )
