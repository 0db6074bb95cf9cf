"""The default run's time and memory with an empty cache and a full one, beside embedding its titles once."""

import os
import time

from benchmarks._shared import scratch, timed_command
from evorec.data import load_dataset
from evorec.models import CACHE_VARIABLE, load_encoder
from evorec.settings import DataSettings

if __name__ == "__main__":
    os.environ[CACHE_VARIABLE] = "off"
    titles, encoder = load_dataset(DataSettings()).titles, load_encoder()
    began = time.perf_counter()
    encoder.prepare(titles)
    embedding = time.perf_counter() - began
    with scratch() as folder:
        os.environ[CACHE_VARIABLE] = str(folder / "cache")
        run, again = (timed_command("evolve", "--out", folder / name) for name in ("cold", "warm"))
    print(f"Embedding {len(titles):,} titles: {embedding:.1f} s")
    print(f"evolve: {run.seconds:.1f} s, {run.seconds / embedding:.2f} times as long, {run.gigabytes:.2f} GB")
    print(f"evolve again, with the embeddings cached: {again.seconds:.1f} s")
