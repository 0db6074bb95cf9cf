"""What recommenders, agents and objectives see of the data, and how an item is written for a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from evorec.text import one_line

Negatives = Literal["retrieved", "uniform", "matched", "given"]
Show = Literal["cards", "titles"]

_TITLE_LENGTH = 140
_CATEGORIES_LENGTH = 100
LONGEST_CARD = _TITLE_LENGTH + _CATEGORIES_LENGTH + 40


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


def popularity_tier(item: Item) -> int:
    """The item's popularity rounded down to 0, 1, 3, 10, 30, 100 and so on."""
    if item.popularity < 1:
        return 0
    power: int = 10 ** (len(str(int(item.popularity))) - 1)
    return 3 * power if item.popularity >= 3 * power else power


def name(item: Item, show: Show = "cards", detail: float = 1.0) -> str:
    """The title and, on a card, the categories. `detail` below 1 shortens both."""
    title = one_line(item.title, int(_TITLE_LENGTH * detail))
    if show == "titles" or not item.categories:
        return title
    return f"{title} [{one_line(', '.join(item.categories), int(_CATEGORIES_LENGTH * detail))}]"


def card(item: Item, show: Show, detail: float = 1.0) -> str:
    """What a recommender is told of a candidate."""
    if show == "titles":
        return name(item, show, detail)
    return f"{name(item, show, detail)} ({'popular' if item.head else 'long tail'}, {popularity_tier(item)}+ users)"
