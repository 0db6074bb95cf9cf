"""How time grows with users, and how much a second worker helps."""

import argparse
import itertools
import json
import os
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import psutil

from benchmarks._shared import scratch, timed_command
from benchmarks.audience_speed import lists_of
from evorec.models import CACHE_VARIABLE
from evorec.runs import Attempt, Call, create_run, read_scores


@contextmanager
def watching_memory() -> Iterator[list[float]]:
    """Each second, the gigabytes that all of this process's descendants hold together."""
    readings, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(1):
            with suppress(psutil.Error):
                readings.append(sum(each.memory_info().rss for each in psutil.Process().children(True)) / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield readings
    finally:
        done.set()


def audience(users: int, *flags: object) -> None:
    """The default prompt and its control, from start to finish, with training and an empty cache."""
    everyone = ("--data", f"synthetic:{users}", "--audience", "all", "--test-users", users)
    with scratch() as folder, watching_memory() as readings:
        os.environ[CACHE_VARIABLE] = str(folder / "cache")
        run = timed_command("simulate", *everyone, *flags, "--out", folder / "run")
        disk = sum(path.stat().st_size for path in (folder / "run").iterdir()) / 1e9
    result = json.loads(run.stdout)
    figures = json.dumps([each["test"] for each in result["results"]])
    print(
        f"{result['test_users']:,} users {' '.join(map(str, flags))}: {lists_of(result):,.0f} lists in "
        f"{run.seconds:.0f} s ({run.cpu_seconds:.0f} s of CPU), {max(run.gigabytes, *readings):.2f} GB of memory, "
        f"{disk:.2f} GB on disk. Checksum of the figures: {zlib.crc32(figures.encode()):x}",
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
    parser.add_argument("part", choices=["audience", "workers", "writer"])
    parser.add_argument("--rsbench", help="RSBench's folder, for workers")
    parser.add_argument("--users", type=int, nargs="+", default=[10_000, 100_000], help="of each audience")
    parser.add_argument("--cluster", help="for the audience, such as local:2")
    arguments = parser.parse_args()
    match arguments.part:
        case "audience":
            for users in arguments.users:
                audience(users, *(["--cluster", arguments.cluster] if arguments.cluster else []))
        case "workers":
            workers(arguments.rsbench)
        case "writer":
            writer()
