import csv
import random

import pytest

import evorec
from tests.loopback import shuffler
from tests.rsbench_files import write_rsbench

SMALL = {"population": 3, "budget": 90}
CONTROLS = ["random search", "seed prompt", "shuffle", "MostPop"]


@pytest.mark.slow
def test_nine_instances_run_beside_the_controls_and_are_tabled(cli, out, tmp_path):
    data = write_rsbench(tmp_path / "rsbench", ("movie", "game", "bundle"))
    printed = cli("bench", data=data, show="cards", algorithms="ibea", seeds="0,1", out=(folder := out()), **SMALL)
    assert "9 bundle" in printed.stdout
    with (folder / "bench.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(int(row["instance"]), row["method"]) for row in rows] == [
        (instance, method) for instance in range(1, 10) for method in ("ibea robust", *CONTROLS)
    ]
    assert [(row["data"], row["objectives"]) for row in rows[20:21]] == [("game", "accuracy fairness")]
    assert float(rows[4]["validation_hv"]) > float(rows[3]["validation_hv"])
    assert (folder / "bench.tex").read_text().count(r"\\") == 1 + len(rows)


@pytest.mark.slow
def test_ablations_change_what_the_operator_is_asked_and_a_stopped_sweep_resumes(server, out, tmp_path):
    settings = SMALL | server.settings() | {"data": write_rsbench(tmp_path / "rsbench"), "instances": 1, "seeds": 0}
    settings |= {"algorithms": "moead", "protocol": "paper", "ablations": "no_example,no_variation,neighbours"}
    server.script = lambda asked: "500" if len(server.answered) >= 300 else shuffler(asked)
    with pytest.raises(evorec.RunStopped):
        evorec.bench(out=(folder := out()), retries=0, concurrency=2, **settings)
    server.script = shuffler
    result = evorec.resume(folder)
    variants = ["", " no_example", " no_variation", " T=5", " T=7"]
    assert [row.method for row in result.rows] == [*(f"moead paper{each}" for each in variants), *CONTROLS]
    assert len(server.answered) <= result.usage.calls + 2
    assert sum(run.tokens for run in result.runs) == result.usage.input_tokens + result.usage.output_tokens
    asked = [each.user for each in server.answered if each.kind == "PromptAnswer"]
    assert sum("<example>" not in text and "<parent>" not in text for text in asked) >= 3
    assert not any("users)" in each.user for each in server.answered)


def test_missing_files_say_where_to_get_them(cli, tmp_path):
    printed = cli("bench", data=tmp_path)
    assert (printed.code, "github.com/LiuJ-2023/RSBench" in printed.stderr) == (2, True)


class Mine(evorec.evolution.IBEA):
    pass


class AddAnIdea:
    def initial(self, draw):
        return self.child(("Match the taste.", ""), None, draw)

    def child(self, parents, feedback, draw):
        return f"{parents[0]} Prefer {random.Random(draw).choice(['popular', 'niche', 'new', 'old'])} items."


def test_a_users_algorithm_and_variation_run_beside_ours_and_evolve_repeats_a_cell(out, tmp_path):
    own = {"python:Mine": Mine(3), "python:AddAnIdea": AddAnIdea()}
    settings = {"data": write_rsbench(tmp_path / "rsbench"), "instances": 4, "seeds": 7, "show": "cards", "budget": 60}
    result = evorec.bench(
        **settings, algorithms="nsga2", algorithm=own["python:Mine"], variation=own["python:AddAnIdea"], out=out()
    )
    runs = {run.method: run for run in result.runs}
    assert list(runs) == ["nsga2 robust", "nsga2 robust AddAnIdea", "Mine robust", "Mine robust AddAnIdea", *CONTROLS]
    assert not any("Match the taste." in each for each in runs["Mine robust"].prompts)
    for run in (runs["Mine robust AddAnIdea"], runs["random search"]):
        again = evorec.evolve(**{name: own.get(str(value), value) for name, value in run.evolve.items()}, out=out())
        assert sorted(each.prompt for each in again.front) == sorted(run.prompts)
        assert again.hypervolume.test == pytest.approx(run.validation_hypervolume)
