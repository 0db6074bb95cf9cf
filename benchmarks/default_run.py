"""The default run with an empty cache, beside the same in another checkout, such as an earlier release's."""

import argparse
import os
from pathlib import Path

from benchmarks._shared import ROOT, scratch, timed_command
from evorec.models import CACHE_VARIABLE

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    timings = []
    for checkout in (parser.parse_args().checkout, ROOT):
        with scratch() as folder:
            os.environ[CACHE_VARIABLE] = str(folder / "cache")
            timings.append(run := timed_command("evolve", "--out", folder / "run", checkout=checkout))
        print(f"{checkout}: {run.seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU, {run.gigabytes:.2f} GB", flush=True)
    theirs, ours = timings
    print(f"{theirs.seconds / ours.seconds:.2f} times as fast; {theirs.cpu_seconds / ours.cpu_seconds:.2f} by CPU time")
