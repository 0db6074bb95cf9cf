"""`simulate` of five prompts with trained agents, start to finish, in lists a second.

It runs beside the same command in another checkout, such as an earlier release's, or alone and also on Dask.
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


def lists_a_second(checkout: Path, folder: Path, *flags: object) -> tuple[float, float]:
    """By the clock and by the CPU. A list is the scored top K, or a page of a visit."""
    run = timed_command("simulate", *flags, "--out", folder, checkout=checkout)
    result = json.loads(run.stdout)
    lists = result["test_users"] * sum(1 + each["test"]["pages_seen"]["mean"] for each in result["results"])
    disk = sum(path.stat().st_size for path in folder.iterdir()) / 1e9
    print(
        f"{checkout}, {folder.name}: {lists:,.0f} lists in {run.seconds:.1f} s ({run.cpu_seconds:.1f} s of CPU), "
        f"{run.gigabytes:.2f} GB of memory, {disk:.2f} GB on disk",
        flush=True,
    )
    return lists / run.seconds, lists / run.cpu_seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout")
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--prompts", type=int, default=len(PROMPTS))
    parser.add_argument("--cluster", help="also run on this, such as local:2")
    arguments = parser.parse_args()
    data, rates = ("--data", f"synthetic:{arguments.users}"), []
    prompts = [part for prompt in PROMPTS[: arguments.prompts] for part in ("--prompt", prompt)]
    for checkout in filter(None, (arguments.against, ROOT)):
        with scratch() as folder:
            os.environ[CACHE_VARIABLE] = str(folder / "cache")  # it holds only what training left there
            timed_command("train", *data, "--out", folder / "agents", checkout=checkout)
            flags = (
                *data,
                *prompts,
                "--audience",
                "all",
                "--test-users",
                arguments.users,
                "--agents",
                folder / "agents",
            )
            rates.append(lists_a_second(checkout, folder / "one process", *flags))
            if arguments.cluster and checkout == ROOT:
                lists_a_second(checkout, folder / "on Dask", *flags, "--cluster", arguments.cluster)
    if arguments.against:
        (clock, cpu), (our_clock, our_cpu) = rates
        print(f"{our_clock / clock:.1f} times as many lists a second; {our_cpu / cpu:.1f} by CPU time")
