"""Agents' memories at one moment."""

import hashlib
import json
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from evorec.memory._past import Past

# A user has short- and long-term memory, and an item has one.
Part = Literal["short_term", "long_term", "item"]
Address = tuple[Part, str]


class _Layers(ChainMap[Address, str]):
    def get(self, key: Address, default: Any = None) -> Any:
        """Several times as fast as ChainMap's."""
        for layer in self.maps:
            if (text := layer.get(key)) is not None:
                return text
        return default


def layered(memories: Mapping[Address, str], writes: Mapping[Address, str]) -> Mapping[Address, str]:
    """The memories under the writes. Layers of like size are merged, so they stay few and little is copied."""
    layers: list[Any] = [dict(writes), *(memories.maps if isinstance(memories, _Layers) else [memories])]
    while len(layers) > 1 and 4 * len(layers[0]) >= len(layers[1]):
        layers[:2] = [{**layers[1], **layers[0]}]
    return _Layers(*layers)


class Change(NamedTuple):
    """One edit of a memory, with the interaction that caused it."""

    part: Part
    agent: str
    user: str
    item: str
    cause: str
    added: str  # lines
    removed: str

    @classmethod
    def between(cls, address: Address, before: str, after: str, user: str, item: str, cause: str) -> "Change":
        old, new = dict.fromkeys(before.splitlines()), dict.fromkeys(after.splitlines())
        added = "\n".join(line for line in new if line not in old)
        removed = "\n".join(line for line in old if line not in new)
        return cls(*address, user, item, cause, added, removed)


@dataclass(frozen=True)
class Snapshot:
    """Memories that never change. A fork shares them and holds only its differences.

    `learned` lists the (user, item) interactions that training has used. `calibration` is
    whatever the agents' model needs besides text to act as it did in training. `past` holds any simulated visits.
    """

    memories: Mapping[Address, str] = field(default_factory=dict)
    learned: frozenset[tuple[str, str]] = frozenset()
    calibration: Mapping[str, Any] = field(default_factory=dict)
    past: Past = field(default_factory=Past)

    def digest(self) -> str:
        """The same for the same agents, in whichever file."""
        digest = hashlib.sha256(json.dumps([self.calibration, self.past.stored()], sort_keys=True).encode())
        for address in sorted(self.memories):
            digest.update("\0".join([*address, self.memories[address], ""]).encode(errors="replace"))
        return digest.hexdigest()

    def fork(
        self,
        writes: Mapping[Address, str],
        learned: Iterable[tuple[str, str]] = (),
        calibration: Mapping[str, Any] | None = None,
    ) -> "Snapshot":
        new_pairs = frozenset(learned)
        return Snapshot(
            layered(self.memories, writes),
            self.learned | new_pairs if new_pairs else self.learned,
            self.calibration if calibration is None else calibration,
            self.past,
        )
