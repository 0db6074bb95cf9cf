"""Randomness keyed by purpose, so that call order, concurrency and PYTHONHASHSEED change nothing."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def stable_hash(*key: str | int) -> int:
    """A 64-bit hash of the key that is the same in every process."""
    text = "\x1f".join(map(str, key)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def keyed_uniform(*key: str | int) -> float:
    """One draw from [0, 1); far cheaper than building a generator."""
    return (stable_hash(*key) >> 11) / 2**53


def keyed_uniforms(first: str, seconds: Iterable[str]) -> NDArray[np.float64]:
    """`keyed_uniform(first, second)` for each, at a third of the cost."""
    start = hashlib.blake2b(f"{first}\x1f".encode(errors="replace"), digest_size=8).copy
    digests = []
    for second in seconds:
        state = start()
        state.update(second.encode("utf-8", "replace"))
        digests.append(state.digest())
    draws: NDArray[np.float64] = (np.frombuffer(b"".join(digests), ">u8") >> 11) / 2**53
    return draws


def keyed_rng(*key: str | int) -> np.random.Generator:
    """A generator for one key, by convention (seed, purpose, user, step)."""
    return np.random.default_rng(stable_hash(*key))
