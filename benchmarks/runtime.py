"""The paper's protocol against a loopback server, beside the bare SDK: the same calls, and 4,410 in a row."""

import argparse
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import openai

from benchmarks._shared import ROOT, scratch, timed_command
from tests.loopback import Server, shuffler

REFERENCE_CALLS = 4410
ROUND_TRIPS = 42
RUNS = 5
SEARCH = (
    "--algorithm ibea --objectives accuracy,diversity --protocol paper --budget 2100 --concurrency 100 --test-users 10"
)


@contextmanager
def server_process(latency: float) -> Iterator[str]:
    command = [sys.executable, "-m", "tests.loopback", str(latency)]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()


def evolve(data: str, url: str) -> tuple[float, int]:
    with scratch() as folder:
        run = timed_command(
            "evolve",
            "--data",
            data,
            *SEARCH.split(),
            "--model",
            "openai:gpt-6-luna",
            "--base-url",
            url,
            "--out",
            folder,
        )
    return run.seconds, sum(
        line["calls"] for line in json.loads(run.stdout)["usage"]["lines"] if line["phase"] == "search"
    )


def serial(url: str, waves: Path) -> float:
    client = openai.OpenAI(base_url=url, api_key="none")
    ranking = json.loads(waves.read_text(encoding="utf-8"))[-1][0]
    began = time.perf_counter()
    for _ in range(REFERENCE_CALLS):
        client.chat.completions.create(**ranking)
    return time.perf_counter() - began


def record_waves(data: str, file: Path) -> None:
    """The search's own requests: the operator's and the recommender's take turns."""
    with Server() as server:
        _, calls = evolve(data, server.url())
    waves = [[each.body for each in wave] for _, wave in itertools.groupby(server.requests, lambda each: each.kind)]
    excess = sum(map(len, waves)) - calls
    print(f"{calls:,} search calls and {excess} on test users, in {len(waves)} waves")
    waves[-1] = waves[-1][: len(waves[-1]) - excess]
    file.write_text(json.dumps(waves), encoding="utf-8")


def floor(url: str, waves: Path) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, ROOT / "benchmarks" / "_bare_sdk.py", url, waves], check=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("movie", help="RSBench's movie folder")
    parser.add_argument("--floor-only", action="store_true", help="skip the two parts that take minutes")
    arguments = parser.parse_args()
    data = arguments.movie
    with scratch() as folder, server_process(0.05) as url:
        record_waves(data, waves := folder / "waves.json")
        pairs = [(evolve(data, url)[0], floor(url, waves)) for _ in range(RUNS)]
        seconds, ratios = median(ours for ours, _ in pairs), sorted(ours / bare for ours, bare in pairs)
        print(
            f"50 ms: {seconds:.1f} s, {median(ratios):.2f} times the bare SDK's ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )
        if arguments.floor_only:
            return
        print(f"{serial(url, waves) / seconds:.1f} times as fast as the serial calls")

    arrivals = []
    with Server(lambda asked: arrivals.append(time.perf_counter()) or shuffler(asked), latency=1) as server:
        _, calls = evolve(data, server.url())
    search = arrivals[calls - 1] + 1 - arrivals[0]
    print(f"1 s: the search took {search:.1f} s, {search / ROUND_TRIPS:.2f} times its critical path")


if __name__ == "__main__":
    main()
