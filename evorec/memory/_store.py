"""agents.db: snapshots that outlive the process. Each stores only what differs from its parent."""

import io
import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import cast

import polars as pl
from sqlite_utils import Database, Migrations

from evorec.errors import InputError
from evorec.memory._past import Past
from evorec.memory._snapshot import Address, Change, Part, Snapshot
from evorec.runs import create_database, drafted, open_database
from evorec.text import spaced, words

# Never edit a released migration: add one.
migrations = Migrations("evorec-agents")


@migrations()
def m001_first_tables(db: Database) -> None:
    db.create_table("snapshots", {"id": int, "parent": int, "label": str, "calibration": str}, pk="id")
    db.create_table(
        "memories", {"snapshot": int, "part": str, "agent": str, "text": str}, pk=("snapshot", "part", "agent")
    )
    db.create_table("learned", {"snapshot": int, "user": str, "item": str}).create_index(["snapshot"])
    db.create_table("changes", {"snapshot": int, **dict.fromkeys(Change._fields, str)}).create_index(["agent"])
    for table in ("snapshots", "memories", "learned", "changes"):
        for action in ("update", "delete"):
            db.execute(
                f"CREATE TRIGGER {table}_no_{action} BEFORE {action} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'snapshots are immutable'); END"
            )


@migrations()
def m002_packed_memories(db: Database) -> None:
    db.create_table("packed_memories", {"snapshot": int, "parquet": bytes}, pk="snapshot")


class MemoryStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def snapshots(self) -> dict[int, str]:
        """Each one's number, with its label."""
        return dict(self._db.execute("SELECT id, label FROM snapshots ORDER BY id").fetchall())

    def resolve(self, snapshot: int | None) -> int:
        """The snapshot's number; the latest if none is named."""
        known = list(self.snapshots())
        if not known:
            raise InputError("These agents have not finished training. Resume the run that was training them.")
        if snapshot is not None and snapshot not in known:
            raise InputError(f"There is no snapshot {snapshot}. Choose one from {known[0]} to {known[-1]}.")
        return snapshot or known[-1]

    def save(self, snapshot: Snapshot, label: str, parent: int | None, changes: Iterable[Change] = ()) -> int:
        """Stores the snapshot whole or not at all, and returns its number. Items with no `changes` are packed."""
        base, changes = Snapshot() if parent is None else self.load(parent), list(changes)
        new = {at: text for at, text in sorted(snapshot.memories.items()) if base.memories.get(at) != text}
        touched = {change.agent for change in changes if change.part == "item"}
        untouched = {agent: new.pop((part, agent)) for part, agent in [*new] if part == "item" and agent not in touched}
        learned = sorted(snapshot.learned - base.learned)
        past = {"past": snapshot.past.stored()} if snapshot.past.rounds else {}
        with self._db.atomic():
            row = {"parent": parent, "label": label, "calibration": json.dumps({**snapshot.calibration, **past})}
            number = cast(int, self._db.table("snapshots").insert(row).last_pk)
            insert = self._db.conn.executemany
            insert("INSERT INTO memories VALUES (?,?,?,?)", ((number, *at, text) for at, text in new.items()))
            insert("INSERT INTO packed_memories VALUES (?,?)", [(number, _packed(untouched))] if untouched else [])
            insert("INSERT INTO learned VALUES (?,?,?)", ((number, *pair) for pair in learned))
            insert("INSERT INTO changes VALUES (?,?,?,?,?,?,?,?)", ((number, *change) for change in changes))
        return number

    def load(self, snapshot: int) -> Snapshot:
        query = "SELECT user, item FROM learned WHERE snapshot = ?"
        learned = frozenset(pair for number in self._lineage(snapshot) for pair in self._db.execute(query, [number]))
        calibration = json.loads(self._db.table("snapshots").get(snapshot)["calibration"])
        past = Past.restored(calibration.pop("past")) if "past" in calibration else Past()
        return Snapshot(self._memories(snapshot), learned, calibration, past)

    def changes(self, snapshot: int, agent: str, parts: Iterable[Part]) -> list[Change]:
        """What made one agent's memory what it is in this snapshot, oldest first."""
        lineage, wanted = set(self._lineage(snapshot)), set(parts)
        rows = self._db.execute("SELECT * FROM changes WHERE agent = ? ORDER BY rowid", [agent])
        return [Change(*row[1:]) for row in rows if row[0] in lineage and row[1] in wanted]

    def search(self, snapshot: int, text: str, limit: int) -> list[tuple[Part, str, str]]:
        """The memories that best match any of the words, as (part, agent, text)."""
        query = " OR ".join(f'"{spaced(word)}"' for word in words(text)[:100])
        if not query:
            raise InputError("--search needs at least one letter or digit.")
        # Indexed on demand, so that training pays nothing for a rare use.
        with closing(Database(memory=True)) as index:
            index.execute(
                "CREATE VIRTUAL TABLE found USING fts5(part UNINDEXED, agent UNINDEXED, text, tokenize=porter)"
            )
            memories = self._memories(snapshot)
            rows = ((*address, spaced(memory)) for address, memory in memories.items())
            index.conn.executemany("INSERT INTO found VALUES (?,?,?)", rows)
            best = index.execute("SELECT part, agent FROM found(?) ORDER BY rank LIMIT ?", [query, limit])
            return [(part, agent, memories[part, agent]) for part, agent in best]

    def copy_to(self, path: Path) -> None:
        with drafted(path) as draft, closing(sqlite3.connect(draft)) as copy:
            self._db.conn.backup(copy)

    def close(self) -> None:
        self._db.close()

    def _memories(self, snapshot: int) -> dict[Address, str]:
        memories: dict[Address, str] = {}
        for number in self._lineage(snapshot):
            for (packed,) in self._db.execute("SELECT parquet FROM packed_memories WHERE snapshot = ?", [number]):
                memories.update((("item", agent), text) for agent, text in _unpacked(packed))
            rows = self._db.execute("SELECT part, agent, text FROM memories WHERE snapshot = ?", [number])
            memories.update(((part, agent), text) for part, agent, text in rows)
        return memories

    def _lineage(self, snapshot: int) -> list[int]:
        parents = dict(self._db.execute("SELECT id, parent FROM snapshots").fetchall())
        lineage = [snapshot]
        while (parent := parents[lineage[0]]) is not None:
            lineage.insert(0, parent)
        return lineage


def _packed(memories: Mapping[str, str]) -> bytes:
    """A row a line. Lines repeat but for their figures, and Parquet's dictionary stores each once."""
    whole, file = pl.LazyFrame({"agent": [*memories], "text": [*memories.values()]}), io.BytesIO()
    parts = pl.col("text").str.extract_groups(r"(?s)^(?<note>.*?)(?<figure> \(\w+ [\d.]+\)|)$").struct.unnest()
    lines = whole.with_columns(pl.col("text").str.split("\n")).explode("text").select("agent", parts)
    lines.collect().write_parquet(file, row_group_size=2**31)
    return file.getvalue()


def _unpacked(packed: bytes) -> list[tuple[str, str]]:
    lines = pl.read_parquet(packed).select("agent", text=pl.col("note") + pl.col("figure"))
    return lines.group_by("agent", maintain_order=True).agg(pl.col("text").str.join("\n")).rows()


def open_store(path: Path, *, writing: bool = False) -> closing[MemoryStore]:
    """Opens an agents.db, or the one in a run's folder. Unless `writing`, an older one is migrated only in memory."""
    file = path / "agents.db" if path.is_dir() else path
    if file.name == "agents.db" and not file.exists() and file.with_name("run.db").exists():
        raise InputError(
            f"The run in {file.parent} trained no agents: its objectives needed none, or it stopped before training. "
            "Make some with `evorec train` on the same data, and give that folder as --agents."
        )
    return closing(MemoryStore(open_database(file, migrations, "agents file", in_place=writing)))


def load_snapshot(agents: str | Path, snapshot: int | None = None) -> Snapshot:
    """From an agents.db or the run folder that holds one; by default the latest."""
    with open_store(Path(agents)) as store:
        return store.load(store.resolve(snapshot))


def create_store(path: Path) -> None:
    with drafted(path) as draft:
        create_database(draft, migrations).close()
