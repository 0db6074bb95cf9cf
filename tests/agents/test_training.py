import asyncio
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evorec
from evorec.agents import labels
from evorec.data import Split, load_dataset
from evorec.embedded import EmbeddedPolicy
from evorec.memory import Snapshot, open_store
from evorec.models import load_encoder
from evorec.progress import Progress
from evorec.settings import DataSettings
from evorec.simulations import plan_training, train
from tests.loopback import shuffler
from tests.runs import DATA

DATASET = load_dataset(DataSettings(**DATA))


def trained(dataset, steps=3, ablation=None):
    split = Split(dataset, 0)
    plan = plan_training(split, Snapshot(), 20, steps)
    work = train(split, Snapshot(), lambda known: EmbeddedPolicy(load_encoder(), known), plan, Progress(), ablation)
    return split, asyncio.run(work).snapshot


def stored(folder, snapshot=None):
    with open_store(folder) as store:
        return store.load(store.resolve(snapshot))


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_changing_the_held_out_items_changes_no_memory_and_no_popularity(seed):
    items = DATASET.items.copy()
    items[DATASET.offsets[1:] - 1] = np.random.default_rng(seed).integers(
        len(DATASET.item_ids), size=len(DATASET.user_ids)
    )
    (split, snapshot), (other_split, other) = trained(DATASET), trained(replace(DATASET, items=items))
    assert snapshot == other
    assert split.popularity.tolist() == other_split.popularity.tolist()


def test_no_round_holds_a_user_or_an_item_twice_and_each_user_keeps_their_order():
    split = Split(DATASET, 0)
    rounds = plan_training(split, Snapshot(), 60, 10).choices
    for steps in rounds:
        assert len({step.user for step in steps}) == len(steps)
        assert len({split.training_items(step.user)[step.position] for step in steps}) == len(steps)
    positions = [step.position for steps in rounds for step in steps if step.user == 0]
    assert positions == sorted(positions)
    assert positions[-1] == len(split.training_items(0)) - 1


def test_memories_stay_bounded_and_each_ablation_leaves_its_side_alone():
    memories = trained(DATASET, steps=200)[1].memories
    assert max(len(text.splitlines()) for text in memories.values()) <= sum(labels.MOST_NOTES.values())
    assert any("Drawn to" in text for text in memories.values())
    assert not trained(DATASET, ablation="no_interaction")[1].memories
    assert not any("Fans" in text for text in trained(DATASET, ablation="no_item_agent")[1].memories.values())
    assert not any("Drawn to" in text for text in trained(DATASET, 30, "no_user_agent")[1].memories.values())


def test_a_chat_model_meets_both_orders_and_a_second_round_after_a_miss(model, out):
    model.script = lambda asked: shuffler(asked) | ({"choice": 2} if asked.kind == "ChoiceAnswer" else {})
    result = evorec.train(out=out(), train_users=30, train_steps=4, **DATA, model=model)
    misses = round((1 - result.first_choice.mean) * result.interactions)
    assert 0.3 < result.first_choice.mean < 0.7
    assert sum(asked.kind == "ChoiceAnswer" for asked in model.requests) == result.interactions + misses


def test_with_a_chat_model_words_travel_through_items_whatever_the_concurrency(model, out):
    def gossip(asked):
        heard = " ".join(sorted({*re.findall(r"tag\d+", asked.user)})[:5]) or f"tag{asked.rng.randrange(10**6)}"
        return {"user_memory": heard, "item_memory": heard} if asked.kind == "ReflectionAnswer" else shuffler(asked)

    model.script = gossip
    for concurrency, folder in zip((1, 40), folders := (out(), out()), strict=True):
        evorec.train(out=folder, train_users=20, train_steps=3, concurrency=concurrency, **DATA, model=model)
    assert stored(folders[0]) == stored(folders[1])
    assert any(text.count("tag") > 1 for (part, _), text in stored(folders[0]).memories.items() if part == "short_term")


@pytest.fixture
def shop(tmp_path):
    def write(days):
        rows = (
            f"u{u},i{(u * 5 + d) % 40},Thing {(u * 5 + d) % 40},2024-01-{d + 13},Nice one {d}"
            for u in range(9)
            for d in range(days)
        )
        (path := tmp_path / f"{days}.csv").write_text("\n".join(["user,item,title,date,review", *rows]))
        return path

    return write


def test_new_interactions_fold_into_a_copy_of_existing_agents(shop, out):
    evorec.train(data=shop(6), out=(old := out()))
    before = (old / "agents.db").read_bytes()
    folded = evorec.train(data=shop(8), agents=old, out=(new := out()))
    assert (folded.snapshot, folded.interactions) == (2, 9 * 2)
    assert (old / "agents.db").read_bytes() == before
    assert stored(new, 1) == stored(old) != stored(new)
    with closing(sqlite3.connect(new / "agents.db")) as db, pytest.raises(sqlite3.IntegrityError, match="immutable"):
        db.execute("UPDATE memories SET text = ''")
    leaky = evorec.simulate(data=shop(6), agents=new, out=out(), objectives="engagement", audience="all")
    assert any("held-out item" in warning for warning in leaky.warnings)


def test_memory_shows_searches_and_explains(shop, out, cli):
    evorec.train(data=shop(6), hold_out="item", out=(folder := out()))
    user = evorec.read_memory(agents=folder, user="u0", changes=True)
    assert [memory.part for memory in user.memories] == ["short_term", "long_term"]
    assert "Wrote: Nice one 0" in user.changes[0].added
    assert any(change.item == "i4" and "Likes: Thing 4" in change.added for change in user.changes)
    assert "Thing 5" not in "".join(note for change in user.changes for note in change.added if "Likes" in note)
    assert "The user chose Thing 4 over" in cli("memory", "--changes", agents=folder, item="i4").stdout
    found = evorec.read_memory(agents=folder, search='"17" AND (NOT*', limit=3).memories
    assert found
    assert all("Thing 17" in memory.text for memory in found)
    assert cli("memory", agents=folder, user="nobody").code == cli("memory", agents=folder, search="?").code == 2
