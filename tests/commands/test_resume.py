"""Nothing that was paid for is lost, however a run ends."""

import functools
import itertools
import json
import resource
import shutil
import signal
import sqlite3
import tempfile
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorec
from tests.loopback import Asked, Server, shuffler
from tests.runs import DATA, SEARCH, WITH_AGENTS, essence, launch, wait_until

COMMANDS = {
    "evolve": WITH_AGENTS,
    "simulate": {**DATA, "train_users": 4, "train_steps": 2, "test_users": 4, "save_memories": True},
    "train": {**DATA, "train_users": 8},
    "fidelity": {**DATA, "train_users": 2, "train_steps": 2, "test_users": 3},
}


class Model:
    """Answers as the loopback server does, until its `life` runs out."""

    name = "mortal"

    def __init__(self, life=None):
        self.life, self.answered = life, 0

    def complete(self, request):
        if self.answered == self.life:
            raise ConnectionError
        self.answered += 1
        answer = shuffler(Asked(request.schema["title"], request.system, request.user))
        return evorec.ChatReply(json.dumps(answer), usage=evorec.Usage(100, 10))


@functools.cache
def undisturbed(command):
    with tempfile.TemporaryDirectory() as folder:
        return essence(getattr(evorec, command)(out=folder, model=Model(), **COMMANDS[command]))


@pytest.mark.slow
@settings(max_examples=16)
@given(st.sampled_from(list(COMMANDS)), st.lists(st.integers(0, 48), min_size=2, max_size=2))
def test_a_run_interrupted_anywhere_twice_ends_as_if_undisturbed(command, percents):
    calls = undisturbed(command)["usage"]["calls"]
    first, second, last = *(Model(life=calls * percent // 100) for percent in percents), Model()
    with tempfile.TemporaryDirectory() as folder:
        with pytest.raises(evorec.RunStopped, match=r"evorec\.resume\("):
            getattr(evorec, command)(out=folder, model=first, retries=0, **COMMANDS[command])
        with pytest.raises(evorec.RunStopped):
            evorec.resume(folder, model=second)
        assert essence(evorec.resume(folder, model=last)) == undisturbed(command)
    assert first.answered + second.answered + last.answered == calls


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with Server() as server:
        return essence(evorec.evolve(out=tmp_path_factory.mktemp("clean"), **WITH_AGENTS, **server.settings()))


@pytest.mark.parametrize(
    ("blow", "after", "code"),
    [
        pytest.param(signal.SIGKILL, 20, -9, marks=pytest.mark.slow),
        (signal.SIGKILL, 90, -9),
        pytest.param(signal.SIGINT, 60, 3, marks=pytest.mark.slow),
    ],
)
def test_a_killed_process_repeats_only_the_calls_in_flight(server, cli, out, clean, blow, after, code):
    given_settings = WITH_AGENTS | server.settings() | {"concurrency": 4}
    server.script = lambda asked: "hang" if len(server.requests) > after else shuffler(asked)
    process = launch("evolve", out=(folder := out()), **given_settings)
    wait_until(lambda: len(server.requests) > after, process)

    second = cli("resume", folder)
    assert (second.code, "Another process" in second.stderr) == (2, True)
    process.send_signal(blow)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == code
    server.script = shuffler
    assert essence(cli("resume", folder, "--json").json) == clean
    assert len(server.requests) <= clean["usage"]["calls"] + 4


@pytest.mark.slow
def test_a_full_disk_pauses_the_run(server, cli, out):
    given_settings = SEARCH | server.settings() | {"concurrency": 4}
    clean = cli("evolve", "--json", out=out(), **given_settings).json
    server.requests.clear()
    server.latency = 0.02
    process = launch("evolve", out=(folder := out()), **given_settings)
    wait_until(lambda: len(server.requests) > 10, process)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    error = process.communicate()[1]
    assert (process.returncode, "disk space" in error, "Traceback" in error) == (3, True, False)
    assert essence(cli("resume", folder, "--json").json) == essence(clean)
    assert len(server.requests) <= clean["usage"]["calls"] + 4


@pytest.mark.parametrize("protocol", ["robust", pytest.param("paper", marks=pytest.mark.slow)])
def test_a_raised_budget_goes_on_from_where_the_search_ended(out, protocol):
    small, more, whole = Model(), Model(), Model()
    first = evorec.evolve(out=(folder := out()), model=small, protocol=protocol, **SEARCH)
    evorec.export(folder)
    resumed = evorec.resume(folder, model=more, budget=150)
    assert "Export again" in resumed.warnings[-1]
    assert not any("Export again" in warning for warning in evorec.export(folder).warnings)
    assert resumed.front == evorec.evolve(out=out(), model=whole, protocol=protocol, **SEARCH | {"budget": 150}).front
    assert more.answered <= whole.answered - 40
    is_new = [each.id for each in resumed.front] != [each.id for each in first.front]
    assert any("judged 2 fronts" in warning for warning in resumed.warnings) == is_new
    assert is_new or protocol == "paper"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    table = folder / "orders.csv"
    rows = (
        f"u{user},i{(user * 7 + step * 3) % 60},Thing {(user * 7 + step * 3) % 60},{1_600_000_000 + step}"
        for user, step in itertools.product(range(40), range(6))
    )
    table.write_text("\n".join(["user,item,title,time", *rows]))
    with Server() as server:
        given_settings = SEARCH | server.settings() | {"data": table, "objectives": "accuracy,fairness"}
        return folder / "run", table, evorec.evolve(out=folder / "run", **given_settings).model_dump(mode="json")


@pytest.fixture
def finished(original, tmp_path):
    """A copy of a run whose server is gone, its data, and its result."""
    folder = shutil.copytree(original[0], tmp_path / "run")
    return folder, original[1], original[2] | {"out": str(folder)}


def test_a_finished_run_replays_with_no_server_and_is_never_overwritten(finished, cli):
    folder, _, result = finished
    assert cli("resume", folder, "--json").json == result
    with closing(sqlite3.connect(folder / "run.db")) as db, db:
        db.executescript("DELETE FROM scores; DELETE FROM facts WHERE name = 'result'")
    assert cli("resume", folder, "--json").json == result
    again = cli("evolve", out=folder, **SEARCH)
    assert (again.code, "already holds a run" in again.stderr) == (2, True)


@pytest.mark.parametrize(("name", "value"), [("seed", 1), ("model", "embedded"), ("budget", 50), ("prompt", "New.")])
def test_a_changed_setting_is_refused_by_name(finished, cli, name, value):
    printed = cli("resume", finished[0], **{name: value})
    assert (printed.code, f"--{name} from" in printed.stderr) == (2, True)


def test_an_edited_config_counts_as_flags_do(finished, cli, server):
    config = finished[0] / "config.toml"
    config.write_text(config.read_text().replace("budget = 60", "budget = 90"))
    assert cli("resume", finished[0], "--json", base_url=server.url()).json["rankings"] > 60
    config.write_text(config.read_text().replace("population = 3", "population = 4"))
    assert "--population from 3 to 4" in cli("resume", finished[0]).stderr


def test_data_may_move_but_not_change(finished, cli):
    folder, table, _ = finished
    moved = shutil.copy(table, folder.with_name("moved.csv"))
    assert cli("resume", folder, data=moved).code == 0
    moved.write_text(moved.read_text().replace("Thing 3,", "Other 3,"))
    printed = cli("resume", folder, data=moved)
    assert (printed.code, "moved.csv) has changed" in printed.stderr) == (2, True)


def test_a_run_from_a_newer_release_is_refused_untouched(finished, cli):
    with closing(sqlite3.connect(finished[0] / "run.db")) as db, db:
        db.execute("INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('evorec-run', 'm999', '')")
    assert "newer evorec" in cli("resume", finished[0]).stderr
