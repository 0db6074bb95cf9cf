"""The size of agents.db for a large catalogue and few trained users, here or in another checkout."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks._shared import ROOT, scratch, timed_command

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, default=ROOT)
    parser.add_argument("--items", type=int, default=100_000)
    arguments = parser.parse_args()
    rng, rows = np.random.default_rng(0), 6 * arguments.items
    log = pl.DataFrame({"user": np.arange(rows) // 30, "item": rng.integers(arguments.items, size=rows)})
    log = log.with_columns(
        time=1_600_000_000 + rng.integers(10**7, size=rows), title=pl.format("Shop article no. {}", "item")
    )
    with scratch() as folder:
        log.write_csv(folder / "log.csv")
        flags = ("--data", folder / "log.csv", "--train-users", 20, "--out", folder / "agents")
        run = timed_command("train", *flags, checkout=arguments.checkout)
        size = (folder / "agents" / "agents.db").stat().st_size
    print(f"{size / 1e6:.1f} MB, {run.cpu_seconds:.0f} s of CPU, {run.gigabytes:.2f} GB")
