import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

import evorec
from tests.runs import DATA


@pytest.mark.parametrize(
    ("kind", "chosen", "mode"), [("ext4", "", "wal"), ("nfs4", "", "delete"), ("ext4", "delete", "delete")]
)
def test_a_run_on_a_network_has_no_write_ahead_log(server, tmp_path, monkeypatch, kind, chosen, mode):
    mounts = [
        SimpleNamespace(mountpoint=str(at), fstype=its, opts="rw") for at, its in (("/", "ext4"), (tmp_path, kind))
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setenv("EVOREC_SQLITE_JOURNAL", chosen)
    result = evorec.simulate(out=tmp_path / "run", objectives="accuracy", test_users=2, **DATA, **server.settings())
    assert evorec.resume(tmp_path / "run") == result
    with closing(sqlite3.connect(tmp_path / "run" / "run.db")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == (mode,)
