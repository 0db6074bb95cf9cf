"""A small local model's hit rate at 10 on RSBench's held-out Movie sessions, by the likelihood of titles alone."""

import argparse
import time

import evorec
from benchmarks._shared import scratch

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("movie", help="RSBench's movie folder")
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-360M-Instruct")
    arguments = parser.parse_args()
    began = time.perf_counter()
    with scratch() as folder:
        result = evorec.simulate(
            data=arguments.movie,
            model=arguments.model,
            rank_by="likelihood",
            objectives="accuracy",
            show="titles",
            out=folder,
        )
    print(
        f"Hit rate {result.results[0].test['accuracy']} on {result.test_users} sessions, "
        f"in {time.perf_counter() - began:.0f} s"
    )
