"""The data and settings under which a plug-in must keep its contract."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from evorec.data import Split
from evorec.errors import InputError
from evorec.settings import RankingSettings, SearchSettings, SessionSettings

_RANKING, _SEARCH, _SESSIONS = RankingSettings(), SearchSettings(), SessionSettings()
_LEAST = {"candidates": 2, "top_k": 1, "pages": 1, "page_size": 1, "visits": 1}


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What examples may hold. Each number is an upper limit, and most default as the setting of that name does.

    With `data`, from `evorec.load_data`, items and users are that data's own. Otherwise they are made up, within
    `popularity` and `categories` (of one item).
    """

    data: Split | None = None
    candidates: int = _RANKING.candidates
    top_k: int = _RANKING.top_k
    pages: int = _SESSIONS.pages
    page_size: int = _SESSIONS.page_size
    visits: int = _SESSIONS.visits
    history_length: int = 5
    prompt_length: int = _SEARCH.max_prompt_length
    popularity: int = 1000
    categories: int = 3

    def __post_init__(self) -> None:
        if self.data is not None and not isinstance(self.data, Split):
            raise InputError(f"Scope was given a {type(self.data).__name__} as data. Give it evorec.load_data(...).")
        for name in (field.name for field in fields(self) if field.name != "data"):
            value, least = getattr(self, name), _LEAST.get(name, 0)
            if not isinstance(value, int) or value < least:
                raise InputError(f"Scope has {name}={value!r}. Give a whole number from {least} up.")

    def __repr__(self) -> str:
        # Hypothesis names a strategy after its arguments, and a data set is long.
        changed = (field.name for field in fields(self) if getattr(self, field.name) != field.default)
        return f"Scope({', '.join(f'{name}={getattr(self, name)!r:.40}' for name in changed)})"

    @cached_property
    def _by_popularity(self) -> list[int]:
        """The data's item numbers, the least popular first, so that both extremes are often drawn."""
        return np.argsort(self.data.popularity, kind="stable").tolist() if self.data else []


DEFAULT_SCOPE = Scope()


def checked(scope: Scope) -> Scope:
    if not isinstance(scope, Scope):
        raise InputError(f"scope is a {type(scope).__name__}. Give an evorec.testing.Scope, such as Scope(data=...).")
    return scope
