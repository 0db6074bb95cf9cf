"""Vectors on disk, by encoder and text. Whatever goes wrong with the file only costs the time to embed again."""

import hashlib
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

CACHE_VARIABLE = "EVOREC_EMBEDDING_CACHE"

_OFF = ("off", "0", "false", "no", "none")
_FLOAT = np.dtype("<f4")
_MOST_BYTES = 2**31  # of one encoder's vectors; beyond it the oldest go
_KEYS_PER_READ = 900  # SQLite's lowest limit on parameters is 999
_LOCK_SECONDS = 1.0
_REST_SECONDS = 30.0  # after a failure, so that a stuck lock is not waited for at every batch
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
# No WAL, since home folders are often on a network. No syncing, since each row has a checksum.
_SETUP = """
PRAGMA page_size = 8192;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB, checksum INTEGER);
"""


class VectorCache:
    """One file for each `identity`. Each use has its own connection, so threads and processes may share it."""

    def __init__(self, identity: str) -> None:
        chosen = os.environ.get(CACHE_VARIABLE, "").strip()
        folder = Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("evorec") / "embeddings"
        self._path = folder.absolute() / f"{_key(identity).hex()}.db"
        self._resting_until = dict.fromkeys(("read", "write"), math.inf if chosen.lower() in _OFF else 0.0)

    def read(self, texts: Sequence[str]) -> dict[str, Vectors]:
        """The vectors of those texts that are stored whole."""
        by_key, found = {_key(text): text for text in texts}, {}
        keys = list(by_key)

        def select(db: sqlite3.Connection) -> None:
            for part in (keys[start : start + _KEYS_PER_READ] for start in range(0, len(keys), _KEYS_PER_READ)):
                query = f"SELECT key, vector, checksum FROM vectors WHERE key IN ({','.join('?' * len(part))})"
                for key, vector, checksum in db.execute(query, part):
                    if key in by_key and isinstance(vector, bytes) and zlib.crc32(key + vector) == checksum:
                        found[by_key[key]] = np.frombuffer(vector, _FLOAT)

        self._try("read", select)
        return found

    def write(self, vectors: Mapping[str, Vectors]) -> None:
        def insert(db: sqlite3.Connection) -> None:
            pairs = [(_key(text), vector.astype(_FLOAT).tobytes()) for text, vector in vectors.items()]
            rows = [(key, vector, zlib.crc32(key + vector)) for key, vector in pairs]
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?,?,?)", rows)
            most_rows = _MOST_BYTES // len(pairs[0][1])
            db.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [most_rows])

        self._try("write", insert)

    def _try(self, use: str, work: Callable[[sqlite3.Connection], None]) -> None:
        if time.monotonic() < self._resting_until[use]:
            return
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=_LOCK_SECONDS, isolation_level="IMMEDIATE")) as db, db:
                db.executescript(_SETUP)
                work(db)
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            if isinstance(error, UnicodeDecodeError) or getattr(error, "sqlite_errorname", "").startswith(_DAMAGED):
                with suppress(OSError):
                    self._path.unlink()
            else:
                self._resting_until[use] = time.monotonic() + _REST_SECONDS


def _key(text: str) -> bytes:
    """Stands for a text, so that no catalogue can be read out of the cache."""
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
