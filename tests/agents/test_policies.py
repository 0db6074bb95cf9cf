"""The contract of every policy, and what the embedded one promises besides."""

import asyncio

import pytest

from evorec.agents import ChoiceFeedback, ItemAgent, Meetings, UserAgent, Visit
from evorec.concurrency import resolved
from evorec.data import Item
from evorec.models import Gateway, UsageTag
from evorec.runs import Journal
from evorec.runtime import ModelFactory, Plugins
from evorec.settings import ModelSettings

SPACE, WESTERN, COOKING, ROMANCE = ITEMS = (
    "Galaxy Raiders [Science Fiction]",
    "Dust and Saddles [Western]",
    "The Pastry Handbook [Cooking]",
    "Letters to My Love [Romance]",
)
FAN = UserAgent("1", "Likes: Starship Voyage [Science Fiction]")
SMALL_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def agents(*memories):
    return tuple(ItemAgent(Item(memory, memory), memory) for memory in memories)


def with_policy(work, **settings):
    async def session():
        factory = ModelFactory(Gateway(ModelSettings(**settings), Journal()), 0, Plugins())
        try:
            return await work(factory.policy({"typical_items": ITEMS}, UsageTag()))
        finally:
            await factory.close()

    return asyncio.run(session())


@pytest.mark.parametrize(
    "kind", ["embedded", "openai", "anthropic", pytest.param(SMALL_MODEL, marks=pytest.mark.torch)]
)
def test_every_policy_chooses_reflects_ranks_and_browses(server, kind):
    async def work(policy):
        choice = await policy.choose(FAN, agents(SPACE, WESTERN), "")
        assert choice.picked in (0, 1)
        assert choice.explanation
        after = await policy.reflect(
            FAN, ChoiceFeedback(*agents(WESTERN, SPACE), False, choice.explanation, "Great fun."), ""
        )
        assert after.user_memory != FAN.memory
        assert after.item_memory.startswith(WESTERN + "\n")
        assert sorted(await policy.rank(FAN, agents(*ITEMS))) == [0, 1, 2, 3]
        response = await policy.browse(FAN, agents(*ITEMS), Visit())
        assert all(response.appeal[place] > 0 for place in response.ratings)
        assert set(response.ratings.values()) <= {1, 2, 3, 4, 5}
        review = await resolved(policy.end_session(FAN, Visit(0, 1, 4, ((*agents(COOKING), 5),))))
        assert 0 < review.satisfaction <= 1
        assert review.memory != FAN.memory

    with_policy(work, **(server.settings(kind) if kind in ("openai", "anthropic") else {"model": kind}))


@pytest.mark.parametrize(
    ("memory", "item", "favourite"),
    [
        (FAN.memory, ROMANCE, SPACE),
        ("Likes: Cowboy Country [Western]", ROMANCE, WESTERN),
        ("I enjoy baking cakes.", ROMANCE, COOKING),
        ("Likes: Chess Openings", ROMANCE + "\nFans also like: Chess Openings" * 6, ROMANCE),
    ],
)
def test_editing_a_note_changes_the_choice(memory, item, favourite):
    ranking = with_policy(lambda policy: policy.rank(UserAgent("1", memory), agents(SPACE, WESTERN, COOKING, item)))
    assert ITEMS[ranking[0]] == favourite


def test_a_preference_travels_from_user_to_item_to_user():
    async def work(policy):
        baker, stranger = UserAgent("1", f"Likes: {COOKING}"), UserAgent("2", "")
        western = (await policy.reflect(baker, ChoiceFeedback(*agents(WESTERN, SPACE), True, ""), "")).item_memory
        scores = []
        for item in (WESTERN, western):
            memory = (await policy.reflect(stranger, ChoiceFeedback(*agents(item, SPACE), True, ""), "")).user_memory
            scores.append((await policy.scores(Meetings.of([UserAgent("2", memory)], [agents(COOKING)])))[0])
        assert COOKING in memory
        assert scores[1] > scores[0] + 0.01

    with_policy(work)


def test_an_agent_is_not_drawn_to_what_it_has_just_learned_to_avoid():
    user = UserAgent("1", f"Likes: {COOKING}\nDrawn to: {SPACE}")
    feedback = ChoiceFeedback(*agents(f"{WESTERN}\nFans also like: {SPACE}", SPACE), False, "")
    memory = with_policy(lambda policy: policy.reflect(user, feedback, "")).user_memory
    assert [note for note in memory.splitlines() if SPACE in note] == [f"Avoids: {SPACE}"]
