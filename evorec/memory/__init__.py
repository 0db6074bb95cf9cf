"""Agents' memories, in immutable snapshots."""

from evorec.memory._snapshot import Address, Change, Part, Snapshot
from evorec.memory._store import MemoryStore, create_store, load_snapshot, open_store

__all__ = ["Address", "Change", "MemoryStore", "Part", "Snapshot", "create_store", "load_snapshot", "open_store"]
