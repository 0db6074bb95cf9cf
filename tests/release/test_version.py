"""The release has one number, wherever it is shown."""

from pathlib import Path

import pytest

import evorec
from evorec.cli import main

ROOT = Path(__file__).parents[2]


def test_the_command_the_changelog_and_the_citation_give_the_package_s_version(capsys):
    with pytest.raises(SystemExit) as ended:
        main(["--version"])
    assert (ended.value.code, capsys.readouterr().out) == (0, f"evorec {evorec.__version__}\n")
    assert f"\n## {evorec.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"\nversion: {evorec.__version__}\n" in (ROOT / "CITATION.cff").read_text()
