"""A config repeats its run, whichever release wrote it, and serves any command."""

import json
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest

import evorec
from tests.runs import DATA

RELEASES = sorted(file.parent for file in Path(__file__).parents[1].glob("release/*/runs.tar.xz"))
SHOP = Path(__file__).parents[2] / "examples" / "shop"
SMALL = {**DATA, "test_users": 2, "train_users": 2, "train_steps": 1}


def written(folder):
    return tomllib.loads(Path(folder, "config.toml").read_text())


def released(release, name):
    with tarfile.open(release / "runs.tar.xz") as tar:
        [member] = [each for each in tar if each.name.removeprefix("./") == name]
        return tar.extractfile(member).read().decode()


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return evorec.simulate(out=tmp_path_factory.mktemp("configs") / "run", **SMALL)


def test_a_config_records_its_release(simulated):
    assert written(simulated.out)["evorec_version"] == evorec.__version__


def test_a_config_names_the_measures_and_repeats_its_run(simulated, tmp_path):
    assert [*written(simulated.out)["objectives"], "ndcg"] == list(simulated.results[0].test)  # always scored
    again = evorec.simulate(config=Path(simulated.out, "config.toml"), out=tmp_path / "run")
    assert again.results == simulated.results and written(again.out) == written(simulated.out)


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_an_old_config_serves_another_command(release, tmp_path):
    (config := tmp_path / "old.toml").write_text(released(release, "simulate/config.toml"))
    assert isinstance(evorec.evolve(config=config, dry_run=True), evorec.DryRun)


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("has_comment", [True, False])
def test_an_old_config_optimises_what_it_did(release, has_comment, tmp_path):
    text = released(release, "evolve/config.toml")
    (config := tmp_path / "old.toml").write_text(text if has_comment else text.partition("\n")[2])
    before = json.loads(released(release, "printed.json"))["evolve"]
    result = evorec.evolve(config=config, out=tmp_path / "run", budget=40, test_users=2)
    assert list(result.objectives) == written(result.out)["objectives"] == before["objectives"]
    assert result.seed.prompt == before["seed"]["prompt"], "a changed default needs its old value in _releases.py"
    assert (written(result.out).get("hold_out") == "item") == (release.name == "167ffdc")


def test_a_config_that_a_person_wrote_gets_today_s_defaults(tmp_path, simulated):
    lines = [f"{name} = {json.dumps(value)}" for name, value in (SMALL | {"seed": 0, "objectives": []}).items()]
    comment = "# Repeat this run with: evorec simulate --config config.toml"
    (config := tmp_path / "mine.toml").write_text("\n".join([comment, *lines]))
    assert written(evorec.simulate(config=config, out=tmp_path / "run").out) == written(simulated.out)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('evorec_version = "99.0.0"', "written by a newer evorec"),
        ("evorec_version = true", "must be a release"),
        ("populaton = 4", "run.toml, there is no setting called 'populaton'. Did you mean population?"),
    ],
)
@pytest.mark.parametrize("command", ["simulate", "data"])
def test_a_faulty_config_is_refused_by_any_command(cli, tmp_path, command, text, cause):
    (config := tmp_path / "run.toml").write_text(text)
    printed = cli(command, config=config)
    assert printed.code == 2 and cause in printed.stderr


@pytest.mark.parametrize("command", ["evolve", "simulate", "train", "fidelity", "audit"])
def test_a_run_s_config_serves_every_command(cli, simulated, command):
    printed = cli(command, "--dry-run", config=Path(simulated.out, "config.toml"))
    assert printed.code == 0, printed.stderr


@pytest.mark.parametrize("command", ["evolve", "simulate", "audit"])
def test_a_config_for_a_template_serves_a_prompt(cli, command, tmp_path):
    shop = shutil.copytree(SHOP, tmp_path / "shop")
    with (shop / "shop.toml").open("a") as config:
        config.write('template = "ranker.txt"\n' * (command != "simulate"))
    printed = cli(command, "--dry-run", config=shop / "shop.toml", prompt="Prefer popular items.")
    assert printed.code == 0, printed.stderr


def test_a_flag_for_another_command_is_still_refused():
    with pytest.raises(evorec.InputError, match="setting of another command"):
        evorec.train(population=4)


def test_a_prompt_replaces_the_baseline_of_a_config_in_an_audit(cli, tmp_path):
    (config := tmp_path / "run.toml").write_text('data = "synthetic:60"\nrecommender = ["popularity"]')
    assert cli("audit", "--dry-run", config=config, prompt="Prefer classics.").code == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("top_k = 4\nTop-K = 5", "sets top_k twice"),
        ("[evolve]\nbudget = 500", "no sections. Delete the line [evolve]"),
        (r'data = "C:\Users\me\orders.csv"', "single quotes"),
        ("seed = true", "--seed takes no true or false"),
    ],
)
def test_a_config_that_could_be_misread_is_refused(cli, tmp_path, text, cause):
    (config := tmp_path / "run.toml").write_text(text)
    printed = cli("data", config=config)
    assert printed.code == 2 and cause in printed.stderr


def test_several_prompt_files_are_found_beside_their_config(tmp_path):
    for name in ("classics", "comedies"):
        (tmp_path / f"{name}.txt").write_text(f"Prefer {name}.")
    (config := tmp_path / "run.toml").write_text('prompt-file = ["classics.txt", "comedies.txt"]')
    result = evorec.simulate(config=config, objectives="accuracy", out=tmp_path / "run", **SMALL)
    assert [each.prompt for each in result.results if not each.control] == ["Prefer classics.", "Prefer comedies."]


def test_transcripts_that_a_config_asks_for_are_shown(cli, simulated, tmp_path):
    agents = {"agents": simulated.out, **SMALL}
    (config := tmp_path / "run.toml").write_text("transcripts = 1")
    shown = [
        cli("simulate", out=tmp_path / name, **agents, **given).stdout.count("\n")
        for name, given in {"a": {"config": config}, "b": {"transcripts": 1}, "c": {}}.items()
    ]
    assert shown[0] == shown[1] > shown[2]


def test_a_model_that_is_given_replaces_a_config_s_whole_list(tmp_path):
    (config := tmp_path / "run.toml").write_text('model = ["openai:a", "openai:b"]')
    result = evorec.simulate(config=config, model="embedded", objectives="accuracy", out=tmp_path / "run", **SMALL)
    assert [each.model for each in result.results if not each.control] == ["embedded"]
