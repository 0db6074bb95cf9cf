"""The default run's time and memory, beside embedding its catalogue's titles once."""

import time

from benchmarks._shared import scratch, timed_command
from evorec.data import load_dataset
from evorec.models import load_encoder
from evorec.settings import DataSettings

if __name__ == "__main__":
    titles, encoder = load_dataset(DataSettings()).titles, load_encoder()
    began = time.perf_counter()
    encoder.prepare(titles)
    embedding = time.perf_counter() - began
    with scratch() as folder:
        run = timed_command("evolve", "--out", folder)
    print(f"Embedding {len(titles):,} titles: {embedding:.1f} s")
    print(f"evolve: {run.seconds:.1f} s, {run.seconds / embedding:.2f} times as long, {run.gigabytes:.2f} GB")
