"""Randomness keyed by purpose, so that call order, concurrency and PYTHONHASHSEED change nothing."""

import hashlib

import numpy as np


def stable_hash(*key: str | int) -> int:
    """A 64-bit hash of the key that is the same in every process."""
    text = "\x1f".join(map(str, key)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def keyed_uniform(*key: str | int) -> float:
    """One draw from [0, 1); far cheaper than building a generator."""
    return (stable_hash(*key) >> 11) / 2**53


def keyed_rng(*key: str | int) -> np.random.Generator:
    """A generator for one key, by convention (seed, purpose, user, step)."""
    return np.random.default_rng(stable_hash(*key))
