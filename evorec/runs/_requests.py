"""Requests as they are stored: each distinct line once, and each text as the ids of its lines."""

import functools
import hashlib
import struct
from typing import NamedTuple

from sqlite_utils import Database


class Request(NamedTuple):
    """What a model was sent, and the prompt that it was to follow, if any."""

    prompt: str
    system: str
    user: str


class Requests:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._line = functools.lru_cache(50_000)(self._read_line)

    def add(self, key: str, request: Request) -> None:
        self._db.conn.execute("INSERT OR IGNORE INTO requests VALUES (?,?,?,?)", [key, *map(self._packed, request)])

    def find(self, key: str) -> Request | None:
        """None for a call of the first release, which kept no requests."""
        row = self._db.conn.execute("SELECT prompt, system, user FROM requests WHERE key = ?", [key]).fetchone()
        return row and Request(*map(self._unpacked, row))

    def _packed(self, text: str) -> bytes:
        lines = text.encode(errors="replace").splitlines(keepends=True)
        ids = b"".join(hashlib.blake2b(line, digest_size=8).digest() for line in lines)
        rows = zip(struct.unpack(f"<{len(lines)}q", ids), lines, strict=True)
        self._db.conn.executemany("INSERT OR IGNORE INTO lines VALUES (?,?)", rows)
        return ids

    def _unpacked(self, ids: bytes) -> str:
        return b"".join(self._line(*each) for each in struct.iter_unpack("<q", ids)).decode(errors="replace")

    def _read_line(self, number: int) -> bytes:
        row = self._db.conn.execute("SELECT line FROM lines WHERE id = ?", [number]).fetchone()
        return row[0] if row else b"(damaged)\n"
