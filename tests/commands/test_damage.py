"""Damaged and read-only runs, and trouble before a run begins."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evorec
from tests.release.conftest import SURFACES, unpacked  # noqa: F401

PAGE = 4096


@pytest.fixture
def run(unpacked, tmp_path):  # noqa: F811
    return shutil.copytree(unpacked(next(iter(SURFACES))) / "evolve", tmp_path / "run")


def zero(file, page):
    with file.open("r+b") as stream:
        stream.seek(page * PAGE)
        stream.write(bytes(PAGE))


@pytest.mark.parametrize("name", ["run.db", "agents.db"])
@pytest.mark.parametrize("command", ["resume", "report"])
def test_a_zeroed_page_gets_one_line(name, command, run, cli):
    zero(run / name, (run / name).stat().st_size // PAGE // 2)
    printed = cli(command, run)
    assert printed.code == 2
    assert f"{name} is damaged" in printed.stderr.splitlines()[-1]


def test_no_zeroed_page_is_read_as_data(run):
    whole, scores = (run / "run.db").read_bytes(), evorec.read_scores(run)
    for page in range(0, len(whole) // PAGE, 3):
        (run / "run.db").write_bytes(whole)
        zero(run / "run.db", page)
        try:
            assert evorec.read_scores(run).equals(scores)
            assert evorec.report(run).finished
        except evorec.InputError as error:
            assert "run.db" in str(error)


def test_a_read_only_run_is_exported_and_lends_its_agents(run, tmp_path, cli, monkeypatch):
    before, access = {file.name: file.read_bytes() for file in run.iterdir()}, os.access
    # Permissions do not bind the superuser, who may be running the tests.
    monkeypatch.setattr(
        os, "access", lambda path, mode: access(path, mode) and not (mode & os.W_OK and Path(path).is_relative_to(run))
    )
    assert cli("export", run, to=tmp_path / "out").code == 0
    assert evorec.read_memory(agents=run, search="history").users
    for command, mend in (("export", "--to"), ("resume", "resume the copy"), ("report", "writable")):
        printed = cli(command, run)
        assert printed.code == 2
        assert "read-only" in printed.stderr
        assert mend in printed.stderr
    assert {file.name: file.read_bytes() for file in run.iterdir()} == before


@pytest.mark.parametrize(
    "line", ["seed = " + "9" * 5000, "seed = 0x" + "f" * 5000, "k_core = [0x" + "f" * 5000 + "]"], ids=range(3)
)
def test_an_endless_number_gets_one_line(line, tmp_path, cli):
    (tmp_path / "a.toml").write_text(line)
    printed = cli("data", config=tmp_path / "a.toml")
    assert (printed.code, printed.stderr.count("\n")) == (2, 1)
    assert "number" in printed.stderr


@pytest.mark.parametrize("module", ["pydantic", "polars"])
def test_ctrl_c_during_an_import_gets_one_line(module):
    code = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"sys.addaudithook(lambda event, args: event == 'import' and args[0] == {module!r} "
        "and signal.raise_signal(2)); "
        "from evorec.cli import main; sys.exit(main(['data']))"
    )
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(evorec.__file__).parents[1]
    )
    assert (ended.returncode, ended.stderr) == (3, "Stopped: interrupted before anything was begun.\n")
