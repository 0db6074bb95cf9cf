import runpy
import sys

import pytest

from tests.runs import CLI


@pytest.mark.parametrize(
    ("name", "printed"),
    [("own_objective", "] "), ("own_recommender", "less that of random: 0."), ("own_model", "in 10 calls")],
)
def test_an_example_runs(name, printed, server, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, server.url()])
    runpy.run_path(str(CLI.parent / "examples" / f"{name}.py"))
    assert printed in capsys.readouterr().out
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 1
