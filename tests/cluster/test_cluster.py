"""Real scheduler and worker processes on the loopback interface."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

import evorec
from tests.rsbench_files import write_rsbench
from tests.runs import CLI, DATA, WITH_AGENTS, essence, launch, wait_until

pytestmark = pytest.mark.cluster

SESSIONS = {"data": "synthetic:400", "train_steps": 0, "test_users": 130, "objectives": "pages_seen", "pages": 2}


class Cluster:
    """Its workers have a key and a folder of their own."""

    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port", "0", "--scheduler-file", file, "--dashboard-address", "127.0.0.1:0"
        )
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), self.scheduler)
        self.address = json.loads(file.read_text())["address"]
        arguments = (self.address, "--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0")
        self.workers = [self._start("worker", *arguments) for _ in range(2)]
        from distributed import Client

        with Client(self.address) as client:
            client.wait_for_workers(2, timeout=120)

    def _start(self, *arguments):
        env = os.environ | {"PYTHONPATH": str(CLI.parent), "OPENAI_API_KEY": "workers-key", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        process = subprocess.Popen(command, cwd=self._folder, env=env, stderr=subprocess.DEVNULL)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


def test_every_command_gives_the_result_of_one_process(cluster, out, tmp_path):
    own = evorec.Objective("short_titles", lambda outcome: float(len(outcome.top[0].title) < 20))
    for command, settings in [
        (evorec.evolve, WITH_AGENTS | {"objectives": ["engagement", own]}),
        (evorec.simulate, {**DATA, "train_steps": 3, "recommender": "bm25", "prompt": "Prefer niche items."}),
        (evorec.audit_recommender, {**DATA, "test_users": 20}),
    ]:
        assert essence(command(out=out(), cluster=cluster.address, **settings)) == essence(
            command(out=out(), **settings)
        )
    sweep = {"data": write_rsbench(tmp_path / "rsbench"), "seeds": 0, "population": 3, "budget": 90, "show": "cards"}
    spread, alone = evorec.bench(out=out(), cluster=cluster.address, **sweep), evorec.bench(out=out(), **sweep)
    assert [run.model_dump(exclude={"seconds"}) for run in spread.runs] == [
        run.model_dump(exclude={"seconds"}) for run in alone.runs
    ]


def test_local_workers_are_started_and_stopped(cli, out):
    process = launch("evolve", "--json", cluster="local:2", out=out(), **WITH_AGENTS)
    printed, errors = process.communicate()
    assert "Traceback" not in errors
    assert essence(json.loads(printed)) == essence(cli("evolve", "--json", out=out(), **WITH_AGENTS).json)


def test_workers_use_their_own_keys_within_one_limit_and_pay_nothing_twice(cluster, server, out, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "clients-key")
    server.latency = 0.02
    spread = evorec.evolve(
        out=out(),
        cluster=cluster.address,
        concurrency=6,
        key_variable="OPENAI_API_KEY",
        **WITH_AGENTS,
        **server.settings(),
    )
    keys = {asked.headers["Authorization"] for asked in server.requests if asked.kind == "RankingAnswer"}
    assert keys == {"Bearer workers-key"}
    assert server.most_in_flight <= 6
    assert len(server.requests) == spread.usage.calls
    assert essence(spread) == essence(evorec.evolve(out=out(), **WITH_AGENTS, **server.settings()))


def test_a_cap_holds_across_workers_and_is_nearly_used(cluster, server, out):
    with pytest.raises(evorec.RunStopped, match="--max-tokens"):
        evorec.simulate(
            out=(folder := out()), cluster=cluster.address, max_tokens=150_000, **SESSIONS, **server.settings()
        )
    assert 120_000 < server.billed_tokens <= 150_000
    assert evorec.resume(folder, max_tokens=10**8).usage.calls == len(server.requests)


@pytest.mark.parametrize("victim", ["worker", "scheduler", "client"])
def test_a_killed_process_loses_at_most_the_chunks_under_way(cluster, server, cli, out, victim):
    settings = SESSIONS | server.settings()
    clean = cli("simulate", "--json", out=out(), **settings).json
    server.requests.clear()
    server.latency = 0.05
    client = launch("simulate", "--json", out=(folder := out()), cluster=cluster.address, **settings)
    wait_until(lambda: len(server.requests) > 0.65 * clean["usage"]["calls"], client)
    {"worker": cluster.workers[0], "scheduler": cluster.scheduler, "client": client}[victim].kill()
    errors = client.communicate()[1]
    assert "Traceback" not in errors, errors
    assert client.returncode == {"worker": 0, "scheduler": 3, "client": -9}[victim]

    again = {"cluster": cluster.address} if victim == "client" else {}
    assert essence(cli("resume", folder, "--json", **again).json) == essence(clean)
    chunk = 32 * 6  # units, and the most calls in one
    assert len(server.requests) <= clean["usage"]["calls"] + chunk * (1 if victim == "worker" else 2)


def test_without_a_cluster_dask_is_not_imported(out):
    script = f"import sys, evorec; evorec.evolve(out={str(out())!r}, **{WITH_AGENTS}); assert 'dask' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script], cwd=CLI.parent).returncode == 0


def test_rounds_are_the_same_on_a_cluster(out):
    settings = {**DATA, "prompt": "Be popular.", "recommender": "ease", "rounds": 3, "worlds": 2, "train_steps": 2}
    alone = evorec.simulate(out=out(), **settings)
    assert essence(evorec.simulate(out=out(), cluster="local:2", **settings)) == essence(alone)
