import json
import random
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evorec
from evorec.reports._ancestry import word_difference
from evorec.runs._run import read_run
from tests.loopback import Status, shuffler
from tests.reports.conftest import FEW_AGENTS, HOSTILE, SMALL


class Page(HTMLParser):
    """What a reader sees, and the elements that hold it."""

    def __init__(self, folder):
        super().__init__()
        self.text, self.tags, self.ids, self.charts = "", set(), set(), []
        self.feed((folder / "report.html").read_text(encoding="utf-8"))
        self.line = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.tags.add(tag)
        self.ids.add(found.get("id"))
        if "data-chart" in found:
            self.charts.append(json.loads(found["data-chart"]))

    def handle_data(self, data):
        self.text += "" if self.cdata_elem else data


def stored_result(folder):
    with read_run(folder) as run:
        return evorec.EvolveResult(**run.fact("result"))


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("evolve", {"recommended", "front", "ancestry", "generalisation", "progress", "fidelity", "memory"}),
        ("simulate", {"scores", "transcripts", "memory"}),
        ("train", {"memory"}),
        ("fidelity", {"fidelity", "taste", "agreement", "memory"}),
        ("audit", {"audit", "history", "position", "profile", "hallucination"}),
    ],
)
def test_each_command_reports_and_markup_stays_text(runs, name, sections):
    page = Page(runs(name))
    assert sections | {"cost"} <= page.ids
    assert HOSTILE in page.text
    assert not page.tags & {"img", "a", "i"}
    assert "@example.org" not in page.text


def test_it_opens_with_the_verdict_and_plots_the_stored_scores(runs):
    result, page = stored_result(runs("evolve")), Page(runs("evolve"))
    text = page.text
    assert text.index("Verdict") < text.index(result.recommended.prompt) < text.index("The front on test users")
    plotted = [point["values"] for point in page.charts[0]["points"]]
    for each in [result.seed, *result.front, *result.baselines]:
        assert each.model_dump()["test"] in plotted
    assert f"total{result.usage.calls:,}" in page.line.replace(" ", "")


def test_a_front_of_one_prompt_on_one_measure(copy):
    folder = copy("one objective")
    result = stored_result(folder)
    result.front = [each for each in result.front if each.id][:1]
    with read_run(folder) as run:
        run.note({"result": result.model_dump(mode="json")})
    evorec.report(folder)
    chart = Page(folder).charts[0]
    assert chart["kind"] == "rows"
    assert [point["label"] for point in chart["points"]] == ["Seed", f"Prompt {result.front[0].id}"]


def test_less_of_a_minimised_objective_reads_as_better(runs):
    result, page = stored_result(runs("six objectives")), Page(runs("six objectives"))
    assert all(len(each.prompt) < len(result.seed.prompt) for each in result.front if each.id)
    assert "prompt_lengthbetter" in page.line and "prompt_lengthworse" not in page.line
    assert page.charts[0]["titles"]["arp"] == "arp (lower is better)"


def test_bench_reports_its_table(tmp_path, server):
    (folder := tmp_path / "movie").mkdir()
    rng = random.Random(0)
    for name in ("train.json", "valid.json"):
        sessions = [rsbench_session(rng) for _ in range(12)]
        (folder / name).write_text(json.dumps(sessions))
    small = {"population": 2, "budget": 48, "test_users": 3, "instances": 1, "seeds": 0, "algorithms": "nsga2"}
    result = evorec.bench(data=folder, out=tmp_path / "run", **small, **server.settings())
    page = Page(tmp_path / "run")
    assert [point["label"] for point in page.charts[0]["points"]] == [row.method for row in result.rows]
    assert all(f"{row.validation_hypervolume.mean:.4f}" in page.text for row in result.rows)


def rsbench_session(rng):
    past = [f"Film {n}" for n in rng.sample(range(99), 22)]
    offered = past[2:]
    return {
        "input": f'Current session interactions: [1."{past[0]}", 2."{past[1]}"]\n Candidate set: []',
        "candidate_set": offered,
        "target_index": 4,
        "category_list": [[f"c{len(title)}"] for title in offered],
        "popular_list": [False] * 20,
        "rating_list": [1] * 20,
    }


@pytest.mark.parametrize(("answers", "said"), [(0, "not finished its first generation"), (110, "prompts in the lead")])
def test_an_unfinished_run(cli, server, shop, out, answers, said):
    folder = out()
    server.script = lambda asked: shuffler(asked) if len(server.requests) <= answers else Status(401)
    settings = SMALL | FEW_AGENTS | {"budget": 300, "train_users": 2} | server.settings()
    with pytest.raises(evorec.RunStopped):
        evorec.evolve(data=shop, out=folder, objectives="fairness" if answers else "engagement", **settings)
    assert cli("report", folder, json=True).json == {"report": str(folder / "report.html"), "finished": False}
    assert said in Page(folder).line and f"evorec resume {folder}" in Page(folder).line
    refused = cli("export", folder)
    assert refused.code == 2 and "evorec resume" in refused.stderr


def test_a_run_can_be_reported_while_it_works(server, shop, out):
    folder, seen = out(), []

    def reporting(asked):
        if len(server.requests) == 40:
            seen.append((evorec.report(folder).finished, Page(folder).line))
        return shuffler(asked)

    server.script = reporting
    evorec.evolve(data=shop, out=folder, objectives="fairness", **SMALL, **server.settings())
    assert not seen[0][0] and "unfinished" in seen[0][1]
    assert "Verdict" in Page(folder).line
    assert not list(folder.glob("*.draft"))


def test_a_folder_without_a_run_is_refused(cli, tmp_path):
    printed = cli("report", tmp_path)
    assert printed.code == 2 and "There is no run" in printed.stderr
    assert not list(tmp_path.iterdir())


def test_the_chart_library_is_never_imported(copy):
    evorec.report(copy("evolve"))
    assert "plotly" not in sys.modules


@given(*[st.text("ab \n\x1c\u2003", max_size=30)] * 2)
def test_a_word_difference_holds_both_texts(before, after):
    pieces = word_difference(before, after)
    assert " ".join(text for change, text in pieces if change != "added").split() == before.split()
    assert "".join(text for change, text in pieces if change != "removed") == after.lstrip()


def test_a_word_difference_marks_only_what_changed():
    assert word_difference("Prefer popular items.", "Prefer niche items.") == [
        ("kept", "Prefer "),
        ("removed", "popular "),
        ("added", "niche "),
        ("kept", "items."),
    ]
