"""Loading and splitting against polars' bare read and sort of the same file, and against another release.

python -m benchmarks.data_scale [--rows 10000000] [--layout NAME] [--against CHECKOUT]

Each job runs in a process of its own, in turn, and is measured in CPU seconds.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from evorec.keyed import keyed_rng

LAYOUTS = {"ratings": "csv", "movielens": "csv", "export": "csv", "parquet": "parquet", "jsonl": "ndjson"}


def write_file(path: Path, rows: int, layout: str) -> None:
    """Shuffled rows, fifty for each user, with a long tail of items and so some repeated pairs."""
    rng = keyed_rng(0, "data scale", rows)
    table = pl.DataFrame(
        {
            "userId": rng.integers(rows // 50, size=rows),
            "movieId": (rng.random(rows) ** 3 * (rows // 200)).astype(np.int64),
            "rating": rng.integers(1, 11, rows) / 2,
            "timestamp": rng.integers(1_500_000_000, 1_700_000_000, rows),
        }
    )
    if layout == "export":  # text ids, a quoted title on every row, and dates that tie
        table = table.select(
            CustomerID=pl.format("C{}", "userId"),
            StockCode=pl.format("SKU-{}", "movieId"),
            Description=pl.format("Mug, pattern {}", "movieId"),
            InvoiceDate=pl.from_epoch("timestamp").dt.strftime("%Y-%m-%d"),
        )
    if layout == "movielens":  # grouped by user, which makes the bare sort cheaper
        table = table.unique(["userId", "movieId"]).sort("userId", "movieId")
    getattr(table, f"write_{LAYOUTS[layout]}")(path)


BARE = """import polars as pl
def job(path):
    table = getattr(pl, "read_" + path.rpartition(".")[2])(path)
    table.sort(table.columns[0], table.columns[-1])
"""
LOAD = """from evorec.data import Split, load_dataset
from evorec.settings import DataSettings
def job(path):
    split = Split(load_dataset(DataSettings(data=path)), seed=0)
    split.case(int(split.test[0]))
"""
TIMED = """import resource, sys, time
start = time.process_time()
job(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.process_time() - start, peak / 1e9)
"""


def measure(job: str, checkout: Path, path: Path) -> list[float]:
    """CPU seconds, and the process's peak memory in GB."""
    done = subprocess.run([sys.executable, "-c", job + TIMED, path], cwd=checkout, stdout=subprocess.PIPE, check=True)
    return list(map(float, done.stdout.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--layout", choices=LAYOUTS, default="ratings")
    parser.add_argument("--against", type=Path, help="a checkout of another release")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()
    here = Path(__file__).parents[1]
    jobs = {"evorec": (LOAD, here), "bare polars": (BARE, here)}
    jobs |= {"the other release": (LOAD, arguments.against)} if arguments.against else {}
    with tempfile.TemporaryDirectory() as folder:
        for rows in (arguments.rows // 10, arguments.rows):
            path = Path(folder, f"log.{LAYOUTS[arguments.layout]}")
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # a child starts with its parent's peak memory
                pool.submit(write_file, path, rows, arguments.layout).result()
            runs = np.array([[measure(*job, path) for job in jobs.values()] for _ in range(arguments.repeats)])
            best = runs.min(axis=0)
            for name, (seconds, peak) in zip(jobs, best, strict=True):
                ratio = best[0, 0] / seconds
                print(f"{rows:,} rows, {name}: {seconds:.2f} s, {peak:.2f} GB; evorec takes {ratio:.2f} times as long")


if __name__ == "__main__":
    main()
