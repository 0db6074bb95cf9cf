"""A learner's plain loop, one user at a time, beside the same in another checkout, such as an earlier release's.

It plays at random, and its own time is left out. Starting each visit counts.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import evorec
from evorec.gym import SessionEnv

TURNS, PAGES = 5, 2000


def gym_pages(env: SessionEnv, rng: np.random.Generator) -> tuple[int, float]:
    began, pages, over = time.process_time(), 0, False
    seen, _ = env.reset(seed=int(rng.integers(2**31)))
    seconds = time.process_time() - began
    while not over:
        action, began = rng.choice(np.flatnonzero(seen["mask"]), 4, replace=False), time.process_time()
        seen, _, over, _, _ = env.step(action)
        pages, seconds = pages + 1, seconds + time.process_time() - began
    return pages, seconds


def environment_pages(env: evorec.Environment, rng: np.random.Generator) -> tuple[int, float]:
    user, fork, began, pages = rng.choice(env.users), env.fork(), time.process_time(), 0
    query = fork.reset(user)
    seconds = time.process_time() - began
    while query:
        positions, began = rng.permutation(len(query.candidates))[:4].tolist(), time.process_time()
        query = fork.step(positions).query
        pages, seconds = pages + 1, seconds + time.process_time() - began
    return pages, seconds


def play(data: str, agents: str) -> None:
    rng, settings = np.random.default_rng(0), {"data": data, "agents": agents}
    for visit, env in ((gym_pages, SessionEnv(**settings)), (environment_pages, evorec.Environment(**settings))):
        rates = []
        for _ in range(TURNS):
            done = np.zeros(2)
            while done[0] < PAGES:
                done += visit(env, rng)
            rates.append(f"{done[0] / done[1]:,.0f}")
        print(f"  {type(env).__name__}, pages a second of CPU in each {PAGES:,} pages: {', '.join(rates)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--data", default="synthetic:600")
    parser.add_argument("--agents", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.agents:
        sys.exit(play(arguments.data, arguments.agents))
    from benchmarks._shared import ROOT, scratch, timed_command

    for checkout in (arguments.checkout, ROOT):
        with scratch() as agents:
            timed_command("train", "--data", arguments.data, "--out", agents, checkout=checkout)
            print(checkout, flush=True)
            again = [sys.executable, "-P", __file__, checkout, "--data", arguments.data, "--agents", agents]
            subprocess.run(again, env=os.environ | {"PYTHONPATH": str(checkout)}, check=True)
