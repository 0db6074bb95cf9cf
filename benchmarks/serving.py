"""The CPU time of a warm export's ranking, over that of OpenAI's SDK sending the same request.

    python -m benchmarks.serving

The server is a scripted one in another process. The three ways take turns, so that they share the machine's load.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openai

import evorec
from benchmarks._shared import ROOT, scratch
from evorec.metrics import mean_estimate
from tests.loopback import Server

ROUNDS, CALLS, ITEMS = 30, 40, 20
SEARCH = {"data": "synthetic:60", "objectives": "accuracy", "population": 2, "budget": 48, "test_users": 2}
TEMPLATE = "Bought:\n{history}\nOn offer:\n{candidates}\n<evolve>Put the best first.</evolve>"
SCHEMA = json.dumps({"title": "RankingAnswer", "type": "object", "properties": {"ranking": {"type": "array"}}})
REQUESTS = {"evorec's request": {}, "A template": {"template": TEMPLATE, "answer": "numbers", "answer_schema": SCHEMA}}


def cpu_seconds(call: Callable[[int], object], first: int) -> float:
    began = time.process_time()
    for number in range(first, first + CALLS):
        call(number)
    return time.process_time() - began


def items(number: int) -> list[evorec.Item]:
    """New ones for each ranking, so that no cache of their cards helps."""
    return [evorec.Item(f"{number}-{n}", f"Film {number}, part {n} (1999)", ("Drama", "War"), 40) for n in range(ITEMS)]


def compare(name: str, folder: Path, url: str) -> None:
    with Server() as server:
        evorec.export(evorec.evolve(out=folder, **SEARCH, **REQUESTS[name], **server.settings()).out, prompt_id=0)
        evorec.load_export(folder, base_url=server.url()).rank(items(-1), items(-2))
        body = server.requests[-1].body
    queries = [(items(2 * number), items(2 * number + 1)) for number in range((ROUNDS + 1) * CALLS)]
    ranker, plain = evorec.load_export(folder, base_url=url), openai.OpenAI(base_url=url, api_key="none")
    fastest = openai.AsyncOpenAI(base_url=url, api_key="none", http_client=openai.DefaultAioHttpClient())
    with asyncio.Runner() as runner:
        ways = (
            lambda number: ranker.rank(*queries[number]),
            lambda _: plain.chat.completions.create(**body),
            lambda _: runner.get_loop().run_until_complete(fastest.chat.completions.create(**body)),
        )
        seconds = np.array([[cpu_seconds(way, turn * CALLS) for way in ways] for turn in range(ROUNDS + 1)])[1:]
        runner.run(fastest.close())
    for column, sdk in enumerate(("OpenAI()", "AsyncOpenAI() on aiohttp"), 1):
        ratio = mean_estimate(seconds[:, 0] / seconds[:, column])
        ours, theirs = seconds[:, [0, column]].mean(axis=0) / CALLS * 1000
        interval = f"{ratio.mean:.2f} ({ratio.low:.2f} to {ratio.high:.2f})"
        print(f"{name}: {ours:.2f} ms, {sdk}: {theirs:.2f} ms, ratio {interval}")


if __name__ == "__main__":
    command = [sys.executable, "-m", "tests.loopback", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().strip()
        for request in REQUESTS:
            with scratch() as path:
                compare(request, path / "run", address)
