"""Opening evorec's SQLite files: versioned, migrated, and safe against a killed process."""

import sqlite3
from pathlib import Path

from sqlite_utils import Database, Migrations

from evorec.errors import InputError


def create_database(path: Path | None, migrations: Migrations) -> Database:
    """An empty database of the current version, in memory if there is no path."""
    db = Database(memory=True) if path is None else _connect(path)
    migrations.apply(db)
    return db


def open_database(path: Path, migrations: Migrations, kind: str) -> Database:
    """An existing database, brought up to the current version."""
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}. Check the path.")
    try:
        db = Database(path)
        applied = {migration.name for migration in migrations.applied(db)}
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be read as {kind} ({error}). Check the path.") from error
    if not applied:
        raise InputError(f"{path} is not an evorec {kind}. Check the path.")
    if applied - {migration.name for migration in migrations.pending(Database(memory=True))}:
        raise InputError(f"{path} was written by a newer evorec. Upgrade to open it.")
    if migrations.pending(db):
        migrations.apply(db)
    db.execute("PRAGMA synchronous = NORMAL")
    return db


def _connect(path: Path) -> Database:
    db = Database(path)
    db.enable_wal()
    # In WAL mode a commit then survives the death of the process without waiting for the disk.
    db.execute("PRAGMA synchronous = NORMAL")
    return db
