"""Scores in run.db: written by the batch, read back whole, with each prompt's text stored once."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest

import evorec
from evorec.runs import create_run, measure_column, measures_of, read_run


def batch(users, group="test", **columns):
    return pl.DataFrame({"user": list(users), "group": group, **columns})


def test_batches_come_back_together_and_a_later_score_replaces_an_earlier(tmp_path):
    with create_run(tmp_path, {}) as run:
        run.add_scores("prompt", "A", batch("ab", accuracy=[0.0, 1.0], top=[["1"], []]))
        run.add_scores("prompt", "A", batch("bc", accuracy=[0.5, 0.25], note=["why", None]))
        run.add_scores("prompt", "A", batch("a", "search", accuracy=[0.75]))
        run.add_scores("recommender", "A", batch("z", accuracy=[1.0]))
    with read_run(tmp_path) as run:
        assert run.scores("prompt", "A", "test").rows() == [
            ("a", "test", 0.0, ["1"], None),
            ("b", "test", 0.5, None, "why"),
            ("c", "test", 0.25, None, None),
        ]
        assert run.scores("prompt", "A", details=()).shape == (4, 3)
        assert run.scores("prompt", "B").shape == (0, 2)
        assert run.scored() == [("prompt", "A"), ("recommender", "A")]
        assert run.scored("search") == [("prompt", "A")]


def test_an_objective_may_share_its_name_with_a_key_or_a_detail(tmp_path):
    names = ["user", "top", "label", "measure:top"]
    with create_run(tmp_path, {}) as run:
        run.add_scores("prompt", "A", batch("a", top=[["1"]], **{measure_column(name): 0.5 for name in names}))
        assert list(measures_of(run.scores("prompt", "A"))) == names
    [row] = evorec.read_scores(tmp_path).rows(named=True)
    assert (row["user"], row["label"]) == ("a", "prompt 1")
    assert [row[name] for name in ("user_score", "top", "label_score", "measure:top")] == [0.5] * 4


def test_a_long_prompt_is_stored_once_and_has_a_short_label(tmp_path):
    prompts = [f"Prefer {word} items." + " Be brief." * 1900 for word in ("popular", "niche")]
    evorec.simulate(data="synthetic:60", prompt=prompts, recommender="random", objectives="accuracy", out=tmp_path)
    scores = evorec.read_scores(tmp_path)
    assert len(scores) > 30
    labels = dict(scores.select("recommender", "label").unique().rows())
    assert labels == {prompts[0]: "prompt 1", prompts[1]: "prompt 2", "random": "random", "retriever": "retriever"}
    assert (tmp_path / "run.db").stat().st_size < len(scores) * len(prompts[0]) / 2


def test_a_changed_byte_in_a_batch_is_never_read_as_a_score(tmp_path):
    with create_run(tmp_path, {}) as run:
        run.add_scores("prompt", "A", batch("a", accuracy=[0.5]))
    with closing(sqlite3.connect(tmp_path / "run.db")) as db, db:
        [(stored,)] = db.execute("SELECT batch FROM scores")
        db.execute("UPDATE scores SET batch = ?", [stored.replace(b"\xe0\x3f", b"\xf0\x3f")])
    with pytest.raises(evorec.InputError, match=r"run\.db is damaged"):
        evorec.read_scores(tmp_path)
