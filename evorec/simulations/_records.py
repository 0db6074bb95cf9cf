"""What comes of showing a user items."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from evorec.agents import Response
from evorec.data import Item, Query
from evorec.errors import InputError


@dataclass(frozen=True, slots=True)
class Page:
    """The items shown together, and what the agent did with them."""

    items: tuple[Item, ...]
    response: Response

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


@dataclass(frozen=True)
class Outcome:
    """One recommender's list for one user.

    `ranking` holds positions in `query.candidates`, best first, and is short or empty if the answer was; `faults`
    says what was wrong with it. `target` is the position of what the user really chose next. `prompt` is empty for
    a baseline. Some parts are filled in only if an objective `needs` them: the agent's `response` to the top k,
    its `sessions` with the same recommender, the ranking given when the target was listed first, and the
    `tokens` and `cost` in dollars that the "request" is estimated at.
    """

    query: Query
    ranking: tuple[int, ...]
    target: int
    k: int
    prompt: str = ""
    faults: tuple[str, ...] = ()
    response: Response | None = None
    sessions: tuple[Session, ...] = ()
    target_first: tuple[int, ...] = ()
    tokens: int = 0
    cost: float = 0.0
    other_targets: tuple[int, ...] = ()

    @property
    def targets(self) -> tuple[int, ...]:
        """The position of every held-out choice among the candidates. Only a logged list can hold more than one."""
        return (self.target, *self.other_targets)

    @property
    def top(self) -> list[Item]:
        """The first k items recommended."""
        return [self.query.candidates[place] for place in self.ranking[: self.k]]

    @property
    def clicks(self) -> list[Item]:
        """Those of the top k that the user's agent accepted."""
        if self.response is None:
            raise InputError(
                'An objective reads the agent\'s clicks without asking for them. Give it needs="response".'
            )
        return Page(tuple(self.top), self.response).clicks
