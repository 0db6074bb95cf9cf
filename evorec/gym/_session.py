"""Visits as episodes, one at a time or many at once, with users and items as numbers."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from evorec.arrays import Marks, Numbers, Values
from evorec.commands import Environment
from evorec.data import compacted
from evorec.errors import InputError
from evorec.simulations import Visits
from evorec.text import one_line

Arrays = dict[str, Any]


class SessionVectorEnv(VectorEnv[Arrays, Numbers, Any]):
    """`num_envs` episodes of `SessionEnv`, stepped as one batch. One that has ended starts anew at the next step."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self, num_envs: int = 1, *, history_length: int = 20, render_mode: str | None = None, **settings: Any
    ) -> None:
        for name, count in (("num_envs", num_envs), ("history_length", history_length)):
            if not isinstance(count, int) or count < 1:
                raise InputError(f"{name} is {count!r}. Give a whole number from 1 up.")
        plain = Environment(**settings)
        self._opened, self._batch = plain._opened, plain._opened.batch
        self.num_envs, self.users, self.catalogue = num_envs, tuple(plain.users), plain.catalogue
        self.padding = len(self.catalogue)
        self._split, self._history_length, limits = self._batch.audience.split, history_length, self._batch.settings
        self._numbers = self._split.everyone  # the split's, by place in `users`
        self._places = np.argsort(self._numbers)
        self._visits: Visits | None = None
        widths = {"history": history_length, "clicks": limits.pages * limits.page_size, "candidates": limits.pool}
        self.single_action_space = spaces.MultiDiscrete([limits.pool] * limits.page_size)
        self.single_observation_space = spaces.Dict(
            {
                "user": spaces.Discrete(len(self.users)),
                "page": spaces.Discrete(limits.pages + 1),
                "mask": spaces.MultiBinary(limits.pool),
                **{name: spaces.Box(0, self.padding, (width,), np.int64) for name, width in widths.items()},
            }
        )
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Arrays | None = None) -> tuple[Arrays, Arrays]:
        """Starts visits by `options["user"]`, which is one id or one for each episode, or else by random users."""
        super().reset(seed=seed)
        options = options or {}
        if unknown := [name for name in options if name != "user"]:
            raise InputError(f"reset has no option {one_line(str(unknown[0]), 40)!r}. Its only option is 'user'.")
        if options.get("user") is None:
            users = self.np_random.choice(self._numbers, self.num_envs)
        elif len(ids := np.array(options["user"], str, ndmin=1)) in (1, self.num_envs):
            users = np.resize([self._batch.user_number(each) for each in ids], self.num_envs)
        else:
            raise InputError(
                f"reset was given {len(ids)} users. Give one, or one for each of {self.num_envs} episodes."
            )
        return self._observed(self._batch.reset(users), has_newcomers=True), {}

    def step(self, actions: Numbers) -> tuple[Arrays, Values, Marks, Marks, Arrays]:
        """Shows the candidates at these places. One that is masked or repeated gives way to the next that is free."""
        if (before := self._visits) is None:
            raise InputError("No visit is under way. Start one with reset().")
        places = _filled(self._checked(actions), before.free)
        after = self._opened.run(lambda: self._batch.step(before, places))
        after.refuse_unanswered()
        page, paged = (np.arange(self.num_envs), after.depth - 1), (after.depth > before.depth)[:, None]
        shown, stars = np.where(paged, after.shown[page], -1), after.stars[page] * paged
        stepped, ended = ~before.over, after.over & ~before.over
        told = {
            "shown": self._padded(shown),
            "ratings": stars.astype(np.int64),
            "satisfaction": after.satisfaction * ended,
        }
        info: Arrays = {**told, "_shown": stepped, "_ratings": stepped.copy(), "_satisfaction": ended.copy()}
        if self._batch.settings.remarks:
            info |= {
                "remarks": np.fromiter(map(after.remarks, range(self.num_envs)), object),
                "_remarks": stepped.copy(),
            }
        if len(rows := before.over.nonzero()[0]):
            order = np.arange(self.num_envs)
            order[rows] = self.num_envs + np.arange(len(rows))
            fresh = self._batch.reset(self.np_random.choice(self._numbers, len(rows)))
            after = Visits.joined([after, fresh]).where(order)
        seen = self._observed(after, has_newcomers=bool(len(rows)))
        return seen, (stars > 0).sum(axis=1).astype(float), ended, np.zeros(len(ended), bool), info

    def close_extras(self, **_: Any) -> None:
        if opened := getattr(self, "_opened", None):
            opened.close()

    def _checked(self, actions: Numbers) -> Numbers:
        limits = self._batch.settings
        try:
            places = np.asarray(actions)
            is_shaped = places.shape == self.action_space.shape and places.dtype.kind in "iu"
            if is_shaped and places.min() >= 0 and places.max() < limits.pool:
                return places.astype(np.intp)
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"{one_line(repr(actions), 60)} is no action. For each episode, give {limits.page_size} whole numbers "
            f"from 0 to {limits.pool - 1}: places in the observation's candidates."
        )

    def _observed(self, visits: Visits, *, has_newcomers: bool) -> Arrays:
        """These visits become the current ones."""
        self._visits = visits
        if has_newcomers:
            history = self._split.histories(visits.users, self._history_length)
            self._history = self._padded(history[:, ::-1], self._history_length)
        return {
            "user": self._places[visits.users],
            "page": visits.depth.astype(np.int64),
            "history": self._history.copy(),
            "clicks": self._padded(compacted(visits.clicks[:, ::-1]), visits.items.shape[1]),
            "candidates": self._padded(visits.pool, self._batch.settings.pool),
            # The last mask too keeps what was never shown, so that an agent's arithmetic on it stays defined.
            "mask": visits.free.astype(np.int8),
        }

    def _padded(self, items: Numbers, width: int | None = None) -> Numbers:
        rows = np.full((len(items), width or items.shape[1]), self.padding, np.int64)
        np.copyto(rows[:, : items.shape[1]], items, where=items >= 0)
        return rows


class SessionEnv(gymnasium.Env[Arrays, Numbers]):
    """An episode is a user's first visit, an action fills a page, and the reward is the number of clicks.

    It takes the keywords of `evorec.Environment`. Observations number users by their place in `users`, and items by
    theirs in `catalogue`; `padding`, one past the last item, marks an empty slot. No `render_mode` draws anything.
    """

    def __init__(self, **settings: Any) -> None:
        self._one = one = SessionVectorEnv(1, **settings)
        self.users, self.catalogue, self.padding = one.users, one.catalogue, one.padding
        self.action_space, self.observation_space = one.single_action_space, one.single_observation_space

    def reset(self, *, seed: int | None = None, options: Arrays | None = None) -> tuple[Arrays, Arrays]:
        """Starts a visit by `options["user"]`, or else by a random user. No earlier episode leaves a trace."""
        super().reset(seed=seed)
        self._one.np_random = self.np_random
        seen = {name: rows[0] for name, rows in self._one.reset(options=options)[0].items()}
        return seen, {"user": self.users[seen["user"]]}

    def step(self, action: Numbers) -> tuple[Arrays, float, bool, bool, Arrays]:
        """Shows the candidates at these places. One that is masked or repeated gives way to the next that is free."""
        if (before := self._one._visits) is None or before.over[0]:
            raise InputError("No visit is under way. Start one with reset().")
        observed, (reward,), (over,), _, told = self._one.step([action])  # type: ignore[arg-type]
        seen, after = {name: rows[0] for name, rows in observed.items()}, self._one._visits or before
        info = {name: told[name][0] for name in ("shown", "ratings", "satisfaction") if told[f"_{name}"][0]}
        info |= {"remarks": after.remarks(0)} if "remarks" in told else {}
        info |= {"user": self.users[seen["user"]], "reason": after.reason(0, before.depth[0])}
        return seen, float(reward), bool(over), False, info

    def close(self) -> None:
        self._one.close()


def _filled(wanted: Numbers, free: Marks) -> Numbers:
    """Distinct free places, as many as are wanted or left. A stand-in never takes a place that a later slot names."""
    rows, page, free, spare = np.arange(len(wanted)), wanted.copy(), free.copy(), free.copy()
    spare[rows[:, None], wanted] = False
    if np.count_nonzero(free) - np.count_nonzero(spare) == wanted.size:
        return wanted
    for places in page.T:
        if len(faulty := np.flatnonzero(~free[rows, places])):
            # A later place is worth two and an earlier one is worth one, so the first of the best comes next.
            worth = spare[faulty] * (1 + (np.arange(free.shape[1]) > places[faulty, None]))
            places[faulty] = np.where(worth.any(axis=1), worth.argmax(axis=1), -1)
        free[rows[places >= 0], places[places >= 0]] = spare[rows[places >= 0], places[places >= 0]] = False
    return np.take_along_axis(page, np.argsort(page < 0, axis=1, kind="stable"), axis=1)
