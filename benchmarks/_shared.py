"""What several benchmarks need."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evorec.metrics import mean_estimate, signed

ROOT = Path(__file__).parents[1]


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # the process's peak
    stdout: str
    cpu_seconds: float


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def timed_command(*arguments: Any, checkout: Path = ROOT) -> Timed:
    """Runs the command line in a new process, as a user would."""
    began = time.perf_counter()
    command = [sys.executable, checkout / "cli.py", *map(str, arguments), "--json"]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise SystemExit(errors.read())
    return Timed(time.perf_counter() - began, usage.ru_maxrss / 1e6, stdout, usage.ru_utime + usage.ru_stime)


def paired(first: Sequence[float], second: Sequence[float]) -> str:
    gain = mean_estimate(np.subtract(first, second))
    return signed(gain)
