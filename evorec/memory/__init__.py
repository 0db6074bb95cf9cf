"""Agents' memories, in immutable snapshots."""

from evorec.memory._past import Pages, Past
from evorec.memory._snapshot import Address, Change, Part, Snapshot, layered
from evorec.memory._store import MemoryStore, create_store, load_snapshot, open_store
