"""What comes of showing a user items."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from evorec.agents import Response
from evorec.data import Item, Query


@dataclass(frozen=True, slots=True)
class Page:
    """The items shown together, what the agent did with them, and any `remark` that it then made."""

    items: tuple[Item, ...]
    response: Response
    remark: str = ""

    @property
    def clicks(self) -> list[Item]:
        return [self.items[place] for place in self.response.ratings]


@dataclass(frozen=True, slots=True)
class Session:
    """One visit. It has no pages if the recommender's first answer was unusable."""

    pages: tuple[Page, ...]
    satisfaction: float
    memory: str  # the agent's, afterwards
    faults: tuple[str, ...] = ()

    @property
    def clicks(self) -> list[Item]:
        return [item for page in self.pages for item in page.clicks]

    @property
    def shown(self) -> list[Item]:
        return [item for page in self.pages for item in page.items]


@dataclass(frozen=True, slots=True)
class Impression:
    """One item shown to one user, as a recommender's `update` method is told of it.

    `stars` runs from 1 to 5 for a click, and is 0 otherwise. `round` counts from 1, and `page` from 0.
    """

    user: str
    item: Item
    stars: int
    round: int
    page: int

    @property
    def clicked(self) -> bool:
        return self.stars > 0


@dataclass(frozen=True)
class Step:
    """What a user did with one page. `shown` and `clicks` hold item ids, and `ratings` the 1 to 5 stars of each click.

    `query` asks for the next page. Once the visit is over it is None, and `session` holds the whole visit.
    """

    user: str
    shown: tuple[str, ...]
    clicks: tuple[str, ...]
    ratings: Mapping[str, int]
    reason: str
    query: Query | None
    session: Session | None

    @classmethod
    def _deferring(cls, write: Callable[[str], object], **known: object) -> "Step":
        """Words cost more than the step itself, so `write` makes each of the other fields when it is first read."""
        step = object.__new__(cls)
        vars(step).update(known, _write=write)
        return step

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"'Step' object has no attribute {name!r}")
            return vars(self).setdefault(name, self._write(name))
