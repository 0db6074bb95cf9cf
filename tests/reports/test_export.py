import codecs
import csv
import errno
import json
from pathlib import Path
from unittest.mock import Mock

import pytest

import evorec
from tests.reports.conftest import SMALL
from tests.reports.test_page import stored_result


def exported(folder):
    return json.loads((folder / "export.json").read_text())


def front_rows(folder):
    with (folder / "front.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_recommended_prompt_comes_with_its_template_and_evidence(cli, copy):
    folder = copy("six objectives")
    printed, result = cli("export", folder), stored_result(folder)
    file = exported(folder)
    assert printed.code == 0 and "load_export" in printed.stdout
    assert (file["version"], file["model"], file["prompt"]) == (3, "openai:scripted", result.recommended.prompt)
    assert file["prompt"] in file["template"]["system"]
    assert "\n1. " in file["template"]["example_request"]
    assert file["answer_schema"]["required"] == ["explanation", "ranking"]
    chosen = next(each for each in result.front if each.id).model_dump()
    evorec.export(folder, prompt_id=chosen["id"])
    file = exported(folder)
    assert (file["evidence"]["test"], file["evidence"]["difference"]) == (chosen["test"], chosen["difference"])


def test_a_prompt_is_chosen_by_id_or_by_limits(cli, runs, tmp_path):
    folder = runs("six objectives")
    result = stored_result(folder)
    for number, prompt in {0: result.seed.prompt, **{each.id: each.prompt for each in result.front}}.items():
        assert cli("export", folder, prompt_id=number, to=tmp_path, json=True).json["prompt"] == prompt
        assert [row["id"] for row in front_rows(tmp_path) if row["exported"] == "1"] == [str(number)]
    shortest = min(len(each.prompt) for each in result.front)
    assert len(evorec.export(folder, require=f"prompt_length<={shortest}", to=tmp_path).prompt) == shortest


@pytest.mark.parametrize(
    ("run", "settings", "said"),
    [
        ("evolve", {"prompt_id": 9999}, "Choose from 0 (the seed)"),
        ("evolve", {"prompt_id": "best"}, "--prompt-id"),
        ("evolve", {"prompt_id": 0, "require": "accuracy>=seed"}, "only one"),
        ("evolve", {"require": "accuracy>=2"}, "Loosen"),
        ("evolve", {"require": "speed>=1"}, "does not score"),
        ("train", {}, "holds a run of train"),
    ],
)
def test_what_cannot_be_exported_is_refused(cli, runs, tmp_path, run, settings, said):
    printed = cli("export", runs(run), to=tmp_path, **settings)
    assert printed.code == 2 and said in printed.stderr and printed.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["export.json", "front.csv"])
def test_a_strangers_file_is_left_alone(runs, tmp_path, name):
    (tmp_path / name).write_text("mine")
    for folder in (tmp_path, tmp_path / name):
        with pytest.raises(evorec.InputError, match="hoose another"):
            evorec.export(runs("evolve"), to=folder)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_front_is_safe_in_a_spreadsheet(runs, tmp_path):
    result = stored_result(runs("evolve"))
    assert Path(evorec.export(runs("evolve"), to=tmp_path).front).read_bytes().startswith(codecs.BOM_UTF8)
    rows = {row["id"]: row for row in front_rows(tmp_path)}
    assert rows["0"]["prompt"] == f"'{result.seed.prompt}"
    for each in result.front:
        assert rows[str(each.id)]["prompt"] == f"'{each.prompt}"
        assert float(rows[str(each.id)]["fairness_change_low"]) == round(each.difference["fairness"].low, 6)
    with (tmp_path / "front.csv").open(newline="", encoding="utf-8-sig") as file:
        assert not any(cell.startswith(("=", "<")) for row in csv.reader(file, delimiter=";") for cell in row)


def test_no_key_is_written(server, shop, out, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    folder = out()
    evorec.evolve(
        data=shop, out=folder, objectives="fairness", key_variable="OPENAI_API_KEY", **SMALL, **server.settings()
    )
    evorec.export(folder)
    assert "sk-very-secret" in str(server.requests[0].headers)
    for name in ("export.json", "front.csv", "report.html"):
        assert b"very-secret" not in (folder / name).read_bytes()


@pytest.fixture
def template_run(shop, out):
    template = "{history} {candidates} <evolve>Prefer popular items.</evolve>"
    return evorec.evolve(data=shop, template=template, objectives="fairness", out=out(), **SMALL).out


def test_only_files_that_an_export_wrote_are_replaced(runs, template_run, out, monkeypatch):
    folder = out()
    template = Path(evorec.export(template_run, to=folder).template)
    written = template.read_bytes()
    template.write_text("My edit")
    for run in (template_run, runs("evolve")):
        with pytest.raises(evorec.InputError, match=r"evolved-template\.txt is not as evorec wrote it"):
            evorec.export(run, to=folder)
    assert template.read_text() == "My edit"

    template.write_bytes(written)
    with monkeypatch.context() as disk, pytest.raises(evorec.InputError, match="No space left"):
        disk.setattr(Path, "write_bytes", Mock(side_effect=[0, OSError(errno.ENOSPC, "No space left")]))
        evorec.export(runs("evolve"), to=folder)
    assert exported(folder)["template"]["text"] and template.exists()
    evorec.export(runs("evolve"), to=folder)
    assert not template.exists() and exported(folder)["evorec"] == evorec.__version__


def test_an_export_of_the_last_release_is_replaced_unless_it_was_edited(runs, tmp_path):
    old = Path(__file__).with_name("export_v1.json").read_text()
    (tmp_path / "export.json").write_text(old.replace("Sort the", "Put the", 1))
    with pytest.raises(evorec.InputError, match="not as evorec wrote it"):
        evorec.export(runs("evolve"), to=tmp_path)
    (tmp_path / "export.json").write_text(old)
    evorec.export(runs("evolve"), to=tmp_path)
    assert exported(tmp_path)["version"] == 3
