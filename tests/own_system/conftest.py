"""The made-up shop, and a scripted model that follows its template."""

import re
import shutil

import pytest

from tests.loopback import shuffler
from tests.runs import CLI

IDEAS = ("Match what they bought.", "Only what is in stock.", "Be festive.")


def shopkeeper(asked):
    if asked.kind == "PromptAnswer":
        return {"prompt": " ".join(asked.rng.sample(IDEAS, asked.rng.randint(1, 3)))}
    if asked.kind:
        return shuffler(asked)
    bought, _, offer = asked.user.partition("On offer:")
    rows = [line.split(" | ") for line in re.findall(r"^\w+ \|[^\r\n]*", offer, re.MULTILINE)]
    if "Match" in offer:
        rows.sort(key=lambda row: -bought.count(row[1].split()[1]))
    if "in stock" in offer:
        rows.sort(key=lambda row: row[3] == "no")
    return {"skus": [row[0] for row in rows]}


@pytest.fixture
def shop(tmp_path_factory, monkeypatch, server):
    """Settings for the shop, in a fresh copy of whose folder the test runs. One path lets tests share its data."""
    shutil.rmtree(home := tmp_path_factory.getbasetemp() / "own_system", ignore_errors=True)
    monkeypatch.chdir(shutil.copytree(CLI.parent / "examples" / "shop", home / "shop"))
    server.script = shopkeeper
    return {"config": "shop.toml", **server.settings()}
