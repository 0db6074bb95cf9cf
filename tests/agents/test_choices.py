"""Agents who first pick and then like, and the arrays that their notes are compiled into."""

import asyncio
import math
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorec
from evorec.agents import Audience, ItemAgent, Meetings, Turn, UserAgent, Visit, evidence, subjects, with_likes
from evorec.data import Item
from evorec.embedded import EmbeddedPolicy
from evorec.memory import Change, Snapshot, create_store, load_snapshot, open_store
from evorec.models import load_encoder
from evorec.progress import Progress
from evorec.recommenders import CandidateSource
from evorec.simulations import completed, plan_training, train

NAMES = {
    "Alien (1979) [Horror, Space]": (["Horror", "Space"], "the 1970s"),
    "Heat (1995) [Crime]": (["Crime"], "the 1990s"),
    "Tea: a history": ([], None),
    "Up (2009)": ([], "the 2000s"),
}
GROUPS = ["Horror", "Space", "Crime", "the 1970s", "the 1990s"]
FIGURES = st.integers(0, 300).map(lambda n: n / 100)


def noted(subjects):
    return st.dictionaries(st.sampled_from(list(subjects)), FIGURES)


@st.composite
def users(draw):
    said = {label: draw(noted(NAMES)) for label in ("Likes", "Dislikes", "Chose again", "People like me chose")}
    return said | {"Chooses from": draw(noted(GROUPS))}


@st.composite
def items(draw):
    said = {label: draw(noted(NAMES)) for label in ("Often chosen with", "Pleases fans of", "Disappoints fans of")}
    return draw(st.sampled_from(list(NAMES))), draw(st.integers(0, 99)), said


def lines(said):
    return [f"{label}: {subject} (weight {figure})" for label, its in said.items() for subject, figure in its.items()]


def plain_reading(user, name, times, item):
    recency = {liked: 0.92**place for place, liked in enumerate(user["Likes"])}
    recency = {liked: weight / sum(recency.values()) for liked, weight in recency.items()}
    surprises = user["Dislikes"] | user["Likes"]
    relations = item["Pleases fans of"] | {other: -weight for other, weight in item["Disappoints fans of"].items()}
    categories, decade = NAMES[name]
    return {
        "times_chosen": times,
        "company": sum(recency.get(other, 0) * weight for other, weight in item["Often chosen with"].items()),
        "passed_on": sum(surprises.get(other, 0) * weight for other, weight in relations.items()),
        "liked": recency.get(name, 0),
        "disliked": name in user["Dislikes"],
        "times": user["Chose again"].get(name, 0),
        "peers": user["People like me chose"].get(name, 0),
        "category": sum(user["Chooses from"].get(each, 0) / len(categories) for each in categories),
        "decade": user["Chooses from"].get(decade, 0),
    }


@given(st.lists(users(), min_size=1, max_size=3), st.lists(items(), min_size=1, max_size=3))
def test_the_arrays_hold_what_a_plain_reading_of_the_notes_gives(people, things):
    page = [
        ItemAgent(Item(name, name), "\n".join([name, f"Times chosen: {times}", *lines(said)]))
        for name, times, said in things
    ]
    agents = [UserAgent("", "\n".join(["Some prose.", *lines(said)])) for said in people]
    found = evidence(Meetings.of(agents, [page] * len(agents)))._asdict()
    for row, plain in enumerate(plain_reading(user, *item) for user in people for item in things):
        assert {column: found[column][row] for column in plain} == pytest.approx(
            {c: float(v) for c, v in plain.items()}
        )


def make_policy(calibration):
    return EmbeddedPolicy(load_encoder(), calibration)


def trained(**data):
    split = evorec.load_data(**data)
    work = train(split, Snapshot(), make_policy, plan_training(split, Snapshot(), 30, 2), Progress())
    snapshot = asyncio.run(work).snapshot
    return Audience(split, snapshot.memories, make_policy(snapshot.calibration)), snapshot


@pytest.fixture(scope="module")
def shop():
    audience, snapshot = trained(data="synthetic:400")
    cases = CandidateSource(audience.split, "retrieved", 20, 10).cases(np.arange(audience.split.user_count))
    return audience, snapshot, cases


def respond(audience, *arguments):
    return asyncio.run(audience.respond(*arguments))


def test_with_choices_alone_engagement_is_the_rate_of_later_choices_and_follows_the_retriever(shop):
    audience, _, cases = shop
    said = respond(audience, cases.queries.users, cases.queries.candidates)
    assert said.engagement.mean() == pytest.approx(cases.gains.mean(), rel=0.3)
    assert (said.stars > 0).mean() == pytest.approx(said.engagement.mean(), rel=0.2)
    assert said.engagement[:, :10].mean() > 1.2 * said.engagement.mean()
    assert (said.liking >= said.engagement).all()


def test_a_user_s_response_is_the_same_alone_in_a_batch_and_through_the_one_user_methods(shop):
    audience, snapshot, cases = shop
    who, lists = cases.queries.users[:40], cases.queries.candidates[:40].copy()
    lists[3, 5:], lists[4] = -1, -1
    turn = Turn(7, who % 3, who % 2, lists[:, :0], np.zeros((40, 0), np.int8), 20)
    together = respond(audience, who, lists, turn)
    assert together.leaves[4] and together.stars.any()
    for row in (0, 3, 17, 39):
        fresh = replace(audience, policy=make_policy(snapshot.calibration))
        alone = respond(fresh, who[[row]], lists[[row]], turn.where([row]))
        assert alone.engagement.tolist() == together.engagement[[row]].tolist()
        page = [*map(audience.item, audience.split.items(lists[row][lists[row] >= 0]))]
        user, visit = audience.user(audience.split.user_id(row)), Visit(row % 3, row % 2, seed=7)
        assert asyncio.run(fresh.policy.browse(user, page, visit)) == together.response(row) == alone.response(0)


def test_a_response_does_not_depend_on_what_was_shown_or_expected_before(shop):
    audience, _, cases = shop
    who, lists = cases.queries.users[:5], cases.queries.candidates[:5]
    fresh, used = respond(replace(audience), who, lists).engagement, replace(audience)
    assert respond(used, who[1:], lists[1:, ::-2]).engagement.tolist() == fresh[1:, ::-2].tolist()
    assert respond(used, who[:1], lists[:1, :3], None, lists[1:].ravel()).engagement.tolist() == fresh[:1, :3].tolist()
    assert respond(used, who, lists).engagement.tolist() == fresh.tolist()
    others = lists[1:2], None
    assert respond(used, who[:1], *others).response(0) == respond(replace(audience), who[:1], *others).response(0)


def test_an_edited_memory_changes_its_own_agent_s_picks_and_no_other_s(shop):
    audience, _, cases = shop
    split, who, lists = audience.split, np.arange(2), np.tile(cases.queries.candidates[0, -3:], (2, 1))
    user, item = audience.user(split.user_id(0)), audience.item(split.item(lists[0, 0]))
    before = respond(audience, who, lists).engagement

    def edited(address, memory):
        return respond(audience.with_memories({address: memory}), who, lists).engagement

    disliking = edited(("short_term", user.id), f"{user.memory}\nDislikes: {item.name}")
    assert disliking[0, 0] < 0.1 * before[0, 0] and disliking[1].tolist() == before[1].tolist()
    companion = f"Often chosen with: {subjects(user.memory, 'Likes: ')[0]} (weight 5)"
    paired = edited(("item", item.item.id), item.memory.replace(item.name, f"{item.name}\n{companion}", 1))
    assert paired[0, 0] > 1.2 * before[0, 0] and paired[:, 1:].tolist() == before[:, 1:].tolist()
    assert respond(audience, who, lists).engagement.tolist() == before.tolist()


def test_agents_without_the_first_step_are_completed_from_the_training_data(shop):
    audience, snapshot, _ = shop
    new = ("Choices made", "Chooses from", "People like me chose")
    memories = {
        at: "\n".join(n for n in text.split("\n") if not n.startswith(new)) for at, text in snapshot.memories.items()
    }
    old = Snapshot(memories, snapshot.learned, {"typical_items": snapshot.calibration["typical_items"], "slope": 9})
    whole = asyncio.run(completed(audience.split, old, make_policy, Progress()))
    assert dict(whole.memories) == dict(snapshot.memories)
    assert whole.calibration["picking"] == snapshot.calibration["picking"]


def test_regulars_reorder_and_new_customers_take_what_most_people_do():
    rng, rows = np.random.default_rng(0), []
    for user in range(240):
        staples = rng.choice(60, 2, replace=False)
        for week in range(0 if user < 200 else 9 if user < 220 else 7, 10):
            for item in {*staples[rng.random(2) < 0.8], min(59, rng.geometric(0.1))}:
                rows.append((user, item, f"Lot {item}", f"{user}-{week}", 1_600_000_000 + week * 604_800))
    orders = pl.DataFrame(rows, schema=["user", "item", "title", "order_id", "time"], orient="row")
    audience, _ = trained(data=orders, repeats=True)
    split, everything = audience.split, np.arange(audience.split.item_count)[None]
    regular = split.user_numbers["0"]
    times = np.bincount(split.training_items(regular), minlength=split.item_count)
    assert f"Chose again: {split.item(times.argmax()).title} (times {times.max()})" in audience.user("0").memory
    chances = respond(audience, np.array([regular]), everything).engagement[0]
    assert chances[times.argmax()] > 0.7 > 0.3 > chances[times == 0].max()

    newcomer = np.flatnonzero(split.is_new)[:1]
    assert "People like me chose: " in audience.user(split.user_id(newcomer[0])).memory
    chances = respond(audience, newcomer, everything).engagement[0]
    assert np.corrcoef(chances, split.popularity)[0, 1] > 0.8 and 0.01 < chances.mean() < 0.3


def test_a_like_that_comes_again_is_counted():
    memory = "Likes: Milk\nLikes: Tea leaves"
    for _ in range(2):
        memory = with_likes(memory, ["Tea", "Milk"])
    assert (
        memory == "Likes: Tea\nLikes: Milk\nLikes: Tea leaves\nChose again: Tea (times 2)\nChose again: Milk (times 3)"
    )


@settings(max_examples=15)
@given(
    st.lists(st.lists(st.sampled_from([*NAMES, "", "A (weight 0.50)", "é\r (x 1)"]) | st.text("a (1.)")), max_size=4)
)
def test_packed_memories_come_back_as_they_were(tmp_path_factory, texts):
    memories = {("item", str(number)): "\n".join(each) for number, each in enumerate(texts)}
    create_store(path := tmp_path_factory.mktemp("store") / "agents.db")
    with open_store(path, writing=True) as store:
        store.save(Snapshot(memories), "", None, [Change("item", "0", "", "", "", "", "")])
    assert load_snapshot(path).memories == memories


def test_an_untouched_item_has_a_memory_but_no_history_and_takes_little_room(out):
    evorec.train(data="synthetic:400", train_users=2, train_steps=1, out=(folder := out()))
    memories = load_snapshot(folder).memories
    with closing(sqlite3.connect(folder / "agents.db")) as db:
        assert db.execute("SELECT count(DISTINCT agent) FROM changes WHERE part = 'item'").fetchone()[0] <= 2
    assert sum(part == "item" for part, _ in memories) > 400
    assert (folder / "agents.db").stat().st_size < math.fsum(map(len, memories.values())) / 4
