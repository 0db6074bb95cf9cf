"""One visit as an episode, with users and items as numbers."""

from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from evorec.commands import Environment
from evorec.data import Item, Query
from evorec.errors import InputError
from evorec.simulations import Step
from evorec.text import one_line

Numbers = NDArray[np.int64]
Observation = dict[str, Any]


class SessionEnv(gymnasium.Env[Observation, Numbers]):
    """An episode is a user's first visit, an action fills a page, and the reward is the number of clicks.

    It takes the keywords of `evorec.Environment`. Observations number users by their place in `users`, and items by
    theirs in `catalogue`; `padding`, one past the last item, marks an empty slot. No `render_mode` draws anything.
    """

    def __init__(self, *, history_length: int = 20, render_mode: str | None = None, **settings: Any) -> None:
        if not isinstance(history_length, int) or history_length < 1:
            raise InputError(f"history_length is {history_length!r}. Give a whole number from 1 up.")
        self._pristine = Environment(**settings)
        self.users = tuple(self._pristine.users)
        self.catalogue = self._pristine.catalogue
        self.padding = len(self.catalogue)
        self._user_numbers = {user: number for number, user in enumerate(self.users)}
        self._item_numbers = {item.id: number for number, item in enumerate(self.catalogue)}
        self._history_length = history_length
        self._limits = limits = self._pristine.session_settings
        self._episode: _Episode | None = None

        def item_numbers(count: int) -> spaces.Box:
            return spaces.Box(0, self.padding, (count,), np.int64)

        self.action_space = spaces.MultiDiscrete([limits.pool] * limits.page_size)
        self.observation_space = spaces.Dict(
            {
                "user": spaces.Discrete(len(self.users)),
                "page": spaces.Discrete(limits.pages + 1),
                "history": item_numbers(history_length),
                "clicks": item_numbers(limits.pages * limits.page_size),
                "candidates": item_numbers(limits.pool),
                "mask": spaces.MultiBinary(limits.pool),
            }
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts a visit by `options["user"]`, or else by a random user. No earlier episode leaves a trace."""
        super().reset(seed=seed)
        options = options or {}
        if unknown := [name for name in options if name != "user"]:
            raise InputError(f"reset has no option {one_line(str(unknown[0]), 40)!r}. Its only option is 'user'.")
        user = options.get("user")
        if user is None:
            user = self.users[self.np_random.integers(len(self.users))]
        self._episode = _Episode(self._pristine.fork(), user)
        return self._observe(self._episode), {"user": self._episode.first.user}

    def step(self, action: Numbers) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Shows the candidates at these places. One that is masked or repeated gives way to the next that is free."""
        episode, size = self._episode, self._limits.page_size
        if episode is None or episode.over:
            raise InputError("No visit is under way. Start one with reset().")
        step = episode.show(self._places(action))
        info = {
            "user": step.user,
            "shown": _padded((self._item_numbers[item] for item in step.shown), size, self.padding),
            "ratings": _padded((step.ratings.get(item, 0) for item in step.shown), size, 0),
            "reason": step.reason,
        }
        ending = {"satisfaction": float(step.session.satisfaction)} if step.session else {}
        return self._observe(episode), float(len(step.clicks)), episode.over, False, info | ending

    def close(self) -> None:
        self._pristine.close()

    def _places(self, action: Numbers) -> list[int]:
        try:
            if self.action_space.contains(places := np.asarray(action)) and places.dtype.kind in "iu":
                return [int(place) for place in places]
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"{one_line(repr(action), 60)} is no action. Give {self._limits.page_size} whole numbers from 0 to "
            f"{self._limits.pool - 1}: places in the observation's candidates."
        )

    def _observe(self, episode: "_Episode") -> Observation:
        def numbers(items: Iterable[str], count: int) -> Numbers:
            return _padded((self._item_numbers[item] for item in items), count, self.padding)

        first, limits = episode.first, self._limits
        mask = np.zeros(limits.pool, np.int8)
        mask[episode.free] = 1
        return {
            "user": np.int64(self._user_numbers[first.user]),
            "page": np.int64(episode.pages),
            "history": numbers(_ids(first.history[::-1][: self._history_length]), self._history_length),
            "clicks": numbers(reversed(episode.clicks), limits.pages * limits.page_size),
            "candidates": numbers(_ids(first.candidates), limits.pool),
            "mask": mask,
        }


class _Episode:
    """A visit in which each candidate keeps its place, where the environment's queries close the gaps."""

    def __init__(self, environment: Environment, user: str) -> None:
        self._environment = environment
        self.first: Query = environment.reset(user)
        self._offered = self.first.candidates
        self._places = {item.id: place for place, item in enumerate(self._offered)}
        self.clicks: list[str] = []
        self.pages = 0
        self.over = False
        self.free = list(range(len(self._offered)))

    def show(self, wanted: Sequence[int]) -> Step:
        page = _filled(wanted, self.free)
        positions = {self._places[item.id]: position for position, item in enumerate(self._offered)}
        step = self._environment.step([positions[place] for place in page])
        self.clicks += step.clicks
        self.pages += 1
        self.over = step.query is None
        if step.query:
            self._offered = step.query.candidates
        # The last mask too keeps what was never shown, so that an agent's arithmetic on it stays defined.
        self.free = [place for place in self.free if place not in page]
        return step


def _filled(wanted: Sequence[int], free: Sequence[int]) -> list[int]:
    """Distinct free places, as many as are wanted or left. A stand-in never takes a place that a later slot names."""
    spare = [place for place in free if place not in wanted]
    page: list[int] = []
    for place in wanted:
        if place in free and place not in page:
            page.append(place)
        elif spare:
            page.append(next((other for other in spare if other > place), spare[0]))
            spare.remove(page[-1])
    return page


def _ids(items: Iterable[Item]) -> list[str]:
    return [item.id for item in items]


def _padded(values: Iterable[int], length: int, padding: int) -> Numbers:
    given = list(values)
    return np.array(given + [padding] * (length - len(given)), np.int64)
