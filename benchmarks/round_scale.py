"""Twenty rounds of 1,000 embedded users, beside the same command in another checkout, such as an earlier release's.

Nobody leaves, so no round is smaller. Each checkout trains its own agents first, which is not timed.
"""

import argparse
import os
from pathlib import Path

import polars as pl

from benchmarks._shared import ROOT, scratch, timed_command
from evorec.models import CACHE_VARIABLE

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--data", default="synthetic:3000")
    parser.add_argument("--users", type=int, default=1000)
    arguments = parser.parse_args()
    data, timings = ("--data", arguments.data), []
    rounds = ("--audience", "all", "--test-users", arguments.users, "--rounds", 20, "--worlds", 1, "--churn", 0)
    for checkout in (arguments.checkout, ROOT):
        with scratch() as folder:
            os.environ[CACHE_VARIABLE] = str(folder / "cache")
            timed_command("train", *data, "--out", folder / "agents", checkout=checkout)
            given = ("--agents", folder / "agents", "--out", folder / "run")
            timings.append(run := timed_command("simulate", *data, *rounds, *given, checkout=checkout))
            events = pl.read_parquet(folder / "run" / "rounds.parquet")
        pages, clicks = events.n_unique(["round", "user", "page"]), (events["stars"] > 0).sum()
        print(f"{checkout}: {run.cpu_seconds:.1f} s of CPU, {run.gigabytes:.2f} GB, {pages:,} pages, {clicks:,} clicks")
    print(f"{timings[0].cpu_seconds / timings[1].cpu_seconds:.1f} times as fast, from start to finish")
