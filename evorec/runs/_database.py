"""Opening evorec's SQLite files: versioned, migrated, and safe against a killed process."""

import functools
import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psutil
from sqlite_utils import Database, Migrations

from evorec.errors import InputError

_ANSWERS = ("calls", "text")
_VARIABLE = "EVOREC_SQLITE_JOURNAL"
_NETWORK = re.compile(r"nfs|cifs|smb|afp|afs|9p|lustre|gpfs|beegfs|ceph|gluster|panfs|weka|dav|vboxsf|virtiofs|fuse\.")
_SLOW_TO_CHECK = 10_000_000  # bytes
_FOUND_WHOLE: set[tuple[int, ...]] = set()  # a run opens its agents several times


def create_database(path: Path | None, migrations: Migrations) -> Database:
    """An empty database of the current version, in memory if there is no path."""
    db = Database(path, memory=path is None)
    if path:
        _set_journal(db, path)
    _empty(migrations).backup(db.conn)
    return db


@functools.cache
def _empty(migrations: Migrations) -> sqlite3.Connection:
    """Copying it is quicker than migrating, which commits each step, and a run makes several databases."""
    migrations.apply(Database(connection := sqlite3.connect(":memory:", check_same_thread=False)))
    return connection


def open_database(path: Path, migrations: Migrations, kind: str, *, in_place: bool = True) -> Database:
    """An existing database, checked and brought up to the current version.

    It is copied into memory if it is read-only, or if it is old and is not to be migrated `in_place`.
    """
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}. Check the path.")
    try:
        db = Database(path) if is_writable(path) else _copied(path)
        applied = {migration.name for migration in migrations.applied(db)}
        if applied and _state(path) not in _FOUND_WHOLE and not _is_whole(db):
            db.close()
            raise damaged(path)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT:
            raise damaged(path) from error
        raise InputError(f"{path} cannot be read as {kind} ({error}). Check the path, or restore the file.") from error
    if path.stat().st_size > _SLOW_TO_CHECK:
        _FOUND_WHOLE.add(_state(path))
    if not applied:
        raise InputError(f"{path} is not an evorec {kind}. Check the path.")
    if applied - {migration.name for migration in migrations.pending(Database(memory=True))}:
        raise InputError(f"{path} was written by a newer evorec. Upgrade to open it.")
    if migrations.pending(db):
        if not in_place:
            db.close()
            db = _copied(path)
        _upgrade(db, migrations, path)
    # It may have been moved onto a network. While another process has it open, or it is read-only, it stays as it is.
    with suppress(sqlite3.OperationalError):
        _set_journal(db, path)
    return db


def _upgrade(db: Database, migrations: Migrations, path: Path) -> None:
    try:
        with db.conn:
            db.conn.execute("BEGIN IMMEDIATE")  # another process that opens it now waits, and finds nothing left to do
            migrations.apply(db)
    except sqlite3.OperationalError as error:
        db.close()
        raise InputError(f"{path} cannot be upgraded ({error}). Close it elsewhere, or free disk space.") from error
    with suppress(sqlite3.OperationalError):
        db.vacuum()


def is_writable(path: Path) -> bool:
    """SQLite also writes beside the file, even to read it."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _copied(path: Path) -> Database:
    """With the write-ahead log, which holds the latest answers of a run that was killed."""
    db = Database(memory=True)
    with tempfile.TemporaryDirectory() as folder:
        for file in filter(Path.exists, (path, path.with_name(f"{path.name}-wal"))):
            shutil.copyfile(file, Path(folder, file.name))
        with closing(sqlite3.connect(Path(folder, path.name))) as copy:
            copy.backup(db.conn)
    return db


def _state(path: Path) -> tuple[int, ...]:
    file = path.stat()
    return file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns


def _is_whole(db: Database) -> bool:
    if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        return False
    # SQLite cannot tell that the last page of a long row was zeroed. Only a model's answer could end so by itself.
    for table in db.tables:
        names = [name for name, kind in table.columns_dict.items() if kind is str]
        zeroed = [f"substr(CAST([{name}] AS BLOB), -1) = x'00'" for name in names if (table.name, name) != _ANSWERS]
        if zeroed and table.count_where(" OR ".join(zeroed)):
            return False
    return True


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged. Restore it from a copy, or repeat the run with --config and its config.toml."
    )


def _set_journal(db: Database, path: Path) -> None:
    """SQLite's write-ahead log needs shared memory, which a network lacks."""
    if (chosen := os.environ.get(_VARIABLE, "").strip().lower()) not in ("", "wal", "delete"):
        raise InputError(f"{_VARIABLE} must be wal or delete. Correct or unset it.")
    if chosen == "delete" or (not chosen and _is_on_network(path.resolve())):
        db.disable_wal()
    elif db.journal_mode == "wal" or not db.table_names():
        db.enable_wal()
        # In WAL mode a commit then survives the death of the process without waiting for the disk.
        db.execute("PRAGMA synchronous = NORMAL")


def _is_on_network(path: Path) -> bool:
    if path.drive.startswith("\\\\"):
        return True
    mounts = [each for each in psutil.disk_partitions(all=True) if path.is_relative_to(each.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return mount is not None and (bool(_NETWORK.search(mount.fstype.lower())) or "remote" in mount.opts.split(","))
