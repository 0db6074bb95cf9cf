"""The contract of every mind, and what the embedded one promises besides."""

import asyncio

import pytest

from evorec.agents._mind import Lesson, Persona, Visit
from evorec.experiments._cast import ModelCast
from evorec.models._encoder import DEFAULT_ENCODER, Encoder
from evorec.models._gateway import Gateway
from evorec.models._settings import ModelSettings
from evorec.runs._journal import Journal

SPACE, WESTERN, COOKING, ROMANCE = ITEMS = (
    "Galaxy Raiders [Science Fiction]",
    "Dust and Saddles [Western]",
    "The Pastry Handbook [Cooking]",
    "Letters to My Love [Romance]",
)
FAN = Persona("1", "Likes: Starship Voyage [Science Fiction]")
SMALL_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def with_mind(work, **settings):
    async def session():
        cast = ModelCast(Gateway(ModelSettings(**settings), Journal()), 0, {})
        try:
            return await work(cast.mind({"typical_items": ITEMS}))
        finally:
            await cast.close()

    return asyncio.run(session())


@pytest.mark.parametrize(
    "kind", ["embedded", "openai", "anthropic", pytest.param(SMALL_MODEL, marks=pytest.mark.torch)]
)
def test_every_mind_chooses_reflects_ranks_and_browses(server, kind):
    async def work(mind):
        choice = await mind.choose(FAN, (SPACE, WESTERN), "")
        assert choice.picked in (0, 1)
        assert choice.explanation
        after = await mind.reflect(FAN, Lesson(WESTERN, SPACE, False, choice.explanation, "Great fun."), "")
        assert after.user_memory != FAN.memory
        assert after.item_memory.startswith(WESTERN + "\n")
        assert sorted((await mind.rank(FAN, ITEMS)).order) == [0, 1, 2, 3]
        response = await mind.browse(FAN, ITEMS, Visit())
        assert {place for place, chance in enumerate(response.appeal) if chance > 0.5} == set(response.ratings)
        assert set(response.ratings.values()) <= {1, 2, 3, 4, 5}
        farewell = await mind.take_leave(FAN, Visit(0, 1, 4, ((COOKING, 5),)))
        assert 0 < farewell.satisfaction <= 1
        assert farewell.memory != FAN.memory

    with_mind(work, **(server.settings(kind) if kind in ("openai", "anthropic") else {"model": kind}))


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
    ranking = with_mind(lambda mind: mind.rank(Persona("1", memory), [SPACE, WESTERN, COOKING, item]))
    assert ITEMS[ranking.order[0]] == favourite


def test_a_preference_travels_from_user_to_item_to_user():
    async def work(mind):
        baker, stranger = Persona("1", f"Likes: {COOKING}"), Persona("2", "")
        western = (await mind.reflect(baker, Lesson(WESTERN, SPACE, True, ""), "")).item_memory
        scores = []
        for item in (WESTERN, western):
            memory = (await mind.reflect(stranger, Lesson(item, SPACE, True, ""), "")).user_memory
            scores.append((await mind.scores(Persona("2", memory), [COOKING]))[0])
        assert COOKING in memory
        assert scores[1] > scores[0] + 0.01

    with_mind(work)


def test_an_agent_is_not_drawn_to_what_it_has_just_learned_to_avoid():
    user = Persona("1", f"Likes: {COOKING}\nDrawn to: {SPACE}")
    lesson = Lesson(f"{WESTERN}\nFans also like: {SPACE}", SPACE, False, "")
    memory = with_mind(lambda mind: mind.reflect(user, lesson, "")).user_memory
    assert [note for note in memory.splitlines() if SPACE in note] == [f"Avoids: {SPACE}"]


def test_a_vector_never_depends_on_its_batch():
    texts = [*ITEMS, "A", "Galaxy Raiders II", "A much longer title, " * 8, *(f"Film {n}" for n in range(300))]
    together = Encoder(DEFAULT_ENCODER).encode(texts)
    alone = Encoder(DEFAULT_ENCODER, threads=1)
    assert all((alone.encode([text])[0] == vector).all() for text, vector in zip(texts[:12], together, strict=False))
