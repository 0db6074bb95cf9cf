"""Small runs that many tests share."""

import subprocess
import sys
import time
from pathlib import Path

from tests.conftest import flags

CLI = Path(__file__).parents[1] / "cli.py"

DATA = {"data": "synthetic:60"}
SAMPLED = {**DATA, "hold_out": "item", "negatives": "uniform"}  # so that every user takes one call
SEARCH = {**DATA, "objectives": "accuracy,diversity", "population": 3, "budget": 60, "test_users": 8}
WITH_AGENTS = {**SEARCH, "objectives": "engagement,diversity", "train_users": 4, "train_steps": 1}


def essence(result):
    """What must not depend on concurrency, failures or interruptions."""
    result = result if isinstance(result, dict) else result.model_dump(mode="json")
    usage = {name: result["usage"][name] for name in ("calls", "input_tokens", "output_tokens", "faults")}
    return {**result, "out": None, "agents": None, "warnings": None, "usage": usage}


def launch(*arguments, env=None, **settings):
    command = [sys.executable, CLI, *map(str, arguments), *flags(**settings)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env)


def wait_until(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)
