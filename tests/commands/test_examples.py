import ast
import re
import runpy
import sys

import pytest

from tests.runs import CLI
from tools import reference, tutorial

EXAMPLES = CLI.parent / "examples"


@pytest.fixture
def run(server, monkeypatch, tmp_path, capsys):
    def printed_by(name):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, server.url()])
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        return capsys.readouterr().out

    return printed_by


def figures(text):
    return [float(each) for each in re.findall(r"-?\d+\.\d+", text)]


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("own_objective", "] "),
        ("own_recommender", "less that of random: 0."),
        ("own_model", " calls"),
        ("own_policy", "Engagement gained: 0."),
        ("own_search", "Generation 2: hypervolume 0."),
        ("clicks_and_frames", "Most clicked: ['"),
        ("ask", "Without these notes it would be"),
        ("personas", "A rehearsal: True 0."),
        ("remarks", "Heeding gained: 0."),
        ("launch", "random showed each to 0."),
        ("word_of_mouth", "Tips followed: 0."),
    ],
)
def test_an_example_runs(name, printed, run, tmp_path):
    assert printed in run(name)
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 1


def test_the_bandit_learns(run):
    first, last = figures(run("bandit"))
    assert last > 1.5 * first


def test_each_algorithm_finds_the_known_front_of_a_numeric_genome(run):
    ends = figures(run("any_genome"))
    assert len(ends) == 6
    assert all(-0.2 < low < low + 1.2 < high < 2.2 for low, high in zip(ends[::2], ends[1::2], strict=True))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_is_short_and_uses_only_public_names(path):
    source = path.read_text()
    used = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("evorec"):
            used |= {(node.module, each.name) for each in node.names}
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "evorec":
            used.add(("evorec", node.attr))
    assert len(source.splitlines()) < 50
    assert used <= {(module, name) for module, names in reference.PUBLIC.items() for name in names}


def test_generated_files_are_up_to_date():
    assert reference.TARGET.read_text() == reference.page(), "Run: python -m tools.reference"


def test_the_tutorial_prints_what_the_manual_shows():
    def without_figures(page):  # their last digits depend on the processor
        return re.sub(r"[+-]?\d+\.\d+", "", page)

    assert without_figures(tutorial.page()) == without_figures(tutorial.TARGET.read_text())
