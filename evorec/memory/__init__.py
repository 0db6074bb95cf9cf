"""Agents' memories, in immutable snapshots."""
