"""How an item is written for a model."""

from typing import Literal

from evorec.data._records import Item
from evorec.text import one_line

Show = Literal["cards", "titles"]

_TITLE_LENGTH = 140
_CATEGORIES_LENGTH = 100
LONGEST_CARD = _TITLE_LENGTH + _CATEGORIES_LENGTH + 40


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
