"""SmolLM2, in this process and behind a server that is not ours. Its answers are poor; runs must end cleanly."""

import asyncio
import json
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

import evorec
from evorec.models import LocalModel
from tests.runs import DATA, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = {
    **DATA,
    "population": 2,
    "candidates": 5,
    "top_k": 2,
    "history_length": 3,
    "test_users": 3,
    "baselines": "random",
}


def scores(context, continuations, model=MODEL):
    request = evorec.ChatRequest("", context, None, 0, continuations=continuations)
    return json.loads(asyncio.run(LocalModel(model).complete(request)).text)


@pytest.mark.torch
def test_packed_continuations_score_as_they_do_alone_and_follow_the_context():
    names = ("The Empire Strikes Back", "Pride and Prejudice", "Jaws")
    context = "Films that I loved:\n- Star Wars\n- Return of the Jedi\n-"
    packed = scores(context, names)
    assert packed == pytest.approx([scores(context, (name,))[0] for name in names], abs=0.01)
    assert max(packed) == packed[0]


@pytest.mark.torch
def test_a_local_model_plays_every_role_and_the_run_replays(out):
    result = evorec.evolve(
        model=f"local:{MODEL}",
        budget=34,
        train_users=2,
        train_steps=1,
        out=(folder := out()),
        **TINY | {"data": "synthetic:20"},
    )
    assert {line.role for line in result.usage.lines} == {"agent", "recommender", "operator"}
    assert result.usage.cost == 0
    assert evorec.resume(folder) == result


@pytest.mark.torch
def test_an_unknown_local_model_is_refused(cli, tmp_path):
    printed = cli("evolve", model=f"local:{tmp_path}", **DATA)
    assert (printed.code, "cannot be loaded" in printed.stderr) == (2, True)


@pytest.fixture
def foreign_server():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]

    def is_up():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=1).status == 200
        except OSError:
            return False

    with subprocess.Popen([*command, "--dtype", "float32"]) as process:
        try:
            wait_until(is_up, process)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.mark.server
def test_a_run_against_transformers_serve_ends_cleanly_and_says_how_poor_it_was(foreign_server, cli, out):
    settings = TINY | {"objectives": "accuracy,diversity", "budget": 34, "answer_tokens": 32, "concurrency": 1}
    stopped = cli(
        "evolve", model=f"openai:{MODEL}", base_url=foreign_server, timeout=300, out=(folder := out()), **settings
    )
    assert (stopped.code, "answers were unusable, such as this one" in stopped.stderr) == (3, True)
    finished = cli("resume", folder, stop_unusable=1)
    assert finished.code == 0
    assert "of the recommender's" in finished.stdout
    assert "as no prompt beat it" in finished.stdout
