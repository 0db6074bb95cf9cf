"""How time grows with users, and how much a second worker helps."""

import argparse
import itertools
import json
import time

import numpy as np
import polars as pl

from benchmarks._shared import scratch, timed_command
from evorec.runs import Attempt, Call, create_run, read_scores


def audience(sizes: list[int], *, train_all: bool) -> None:
    first = None
    for users in sizes:
        with scratch() as folder:
            flags = ["--train-users", users] if train_all else []
            run = timed_command(
                "simulate",
                "--data",
                f"synthetic:{users}",
                "--audience",
                "all",
                "--test-users",
                users,
                *flags,
                "--out",
                folder,
            )
            stored = (folder / "run.db").stat().st_size
        first = first or run.seconds
        pages = json.loads(run.stdout)["results"][0]["test"]["pages_seen"]["mean"]
        print(
            f"{users:,} users: {run.seconds:.0f} s ({run.seconds / first:.1f} times the first), "
            f"{run.gigabytes:.2f} GB, "
            f"{pages:.1f} pages a session, {stored / users:,.0f} bytes a user in run.db",
            flush=True,
        )


def workers(rsbench: str) -> None:
    """Nine instances by three algorithms by five seeds, with the controls."""
    sweep = ("bench", "--data", rsbench, "--show", "cards")
    seconds = []
    for count in (1, 2):
        with scratch() as folder:
            seconds.append(timed_command(*sweep, "--cluster", f"local:{count}", "--out", folder).seconds)
    print(f"One worker {seconds[0]:.0f} s, two {seconds[1]:.0f} s: {seconds[0] / seconds[1]:.2f} times as fast")


def writer(users: int = 1_000_000, prompts: int = 5, batch: int = 2000, rows: int = 50_000, chunk: int = 100) -> None:
    """The one SQLite writer, fed as a cluster feeds it: eight measures, a ranking of 20 and a top ten for each user."""
    rng = np.random.default_rng(0)
    batches = [
        pl.DataFrame(
            {
                "user": np.arange(start, start + batch),
                "group": "test",
                **{f"measure {n}": rng.random(batch) for n in range(8)},
                "ranking": rng.random((batch, 20)).argsort(),
                "top": rng.integers(10_000, size=(batch, 10)),
                "stars": rng.integers(6, size=(batch, 10)),
            }
        ).with_columns(pl.col("ranking", "top", "stars").arr.to_list())
        for start in range(0, users, batch)
    ]
    with scratch() as folder, create_run(folder, {}) as run:
        began = time.process_time()
        for prompt, scores in itertools.product(range(prompts), batches):
            run.add_scores("prompt", str(prompt) * 20_000, scores)
        written = time.process_time()
        size = sum(file.stat().st_size for file in folder.glob("run.db*"))
        count = len(read_scores(folder))
        middle = time.process_time()
        for start in range(0, rows, chunk):
            keys = [str(hash(str(n))) for n in range(start, start + chunk)]
            calls = [Call(key, key, "agent", "test", "x" * 200, "stop", "") for key in keys]
            run.journal.write(calls, [Attempt(key, "agent", "test", "model", True, 600, 60, 0, 0.001) for key in keys])
        print(
            f"{count:,} scores: {count / (written - began):,.0f} written or {count / (middle - written):,.0f} read "
            f"a second of CPU, in {size / count:.0f} bytes each. "
            f"Journal: {rows / (time.process_time() - middle):,.0f} calls a second"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["agents", "audience", "workers", "writer"])
    parser.add_argument("--rsbench", help="RSBench's folder, for workers")
    arguments = parser.parse_args()
    match arguments.part:
        case "agents":
            audience([500, 5000], train_all=True)
        case "audience":
            audience([10_000, 100_000], train_all=False)
        case "workers":
            workers(arguments.rsbench)
        case "writer":
            writer()
