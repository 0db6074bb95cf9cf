"""How an item is written for a model."""

from typing import Literal

from evorec._text import one_line
from evorec.data._records import Item

Show = Literal["cards", "titles"]

TITLE_LENGTH = 140
_CATEGORIES_LENGTH = 100


def popularity_tier(item: Item) -> int:
    """The item's popularity rounded down to 0, 1, 3, 10, 30, 100 and so on."""
    if item.popularity < 1:
        return 0
    power: int = 10 ** (len(str(int(item.popularity))) - 1)
    return 3 * power if item.popularity >= 3 * power else power


def title_line(item: Item, detail: float = 1.0) -> str:
    return one_line(item.title, int(TITLE_LENGTH * detail))


def category_line(item: Item, detail: float = 1.0) -> str:
    return one_line(", ".join(item.categories), int(_CATEGORIES_LENGTH * detail))


def description(item: Item, detail: float = 1.0) -> str:
    """The title and categories: what an agent is told of an item."""
    categories = category_line(item, detail)
    return f"{title_line(item, detail)} | {categories}" if categories else title_line(item, detail)


def card(item: Item, show: Show, detail: float = 1.0) -> str:
    """What a recommender is told of a candidate."""
    if show == "titles":
        return title_line(item, detail)
    return f"{description(item, detail)} | {'popular' if item.head else 'long tail'}, {popularity_tier(item)}+ users"
