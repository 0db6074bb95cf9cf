"""`simulate` of five prompts with trained agents, start to finish, in lists a second.

It runs alone, or beside the same command in another checkout, such as an earlier release's.
"""

import argparse
import json
import os
from pathlib import Path

from benchmarks._shared import ROOT, scratch, timed_command
from evorec.models import CACHE_VARIABLE

PROMPTS = (
    "Match the user's taste.",
    "Prefer popular items that match the user's taste.",
    "Slightly prefer niche items. Favour the user's latest interests.",
    "Match the user's taste. Keep the list diverse.",
    "Favour keywords from the user's history.",
)


def lists_of(result: dict) -> float:
    """A list is the scored top K, or a page of a visit, from a prompt or a control."""
    return result["test_users"] * sum(1 + each["test"]["pages_seen"]["mean"] for each in result["results"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout")
    parser.add_argument("--users", type=int, default=10_000)
    arguments = parser.parse_args()
    data, rates = ("--data", f"synthetic:{arguments.users}"), []
    prompts = [part for prompt in PROMPTS for part in ("--prompt", prompt)]
    for checkout in filter(None, (arguments.against, ROOT)):
        with scratch() as folder:
            os.environ[CACHE_VARIABLE] = str(folder / "cache")  # it holds only what training left there
            timed_command("train", *data, "--out", folder / "agents", checkout=checkout)
            everyone = ("--audience", "all", "--test-users", arguments.users, "--agents", folder / "agents")
            run = timed_command("simulate", *data, *prompts, *everyone, "--out", folder / "run", checkout=checkout)
        lists = lists_of(json.loads(run.stdout))
        rates.append((lists / run.seconds, lists / run.cpu_seconds))
        print(
            f"{checkout}: {lists:,.0f} lists in {run.seconds:.1f} s ({run.cpu_seconds:.1f} s of CPU), "
            f"{run.gigabytes:.2f} GB",
            flush=True,
        )
    if arguments.against:
        (clock, cpu), (our_clock, our_cpu) = rates
        print(f"{our_clock / clock:.1f} times as many lists a second; {our_cpu / cpu:.1f} by CPU time")
