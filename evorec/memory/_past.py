"""What an audience has lived through in simulation, besides what its memories say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evorec.keyed import stable_hash

Pages = Sequence[Sequence[tuple[str, int]]]  # of one visit: each item's id and its stars, 0 if it was skipped


@dataclass(frozen=True)
class Past:
    """`rounds` holds each round's visits by user, and `clicks` and `visits` sum them up.

    A `world` is one repeat of a simulation, with its own seed. The first lists the others' snapshots as `siblings`.
    `conditions` holds digests of what the rounds were run under.
    """

    rounds: tuple[Mapping[str, Pages], ...] = ()
    gone: frozenset[str] = frozenset()
    clicks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    visits: Mapping[str, int] = field(default_factory=dict)
    world: int = 0
    siblings: tuple[int, ...] = ()
    conditions: Mapping[str, int] = field(default_factory=dict)

    def then(self, visited: Mapping[str, Pages], gone: Iterable[str] = ()) -> "Past":
        """One round later."""
        clicks, visits = dict(self.clicks), dict(self.visits)
        for user, pages in visited.items():
            visits[user] = visits.get(user, 0) + 1
            if taken := [item for page in pages for item, stars in page if stars]:
                clicks[user] = (*clicks.get(user, ()), *taken)
        return Past((*self.rounds, visited), self.gone.union(gone), clicks, visits, self.world)

    def seed(self, run_seed: int) -> int:
        """What this world's draws are keyed by."""
        return stable_hash(run_seed, "world", self.world) if self.world else run_seed

    def latest_visit(self, user: str) -> Pages:
        return next((visited[user] for visited in reversed(self.rounds) if user in visited), ())

    def stored(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("rounds", "world", "siblings", "conditions")}
        return plain | {"gone": sorted(self.gone)}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> "Past":
        past = cls(gone=frozenset(stored["gone"]), world=stored["world"])
        for visited in stored["rounds"]:
            past = past.then(visited)
        return replace(past, siblings=tuple(stored["siblings"]), conditions=stored["conditions"])
