"""What recommenders, agents and objectives see of the data."""

from dataclasses import dataclass
from typing import Literal

Negatives = Literal["uniform", "matched", "given"]


@dataclass(frozen=True, slots=True)
class Item:
    """A catalogue entry.

    `popularity` counts training interactions; `head` marks the most popular fifth of the catalogue.
    """

    id: str
    title: str
    categories: tuple[str, ...] = ()
    popularity: int = 0
    head: bool = False

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True, slots=True)
class Query:
    """A request to rank `candidates` for someone who chose `history`, oldest first.

    `clicks` are the items clicked so far in a browsing session. Only the first `top` places of
    the answer are read, or all of them if it is None.
    """

    user: str
    history: tuple[Item, ...]
    candidates: tuple[Item, ...]
    clicks: tuple[Item, ...] = ()
    top: int | None = None


@dataclass(frozen=True, slots=True)
class Case:
    """A query and its answer: the position among the candidates of what the user chose next."""

    query: Query
    target: int
