"""The user and item agents of one snapshot, met a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from evorec.agents._choice_model import MOST_STARS, Chances
from evorec.agents._notes import LIKES, MOST_NOTES, recall, with_likes, with_notes, with_persona
from evorec.agents._one_by_one import browse_each, rank_each, review_each
from evorec.agents._policy import AgentPolicy, BatchPolicy, choice_model, drawn, in_words
from evorec.agents._records import ItemAgent, Meetings, Reactions, Response, Reviews, Turn, UserAgent, Visit, Wish
from evorec.agents._summary import likes_of, summary_of
from evorec.arrays import Numbers, Values
from evorec.concurrency import resolved
from evorec.data import Item, Queries, Split, best_first, name
from evorec.memory import Address, layered
from evorec.models import for_each_user

# AgentCF's three ways to rank: B, B+R and B+H.
RankingStrategy = Literal["basic", "retrieval", "history"]

OWNED_ITEMS = 8
_MEETINGS_AT_ONCE = 8192
_USERS_AT_ONCE = 256
_KEPT_FIRST_MEMORIES = 2**14
_KEPT_MEETINGS = 2**18
_UNMET = np.full(3, np.nan).tobytes()


@dataclass(frozen=True)
class Audience:
    """An agent that was never trained has its first memory. Users and items are numbers, and -1 pads a page."""

    split: Split
    memories: Mapping[Address, str]
    policy: AgentPolicy
    _items: dict[int, ItemAgent] = field(default_factory=dict, init=False)
    _met: dict[int, bytes] = field(default_factory=dict, init=False)  # the `Chances` of each user and item

    def with_memories(self, writes: Mapping[Address, str]) -> "Audience":
        return replace(self, memories=layered(self.memories, writes))

    async def respond(
        self, users: Numbers, items: Numbers, turn: Turn | None = None, soon: Sequence[int] = ()
    ) -> Reactions:
        """To a page each; with no turn, to one list outside any visit. It changes nothing.

        `soon` is a hint of the items that a lone user may be shown next, which cost little more to judge now.
        """
        turn = turn or Turn.outside_visit(self.split.seed, len(users))
        if not isinstance(self.policy, BatchPolicy):
            return await browse_each(self.policy, self._users(users), self._pages(items), self._visits(turn), items)
        found = await self._chances(self.policy, users, items, soon)
        chances = Chances(found[..., 0], found[..., 1], found[..., 2].astype(np.int8))
        keys = self.split.user_keys[users], turn.visits, turn.pages, self.split.item_keys[items]
        stars, leaves = drawn(turn.seed, *keys, chances)
        leaves |= (items < 0).all(axis=1)

        def response(row: int) -> Response:
            shown, [user] = items[row] >= 0, self.users([self.split.user_id(users[row])])
            its = Chances(chances.engagement[row][shown], chances.liking[row][shown], stars[row][shown])
            page = self._item_agents(items[row][shown].tolist())
            return in_words(self.policy, user, page, its, bool(leaves[row]))

        engagement, nobody = chances.engagement, np.zeros(len(users), bool)
        return Reactions(engagement, engagement, chances.liking, stars, leaves, nobody, {}, response)

    async def review(self, users: Numbers, turn: Turn) -> Reviews:
        if not isinstance(self.policy, BatchPolicy):
            return await review_each(self.policy, self._users(users), self._visits(turn))

        def memories() -> dict[Address, str]:
            return {
                ("short_term", user.id): with_likes(user.memory, [each.name for each in clicked[::-1]])
                for user, clicked in zip(self._users(users), self._pages(turn.clicked), strict=True)
            }

        possible = MOST_STARS * np.maximum(turn.pages * turn.page_size, 1)
        return Reviews(turn.stars.sum(axis=1) / possible, np.zeros(len(users), bool), {}, memories)

    async def wishes(self, users: Numbers, items: Numbers, stars: Numbers, occasion: Numbers) -> list[Wish | None]:
        """What each user says they want after a page, with None for one whose request went unanswered."""
        agents, pages, categories = self._users(users), self._pages(items), self.split.category_names

        async def wish(row: int) -> Wish:
            clicked = (stars[row][items[row] >= 0] > 0).tolist()
            said = await resolved(self.policy.wish(agents[row], pages[row], clicked, categories, str(occasion[row])))
            return said if said and said.category in categories else Wish("", True)

        return await for_each_user(agents, wish)

    async def rank(self, queries: Queries, strategy: RankingStrategy = "basic") -> Numbers:
        """Positions among each user's candidates, as their own agent orders them."""
        items, agents = queries.candidates, self._users(queries.users)
        if strategy != "basic":
            cues = ([each.memory for each in page] for page in self._pages(items))
            agents = [self.user(user.id, strategy, its) for user, its in zip(agents, cues, strict=True)]
        if not isinstance(self.policy, BatchPolicy):
            return await rank_each(self.policy, agents, self._pages(items), items.shape[1])
        scores = np.full(items.shape, -np.inf)
        scores[items >= 0] = np.hstack(
            [[], *[await self.policy.scores(each) for each in self._meetings(agents, items)]]
        )
        return best_first(items, -scores, self.split.item_keys[items])

    def item(self, item: Item) -> ItemAgent:
        return ItemAgent(item, self.memories.get(("item", item.id)) or name(item))

    def user(self, user_id: str, strategy: RankingStrategy = "basic", cues: Sequence[str] = ()) -> UserAgent:
        [user] = self.users([user_id])
        if strategy == "retrieval":
            return replace(user, recalled=recall(self.memories.get(("long_term", user_id), ""), cues))
        if strategy == "history":
            latest = self.split.history(self.split.user_numbers[user_id])[: -OWNED_ITEMS - 1 : -1]
            return replace(user, owned=tuple(self.item(item).memory for item in latest))
        return user

    def users(self, ids: Sequence[str]) -> list[UserAgent]:
        stored = [self.memories.get(("short_term", user)) for user in ids]
        first = self._first_memories([user for user, memory in zip(ids, stored, strict=True) if not memory])
        agents = [UserAgent(user, memory or first[user]) for user, memory in zip(ids, stored, strict=True)]
        if personas := self.split.dataset.personas:
            return [UserAgent(each.id, with_persona(each.memory, personas.get(each.id))) for each in agents]
        return agents

    def knows(self, user_id: str) -> bool:
        """Users with too few choices for the split may still have responded to items."""
        responses = self.split.responses
        return user_id in self.split.user_numbers or (responses is not None and user_id in responses.user_numbers)

    def first_memory(self, user: int | None, known: int | None = None) -> str:
        """The policy's own, from the first `known` of the user's training interactions, or from all."""
        if user is None:
            return self.policy.first_memory([], [])
        split = self.split.logged
        latest = [at for at in split.liked_positions(user) if known is None or at < known][-MOST_NOTES[LIKES] :]
        liked = split.items(split.training_items(user)[latest])
        return self.policy.first_memory(liked, [split.review(user, at) for at in latest])

    def _first_memories(self, ids: Sequence[str]) -> dict[str, str]:
        """Once trained, built-in agents also know what the log says of them. Such memories are kept for a while."""
        split, model = self.split.logged, choice_model(self.policy)
        if not (ids and model and model.is_calibrated):
            return {user: self.first_memory(split.user_numbers.get(user)) for user in ids}
        summary = summary_of(split)
        found = {user: memory for user in ids if (memory := summary.first_memories.get(user))}
        missing = [user for user in ids if user not in found]
        for start in range(0, len(missing), _USERS_AT_ONCE):
            numbers = {user: split.user_numbers.get(user) for user in missing[start : start + _USERS_AT_ONCE]}
            noted = summary.user_notes([*numbers], [likes_of(split, number) for number in numbers.values()])
            for (user, number), notes in zip(numbers.items(), noted, strict=True):
                reviews = self.first_memory(number) if split.dataset.reviews else ""
                found[user] = with_notes(reviews, notes, replacing=True)
        if len(summary.first_memories) > _KEPT_FIRST_MEMORIES:
            summary.first_memories.clear()
        summary.first_memories.update(found)
        return found

    def _users(self, users: Numbers) -> list[UserAgent]:
        return self.users([*map(self.split.user_id, users.tolist())])

    def _item_agents(self, items: list[int]) -> list[ItemAgent]:
        known = self._items
        return [known.get(item) or known.setdefault(item, self.item(self.split.item(item))) for item in items]

    def _pages(self, items: Numbers) -> list[list[ItemAgent]]:
        return [self._item_agents([item for item in page if item >= 0]) for page in items.tolist()]

    async def _chances(self, policy: BatchPolicy, users: Numbers, items: Numbers, soon: Sequence[int]) -> Values:
        """`Chances` along a last axis. Recommenders show a user many of the same items, so each is worked out once."""
        if len(met := self._met) > _KEPT_MEETINGS:
            met.clear()
        pairs, shown = users.astype(np.int64)[:, None] * self.split.item_count + items, items >= 0
        found = np.zeros((*items.shape, 3))
        known = b"".join([met.get(pair, _UNMET) for pair in pairs[shown].tolist()])
        found[shown] = np.frombuffer(known).reshape(-1, 3)
        if (is_new := np.isnan(found[..., 0])).any():
            if others := [item for item in soon if item in self._items]:  # reading a new item costs too much
                return (await self._chances(policy, users, np.hstack([items, [others]]), ()))[:, : items.shape[1]]
            rows = np.flatnonzero(is_new.any(axis=1))
            parts = self._meetings(self._users(users[rows]), np.where(is_new, items, -1)[rows])
            found[is_new] = np.concatenate([await policy._choice_model.chances(meetings) for meetings in parts], 1).T
            met.update(zip(pairs[is_new].tolist(), found[is_new].view(f"V{len(_UNMET)}").ravel().tolist(), strict=True))
        return found

    def _meetings(self, users: Sequence[UserAgent], items: Numbers) -> Iterator[Meetings]:
        """In stretches of rows, so that the arrays stay small."""
        step = max(1, _MEETINGS_AT_ONCE // max(1, items.shape[1]))
        for rows in (slice(start, start + step) for start in range(0, len(users), step)):
            if len(met := items[rows][shown := items[rows] >= 0]):
                numbers = np.unique(met)
                yield Meetings(
                    users[rows], self._item_agents(numbers.tolist()), shown.nonzero()[0], numbers.searchsorted(met)
                )

    def _visits(self, turn: Turn) -> list[Visit]:
        so_far = zip(turn.visits.tolist(), turn.pages.tolist(), self._pages(turn.clicked), turn.stars, strict=True)
        return [
            Visit(
                number, pages, pages * turn.page_size, (*zip(its, stars[stars > 0].tolist(), strict=True),), turn.seed
            )
            for number, pages, its, stars in so_far
        ]
