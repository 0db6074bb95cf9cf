"""What all sentence encoders share: each text is embedded once, and kept in memory and on disk."""

import asyncio
import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from evorec.models._vector_cache import VectorCache, Vectors

MAX_TOKENS = 96

_FOREIGN_LETTER = re.compile(r"##[^\x00-\x7f]")
_MOST_UNREAD = 0.3  # of a text's tokens
_TEXTS_PER_WRITE = 2000  # so that a run that is killed keeps most of its work


class Encoder(ABC):
    """Unit vectors for texts. Await `ready` for a text before asking for its vector."""

    def __init__(self, identity: str) -> None:
        """`identity` holds all that decides a vector, besides the text."""
        self._cache = VectorCache(identity)
        self._vectors: dict[str, Vectors] = {}
        self._wanted: list[str] = []

    def encode(self, texts: Sequence[str]) -> Vectors:
        self.prepare(texts)
        return np.array([self._vectors[text] for text in texts])

    def vector(self, text: str) -> Vectors:
        if text not in self._vectors:
            self.prepare([text])
        return self._vectors[text]

    async def ready(self, texts: Iterable[str]) -> None:
        """Embeds new texts together with those that other tasks want now: thrice as fast as singly."""
        if fresh := [text for text in texts if text not in self._vectors]:
            self._wanted += fresh
            await asyncio.sleep(0)
        # A task that another has served leaves the next batch to fill.
        if any(text not in self._vectors for text in fresh):
            wanted, self._wanted = self._wanted, []
            self.prepare(wanted)

    def prepare(self, texts: Iterable[str]) -> None:
        """Embeds the texts that are neither in memory nor on disk."""
        # Texts of like length fill the batches.
        fresh = sorted(self._missing(texts), key=len)
        for start in range(0, len(fresh), _TEXTS_PER_WRITE):
            self._keep(dict(self._embed(fresh[start : start + _TEXTS_PER_WRITE])))

    def pieces(self, text: str) -> list[str | None]:
        """The text's tokens, with None for an unknown one. There are none if the tokenizer is out of sight."""
        return []

    def can_read(self, text: str) -> bool:
        """Not if much of it is unknown to the tokenizer, or is a foreign word that it must spell letter by letter."""
        pieces = [each for each in self.pieces(text) if each is None or any(map(str.isalpha, each))]
        unread = sum(each is None or bool(_FOREIGN_LETTER.fullmatch(each)) for each in pieces)
        return unread <= _MOST_UNREAD * len(pieces)

    def _missing(self, texts: Iterable[str]) -> list[str]:
        """The texts that are still without a vector once the disk has been read."""
        if fresh := [text for text in texts if text not in self._vectors]:
            self._vectors.update(self._cache.read(fresh))
        return [text for text in dict.fromkeys(fresh) if text not in self._vectors]

    def _keep(self, vectors: dict[str, Vectors]) -> None:
        self._vectors.update(vectors)
        self._cache.write(vectors)

    @abstractmethod
    def _embed(self, texts: Sequence[str]) -> Iterable[tuple[str, Vectors]]:
        """Each text with its vector, in any order."""


def unit(vectors: Vectors) -> Vectors:
    """Vectors scaled to length 1 along the last axis; zero stays zero."""
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    scaled: Vectors = vectors / np.maximum(lengths, 1e-6)
    return scaled


def digest_of(files: Iterable[Path]) -> str:
    """The same for the same contents, wherever they lie."""
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:24]


def processor() -> str:
    """Its instructions decide a vector's last bits, and unlike machines may share a home folder."""
    return str(np.show_config(mode="dicts").get("SIMD Extensions"))
