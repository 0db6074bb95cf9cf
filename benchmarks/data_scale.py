"""Loading and splitting against polars' bare read and sort of the same file, at two sizes.

python -m benchmarks.data_scale [--rows 10000000] [--layout NAME] [FILE ...]

A FILE needs user, item and time columns. Without one, seeded files are written to a temporary folder.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evorec.data import Split, load_dataset
from evorec.data._columns import LOG, Columns
from evorec.keyed import keyed_rng
from evorec.settings import DataSettings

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


def read_and_sort(path: Path) -> None:
    table = getattr(pl, "read_" + path.suffix[1:].replace("jsonl", "ndjson"))(path)
    roles = Columns().roles(table.columns, LOG)
    table.sort(roles["user"], roles["time"])


def load_and_split(path: Path) -> None:
    split = Split(load_dataset(DataSettings(data=str(path))), seed=0)
    split.case(int(split.test[0]))


def measure(job: Callable[[Path], None], path: Path) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    start = time.perf_counter()
    job(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak / 1e9


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(path: Path, repeats: int) -> float:
    jobs = (read_and_sort, load_and_split)
    runs = np.array([[in_fresh_process(measure, job, path) for job in jobs] for _ in range(repeats)])
    bare, ours = runs[:, :, 0].min(axis=0)
    print(
        f"{path.name}: bare {bare:.2f} s, evorec {ours:.2f} s, ratio {ours / bare:.2f}, "
        f"peak {runs[:, 1, 1].max():.2f} GB"
    )
    return float(ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--layout", choices=LAYOUTS, default="ratings")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()
    for path in arguments.files:
        report(path, arguments.repeats)
    if not arguments.files:
        with tempfile.TemporaryDirectory() as folder:
            seconds = []
            for rows in (arguments.rows // 10, arguments.rows):
                path = Path(folder, f"{arguments.layout}-{rows}.{LAYOUTS[arguments.layout]}")
                in_fresh_process(write_file, path, rows, arguments.layout)
                seconds.append(report(path, arguments.repeats))
        print(f"Ten times the rows take {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
