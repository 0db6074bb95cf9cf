"""A resumed run never mixes scores of different inputs: it is scored again where that is free, or refused."""

import runpy
import shutil
from pathlib import Path

import polars as pl
import pytest

import evorec
from evorec.runs import differences, read_run
from tests.loopback import shuffler
from tests.own_system.conftest import shop, shopkeeper  # noqa: F401
from tests.runs import DATA

VALUE = {"objectives": "value:price", "test_users": 30, "concurrency": 1, "retries": 0}
PIPELINE = '''
import functools
import evorec

REVERSE = False
calls = 0

@functools.cache
def weight(popularity):
    return popularity

class Shop:
    """Ranks."""

    skip = 0

    def __init__(self, life):
        self.life = life

    def rank(self, query, prompt):
        global calls
        if (calls := calls + 1) > self.life:
            raise evorec.RunStopped("Down.")
        places = range(self.skip, len(query.candidates))
        return sorted(places, key=lambda at: weight(query.candidates[at].popularity), reverse=REVERSE)
'''


def double_prices():
    pl.read_csv("products.csv").with_columns(pl.col("price") * 2).write_csv("products.csv")


def stop_midway(server, **settings):
    script, before = server.script, len(server.requests)
    server.script = lambda asked: "500" if len(server.requests) > before + 4 else script(asked)
    with pytest.raises(evorec.RunStopped):
        evorec.simulate(out="run", **settings)
    server.script = script


def test_new_prices_rescore_the_stored_answers_for_free(shop, server):  # noqa: F811
    whole = evorec.simulate(out="whole", **VALUE, **shop)
    stop_midway(server, **VALUE, **shop)
    double_prices()
    resumed = evorec.resume("run")
    before, after = (each.results[0].test["value:price"].mean for each in (whole, resumed))
    assert after == pytest.approx(2 * before) != 0
    assert resumed.usage.calls == whole.usage.calls
    assert any("attributes changed" in warning for warning in resumed.warnings)


def test_new_prices_that_the_request_shows_are_refused(shop, server):  # noqa: F811
    stop_midway(server, template="ranker.txt", **VALUE, **shop)
    double_prices()
    with pytest.raises(evorec.InputError, match="The attributes changed"):
        evorec.resume("run")


def pipeline(folder, life, old="", new=""):
    (file := folder / f"shop{life}.py").write_text(PIPELINE.replace(old, new))
    return runpy.run_path(str(file))["Shop"](life)


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        ('"""Ranks."""', '"""Ranks well."""\n\n    # A comment.', False),
        ("calls = 0", "calls = 0\nUNUSED = 1", False),
        ("return sorted(places", "return sorted(places[1:]", True),
        ("return popularity", "return -popularity", True),
        ("REVERSE = False", "REVERSE = True", True),
        ("skip = 0", "skip = 1", True),
    ],
)
def test_a_pipeline_resumes_only_with_the_code_that_it_began_with(tmp_path, old, new, is_refused):
    with pytest.raises(evorec.RunStopped):
        evorec.simulate(out=tmp_path / "run", recommender=pipeline(tmp_path, 3), objectives="diversity", **DATA)
    edited = pipeline(tmp_path, 1000, old, new)
    if is_refused:
        with pytest.raises(evorec.InputError, match="The code of Shop changed"):
            evorec.resume(tmp_path / "run", recommender=edited)
    assert evorec.resume(tmp_path / "run", recommender=edited, allow_model_change=is_refused).test_users


def test_a_changed_objective_is_measured_again_on_the_same_answers(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {**DATA, "concurrency": 1, "retries": 0, **server.settings()}
    stop_midway(server, objectives=[evorec.Objective("mine", lambda outcome: 0.25)], **settings)
    resumed = evorec.resume("run", objectives=[evorec.Objective("mine", lambda outcome: 0.75)])
    assert resumed.results[0].test["mine"].mean == 0.75
    assert resumed.usage.calls == resumed.test_users


def test_a_finished_run_opens_without_its_data_and_names_its_release(shop, server):  # noqa: F811
    result = evorec.evolve(out="../run", objectives="accuracy,diversity", population=3, budget=60, test_users=4, **shop)
    for file in Path().glob("*.csv"):
        file.unlink()
    server.script = lambda asked: "500"
    assert evorec.resume("../run") == result
    assert f"evorec {evorec.__version__}" in Path(evorec.report("../run").report).read_text()
    assert f'"{evorec.__version__}"' in Path(evorec.export("../run").export).read_text()
    assert len(evorec.read_scores("../run")) < len(evorec.read_events("../run"))


def test_provenance_names_each_part_that_differs(shop, server):  # noqa: F811
    server.script, server.served_by = shuffler, "v1"
    evorec.simulate(out="a", **VALUE, **shop)
    shutil.copy("products.csv", "moved.csv")
    evorec.simulate(out="moved", items="moved.csv", **VALUE, **shop)
    double_prices()
    evorec.simulate(out="b", history_length=2, **VALUE, **shop)
    with read_run(Path("a")) as first, read_run(Path("moved")) as moved, read_run(Path("b")) as second:
        assert differences(first.provenance(), moved.provenance()) == []
        assert differences(first.provenance(), second.provenance()) == ["attributes", "--history-length"]
        assert first.provenance()["model behind openai:scripted"] == ["v1"]
