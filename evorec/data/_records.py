"""What recommenders, agents and objectives see of the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Negatives = Literal["retrieved", "uniform", "matched", "given"]


@dataclass(frozen=True, slots=True)
class Item:
    """A catalogue entry.

    `popularity` counts training interactions; `head` marks the most popular fifth of the catalogue.
    `attributes` holds the item's other columns, such as a price, by their names and as text.
    """

    id: str
    title: str
    categories: tuple[str, ...] = ()
    popularity: int = 0
    head: bool = False
    attributes: Mapping[str, str] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True, slots=True)
class Query:
    """A request to rank `candidates` for someone who chose `history`, oldest first.

    `clicks` are the items clicked so far in a browsing session. Only the first `top` places of
    the answer are read, or all of them if it is None. `user_attributes` holds the user's other
    columns, such as a country. `remarks` holds what the user has said during this visit, oldest first.
    """

    user: str
    history: tuple[Item, ...]
    candidates: tuple[Item, ...]
    clicks: tuple[Item, ...] = ()
    top: int | None = None
    user_attributes: Mapping[str, str] = field(default_factory=dict, hash=False)
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Case:
    """A query and its answer: the position among the candidates of what the user chose next.

    `other_targets` are the positions of any further clicks in a logged list.
    """

    query: Query
    target: int
    other_targets: tuple[int, ...] = ()

    @property
    def targets(self) -> tuple[int, ...]:
        return (self.target, *self.other_targets)
