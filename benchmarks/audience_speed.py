"""`simulate` with trained agents, beside the same command in another checkout, such as an earlier release's."""

import argparse
import os
from pathlib import Path

from benchmarks._shared import ROOT, scratch, timed_command
from evorec.models import CACHE_VARIABLE

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--users", type=int, default=10_000)
    arguments = parser.parse_args()
    data = ("--data", f"synthetic:{arguments.users}")
    timings = []
    for checkout in (arguments.checkout, ROOT):
        with scratch() as folder:
            os.environ[CACHE_VARIABLE] = str(folder / "cache")  # it holds only what training left there
            timed_command("train", *data, "--out", folder / "agents", checkout=checkout)
            everyone = ("--audience", "all", "--test-users", arguments.users, "--agents", folder / "agents")
            timings.append(
                run := timed_command("simulate", *data, *everyone, "--out", folder / "run", checkout=checkout)
            )
        print(f"{checkout}: {run.seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU, {run.gigabytes:.2f} GB", flush=True)
    theirs, ours = timings
    print(f"{theirs.seconds / ours.seconds:.1f} times as fast; {theirs.cpu_seconds / ours.cpu_seconds:.1f} by CPU time")
