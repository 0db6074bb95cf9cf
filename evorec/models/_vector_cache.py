"""Vectors on disk, by encoder and text. Whatever goes wrong with the file only costs the time to embed again."""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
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
        folder = _folder()
        self._path = folder / f"{text_key(identity).hex()}.db" if folder else None
        self._resting_until = {"read": 0.0, "write": 0.0}

    def read(self, texts: Sequence[str]) -> dict[str, Vectors]:
        """The vectors of those texts that are stored whole."""
        found: dict[str, Vectors] = {}
        if texts and self._path and self._is_due("read"):
            by_key = {text_key(text): text for text in texts}
            keys = list(by_key)
            with self._forgiving("read"), closing(_connect(self._path)) as db:
                for start in range(0, len(keys), _KEYS_PER_READ):
                    part = keys[start : start + _KEYS_PER_READ]
                    query = f"SELECT key, vector, checksum FROM vectors WHERE key IN ({','.join('?' * len(part))})"
                    for key, vector, checksum in db.execute(query, part):
                        if key in by_key and isinstance(vector, bytes) and zlib.crc32(key + vector) == checksum:
                            found[by_key[key]] = np.frombuffer(vector, _FLOAT)
        return found

    def write(self, vectors: Mapping[str, Vectors]) -> None:
        if vectors and self._path and self._is_due("write"):
            pairs = [(text_key(text), vector.astype(_FLOAT).tobytes()) for text, vector in vectors.items()]
            rows = [(key, vector, zlib.crc32(key + vector)) for key, vector in pairs]
            most_rows = _MOST_BYTES // len(pairs[0][1])
            with self._forgiving("write"), closing(_connect(self._path)) as db, db:
                db.executemany("INSERT OR REPLACE INTO vectors VALUES (?,?,?)", rows)
                db.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [most_rows])

    def clear(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()

    def _is_due(self, use: str) -> bool:
        return time.monotonic() >= self._resting_until[use]

    @contextmanager
    def _forgiving(self, use: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            if isinstance(error, UnicodeDecodeError) or getattr(error, "sqlite_errorname", "").startswith(_DAMAGED):
                self.clear()
            else:
                self._resting_until[use] = time.monotonic() + _REST_SECONDS


def text_key(text: str) -> bytes:
    """Stands for a text, so that no catalogue can be read out of the cache."""
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _folder() -> Path | None:
    chosen = os.environ.get(CACHE_VARIABLE, "").strip()
    if chosen.lower() in _OFF:
        return None
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("evorec") / "embeddings"


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level="IMMEDIATE")
    try:
        db.executescript(_SETUP)
    except BaseException:
        db.close()
        raise
    return db
