"""A run's files are private, and evorec replaces or deletes only what it wrote and nobody has changed."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

import evorec
from evorec.runs import replace_files
from tests.conftest import flags
from tests.loopback import shuffler
from tests.runs import CLI, DATA, wait_until

VISITS = {**DATA, "train_users": 2, "train_steps": 1, "test_users": 2, "pages": 1}
LISTS = {**DATA, "objectives": "accuracy", "test_users": 8}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.startswith(".evorec-")}


@contextmanager
def full_disk(room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_run_in_a_person_s_folder_keeps_their_files_and_hides_its_own(tmp_path):
    names = ("transcripts.txt", "rounds.parquet", "draft.db", "draft.db.bak", "agents.db.draft.old", ".lock")
    for name in names:
        (tmp_path / name).write_text("mine")
    result = evorec.simulate(out=tmp_path, rounds=2, worlds=2, **VISITS)
    assert all((tmp_path / name).read_text() == "mine" for name in names)
    assert sum("so it was kept" in warning for warning in result.warnings) == 2
    written = contents(tmp_path).keys() - names
    assert {"transcripts-2.txt", "rounds-2.parquet", "run.db", "agents.db", "report.html"} < written
    assert {(tmp_path / name).stat().st_mode & 0o77 for name in written} == {0}


def test_a_new_folder_and_the_examples_are_private(tmp_path):
    evorec.simulate(out=tmp_path / "run", recommender="random", **LISTS)
    evorec.export_examples(to=tmp_path / "examples.jsonl", count=2, **DATA)
    assert {path.stat().st_mode & 0o77 for path in tmp_path.iterdir()} == {0}


def test_an_edited_report_summary_or_config_outlasts_report_and_resume(tmp_path, server):
    with pytest.raises(evorec.RunStopped):
        evorec.simulate(out=tmp_path, max_tokens=3000, **LISTS, **server.settings())
    evorec.report(tmp_path)
    config = (tmp_path / "config.toml").read_text().replace("max_tokens = 3000", "max_tokens = 3001")
    edited = {"report.html": "annotated", "summary.md": "notes", "config.toml": f"{config}# why\n"}
    for name, text in edited.items():
        (tmp_path / name).write_text(text)
    server.script = lambda asked: "500"
    with pytest.raises(evorec.RunStopped):
        evorec.resume(tmp_path, max_tokens=10**6, retries=0)
    server.script = shuffler
    assert evorec.resume(tmp_path).test_users == 8
    assert evorec.report(tmp_path).report == str(tmp_path / "report-2.html")
    assert {name: (tmp_path / name).read_text() for name in edited} == edited


def test_a_set_of_files_is_replaced_whole_or_not_at_all(tmp_path):
    replace_files(tmp_path, first := {"a": b"1", "b": b"2"})
    with full_disk(1000), pytest.raises(OSError, match="too large"):
        replace_files(tmp_path, {"a": b"3", "b": None, "c": bytes(2000)})
    assert contents(tmp_path) == first
    replace_files(tmp_path, {"a": b"3", "b": None, "c": b"4"})
    (tmp_path / "c").write_bytes(b"edited")
    for change in (b"5", None):
        with pytest.raises(evorec.InputError, match="c is not as evorec wrote it"):
            replace_files(tmp_path, {"a": b"6", "c": change})
    assert contents(tmp_path) == {"a": b"3", "c": b"edited"}


def test_a_full_disk_stops_an_environment_and_nobody_moves(tmp_path, server):
    with evorec.Environment(out=tmp_path, train_users=2, train_steps=1, **DATA, **server.settings()) as env:
        page = range(env.reset(env.users[0]).top)
        with full_disk(1), pytest.raises(evorec.RunStopped, match=r"Free some disk space.*same out="):
            env.step(page)
        assert env.step(page).user == env.users[0]


def test_kill_stops_a_script_s_background_run(tmp_path, server, cli):
    server.script = lambda asked: "hang" if len(server.requests) > 3 else shuffler(asked)
    command = [sys.executable, CLI, "simulate", *flags(out=tmp_path, concurrency=1, **LISTS, **server.settings())]
    script = ["sh", "-c", '"$@" & echo $!; wait $!', "sh", *command]
    with subprocess.Popen(script, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as shell:
        process = int(shell.stdout.readline())
        wait_until(lambda: len(server.requests) > 3, shell)
        os.kill(process, signal.SIGTERM)
        said = shell.communicate(timeout=30)[1]
    assert (shell.returncode, "Traceback" in said, len(server.requests)) == (3, False, 4)
    assert "evorec resume" in said.splitlines()[-1]
    server.script = shuffler
    assert cli("resume", tmp_path, "--json").json["usage"]["calls"] == len(server.requests) - 1
