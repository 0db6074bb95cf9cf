import gc
import itertools
import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from evorec.cli import main
from evorec.models import CACHE_VARIABLE
from tests.loopback import Scripted, Server

pytest_plugins = ["tests.sharing"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """All workers and child processes share one cache of embeddings, which is not the user's."""
    cache = getattr(config, "cache", None)
    os.environ[CACHE_VARIABLE] = str(cache.mkdir("embeddings")) if cache else "off"
    # Workers already fill the cores.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(name, "1")


def pytest_collection_finish():
    """The collector would keep walking all that has been imported. The command line has this threshold too."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def state_is_not_the_user_s(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for provider, part in itertools.product(("OPENAI", "ANTHROPIC"), ("API_KEY", "BASE_URL")):
        monkeypatch.delenv(f"{provider}_{part}", raising=False)


@pytest.fixture
def no_backoff(monkeypatch):
    """Retries follow each other at once, unless the server asks for a pause."""
    monkeypatch.setattr("evorec.models._attempts._BACKOFF", lambda _: 0.001)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def model():
    return Scripted()


@pytest.fixture
def out(tmp_path):
    """Gives a new folder for a run each time it is called."""
    numbers = itertools.count()
    return lambda: tmp_path / f"run{next(numbers)}"


@dataclass
class Printed:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def flags(**settings):
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in settings.items())
    return [part for name, value in pairs for part in ([name] if value is True else [name, str(value)])]


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process; keyword arguments become flags."""

    def run(*arguments, **settings):
        code = main([*map(str, arguments), *flags(**settings)])
        return Printed(code, *capsys.readouterr())

    return run
