"""The API's keyword arguments: the same as the flags, typed, and shown by help()."""

import inspect
import pydoc
from typing import Literal, get_args, get_origin

import pytest

import evorec
from evorec.settings import (
    RUN_SETTINGS,
    CallsSettings,
    DataSettings,
    EnvironmentSettings,
    ExamplesSettings,
    ExportSettings,
    MemorySettings,
    OnlineSettings,
)
from tests.rsbench_files import write_rsbench

SETTINGS = {
    **{"audit_recommender" if command == "audit" else command: kind for command, kind in RUN_SETTINGS.items()},
    "describe_data": DataSettings,
    "load_data": DataSettings,
    "read_memory": MemorySettings,
    "export_examples": ExamplesSettings,
    "export": ExportSettings,
    "online": OnlineSettings,
    "read_calls": CallsSettings,
    "Environment": EnvironmentSettings,
}
NOT_STORED = {"config", "prompt_file", "on_generation", "folder"}
NOT_FOR_ENVIRONMENTS = {"dry_run", "cluster", "variation", "operator_model", "recommender_model", "rank_by"}


def choices(annotation):
    inner = get_args(annotation)
    return set(inner) if get_origin(annotation) is Literal else {each for part in inner for each in choices(part)}


@pytest.mark.parametrize("name", SETTINGS)
def test_keywords_and_settings_agree(name):
    """If this fails, fix evorec/commands/_keywords.py."""
    parameters, fields = inspect.signature(getattr(evorec, name)).parameters, SETTINGS[name].flat_fields()
    fields = {name: field for name, field in fields.items() if not name.startswith("default_")}
    assert parameters.keys() - NOT_STORED == fields.keys() - (NOT_FOR_ENVIRONMENTS if name == "Environment" else set())
    for keyword in parameters.keys() - NOT_STORED - {"ablations"}:
        assert choices(parameters[keyword].annotation) == choices(fields[keyword].annotation), keyword


def test_help_gives_each_keyword_with_its_default_and_meaning():
    text = pydoc.render_doc(evorec.evolve, renderer=pydoc.plaintext)
    assert "population: int = 10" in text and "population: prompts in the population" in text


def test_a_mistyped_keyword_gets_a_suggestion():
    with pytest.raises(evorec.InputError, match="Did you mean budget"):
        evorec.evolve(budgte=5)


@pytest.mark.slow
def test_mypy_catches_a_mistyped_keyword(tmp_path):
    api = pytest.importorskip("mypy.api")
    (script := tmp_path / "typo.py").write_text("import evorec\nevorec.evolve(budgte=5)\nevorec.evolve(budget='5')\n")
    said = api.run([str(script)])[0]
    assert 'Unexpected keyword argument "budgte"' in said and 'Argument "budget"' in said


@pytest.mark.parametrize("command", RUN_SETTINGS)
def test_each_command_makes_a_dry_run(command, tmp_path, server):
    function = getattr(evorec, "audit_recommender" if command == "audit" else command)
    data = write_rsbench(tmp_path / "data") if command == "bench" else "synthetic:60"
    settings = {"data": data, "model": "openai:m", "base_url": server.url(), "out": tmp_path / "run"}
    settings |= {"question": "Why?"} if command == "ask" else {}
    estimate = function(dry_run=True, **settings)
    assert isinstance(estimate, evorec.DryRun) and estimate.upper_bound.calls > 0
    assert estimate == evorec.dry_run(command, **settings)
    assert not server.requests and not (tmp_path / "run").exists()
