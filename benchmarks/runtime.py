"""The paper's protocol against a loopback server, beside 4,410 serial calls through the same SDK."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import openai

from benchmarks._shared import ROOT, scratch, timed_command
from evorec.models._caller import json_schema
from evorec.recommenders._chat import RankingAnswer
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


def serial(url: str) -> float:
    client = openai.OpenAI(base_url=url, api_key="none")
    listed = "\n".join(f"{number}. A film with a title of about the usual length" for number in range(1, 21))
    messages = [{"role": "system", "content": "Rank. " * 100}, {"role": "user", "content": listed}]
    answer = {"type": "json_schema", "json_schema": {"name": "ranking", "schema": json_schema(RankingAnswer)}}
    began = time.perf_counter()
    for _ in range(REFERENCE_CALLS):
        client.chat.completions.create(model="gpt-6-luna", messages=messages, response_format=answer)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("movie", help="RSBench's movie folder")
    data = parser.parse_args().movie
    with server_process(0.05) as url:
        runs = sorted(evolve(data, url) for _ in range(RUNS))
        reference = serial(url)
    seconds, calls = runs[RUNS // 2]
    print(
        f"50 ms: {calls:,} search calls; "
        f"median {seconds:.1f} s ({runs[0][0]:.1f} to {runs[-1][0]:.1f}) against {reference:.0f} s, "
        f"{reference / seconds:.1f} times faster"
    )

    arrivals = []
    with Server(lambda asked: arrivals.append(time.perf_counter()) or shuffler(asked), latency=1) as server:
        _, calls = evolve(data, server.url())
    search = arrivals[calls - 1] + 1 - arrivals[0]
    print(f"1 s: the search took {search:.1f} s, {search / ROUND_TRIPS:.2f} times its critical path")


if __name__ == "__main__":
    main()
