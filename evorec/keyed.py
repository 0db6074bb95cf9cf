"""Randomness keyed by purpose, so that call order, concurrency and PYTHONHASHSEED change nothing."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Keys = NDArray[np.uint64]

# As arrays, which spares a small batch their conversion in every operation.
_GOLDEN, _FIRST, _SECOND, _BY_30, _BY_27, _BY_31 = (
    np.array(each, np.uint64) for each in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 30, 27, 31)
)


def stable_hash(*key: str | int) -> int:
    """A 64-bit hash of the key that is the same in every process."""
    text = "\x1f".join(map(str, key)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def keyed_uniform(*key: str | int) -> float:
    """One draw from [0, 1); far cheaper than building a generator."""
    return (stable_hash(*key) >> 11) / 2**53


def keys_of(ids: Iterable[str]) -> Keys:
    """Each id's hash, so that a draw belongs to the id and not to its place in the data."""
    blank, digests = hashlib.blake2b(digest_size=8), bytearray()
    for each in ids:
        state = blank.copy()  # spares setting up a hash for each id
        state.update(each.encode("utf-8", "replace"))
        digests += state.digest()
    return np.frombuffer(digests, ">u8").astype(np.uint64)


def keyed_hashes(key: int, *parts: ArrayLike) -> Keys:
    """A hash of the key and of whole numbers, which broadcast. Each part is mixed in by SplitMix64's finaliser."""
    state = np.array([key], np.uint64)
    for part in parts:
        state = (state + _GOLDEN) ^ np.asarray(part).astype(np.uint64, copy=False)
        state = (state ^ state >> _BY_30) * _FIRST
        state = (state ^ state >> _BY_27) * _SECOND
        state = state ^ state >> _BY_31
    return state


def keyed_draws(key: int, *parts: ArrayLike) -> NDArray[np.float64]:
    """Draws from [0, 1), shaped as the parts broadcast. By convention the key is `stable_hash(seed, purpose)`."""
    return (keyed_hashes(key, *parts) >> np.uint64(11)) / 2**53


def keyed_rng(*key: str | int) -> np.random.Generator:
    """A generator for one key, by convention (seed, purpose, user, step)."""
    return np.random.default_rng(stable_hash(*key))
