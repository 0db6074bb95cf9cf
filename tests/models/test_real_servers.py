"""SmolLM2 behind real llama.cpp and Ollama processes, started as the manual says. It is weak, so runs are tiny."""

import os
import shutil
import signal
import socket
import subprocess
import urllib.request
from contextlib import contextmanager

import pytest
from huggingface_hub import snapshot_download

from tests.runs import wait_until

pytestmark = pytest.mark.local_servers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 2048
TINY = {
    **{"data": "synthetic:20", "candidates": 3, "top_k": 1, "history_length": 2, "test_users": 2, "show": "titles"},
    **{"model": "openai:smol", "context_tokens": CONTEXT, "answer_tokens": 64, "concurrency": 1, "timeout": 300},
    **{"request_options": "reasoning_effort=none", "stop_unusable": 1},
}
SEARCH = {"objectives": "accuracy,fairness", "population": 2, "budget": 34}
AUDIT = {"probes": "position,hallucination", "positions": 2}


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def serving(command, port, log, env=None):
    def is_up():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/models", timeout=5).status == 200
        except OSError:
            return False

    with (
        log.open("w") as file,
        subprocess.Popen(command, env=env, stdout=file, stderr=file, start_new_session=True) as process,
    ):
        try:
            wait_until(is_up, process)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # with the process in which Ollama runs the model


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    yield (folder := tmp_path_factory.mktemp("ollama"))
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def ollama(home):
    port, weights = free_port(), home / "weights"
    shutil.copytree(
        snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"], ignore_patterns="*/*"), weights
    )
    # One thread, since threads that wait for each other crawl on a busy machine.
    (home / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
    env = os.environ | {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_NO_CLOUD": "1"}
    env |= {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    with serving(["ollama", "serve"], port, home / "ollama.log", env) as url:
        subprocess.run(["ollama", "create", "smol", "-f", home / "Modelfile"], env=env, check=True, capture_output=True)
        yield url


@pytest.fixture(scope="module")
def llama_cpp(ollama, home):
    """It serves the GGUF file into which Ollama has converted the weights."""
    port, gguf = free_port(), max((home / "models" / "blobs").iterdir(), key=lambda blob: blob.stat().st_size)
    # conda-forge's build writes six times as fast from eight bits as from sixteen.
    subprocess.run(["llama-quantize", gguf, gguf := home / "smol.gguf", "Q8_0"], check=True, capture_output=True)
    command = ["llama-server", "-m", gguf, "-c", str(CONTEXT), "-np", "1", "-t", "1", "--port", str(port)]
    with serving([*command, "--host", "127.0.0.1"], port, home / "llama.log") as url:
        yield url


@pytest.mark.parametrize("kind", ["llama_cpp", "ollama"])
def test_evolve_and_audit_finish_with_answers_that_fit_the_schema(kind, request, cli, out):
    settings = TINY | {"base_url": request.getfixturevalue(kind), "baselines": "random"}
    for command, more, roles in (("evolve", SEARCH, {"recommender", "operator"}), ("audit", AUDIT, {"recommender"})):
        printed = cli(command, "--json", out=out(), **settings, **more)
        assert printed.code == 0, printed.stderr
        usage = printed.json["usage"]
        assert {line["role"] for line in usage["lines"]} == roles
        assert usage["cost"] is None
        assert 0 < usage["output_tokens"] <= usage["calls"] * TINY["answer_tokens"]
        # Under an enforced schema, an answer that ends by itself is well formed.
        faults = usage["faults"].get("recommender", {})
        assert not faults.keys() & {"malformed", "refused", "wrapped", "too_long"}
        assert faults.get("truncated", 0) < sum(
            line["calls"] for line in usage["lines"] if line["role"] == "recommender"
        )


def test_llama_cpp_s_short_context_is_found_at_once(llama_cpp, cli, out):
    settings = TINY | {"base_url": llama_cpp, "context_tokens": 16000, "objectives": "accuracy"}
    printed = cli("simulate", out=out(), prompt="Be apt, 1 2 3. " * 400, **settings)
    assert (printed.code, "--context-tokens" in printed.stderr) == (2, True)


def test_a_model_that_ollama_lacks_is_found_at_once(ollama, cli, out):
    printed = cli("audit", out=out(), **TINY | {"base_url": ollama, "model": "openai:absent"})
    assert (printed.code, "--model" in printed.stderr) == (2, True)
